"""Runs sweeps through a Slurm of its own, on this one machine. It needs root."""

import csv
import getpass
import json
import os
import shutil
import socket
import subprocess
import sysconfig
import tempfile
import time
from pathlib import Path

import pytest

CONFIG = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser={user}
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MailProg=/bin/true
NodeName={host} NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes={host} Default=YES
"""


def wait_for(what, condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, f"waited too long for {what}"
        time.sleep(0.2)


def printed(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@pytest.fixture(scope="module", autouse=True)
def slurm():
    with tempfile.TemporaryDirectory() as name, pytest.MonkeyPatch.context() as patch:
        folder, host = Path(name), socket.gethostname().split(".")[0]
        text = CONFIG.format(host=host, ports=free_ports(), user=getpass.getuser(), folder=folder)
        (folder / "slurm.conf").write_text(text)
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(64))
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ["key", "pid", "seed"]]
        daemons = [subprocess.Popen(["munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files])]
        try:
            wait_for("munged", (folder / "munge.socket").exists)
            daemons += [subprocess.Popen([daemon, "-D"]) for daemon in ["slurmctld", "slurmd"]]
            wait_for("an idle node", lambda: printed("sinfo", "--noheader", "--format=%T") == "idle")
            yield
        finally:
            for daemon in reversed(daemons):
                daemon.terminate()
                daemon.wait()


def untimed_rows(folder):
    with (folder / "results.csv").open() as file:
        return [{key: cell for key, cell in row.items() if "time" not in key} for row in csv.DictReader(file)]


def arrays_and_pictures(folder):
    files = [path for path in folder.rglob("*") if path.suffix in [".npy", ".png"]]
    return {path.relative_to(folder): path.read_bytes() for path in files}


@pytest.mark.parametrize(("sweep", "shards"), [(True, []), (False, ["--shards=3"])])
def test_slurm_gives_the_local_result(tweedie, tmp_path, awkward, sweep, shards):
    config = {
        "experiment": {"name": awkward[2], "run_name": awkward[4], "tags": awkward},
        "model": {"name": "scfdm", "params": {"num_noise": 2, "smoothing_std": 0.5}},
        "sampling": {"sampler": "ddpm"},
        "metrics": {"baseline": "wiener"},
        "variants": [{"name": name, "experiment": {"seed": seed}} for seed, name in enumerate(awkward * sweep)],
    }
    (tmp_path / "sweep.yaml").write_text(json.dumps(config))
    # The program that submits is gone before its jobs start, as when a build replaces it.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TWEEDIE", str(shutil.copy(os.environ["TWEEDIE"], tmp_path / "tweedie")))
        remote = tweedie("sweep.yaml", "--slurm", "--sbatch=--time=5", *shards)
    os.remove(tmp_path / "tweedie")
    wait_for("the jobs", lambda: printed("squeue", "--noheader") == "")

    logs = {path.name: path.read_text() for path in (remote / "slurm").glob("*.log")}
    assert len(logs) == 1 + (len(awkward) if sweep else 3), logs
    assert all(log.splitlines()[-1].endswith(remote.name) for log in logs.values()), logs
    assert not sweep or "5 of 5 runs were finished already" in logs["merge.log"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["data", "sweep.yaml"]
    assert list((tmp_path / "data/runs").glob("*/*")) == [remote]
    assert not any(path.name in ["x", "y"] for path in tmp_path.rglob("*"))

    local = tweedie("sweep.yaml", "paths.root=local")
    assert untimed_rows(remote) == untimed_rows(local)
    assert arrays_and_pictures(remote) == arrays_and_pictures(local)


def test_slurm_runs_a_model_from_python(tweedie, tmp_path, monkeypatch):
    monkeypatch.setenv("TWEEDIE", os.path.join(sysconfig.get_path("scripts"), "tweedie"))
    (tmp_path / "nets.py").write_text(
        "import tweedie_diffusion as td, numpy as np\n"
        "def build(dataset):\n"
        "    mean = np.asarray(dataset).mean(0)\n"
        "    return td.wrap(lambda x: (x + mean) / 2, 'blind')"
    )
    words = ["model.name=python", "model.params.factory=nets.py:build", "grid.experiment.seed=[1,2]"]
    remote = tweedie(*words, "--slurm", "--sbatch=--time=5")
    wait_for("the jobs", lambda: printed("squeue", "--noheader") == "")
    assert "2 of 2 runs were finished already" in (remote / "slurm/merge.log").read_text()
    assert arrays_and_pictures(remote) == arrays_and_pictures(tweedie(*words, "paths.root=local"))
