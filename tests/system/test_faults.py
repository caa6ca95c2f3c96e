"""Kills, a full disk and too little memory."""

import itertools
import os
import resource
import signal
import subprocess
import time

import numpy as np
import pytest

LINE = ["model.name=wiener", "metrics.output.save_trajectory=true", "sampling.num_samples=16"]


def start(folder, *words, limit=None):
    def restrict():
        # A write past the limit then fails, as it does on a full disk.
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        if limit:
            resource.setrlimit(limit[0], (limit[1], limit[1]))

    command = [os.path.abspath(os.environ["TWEEDIE"]), "run", *words]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, cwd=folder, preexec_fn=restrict, **pipes)  # noqa: PLW1509


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_nothing_is_lost(tweedie, tmp_path, earlier, before):
    assert contents(earlier) == before
    samples = (earlier / "samples.npy").read_bytes()
    assert all((run / "samples.npy").read_bytes() == samples for run in earlier.parent.iterdir())
    for entry in (tmp_path / "data/cache").glob("spectrum*"):
        entry.unlink()
    assert (tweedie(*LINE) / "samples.npy").read_bytes() == samples
    assert list(tmp_path.rglob(".partial*")) == []


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGKILL])
def test_a_kill_at_any_point_loses_nothing(tweedie, tmp_path, kind):
    earlier = tweedie(*LINE)
    before = contents(earlier)
    for step in itertools.count():
        for entry in (tmp_path / "data/cache").glob("[a-z]*"):
            entry.unlink()
        child = start(tmp_path, *LINE)
        time.sleep(0.002 * 1.25**step)
        child.send_signal(kind)
        child.communicate()
        if child.returncode == 0:
            break
    assert step > 3
    assert_nothing_is_lost(tweedie, tmp_path, earlier, before)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("room", [0, 700, 30_000, 501_800])
def test_a_full_disk_is_an_error_that_loses_nothing(tweedie, tmp_path, room, cached):
    earlier = tweedie(*LINE)
    before = contents(earlier)
    for entry in [] if cached else (tmp_path / "data/cache").iterdir():
        entry.unlink()
    child = start(tmp_path, *LINE, limit=(resource.RLIMIT_FSIZE, room))
    message = child.communicate()[1]
    assert child.returncode == 1 and "data/" in message and "too large" in message, message
    assert_nothing_is_lost(tweedie, tmp_path, earlier, before)


def test_a_dataset_larger_than_the_memory_allowed_runs(tmp_path):
    np.savez(tmp_path / "large.npz", np.random.default_rng(0).integers(0, 256, (100_000, 3, 32, 32), dtype=np.uint8))
    child = start(
        tmp_path, "dataset.path=large.npz", limit=(resource.RLIMIT_DATA, 100_000_000 + 4_000_000 * os.cpu_count())
    )
    printed, message = child.communicate()
    assert child.returncode == 0 and "1.0000 +- 0.0000" in printed, message


NO_LOCKS = "#include <errno.h>\nint flock(int file, int how) { errno = ENOSYS; return -1; }"
# NFS gives an exclusive lock only on a file that is open for writing. This ends the program that forgets it.
NFS = """#include <fcntl.h>
#include <stdlib.h>
int flock(int file, int how) { if ((fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY) abort(); return 0; }"""


@pytest.mark.parametrize("flock", [NO_LOCKS, NFS], ids=["lustre", "nfs"])
def test_a_sweep_runs_on_a_cluster_file_system(tweedie, tmp_path, monkeypatch, flock):
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "flock.so"], input=flock.encode(), check=True
    )
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "flock.so"))
    folder = tweedie("grid.model.name=[optimal,wiener]")
    assert (folder / "results.csv").read_text().count("finished") == 2
    assert list(tmp_path.rglob(".partial*")) == []
