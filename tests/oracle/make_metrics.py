"""Writes the metrics' fixtures, as NumPy, SciPy and transformers compute them."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from scipy import linalg, stats
from scipy.spatial.distance import cdist
from transformers import BitImageProcessorPil, Dinov2Config, Dinov2Model

Floats = NDArray[np.float64]
NEIGHBOURS = 3


def estimate(values: Floats) -> list[float]:
    return [float(np.mean(values)), float(stats.sem(values))]


def agreement(ours: Floats, reference: Floats) -> dict[str, list[float]]:
    mse = ((ours - reference) ** 2).mean(1)
    r2 = 1 - mse / reference.var(1, ddof=1)
    return {"mse": estimate(mse), "r2": estimate(r2), "pearson": estimate(stats.pearsonr(ours, reference, axis=1)[0])}


def likeness(samples: Floats, reference: Floats) -> dict[str, list[float]]:
    first, second = np.cov(samples.T), np.cov(reference.T)
    shared = np.trace(linalg.sqrtm(first @ second).real)
    frechet = ((samples.mean(0) - reference.mean(0)) ** 2).sum() + np.trace(first + second) - 2 * shared

    def kernel(x: Floats, y: Floats) -> Floats:
        return (x @ y.T / x.shape[1] + 1) ** 3

    def covered(points: Floats, balls: Floats) -> list[float]:
        radii = np.sort(cdist(balls, balls))[:, NEIGHBOURS]
        return estimate((cdist(points, balls) <= radii).any(1).astype(float))

    within = sum(kernel(x, x)[~np.eye(len(x), dtype=bool)].mean() for x in [samples, reference])
    return {
        "frechet_distance": [frechet],
        "kid": [within - 2 * kernel(samples, reference).mean()],
        "precision": covered(samples, reference),
        "recall": covered(reference, samples),
    }


def ratios(samples: Floats, data: Floats) -> list[float]:
    distances = np.sort(cdist(samples, np.unique(data, axis=0)))
    return list(distances[:, 0] / distances[:, 1])


def figures(folder: Path, random: np.random.Generator) -> None:
    expected = {}
    # The widths take the tree and the scan, with more examples than features and with fewer.
    for width in [2, 12, 60]:
        distinct = random.normal(size=(70, width)) * random.uniform(0.5, 2, width)
        data = np.concatenate([distinct, distinct[:10], np.tile(distinct[0], (40, 1))])
        samples = distinct[:40] + random.normal(size=(40, width)) * random.uniform(0, 1.5, (40, 1))
        data, samples = (array.astype(np.float32) for array in [data, samples])
        np.save(folder / f"data_{width}.npy", data)
        np.save(folder / f"samples_{width}.npy", samples)
        data, samples = (array.astype(float) for array in [data, samples])
        expected[width] = agreement(samples, data[:40]) | likeness(samples, data) | {"ratios": ratios(samples, data)}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


def dinov2(folder: Path, random: np.random.Generator) -> None:
    torch.manual_seed(0)
    config = Dinov2Config(hidden_size=12, num_hidden_layers=2, num_attention_heads=2, image_size=28, patch_size=4)
    model = Dinov2Model(config).eval()
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.4)
    processor = BitImageProcessorPil(
        size={"shortest_edge": 23},
        crop_size={"height": 20, "width": 20},
        image_mean=[0.485, 0.456, 0.406],
        image_std=[0.229, 0.224, 0.225],
    )
    model.save_pretrained(folder / "dinov2")
    processor.save_pretrained(folder / "dinov2")
    for name, shape in [("grey", (3, 8, 8)), ("colour", (3, 9, 12, 3))]:
        pixels = random.integers(0, 256, shape, dtype=np.uint8)
        inputs = processor([Image.fromarray(image) for image in pixels], return_tensors="pt")
        planes = pixels.reshape(*shape[:3], -1).transpose(0, 3, 1, 2)
        np.save(folder / f"{name}.npy", (planes / 127.5 - 1).astype(np.float32))
        np.save(folder / f"{name}_features.npy", model(**inputs).pooler_output.detach().numpy())


if __name__ == "__main__":
    folder, random = Path(sys.argv[1]) / "metrics", np.random.default_rng(0)
    folder.mkdir(exist_ok=True)
    figures(folder, random)
    dinov2(folder, random)
