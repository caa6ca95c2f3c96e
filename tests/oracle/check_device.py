"""Times Tweedie on one device beside PyTorch, and measures each one's error against the oracle.

`tweedie check --python` runs it. It prints Markdown tables, and fails if Tweedie is off by 2e-3 or more.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import reference
import torch

TOLERANCE = 2e-3
TRAINING_BATCH, FEW_STEPS, TIMED_STEPS = 64, 5, 50
Params = dict[str, Any]
PCA = {"mask_threshold": 0.05, "softmax_block": 512}
# Each model, its params, and the numbers of samples.
SPEED: list[tuple[str, Params, list[int]]] = [
    ("optimal", {}, [8, 256, 4096]),
    ("scfdm", {"num_neighbors": 200, "num_noise": 10, "smoothing_std": 0.1}, [8, 256, 4096]),
    ("nearest_dataset", {}, [8, 256]),
    ("wiener", {}, [8, 256]),
    ("pca_locality", PCA, [8]),
    ("ls", {"patch_size": 7}, [8, 256]),
    ("pspc_square", {"patch_size": 7}, [8, 256]),
    ("els", {"patch_size": 7}, [1]),
]
# The images that the oracle has time for, where that is not all of them.
ORACLE_IMAGES = {"pca_locality": 5_000, "ls": 5_000, "pspc_square": 5_000, "els": 300}
DTYPES = (torch.float64, torch.float32)
TOTAL = "main_sampling_time_total"
# PyTorch takes samples in batches of this many, which fit on a card.
BATCH = 256


class Bench:
    """Runs both sides on the same images and the same hardware."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.device = args.device if args.device.startswith("cuda") else "cpu"
        self.pixels = reference.load_images(args.data).to(self.device)

    def images(self, count: int | None, dtype: torch.dtype) -> torch.Tensor:
        some = self.pixels[:count].to(dtype)
        return some / 127.5 - 1 if self.pixels.dtype == torch.uint8 else some

    def tweedie(self, action: str, model: str, params: Params, settings: Params) -> Path:
        settings = {
            "dataset.path": self.args.data,
            "paths.root": self.args.root,
            "experiment.device": self.args.device,
            "model": {"name": model, "params": params},
            "metrics.output": {"save_intermediate_images": False, "save_final_images": False},
            **settings,
        }
        words = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
        done = subprocess.run([*self.args.tweedie, action, *words], check=True, stdout=subprocess.PIPE, text=True)
        return Path(done.stdout.splitlines()[-1])

    def seconds(self, work: Any) -> float:
        return reference.timed(work, self.device)[1]

    def trajectory(self, model: str, params: Params, count: int) -> list[tuple[torch.Tensor, torch.Tensor, int]]:
        """Two samples' inputs and predictions, from t = 999 to 0."""
        sampling = {"num_samples": 2, "num_inference_steps": 8, "spacing": "linspace"}
        settings = {"dataset.subset_size": count, "sampling": sampling, "metrics.output.save_trajectory": True}
        run = self.tweedie("run", model, params, settings)
        noisy, clean = (torch.from_numpy(np.load(run / f"{name}.npy")).to(self.device) for name in ("x_t", "x0_pred"))
        return list(zip(noisy, clean, (level["timestep"] for level in json.loads((run / "levels.json").read_text()))))


def metric(run: Path, name: str) -> float:
    return json.loads((run / "metrics.json").read_text())[name]


def row(*cells: Any) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*columns: str) -> None:
    print()
    row(*columns)
    row(*["---"] * len(columns))


def speed(bench: Bench) -> list[float]:
    """Prints ten steps' times, and returns Tweedie's errors."""
    heading("model", "samples", "Tweedie", "float32", "ratio", "TF32", "ratio", "errors, in that order")
    y, errors = bench.images(None, torch.float32), []
    for model, params, counts in SPEED:
        if "patch_size" in params and (y.ndim != 4 or min(y.shape[2:]) < params["patch_size"]):
            continue
        own_errors, denoise = accuracy(bench, model, params), reference.METHODS[model](y, **params)
        errors.append(own_errors[0])
        release_memory()
        for count in counts:
            ours = metric(bench.tweedie("run", model, params, {"sampling.num_samples": count}), TOTAL)
            cells, batches = [f"{ours:.3g} s"], torch.randn(count, *y.shape[1:]).to(y).split(BATCH)
            for _ in precisions():
                bench.seconds(lambda: denoise(batches[0], *reference.level(500)))
                theirs = bench.seconds(lambda: [reference.ddim(denoise, x) for x in batches])
                cells += [f"{theirs:.3g} s", f"{theirs / ours:.1f}x"]
            row(model, count, *cells, ", ".join(f"{error:.0e}" for error in own_errors))
            release_memory()
    return errors


def precisions() -> Iterator[bool]:
    """Sets float32, and then TF32."""
    for tf32 in (False, True):
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = tf32
        yield tf32
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


