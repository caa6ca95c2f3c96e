"""The baseline for loading a folder of images: Pillow on every core. It also makes a large dataset from a small one."""

import json
import sys
import time
from multiprocessing import Pool
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def read(paths: list[Path]) -> NDArray[np.uint8]:
    return np.stack([np.asarray(Image.open(path).convert("RGB")) for path in paths])


def time_pillow(folder: Path, ours: Path) -> None:
    start = time.perf_counter()
    folder = folder / "train" if (folder / "train").is_dir() else folder
    paths = sorted(folder.rglob("*.jp*g"))
    with Pool() as pool:
        images = np.concatenate(pool.map(read, [paths[first : first + 500] for first in range(0, len(paths), 500)]))
    seconds = time.perf_counter() - start
    gaps = np.abs(images.transpose(0, 3, 1, 2).astype(np.int16) - np.load(ours))
    print(
        json.dumps({"seconds": seconds, "images": len(paths), "mean_gap": gaps.mean(), "largest_gap": int(gaps.max())})
    )


def tenfold(source: Path, target: Path) -> None:
    """Each copy is shifted differently, so that no image is there twice."""
    images = np.load(source)
    np.save(target, np.concatenate([np.roll(images, (copy % 5, copy // 5), (2, 3)) for copy in range(10)]))


if __name__ == "__main__":
    {"time": time_pillow, "tenfold": tenfold}[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]))
