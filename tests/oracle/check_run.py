"""Checks a run that was made with save_trajectory, and prints the verdict as one line of JSON.

check_run.py RUN_FOLDER DATASET.npy METHOD [name=value ...]
"""

import json
import sys
from pathlib import Path

import numpy as np
import reference
import torch

ORACLE_ROWS = 32


def main(folder: Path, data: str, method: str, words: list[str]) -> None:
    params = {name: json.loads(value) for name, value in (word.split("=") for word in words)}
    noisy, predicted = (torch.from_numpy(np.load(folder / f"{name}.npy")) for name in ("x_t", "x0_pred"))
    levels = json.loads((folder / "levels.json").read_text())
    images = reference.load_images(data).double() / 127.5 - 1

    oracle = reference.METHODS[method](images, **params)
    errors = [
        (oracle(x[:ORACLE_ROWS].double(), *reference.level(level["timestep"])) - x0[:ORACLE_ROWS]).abs().max()
        for x, x0, level in zip(noisy, predicted, levels)
    ]
    samples = reference.ddim(reference.METHODS[method](images.float(), **params), noisy[0], len(levels))
    alike = (samples - predicted[-1]).flatten(1).abs().amax(1) < 1 / 127.5
    print(json.dumps({"largest_error": max(errors).item(), "share_alike": alike.float().mean().item()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4:])