def accuracy(bench: Bench, model: str, params: Params) -> list[float]:
    """The largest errors of Tweedie, float32 and TF32, on the inputs of Tweedie's trajectory."""
    # The two sides would draw different perturbations.
    params = {key: value for key, value in params.items() if key != "smoothing_std"}
    count = min(ORACLE_IMAGES.get(model, sys.maxsize), len(bench.pixels))
    oracle, single = (reference.METHODS[model](bench.images(count, dtype), **params) for dtype in DTYPES)
    steps = [(x, x0, reference.level(t)) for x, x0, t in bench.trajectory(model, params, count)]
    exact = torch.stack([oracle(x.double(), *level) for x, _, level in steps])
    found = [[x0 for _, x0, _ in steps], *([single(x, *level) for x, _, level in steps] for _ in precisions())]
    return [(torch.stack(own) - exact).abs().max().item() for own in found]


def race(work: str, count: int, theirs: float, ours: float) -> None:
    row(work, count, f"{theirs:.3f} s", f"{ours:.3f} s", f"{theirs / ours:.1f}x")


def release_memory() -> None:
    if torch.cuda.is_available():
        torch.cuda.empty_cache()


def network(bench: Bench, path: str) -> float:
    """Times a diffusers UNet, and returns the largest error in its noise. Neither side may use TF32."""
    from diffusers import UNet2DModel

    torch.backends.cudnn.allow_tf32 = False
    folder = Path(path, "unet") if Path(path, "unet").is_dir() else Path(path)
    unet = UNet2DModel.from_pretrained(folder, low_cpu_mem_usage=False).to(bench.device).eval()
    heading("work", "samples", "PyTorch", "Tweedie", "ratio")
    with torch.no_grad():
        for count in (8, 256):
            x = torch.randn(count, *bench.pixels.shape[1:], device=bench.device)
            bench.seconds(lambda: unet(x, 500))
            theirs = bench.seconds(lambda: [unet(x, t).sample for t in range(900, -1, -100)])
            run = bench.tweedie("run", "unet", {"path": path}, {"sampling.num_samples": count})
            race("unet, sampling", count, theirs, metric(run, TOTAL))
        errors = []
        for x, x0, t in bench.trajectory("unet", {"path": path}, 1):
            a, v = reference.level(t)
            errors.append(((x.double() - a * x0.double()) / v**0.5 - unet(x, t).sample).abs().max().item())
    training(bench, unet)
    print(f"\nThe UNet's largest error in the noise is {max(errors):.0e}.")
    return max(errors)


def training(bench: Bench, unet: Any) -> None:
    """Times steps of Adam with a moving average, on a new network of the same layout."""
    config, y = unet.config, bench.images(None, torch.float32)
    adam, average = torch.optim.Adam(unet.parameters()), [weight.detach().clone() for weight in unet.parameters()]
    alpha_bars = y.new_tensor(reference.ALPHA_BAR)

    def steps(count: int) -> None:
        for _ in range(count):
            clean, t = y[torch.randint(len(y), (TRAINING_BATCH,))], torch.randint(1000, (TRAINING_BATCH,)).to(y.device)
            noise, alpha_bar = torch.randn_like(clean), alpha_bars[t].view(-1, 1, 1, 1)
            loss = (unet(alpha_bar.sqrt() * clean + (1 - alpha_bar).sqrt() * noise, t).sample - noise).square().mean()
            adam.zero_grad()
            loss.backward()
            adam.step()
            torch._foreach_lerp_(average, [weight.detach() for weight in unet.parameters()], 1e-3)

    steps(FEW_STEPS)
    theirs = bench.seconds(lambda: steps(TIMED_STEPS))
    release_memory()
    layout = {
        "widths": config.block_out_channels,
        "blocks": config.layers_per_block,
        "groups": config.norm_num_groups,
        "attention": [level for level, kind in enumerate(config.down_block_types) if "Attn" in kind],
    }
    # The difference leaves out setting up and saving.
    runs = [{"steps": FEW_STEPS + extra, "batch_size": TRAINING_BATCH} for extra in (0, TIMED_STEPS)]
    short, long = (metric(bench.tweedie("train", "unet", layout, {"train": run}), "fit_time") for run in runs)
    race("unet, training", TRAINING_BATCH, theirs, long - short)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tweedie", required=True, nargs="+")
    for name in ("data", "root", "device"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--network")
    args = parser.parse_args()
    # It would land in the middle of a table, and older versions have no other switch.
    warnings.filterwarnings("ignore", ".*control TF32 behavior")
    start, bench = time.perf_counter(), Bench(args)
    hardware = torch.cuda.get_device_name(bench.device) if bench.device != "cpu" else "the CPU"
    print(f"\nTen steps, beside PyTorch {torch.__version__} on {hardware}, on {len(bench.pixels)} images:")
    if args.network and not importlib.util.find_spec("diffusers"):
        sys.exit("--network needs diffusers, which this Python lacks")

    errors = speed(bench)
    if args.network:
        errors.append(network(bench, args.network))
    print(f"\nIt took {time.perf_counter() - start:.0f} s.")
    if not all(error < TOLERANCE for error in errors):
        sys.exit(f"a model is further than {TOLERANCE} from the oracle")


if __name__ == "__main__":
    main()
