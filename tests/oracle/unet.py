"""Times a diffusers UNet on the inputs of a run made with save_trajectory, and checks that run.

unet.py MODEL RUN_FOLDER    prints one line of JSON
unet.py blank FILE.npy      writes a dataset of one black 32x32 colour image
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from diffusers import UNet2DModel
from diffusers.utils import logging


@torch.inference_mode()
def main(model: str, folder: Path) -> None:
    logging.set_verbosity_error()
    unet = UNet2DModel.from_pretrained(model, low_cpu_mem_usage=False).eval()
    noisy, predicted = (torch.from_numpy(np.load(folder / f"{name}.npy")) for name in ("x_t", "x0_pred"))
    levels = json.loads((folder / "levels.json").read_text())
    unet(noisy[0], 500)  # warm-up
    start = time.perf_counter()
    noises = [unet(x, level["timestep"]).sample for x, level in zip(noisy, levels)]
    seconds = time.perf_counter() - start
    errors = [
        ((x.double() - level["a"] * x0.double()) / level["v"] ** 0.5 - noise).abs().max()
        for x, x0, level, noise in zip(noisy, predicted, levels, noises)
    ]
    print(json.dumps({"main_sampling_time_total": seconds, "largest_error": max(errors).item()}))


if __name__ == "__main__":
    if sys.argv[1] == "blank":
        np.save(sys.argv[2], np.zeros((1, 3, 32, 32), np.uint8))
    else:
        main(sys.argv[1], Path(sys.argv[2]))
