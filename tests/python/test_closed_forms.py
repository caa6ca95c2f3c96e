"""Registered models, called from Python."""

import copy
import json
import pickle
from pathlib import Path

import diffusers
import numpy as np
import pytest
import torch
import tweedie_diffusion as td

SMALL = ["dataset.subset_size=100", "dataset.resolution=8"]
MODELS = {
    "optimal": {},
    "scfdm": {"num_noise": 3, "smoothing_std": 0.5},
    "nearest_dataset": {},
    "wiener": {},
    "gaussian_mixture": {},
    "pca_locality": {},
    "ls": {},
    "els": {"patch_size": 3},
    "pspc_square": {"patch_size": 4},
    "local_wiener": {},
    "blend": {"terms": ["wiener", "optimal"]},
}


def posterior_mean(y, x, sigma):
    y, flat = y.reshape(len(y), -1).astype(float), x.reshape(len(x), 1, -1).astype(float)
    logits = -((flat - y) ** 2).sum(2) / (2 * np.reshape(sigma, (-1, 1)) ** 2)
    weights = np.exp(logits - logits.max(1, keepdims=True))
    return (weights @ y / weights.sum(1, keepdims=True)).reshape(x.shape)


@pytest.mark.parametrize("name", MODELS)
def test_results_are_the_commands_bit_for_bit(name, binary, data, x):
    words = [*SMALL, f"model.name={name}", f"model.params={json.dumps(MODELS[name])}"]
    model = td.fit(name, data, **MODELS[name])
    np.save("x.npy", x)
    binary("denoise", *words, "--input=x.npy", "--timestep=300", "--output=x0.npy")
    assert np.array_equal(model(x, timestep=300), np.load("x0.npy"))
    folder = binary("run", *words, "sampling.sampler=ddpm", "experiment.seed=42").folder
    assert np.array_equal(td.sample(model, sampler="ddpm"), np.load(folder / "samples.npy"))


def test_a_loaded_dataset_keeps_its_test_split(binary):
    pixels = ((np.asarray(td.load(subset_size=200, resolution=8)) + 1) * 127.5).round().astype(np.uint8)
    np.savez("split.npz", x_train=pixels[:100], x_test=pixels[100:])
    words = ["dataset.path=split.npz", "model.name=blend", "model.params.terms=[wiener,optimal]"]
    expected = np.load(binary("run", *words).folder / "samples.npy")
    assert np.array_equal(td.sample(td.fit("blend", td.load("split.npz"), terms=["wiener", "optimal"])), expected)
    assert not np.array_equal(td.sample(td.fit("blend", pixels[:100], terms=["wiener", "optimal"])), expected)


def test_points_far_from_the_origin_are_sampled_as_by_the_command(binary):
    points = np.random.default_rng(0).normal(1000, 50, (200, 2)).astype(np.float32)
    np.save("points.npy", points)
    expected = np.load(binary("run", "dataset.path=points.npy", "model.name=wiener").folder / "samples.npy")
    model = td.fit("wiener", points)
    assert np.array_equal(td.sample(model), expected)
    assert np.allclose(td.sample(td.wrap(model, "edm"), points), expected, atol=0.05)


def test_each_row_has_its_own_sigma_and_class(data, x):
    sigmas, classes, y = np.array([0.01, 0.5, 2, 8, 80]), np.array([3, 1, 3, 0, 9]), np.asarray(data)
    model, x = td.fit("optimal", data), y[:5] + sigmas[:, None, None, None].astype(np.float32) * x
    assert np.abs(model(x, sigmas) - posterior_mean(y, x, sigmas)).max() < 2e-3
    rows = [posterior_mean(y[data.labels == own], x[[row]], sigmas[row]) for row, own in enumerate(classes)]
    assert np.abs(model(x, sigmas, classes) - np.concatenate(rows)).max() < 2e-3
    assert np.array_equal(model(x, sigmas, np.eye(10)[classes]), model(x, sigmas, classes))


