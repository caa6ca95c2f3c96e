"""The package as a guest in Python: signals, threads, forks, imports and notebooks."""

import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import diffusers
import nbclient
import nbformat
import numpy as np
import pytest
import torch
import tweedie_diffusion as td

ROOT = Path(__file__).resolve().parents[2]
# Each would take hours, in a single call of a kernel.
ENDLESS = {
    "call": "model(np.zeros((20000, 1, 28, 28)), 1)",
    "sweep": "td.run(None, {'model': {'name': 'els', 'params': {'patch_size': 5}}, 'grid.experiment.seed': [1, 2], "
    "'sampling.num_samples': 5000})",
    "function": "td.sample(td.wrap(lambda x: model(np.zeros((20000, 1, 28, 28)), 1), 'blind'), shape=(2,))",
}


def python(script, **options):
    return subprocess.run([sys.executable, "-c", script], check=True, timeout=300, **options)


@pytest.mark.parametrize("work", ENDLESS)
def test_ctrl_c_ends_the_work_and_leaves_the_model_whole(work):
    python(f"""
import os, signal, threading, time
import numpy as np, tweedie_diffusion as td
signal.signal(signal.SIGINT, signal.default_int_handler)
model, x = td.fit("els", td.load(), patch_size=5), np.zeros((1, 1, 28, 28))
before, threads = model(x, 1), len(os.listdir("/proc/self/task"))
threading.Timer(1, os.kill, [os.getpid(), {signal.SIGINT}]).start()
try:
    {ENDLESS[work]}
except KeyboardInterrupt:
    assert np.array_equal(model(x, 1), before)
while len(os.listdir("/proc/self/task")) > threads:
    time.sleep(0.1)
""")
    assert not list(Path("data").rglob("report.html"))


def test_other_threads_run_and_call_meanwhile(data, x):
    model, meeting = td.fit("optimal", data), threading.Barrier(4, timeout=60)
    waiting = td.wrap(lambda x, sigma: model(x + 0 * meeting.wait(), sigma), "edm")
    with ThreadPoolExecutor(4) as pool:
        assert all(np.allclose(found, model(x, 2), atol=2e-3) for found in pool.map(waiting, [x] * 4, [2] * 4))


class Targets:
    def __init__(self, model, x):
        self.model, self.x = model, x

    def __len__(self):
        return len(self.x)

    def __getitem__(self, row):
        return self.model(self.x[[row]], 1)[0]


def test_a_model_works_in_forked_workers(data, x):
    model = td.fit("ls", data, patch_size=3)
    expected = model(x, 1)
    loader = torch.utils.data.DataLoader(Targets(model, x), num_workers=2, timeout=60, multiprocessing_context="fork")
    assert np.array_equal(torch.cat(list(loader)), expected)


def test_a_fork_in_the_middle_of_a_call_raises():
    python(f"""
import os, threading, time
import numpy as np, tweedie_diffusion as td
model = td.fit("els", td.load(), patch_size=5)
threading.Thread(target=lambda: {ENDLESS["call"]}, daemon=True).start()
started = time.process_time()
while time.process_time() < started + 2:
    time.sleep(0.1)
if child := os.fork():
    os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
try:
    model(np.zeros((1, 1, 28, 28)), 1)
except RuntimeError as error:
    os._exit("forked" not in str(error))
os._exit(2)
""")


def test_python_may_exit_while_a_daemon_thread_samples():
    python("""
import threading, time, tweedie_diffusion as td
started = threading.Event()
model = td.wrap(lambda x: started.set() or time.sleep(0.001) or x, "blind")
threading.Thread(target=lambda: [td.sample(model, shape=(2,), steps=1000) for _ in range(999)], daemon=True).start()
started.wait()
""")


def test_threads_that_share_a_module_all_get_eval_mode(x):
    meeting, first_is_done = threading.Barrier(2, timeout=60), threading.Event()

    class Late(torch.nn.Dropout):
        def forward(self, x):
            if meeting.wait():
                first_is_done.wait(60)
            return super().forward(x)

    module = Late()
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(td.wrap(module, "blind"), x, 1) for _ in range(2)]
        for call in calls:
            call.add_done_callback(lambda _: first_is_done.set())
    assert all(np.allclose(call.result(), x) for call in calls) and module.training


def test_torch_is_not_imported_without_a_tensor():
    python("""
import sys, tweedie_diffusion as td
model = td.wrap(td.fit("wiener", td.load(subset_size=9, resolution=4)), "edm")
td.score(td.sample(model, shape=(1, 4, 4)), td.load(resolution=4), features=abs)
assert not {"torch", "pandas"} & set(sys.modules)
""")


def test_the_manuals_code_runs(command, monkeypatch):
    pages = (ROOT / "README.md").read_text() + (ROOT / "docs/python.md").read_text()
    # Small stand-ins for what it would download.
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [32]}
    diffusers.UNet2DModel(32, **blocks).save_pretrained("google/ddpm-cifar10-32")
    Path("pytorch_fid").mkdir()
    Path("pytorch_fid/inception.py").write_text(
        "import torch\nclass InceptionV3(torch.nn.Module):\n    def forward(self, x):\n        return [x.mean(-1)]"
    )
    Path("pytorch_fid/__init__.py").touch()
    monkeypatch.syspath_prepend(".")
    names = {}
    for block in re.findall("```python\n(.*?)```", pages, re.DOTALL):
        if block.startswith("# "):
            Path(block.split()[1]).write_text(block)
        else:
            exec(block.replace('"fashion_mnist"', '"fashion_mnist_2k"').replace("50_000", "50"), names)  # noqa: S102
    assert names["figures"]["frechet_distance_inception"] > 0
    Path("example.yaml").write_text(re.findall("```yaml\n(.*?)```", pages, re.DOTALL)[0])
    assert len(list(command("run", "example.yaml").folder.glob("runs/*"))) == 2


def test_the_notebook_runs_and_shows_progress_and_its_report():
    notebook = nbformat.read(ROOT / "docs/tour.ipynb", 4)
    slow = "import time; td.sample(td.wrap(lambda x: time.sleep(0.1) or x, 'blind'), shape=(2,));"
    notebook.cells.append(nbformat.v4.new_code_cell(slow))
    outputs = str(nbclient.execute(notebook, kernel_name="python3", timeout=600))
    assert "<iframe srcdoc=" in outputs and re.search(r"sampling \[=+ *\] +\d+%", outputs)
