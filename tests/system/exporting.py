"""Small images, and what `tweedie export` makes of files in the working folder."""

import io
import json
import os
import subprocess

import numpy as np
from PIL import Image

RANDOM = np.random.default_rng(0)
PIXELS = RANDOM.integers(0, 256, (4, 3, 6, 8), dtype=np.uint8)
CIFAR = RANDOM.integers(0, 256, (3, 3, 32, 32), dtype=np.uint8)


def export(path, **settings):
    words = [f"dataset.{key}={json.dumps(value)}" for key, value in {"path": path, **settings}.items()]
    command = [os.environ["TWEEDIE"], "export", *words, "--output=out.npy"]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def load(path, **settings):
    done = export(path, **settings)
    assert done.returncode == 0, done.stderr
    return np.load("out.npy")


def refused(path, *words, **settings):
    done = export(path, **settings)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1, done.stderr
    assert all(word in done.stderr for word in words), done.stderr


def png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels.transpose(1, 2, 0)).save(file, "PNG")
    return file.getvalue()


def save_images(*names):
    for index, name in enumerate(names):
        os.makedirs(f"images/{name}", exist_ok=True)
        Image.new("L", (1, 1), index).save(f"images/{name}/{index}.png")
