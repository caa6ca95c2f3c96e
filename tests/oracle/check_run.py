"""Checks a run that was made with save_trajectory, and prints the verdict as one line of JSON."""

import argparse
import json
from pathlib import Path

import numpy as np
import reference
import torch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("method", choices=reference.METHODS)
    parser.add_argument("params", nargs="*", help="name=value")
    parser.add_argument("--data", required=True)
    parser.add_argument("--subset", type=int)
    parser.add_argument("--rows", type=int, default=32, help="the samples to check at every step")
    parser.add_argument("--alike", action="store_true", help="also compare the samples with the baseline's")
    args = parser.parse_args()

    method, params = reference.METHODS[args.method], reference.parse_params(args.params)
    noisy, predicted = (torch.from_numpy(np.load(args.folder / f"{name}.npy")) for name in ("x_t", "x0_pred"))
    levels = json.loads((args.folder / "levels.json").read_text())
    images = reference.load_images(args.data)[: args.subset].double() / 127.5 - 1

    oracle = method(images, **params)
    errors = [
        (oracle(x[: args.rows].double(), *reference.level(level["timestep"])) - x0[: args.rows]).abs().max()
        for x, x0, level in zip(noisy, predicted, levels)
    ]
    verdict = {"largest_error": max(errors).item()}
    if args.alike:
        samples = reference.ddim(method(images.float(), **params), noisy[0], len(levels))
        alike = (samples - predicted[-1]).flatten(1).abs().amax(1) < 1 / 127.5
        verdict["share_alike"] = alike.float().mean().item()
    print(json.dumps(verdict))


if __name__ == "__main__":
    main()
