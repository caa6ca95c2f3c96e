"""Adds denoisers and installs Tweedie, as the manual says to. Nothing here compiles burn."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# One target folder, so that no dependency is built twice.
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()

# Each copy of the source compiles Tweedie's own crates anew, and what is tested is not their speed.
OPT_LEVELS = {"": 0, "-data": 0, "-denoiser-trait": 0, "-eval": 0, "-closed-form": 1, "-kernels": 1, "-locality": 1}
QUICK = "".join(f"profile.release.package.tweedie{name}.opt-level = {level}\n" for name, level in OPT_LEVELS.items())


def run(line, folder, status=0):
    environment = os.environ | {"CARGO_TARGET_DIR": str(TARGET), "VIRTUAL_ENV": sys.prefix}
    words = shlex.split(line)
    done = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def blocks(language):
    return re.findall(f"```{language}\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.DOTALL)


def results(folder, printed):
    with (folder / printed.splitlines()[-1] / "results.csv").open() as file:
        return {row["run"]: row for row in csv.DictReader(file)}


def copy_checkout(copy):
    """Files keep their times, so that cargo finds them built."""
    for name in run("git ls-files -z --cached --others --exclude-standard", ROOT).split("\0"):
        if name and os.path.lexists(ROOT / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, copy / name, follow_symlinks=False)
    return copy


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    copy = copy_checkout(tmp_path_factory.mktemp("repository"))
    for line in ["git init", "git add .", "git -c user.name=test -c user.email= commit --message=copy"]:
        run(line, copy)
    return copy


def test_a_scaffolded_denoiser_is_tested_and_compared(tmp_path):
    copy = copy_checkout(tmp_path)
    scaffold, test, experiment = blocks("sh")[0].splitlines()
    run(scaffold, copy)
    assert "1 passed" in run(test, copy)
    rows = results(copy, run(experiment, copy))
    assert (
        float(rows["mirrored"]["mse_score_vs_optimal_final"]) < 1e-4 < float(rows["ls"]["mse_score_vs_optimal_final"])
    )
    assert "burn" not in run("cargo tree --package tweedie-mirrored", copy)

    source = copy / "crates/mirrored/src/lib.rs"
    assert len(source.read_text().splitlines()) < 60
    run("cargo fmt --check", copy)
    for taken in ["mirrored", "closed_form", "wiener", "../x"]:
        run(f"cargo xtask new-denoiser {taken}", copy, status=1)
    mirrored = source.read_text().replace("context.table()", "with_mirror_images(context)")
    source.write_text(mirrored + blocks("rust,ignore")[0])
    assert "should stay within the range of the data" in run(test, copy, status=101)
    source.write_text(source.read_text().replace("WithinDataRange, ", "").replace(", MeanAtZeroSignal", ""))
    assert "1 passed" in run(test, copy)

    # The Python package has it too, and xtask builds that for a config which needs it.
    factory = "import tweedie_diffusion as td\ndef build(dataset):\n    return td.fit('mirrored', dataset)"
    (copy / "mine.py").write_text(factory)
    words = "model.name=python model.params.factory=mine.py:build metrics.baseline=mirrored"
    assert (
        float(results(copy, run(f"cargo xtask experiment {words}", copy))["python"]["r2_score_vs_mirrored_final"]) == 1
    )

    for kind in ["local", "plain"]:
        run(f"cargo xtask new-denoiser {kind} --kind {kind}", copy)
        assert len((copy / f"crates/{kind}/src/lib.rs").read_text().splitlines()) < 60
        run(f"rustfmt --edition 2024 --check crates/{kind}/src/lib.rs", copy)
        assert "1 passed" in run(f"cargo test -p tweedie-{kind}", copy)


def test_a_crate_outside_gets_the_whole_command(repository, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/main.rs").write_text(blocks("rust,no_run")[0])
    (tmp_path / "Cargo.toml").write_text(blocks("toml")[0].replace("URL", repository.as_uri()))
    shutil.copy(repository / "Cargo.lock", tmp_path)
    (tmp_path / ".cargo").mkdir()
    (tmp_path / ".cargo/config.toml").write_text(QUICK)
    test, experiment = blocks("sh")[1].splitlines()
    assert "1 passed" in run(test, tmp_path)
    printed = run(experiment, tmp_path)
    assert {"shrink", "wiener"} <= results(tmp_path, printed).keys()
    assert "shrink run config.yaml" in (tmp_path / printed.splitlines()[-1] / "report.html").read_text()

    for example in ["prior", "half_size", "gaussian_window"]:
        source = (ROOT / f"crates/tweedie/examples/{example}.rs").read_text()
        assert len(source.splitlines()) < 60
        (tmp_path / "src/main.rs").write_text(source)
        assert "1 passed" in run(test, tmp_path)


def install_and_run(source, folder):
    (folder / "quick.toml").write_text(QUICK)
    run(f"cargo install --config quick.toml --no-default-features --root . {source}", folder)
    assert len(results(folder, run("bin/tweedie run", folder))) == 7


def test_it_installs_from_git(repository, tmp_path):
    # With the features of the crate above, most of its build serves again.
    install_and_run(f"--locked --features conformance --git {repository.as_uri()} tweedie", tmp_path)


def test_it_installs_from_its_packages(repository, tmp_path):
    shutil.rmtree(TARGET / "package", ignore_errors=True)
    run("cargo package --workspace --no-verify", repository)
    for path in (TARGET / "package").glob("tweedie-*.crate"):
        with tarfile.open(path) as package:
            package.extractall(tmp_path, filter="data")
    folders = {folder.name.rsplit("-", 1)[0]: folder for folder in tmp_path.iterdir()}
    main = folders.pop("tweedie")
    for unpublished in ["tweedie-python", "tweedie-tests"]:
        folders.pop(unpublished, None)
    patches = "".join(f'{name} = {{ path = "{folder}" }}\n' for name, folder in folders.items())
    (tmp_path / "patch.toml").write_text("[patch.crates-io]\n" + patches)
    install_and_run(f"--locked --config patch.toml --path {main}", tmp_path)