def test_a_result_is_like_its_input(data, x):
    model, x = td.fit("wiener", data), x.astype(np.float16).astype(np.float32)
    expected, tensor = model(x, 1), torch.from_numpy(x)
    wide = np.repeat(x, 2, axis=3)
    for array in [x.astype(float), x.astype(np.float16), x.astype(">f4"), np.asfortranarray(x), wide[..., ::2]]:
        found = model(array, 1)
        assert found.dtype == array.dtype and np.array_equal(found, expected.astype(array.dtype))
    for given in [tensor.double(), tensor.half(), tensor.clone().requires_grad_(), tensor.mT.contiguous().mT]:
        assert torch.equal(model(given, torch.ones(5, 1, 1, 1)), torch.from_numpy(expected).to(given.dtype))
    assert model(tensor.bfloat16(), 1).dtype == torch.bfloat16
    assert np.array_equal(model(x[:, 0], 1), expected[:, 0])
    assert model(x[:0], 1).shape == (0, 1, 8, 8)
    assert td.sample(model, noise=tensor.double()).dtype == torch.float64


def test_arrays_become_datasets():
    pixels = np.random.default_rng(0).integers(0, 256, (6, 5, 5, 3), np.uint8)
    expected = pixels.transpose(0, 3, 1, 2) / 127.5 - 1
    for dataset in [
        td.Dataset(pixels),
        td.Dataset(torch.tensor(expected)),
        td.Dataset(pixels / 255, value_range=(0, 1)),
    ]:
        assert (len(dataset), dataset.shape) == (6, (3, 5, 5))
        assert np.allclose(dataset, expected, atol=1e-6) and np.allclose(dataset[[4, -1]], expected[[4, -1]], atol=1e-6)
    assert td.Dataset(pixels, labels=[0, 0, 0, 1, 1, 1]).labels.tolist() == [0, 0, 0, 1, 1, 1]


def test_a_dataset_is_indexed_as_an_array_is():
    latents = np.random.default_rng(0).standard_normal((5, 16, 3, 3), np.float32)
    for index in [1, (1, 2), (slice(2), 0), [], [True, False, False, True, False], slice(None, None, -1)]:
        assert np.array_equal(td.Dataset(latents)[index], latents[index])


def test_a_pickle_notices_that_its_files_changed(x):
    np.save("x.npy", x)
    stored = pickle.dumps(td.fit("optimal", "x.npy"))
    np.save("x.npy", -x)
    with pytest.raises(ValueError, match="have changed"):
        pickle.loads(stored)


def test_a_model_keeps_its_data_through_changes_and_copies(x):
    points = x.copy()
    model = td.fit("scfdm", td.Dataset(points, labels=range(5)), smoothing_std=0.3, seed=3)
    expected = model(x, 2, 1)
    points[:] = 0
    for same in [model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)]:
        assert np.array_equal(same(x, 2, 1), expected)
    assert not np.array_equal(model(x, 9), model(x, 9, seed=4))


def test_a_fitted_term_is_not_weighed_on_examples_that_it_has_seen(data):
    by_name = td.fit("blend", data, terms=["wiener", "optimal"])
    assert (
        td.fit("blend", data, terms=["wiener", td.fit("optimal", data)]).params["weights"] == by_name.params["weights"]
    )


