"""The `python` model and Python's features, through the package's command."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
import tweedie_diffusion as td

SMALL = ["dataset.subset_size=50", "dataset.resolution=8"]
PYTHON = [*SMALL, "model.name=python", "model.params.factory=code/nets.py:build"]
SWEEP = [*PYTHON, "grid.experiment.seed=[1,2]"]
NETS = """
import json
import safetensors.numpy
import tweedie_diffusion as td
from helper import FACTOR

OWN = 1

def build(dataset, folder="."):
    print("building", file=open("log.txt", "a"))
    weights = safetensors.numpy.load_file(folder + "/weights" + ".safetensors")
    setting = json.load(open(folder + "/setting.json"))

    def denoise(x, sigma):
        import late
        return 0 * x + weights["w"] * OWN * FACTOR * late.FACTOR * setting / 64

    return td.wrap(denoise, "edm")

def features(dataset, power=1):
    return lambda x: x.mean(-1) ** power * OWN

def rows(x):
    return x.mean(-1)
"""


def save_weights(value):
    safetensors.numpy.save_file({"w": np.float32([value])}, "weights.safetensors")


def edit(path, old, new):
    Path(path).write_text(Path(path).read_text().replace(old, new))


@pytest.fixture(autouse=True)
def project(in_empty_folder):
    Path("code").mkdir()
    for name, text in [("nets", NETS), ("helper", "FACTOR = 1"), ("late", "FACTOR = 1")]:
        Path(f"code/{name}.py").write_text(text)
    Path("setting.json").write_text("1")
    save_weights(1)


def test_a_sweep_is_reused_until_its_code_or_weights_change(command):
    def value(reused):
        done = command("run", *SWEEP)
        assert ("2 of 2 runs were finished already" in done.stderr) == reused, done.stderr
        return 64 * np.load(done.folder / "samples.npy").mean()

    assert (value(False), value(True)) == (1, 1)
    assert Path("log.txt").read_text() == "building\n" * 2
    changes = [
        lambda: edit("code/nets.py", "OWN = 1", "OWN = 2"),
        lambda: edit("code/helper.py", "1", "2"),
        lambda: edit("code/late.py", "1", "2"),
        lambda: edit("setting.json", "1", "2"),
        lambda: save_weights(2),
    ]
    for count, change in enumerate(changes, 1):
        change()
        assert (value(False), value(True)) == (2**count, 2**count)


def test_shards_merge_and_the_library_agrees(command):
    words = [*SMALL, "model.name=wiener", "metrics.baseline={name: python, params: {factory: 'code/nets.py:build'}}"]
    folders = {command("run", *words, f"--shard={index}/2").folder for index in range(2)}
    merged = command("run", *words).folder
    assert folders == {merged}
    run = td.run(merged / "config.yaml")
    assert np.array_equal(run.samples, np.load(merged / "samples.npy"))
    key = "mse_score_vs_python_final"
    assert run.metrics[key] == json.loads((merged / "metrics.json").read_text())[key]


def test_features_come_from_a_function_or_a_factory(command):
    entries = '["code/nets.py:rows", {factory: "code/nets.py:features", args: {power: 1}, name: made}]'
    words = ["run", *SMALL, "model.name=wiener", "metrics.baseline=optimal", f"metrics.distribution.features={entries}"]
    for factor in [1, 2]:
        edit("code/nets.py", "OWN = 1", f"OWN = {factor}")
        figures = json.loads((command(*words).folder / "metrics.json").read_text())
        assert figures["frechet_distance_made"] == pytest.approx(factor**2 * figures["frechet_distance_rows"])
        assert 0 < figures["cosine_rows_vs_optimal_final"] == figures["cosine_made_vs_optimal_final"] < 1


def test_two_folders_keep_their_own_helpers(command):
    Path("other").mkdir()
    Path("other/nets.py").write_text(NETS.replace("late.FACTOR", "1"))
    Path("other/helper.py").write_text("FACTOR = 3")
    grid = "grid.model.params.factory=['code/nets.py:build','other/nets.py:build']"
    folder = command("run", *SMALL, "model.name=python", grid).folder
    with (folder / "results.csv").open() as file:
        assert [64 * np.load(folder / row["folder"] / "samples.npy").mean() for row in csv.DictReader(file)] == [1, 3]


@pytest.mark.parametrize(
    ("factory", "words"),
    [
        ("none.py:build", "no such file"),
        ("code/nets.py:none", "no function `none`"),
        ("code/nets.py", "file.py:function"),
        ("none:build", "no such module"),
        ("code/nets.py:features", "it returned function"),
    ],
)
def test_a_wrong_factory_is_one_line(factory, words, command):
    printed = command("run", *PYTHON, f"model.params.factory={factory}", status=1).stderr
    assert words in printed and len(printed.splitlines()) == 1


def test_an_exception_prints_its_traceback(command):
    edit("code/nets.py", "import late", "1 / 0")
    printed = command("run", *PYTHON, status=1).stderr
    assert "in denoise" in printed and "ZeroDivisionError" in printed


def test_the_binary_says_where_python_runs(binary):
    for words in [PYTHON, ["metrics.distribution.features=code/nets.py:rows"]]:
        assert "needs Python" in binary("run", *words, status=4).stderr


def test_score_is_the_commands(binary):
    data = td.load(subset_size=50, resolution=8)
    samples, other = (td.sample(td.fit(name, data)) for name in ["wiener", "optimal"])
    np.save("samples.npy", samples), np.save("other.npy", other)
    folder = binary("score", *SMALL, "metrics.distribution=true", "--input=samples.npy", "--against=other.npy").folder
    assert td.score(samples, data, against=other, distribution=True) == json.loads(
        (folder / "metrics.json").read_text()
    )


def test_runs_do_not_share_a_network_that_their_factory_refills(command):
    Path("code/shared.py").write_text("LEVEL = [0]")
    Path("code/refill.py").write_text(
        "import shared, tweedie_diffusion as td\n"
        "def build(dataset, level):\n"
        "    shared.LEVEL[0] = level\n"
        "    return td.wrap(lambda x: 0 * x + shared.LEVEL[0], 'blind')"
    )
    words = ["model.params.factory=code/refill.py:build", "grid.model.params.args.level=[0.25,0.5]"]
    runs = command("run", *PYTHON, *words).folder / "runs"
    assert [np.load(runs / f"level={level}/samples.npy").mean() for level in (0.25, 0.5)] == [0.25, 0.5]


def test_the_library_sees_an_edit_to_a_helper():
    settings = {"dataset.subset_size": 9, "model": {"name": "python", "params": {"factory": "code/nets.py:build"}}}
    for factor in [1, 2]:
        edit("code/helper.py", "1", str(factor))
        assert 64 * td.run(None, settings).samples.mean() == factor


@pytest.mark.parametrize(
    "network",
    [
        "torch.jit.load('net' + '.' + ending)",
        "lambda x: 0 * x + np.load('net.npx'.replace('x', 'y'), mmap_mode='r+')",
    ],
)
def test_weights_that_are_read_unseen_still_count(network, command):
    Path("code/unseen.py").write_text(
        "import numpy as np, torch, tweedie_diffusion as td\n"
        f"def build(dataset, ending='pt'):\n    return td.wrap({network}, 'blind')"
    )
    for value in [0.25, 0.5]:
        layer = torch.nn.Conv2d(1, 1, 1)
        layer.load_state_dict({"weight": 0 * layer.weight, "bias": torch.tensor([value])})
        torch.jit.script(layer).save("net.pt"), np.save("net.npy", [value])
        folder = command("run", *SWEEP, "model.params.factory=code/unseen.py:build").folder
        assert np.load(folder / "samples.npy").mean() == value


def test_a_factory_is_not_measured_on_examples_that_it_may_have_seen(command):
    assert "holdout_path" in command("run", *PYTHON, "metrics.denoising_error=true", status=1).stderr
