"""Python's own functions and networks, as models."""

import traceback

import diffusers
import numpy as np
import pytest
import torch
import tweedie_diffusion as td

ALPHA_BARS = np.cumprod(1 - np.linspace(1e-4, 0.02, 1000))
SPREAD = 0.5


def gaussian(x, a, root_v):
    """The expected clean example and noise, for `x = a·y + root_v·noise` and Gaussian `y`."""
    a, root_v = (np.reshape(part, (-1, 1, 1, 1)) for part in (a, root_v))
    scaled = x / ((a * SPREAD) ** 2 + root_v**2)
    return a * SPREAD**2 * scaled, root_v * scaled


def on_schedule(x, t):
    return gaussian(x, ALPHA_BARS[t] ** 0.5, (1 - ALPHA_BARS[t]) ** 0.5)


def velocity(x, t):
    (y, noise), alpha_bar = on_schedule(x, t), ALPHA_BARS[t].reshape(-1, 1, 1, 1)
    return alpha_bar**0.5 * noise - (1 - alpha_bar) ** 0.5 * y


KINDS = {
    "edm": lambda x, sigma: gaussian(x, 1, sigma)[0],
    "noise": lambda x, t: on_schedule(x, t)[1],
    "sample": lambda x, t: on_schedule(x, t)[0],
    "velocity": velocity,
    "flow": lambda x, t: np.subtract(*gaussian(x, t, 1 - t)),
    "flow_reversed": lambda x, t: -np.subtract(*gaussian(x, 1 - t, t)),
}


def shrink():
    return td.wrap(KINDS["edm"], "edm")


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_is_the_same_denoiser(kind, x):
    model, t = td.wrap(KINDS[kind], kind), np.array([0, 10, 400, 900, 999])
    expected = on_schedule(x, t)[0]
    assert np.allclose(model(x, timestep=t), expected, atol=1e-4)
    a = ALPHA_BARS[t].reshape(-1, 1, 1, 1) ** 0.5
    assert np.allclose(model(x / a, (1 / a**2 - 1) ** 0.5), expected, atol=1e-4)
    assert np.allclose(td.sample(model, noise=x), td.sample(shrink(), noise=x), atol=1e-4)


def test_a_blind_function_gets_no_level_and_classes_are_a_further_argument(x):
    assert np.allclose(td.wrap(lambda x: x / 2, "blind")(x, 3), x / 2)
    model = td.wrap(lambda x, sigma, classes: x * 0 + classes[:, None, None, None], "edm")
    assert model(x, 1, [4, 3, 2, 1, 0])[:, 0, 0, 0].tolist() == [4, 3, 2, 1, 0]
    assert td.fit("scfdm", x, inner=model, num_noise=2)(x, 1, 7).mean() == 7


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_a_diffusers_unet_samples_as_in_its_own_loop(dtype, x):
    torch.manual_seed(0)
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [8]}
    unet = diffusers.UNet2DModel(8, 1, 1, norm_num_groups=2, dropout=0.5, **blocks).to(dtype)
    scheduler, noisy = diffusers.DDIMScheduler(beta_schedule="scaled_linear"), torch.from_numpy(x).to(dtype)
    found = td.sample(td.wrap(unet, "noise", schedule=scheduler), noise=noisy, steps=5)
    assert all(part.training for part in unet.modules())
    scheduler.set_timesteps(5)
    for t in scheduler.timesteps:
        noisy = scheduler.step(unet.eval()(noisy, t).sample, t, noisy).prev_sample
    assert (found.clamp(-1, 1) - noisy).abs().max() < 2e-3


def test_a_function_runs_in_the_callers_own_state(x):
    def function(x, sigma):
        assert torch.is_autocast_enabled("cpu") and not torch.is_grad_enabled()
        return x / sigma[:, None, None, None]

    with torch.autocast("cpu"):
        assert np.allclose(td.wrap(function, "edm", arrays="torch")(x, 4), x / 4)


def test_it_works_wherever_a_built_in_model_does(data, x):
    wiener = td.fit("wiener", data)
    wrapped = td.wrap(wiener, "edm")
    for name, params in [
        ("scfdm", lambda inner: {"inner": inner, "smoothing_std": 0.2}),
        ("blend", lambda inner: {"terms": [inner, "nearest_dataset"], "fit_to": "gaussian_mixture"}),
        ("blend", lambda inner: {"terms": ["optimal", "gaussian_mixture"], "fit_to": inner}),
    ]:
        ours, theirs = (td.fit(name, data, **params(inner)) for inner in (wrapped, "wiener"))
        assert np.allclose(ours(x, 1), theirs(x, 1), atol=1e-3)
    run = td.run(None, {"model.name": "mine", "metrics.baseline": "wiener"}, models={"mine": wrapped}, data=data)
    assert run.metrics["mse_score_vs_wiener_final"] < 1e-9 and run.samples.shape == (8, 1, 8, 8)
    large = td.load(subset_size=100)
    run = td.run(
        "quickstart", {"metrics.baseline": "mine"}, models={"mine": td.wrap(td.fit("wiener", large), "edm")}, data=large
    )
    frame = run.to_frame().set_index("run")
    assert frame.mse_score_vs_mine_final.idxmin() == "wiener" and len(frame) == 7
    assert "baseline: mine" in run._repr_html_()


