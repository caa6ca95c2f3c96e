"""Tests that need programs besides Tweedie. TWEEDIE names the binary, and .ci/run installs the rest."""

import os
import subprocess
from pathlib import Path

import pytest

# Text that a page, a spreadsheet, a shell, Slurm or a path could take for something else.
AWKWARD = ["<i>", "=1+1", "$(touch x)", "../x", "`touch y`;'\"%j"]


@pytest.fixture
def awkward():
    return AWKWARD


@pytest.fixture
def tweedie(tmp_path):
    """Runs `tweedie run` in an empty folder, and returns the folder that it prints."""

    def run(*words, status=0):
        command = [os.path.abspath(os.environ["TWEEDIE"]), "run", *words]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return tmp_path / Path(done.stdout.splitlines()[-1])

    return run


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TWEEDIE", os.path.abspath(os.environ["TWEEDIE"]))
    monkeypatch.chdir(tmp_path)
    os.mkdir("images")