@pytest.mark.parametrize("prediction", ["epsilon", "sample", "v_prediction"])
def test_it_stands_in_for_a_pipelines_unet(prediction, data):
    model = td.fit("wiener", data, schedule="cosine")
    scheduler = diffusers.DDIMScheduler(beta_schedule="squaredcos_cap_v2", prediction_type=prediction)
    pipeline = diffusers.DDIMPipeline(model.as_unet(scheduler), scheduler).to("cpu")
    images = pipeline(3, torch.Generator().manual_seed(0), num_inference_steps=10, output_type="np").images
    noise = torch.randn((3, 1, 8, 8), generator=torch.Generator().manual_seed(0))
    expected = td.sample(model, noise=noise).clamp(-1, 1).permute(0, 2, 3, 1).numpy()
    assert np.abs(2 * images - 1 - expected).max() < 2e-3


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (lambda model, x: model(x[0, 0], 1), ValueError, "x: its shape"),
        (lambda model, x: model(x[..., :7], 1), ValueError, "x: its shape"),
        (lambda model, x: model(x.astype(int), 1), TypeError, "x: expected floats"),
        (lambda model, x: model(None, 1), TypeError, "x: expected floats"),
        (lambda model, x: model(x * np.nan, 1), ValueError, "x: row 0 holds NaN"),
        (lambda model, x: model(x), TypeError, "sigma or timestep"),
        (lambda model, x: model(x, 0), ValueError, "sigma: "),
        (lambda model, x: model(x, np.nan), ValueError, "sigma: "),
        (lambda model, x: model(x, np.inf), ValueError, "sigma: "),
        (lambda model, x: model(x, [1, 2]), ValueError, "sigma: its shape"),
        (lambda model, x: model(x, "1"), TypeError, "sigma: "),
        (lambda model, x: model(x, timestep=1000), ValueError, "timestep: "),
        (lambda model, x: model(x, 1, 10), ValueError, "classes: no example is of class 10"),
        (lambda model, x: model(x, 1, -1), ValueError, "classes: "),
        (lambda model, x: td.fit("optimal", x)(x, 1, 0), ValueError, "classes: .* no labels"),
        (lambda model, x: td.fit("optimum", x), ValueError, "did you mean `optimal`"),
        (lambda model, x: td.fit("ls", x, patchsize=3), ValueError, "patchsize: unknown key"),
        (lambda model, x: td.fit("ls", x, patch_size=2.5), ValueError, "patch_size"),
        (lambda model, x: td.fit("optimal", x, temperature=np.nan), ValueError, "temperature"),
        (lambda model, x: td.fit("scfdm", x, inner=abs), TypeError, "inner: .* td.wrap"),
        (lambda model, x: td.fit("scfdm", x[..., :7], inner=model), ValueError, "inner: it was fitted to"),
        (lambda model, x: td.fit("optimal", x * np.inf), ValueError, "data: value 0 of example 0"),
        (lambda model, x: td.fit("optimal", x[:0]), ValueError, "data: its shape"),
        (lambda model, x: td.Dataset(x.astype(int)), TypeError, "examples: "),
        (lambda model, x: td.Dataset(x, labels=[1, 2]), ValueError, "labels: "),
        (lambda model, x: td.Dataset(x, labels=[1]), ValueError, "labels"),
        (lambda model, x: td.load("no/folder"), ValueError, "no/folder"),
        (lambda model, x: td.sample(model, noise=x[..., :7]), ValueError, "noise: its shape"),
        (lambda model, x: td.sample(model, noise=x * np.nan), ValueError, "noise: row 0"),
        (lambda model, x: td.sample(model, steps=0), ValueError, "steps"),
        (lambda model, x: td.sample(model, samplr="ddpm"), ValueError, "samplr"),
        (lambda model, x: td.sample(abs), TypeError, "model: "),
        (lambda model, x: td.score(x, model.dataset, against=x[:2]), ValueError, "against: it has 2 rows"),
        (lambda model, x: td.score(abs(x), model.dataset), ValueError, "samples: it has no value below 0"),
    ],
)
def test_bad_input_is_named(fault, error, words, data, x):
    with pytest.raises(error, match=words):
        fault(td.fit("optimal", data), x)
    assert not Path("data/runs").exists()


def test_a_gpu_gives_the_cpus_result_or_says_what_is_missing():
    images = np.random.default_rng(0).integers(0, 256, (300, 3, 8, 8), np.uint8)
    if not torch.cuda.is_available():
        with pytest.raises(ValueError, match="experiment.device: .*(driver|`cuda` feature)"):
            td.fit("optimal", images, device="cuda")
        return
    x = torch.randn(5, 3, 8, 8, device="cuda")
    found, expected = (td.fit("optimal", images, device=device)(x, 3.0) for device in (x.device, "cpu"))
    assert found.device == x.device
    assert (found - expected).abs().max() < 2e-3
