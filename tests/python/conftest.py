"""Tests of the installed package. TWEEDIE names the Rust binary, whose results it must equal."""

import os
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import tweedie_diffusion as td

BINARY = os.path.abspath(os.environ["TWEEDIE"])
INSTALLED = os.path.join(sysconfig.get_path("scripts"), "tweedie")


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def runner(program):
    def run(*words, status=0):
        done = subprocess.run([program, *words], capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        done.folder = Path(done.stdout.splitlines()[-1]) if done.stdout else None
        return done

    return run


@pytest.fixture
def binary():
    return runner(BINARY)


@pytest.fixture
def command():
    """The package's own `tweedie`."""
    return runner(INSTALLED)


@pytest.fixture
def data():
    return td.load("fashion_mnist_2k", subset_size=100, resolution=8)


@pytest.fixture
def x():
    return np.random.default_rng(0).standard_normal((5, 1, 8, 8), np.float32)