def test_a_sweep_resumes_unless_it_involves_python(data):
    sweep, scale = {"grid.experiment.seed": [1, 2]}, [1.0]
    assert td.run(None, sweep, data=data).folder == td.run(None, sweep, data=data).folder
    sweep["model.name"] = td.wrap(lambda x, sigma: scale[0] + 0 * x, "edm")
    for scale[0] in [0.25, 0.5]:
        assert td.run(None, sweep, data=data).samples.mean() == scale[0]


def test_an_exception_arrives_as_itself(data, x):
    error = KeyError("mine")

    def faulty(x, sigma):
        raise error

    model = td.wrap(faulty, "edm")
    for use in [
        lambda: model(x, 1),
        lambda: td.sample(td.fit("scfdm", data, inner=model)),
        lambda: td.fit("blend", data, terms=["wiener"], fit_to=model),
        lambda: td.run(None, {"grid.model.name": ["wiener", "mine"]}, models={"mine": model}, data=data),
        lambda: td.score(x, data, features=lambda x: faulty(x, 1)),
        lambda: td.check(model),
    ]:
        with pytest.raises(KeyError) as caught:
            use()
        assert caught.value is error and traceback.extract_tb(error.__traceback__)[-1].name == "faulty"
        error.__traceback__ = None


@pytest.mark.parametrize(
    ("function", "error", "words"),
    [
        (lambda x, t: x[:1], ValueError, "result: its shape"),
        (lambda x, t: x * np.nan, ValueError, "result: row 0 holds NaN"),
        (lambda x, t: None, TypeError, "result: expected floats"),
    ],
)
def test_a_wrong_result_is_refused(function, error, words, x):
    with pytest.raises(error, match=words):
        td.wrap(function, "noise")(x, 1)


def test_a_network_is_refused_what_it_cannot_know(data, x):
    with pytest.raises(ValueError, match="kind: .*`?noise"):
        td.wrap(abs, "epsilon")
    with pytest.raises(ValueError, match="outside the schedule"):
        td.wrap(KINDS["noise"], "noise")(x, 1000)
    with pytest.raises(ValueError, match="shape: "):
        td.sample(shrink())
    with pytest.raises(ValueError, match="holdout_path"):
        td.run(None, {"model.name": shrink(), "metrics.denoising_error": True}, data=data)


def test_the_conformance_kit_finds_faults():
    td.check(lambda data: td.wrap(td.fit("optimal", data), "edm"), ["within_data_range", "restores_examples"])
    td.check(td.wrap(KINDS["noise"], "noise", shape=(2, 3, 3)))
    td.check(shrink(), ["symmetric_psd_jacobian"], images=True)
    with pytest.raises(AssertionError, match="within the range"):
        td.check(shrink(), ["within_data_range"], images=True)
    with pytest.raises(AssertionError, match="in any batch"):
        td.check(td.wrap(lambda x: x - x.mean(0), "blind"))
    with pytest.raises(ValueError, match="properties"):
        td.check(shrink(), ["fast"])


def test_features_are_any_function(data):
    samples = td.sample(td.fit("wiener", data), num_samples=70)
    other = td.sample(td.fit("optimal", data), num_samples=70)
    rows, layer = (lambda x: x.mean(-1)), torch.nn.AdaptiveAvgPool2d((8, 1))
    figures = td.score(samples, data, against=other, features={"rows": rows, "layer": layer})
    flat = [rows(batch)[:, 0] for batch in (samples, other, np.asarray(data))]
    expected = td.score(flat[0], flat[2], features="pixels")["frechet_distance_pixels"]
    cosines = torch.cosine_similarity(torch.tensor(flat[0]), torch.tensor(flat[1]))
    for name in ["rows", "layer"]:
        assert figures[f"frechet_distance_{name}"] == pytest.approx(expected, rel=1e-4)
        assert figures[f"cosine_{name}_vs_baseline_final"] == pytest.approx(cosines.mean().item(), abs=1e-5)
    assert figures["mse_score_vs_baseline_final"] == pytest.approx(((samples - other) ** 2).mean(), rel=1e-5)
