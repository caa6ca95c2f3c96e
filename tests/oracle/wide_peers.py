"""The other side of the wide benchmark: each job as one would do it with PyTorch, FAISS, NumPy or Pillow.

    wide_peers.py JOB DATA [name=value ...]    prints the seconds that the job itself took, as JSON

Each function prepares its job, and returns the part to time. Large libraries are imported where they are needed.
"""

import gzip
import io
import json
import pickle
import sys
import tempfile
import time
import zipfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from multiprocessing import Pool
from pathlib import Path
from typing import Any

import numpy as np
import reference
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

Job = Callable[[], Any]
Denoise = Callable[[Tensor, float, float], Tensor]
TIMESTEPS = range(0, 1000, 100)


def as_floats(array: NDArray[Any]) -> Tensor:
    values = torch.from_numpy(array)
    return values.float().div_(127.5).sub_(1) if values.dtype == torch.uint8 else values


def examples(path: Path, subset: int | None = None) -> Tensor:
    return as_floats(np.load(path)[:subset])


def noisy(clean: Tensor, timestep: int) -> tuple[Tensor, float, float]:
    a, v = reference.level(timestep)
    return a * clean + v**0.5 * torch.randn_like(clean), a, v


def spectrum(y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """With fewer examples than values, the small side of the product is the one to decompose."""
    if len(y) >= y[0].numel():
        return full_spectrum(y)
    mean = y.flatten(1).mean(0)
    centred = (y.flatten(1) - mean) / (len(y) - 1) ** 0.5
    variances, vectors = torch.linalg.eigh(centred @ centred.T)
    return mean, variances[1:], centred.T @ (vectors[:, 1:] / variances[1:].clamp_min(1e-9).sqrt())


full_spectrum, reference.spectrum = reference.spectrum, spectrum


def gaussian_mixture(y: Tensor, components: int) -> Denoise:
    """Unlike the oracle, it clusters, and decomposes each covariance once."""
    import faiss

    flat = y.flatten(1)
    k_means = faiss.Kmeans(flat.shape[1], components, niter=50, max_points_per_centroid=len(y))
    k_means.train(flat.numpy())
    labels = torch.from_numpy(k_means.assign(flat.numpy())[1])
    parts = [(len(part), *spectrum(part)) for part in (flat[labels == label] for label in labels.unique())]

    def denoise(x: Tensor, a: float, v: float) -> Tensor:
        logits, means = [], []
        for weight, mean, variances, axes in parts:
            offset = x.flatten(1) - a * mean
            move = (offset @ axes * (a * variances / (v + a * a * variances))) @ axes.T
            spread = (offset * (offset - a * move)).sum(1) / v + (a * a * variances / v).log1p().sum()
            logits.append(np.log(weight) - spread / 2)
            means.append(mean + move)
        return (torch.stack(logits).softmax(0)[..., None] * torch.stack(means)).sum(0).view_as(x)

    return denoise


def hnsw(y: Tensor, num_neighbors: int) -> Denoise:
    import faiss

    flat = y.flatten(1)
    index = faiss.IndexHNSWFlat(flat.shape[1], 24)
    index.hnsw.efConstruction, index.hnsw.efSearch = 100, max(2 * num_neighbors, 64)
    index.add(flat.numpy())

    def denoise(x: Tensor, a: float, v: float) -> Tensor:
        distances, rows = map(torch.from_numpy, index.search((x.flatten(1) / a).numpy(), num_neighbors))
        weights = (distances * (-a * a / (2 * v))).softmax(1)
        return F.embedding_bag(rows.clamp_min(0), flat, per_sample_weights=weights, mode="sum").view_as(x)

    return denoise


def auto_ls(y: Tensor) -> dict[int, int]:
    """The same search for patch sizes: from the last level's best, until two in a row are no better."""
    sizes, best, table = [1, 3, 5, 7, 9, 11, 13, 15, 19, 23, 27, 31, 37, 43, 51, 59, 63], 0, {}
    for timestep in TIMESTEPS:
        trial, errors = noisy(y[:64], timestep), {}
        while untried := [i for i in range(max(best - 2, 0), min(best + 3, len(sizes))) if i not in errors]:
            errors[untried[0]] = (reference.ls(y[64:], sizes[untried[0]])(*trial) - y[:64]).square().sum()
            best = min(errors, key=errors.get) if best in errors else best
        table[timestep] = sizes[best]
    return table


def blend(y: Tensor) -> list[Tensor]:
    terms, clean = [reference.wiener(y[256:]), reference.optimal(y[256:])], y[:256]
    trials = (noisy(clean, timestep) for timestep in TIMESTEPS)
    answers = (torch.stack([term(*trial).flatten() for term in terms], 1) for trial in trials)
    return [torch.linalg.lstsq(columns, clean.flatten()).solution for columns in answers]


MODELS = reference.METHODS | {f.__name__: f for f in (gaussian_mixture, hnsw, auto_ls, blend)}


def walk(denoise: Denoise, x: Tensor, steps: int, sampler: str) -> Tensor:
    if sampler == "ddim":
        return reference.ddim(denoise, x, steps)
    levels = [reference.level(t) for t in ([999] if sampler == "one_shot" else range(0, 1000, 1000 // steps))][::-1]
    for (a, v), (next_a, next_v) in pairwise(levels):
        clean, beta = denoise(x, a, v), 1 - (a / next_a) ** 2
        if sampler == "ddpm":
            x = (next_a * beta * clean + a / next_a * next_v * x) / v + beta**0.5 * torch.randn_like(x)
        else:
            x = next_a * clean + (next_v / v) ** 0.5 * (x - a * clean)
            x += next_a * ((v / next_v) ** 0.5 * next_a / a - 1) / 2 * (denoise(x, next_a, next_v) - clean)
    return denoise(x, *levels[-1])


def fit(path: Path, model: str, subset: int | None = None, **params: Any) -> Job:
    return partial(MODELS[model], examples(path, subset), **params)


def sample(path: Path, samples: int, steps: int = 10, sampler: str = "ddim", **model: Any) -> Job:
    denoise, x = fit(path, **model)(), torch.randn(samples, *np.load(path, "r").shape[1:])
    denoise(x[:1], *reference.level(500))  # warm-up
    return partial(walk, denoise, x, steps, sampler)


def decode(file: Path | bytes, side: int | None) -> NDArray[np.uint8]:
    image = Image.open(file if isinstance(file, Path) else io.BytesIO(file)).convert("RGB")
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR) if side else image).transpose(2, 0, 1)


def load(path: Path, resolution: int | None = None) -> Job:
    """From the file to a tensor in model units."""
    import pandas as pd
    import pyarrow.parquet as pq

    def images(files: list[Any]) -> NDArray[np.uint8]:
        with Pool() as pool:
            return np.stack(pool.map(partial(decode, side=resolution), files))

    def unzip() -> list[bytes]:
        with zipfile.ZipFile(path) as archive:
            return [archive.read(name) for name in archive.namelist()]

    readers = {
        ".npy": lambda: np.load(path),
        ".npz": lambda: np.load(path)["arr_0"],
        ".gz": lambda: np.frombuffer(bytearray(gzip.decompress(path.read_bytes())), np.uint8, offset=16),
        ".csv": lambda: pd.read_csv(path, dtype=np.float32).to_numpy(copy=True),
        ".zip": lambda: images(unzip()),
        ".parquet": lambda: images(pq.read_table(path)["image"].combine_chunks().field("bytes").to_pylist()),
        "": lambda: images(sorted(path.iterdir())) if path.is_dir() else pickle.loads(path.read_bytes())[b"data"],
    }
    return lambda: as_floats(readers[path.suffix]())


def copies(y: Tensor, x: Tensor) -> Tensor:
    nearest = torch.cdist(x.flatten(1), y.flatten(1)).topk(2, largest=False).values
    return (3 * nearest[:, 0] < nearest[:, 1]).float().mean()


def likeness(y: Tensor, x: Tensor) -> list[Tensor]:
    x, y = x.flatten(1).double(), y[:2048].flatten(1).double()
    pairs = [(x, x), (y, y), (x, y)]
    kernels = [(left @ right.T / x.shape[1] + 1).pow(3).mean() for left, right in pairs]
    own, real, between = (torch.cdist(left, right) for left, right in pairs)
    covered = [between <= real.kthvalue(4).values, between.T <= own.kthvalue(4).values]
    shared = torch.linalg.svdvals((x - x.mean(0)) @ (y - y.mean(0)).T).sum()
    return [*kernels, *(inside.any(1).float().mean() for inside in covered), shared]


def denoising_error(y: Tensor, _: Tensor) -> list[Tensor]:
    denoise = reference.optimal(y[64:])
    return [(denoise(*noisy(y[:64], timestep)) - y[:64]).square().mean() for timestep in TIMESTEPS]


def sensitivity(y: Tensor, _: Tensor) -> list[Tensor]:
    """By central differences, which suit any model."""
    denoise, pixels = reference.optimal(y[2:]), torch.eye(y[0, 0].numel()).view(-1, 1, *y.shape[2:])
    trials = (noisy(clean, timestep) for clean in y[:2] for timestep in TIMESTEPS[::2])
    return [denoise(x + pixels, a, v) - denoise(x - pixels, a, v) for x, a, v in trials]


def dinov2(x: Tensor) -> Job:
    from transformers import AutoImageProcessor, AutoModel

    def features() -> Tensor:
        images = [Image.fromarray(image) for image in ((x + 1) * 127.5).byte().permute(0, 2, 3, 1).numpy()]
        inputs = AutoImageProcessor.from_pretrained("facebook/dinov2-small")(images, return_tensors="pt")
        with torch.inference_mode():
            return AutoModel.from_pretrained("facebook/dinov2-small")(**inputs).pooler_output

    return features


def measure(path: Path, samples: int, subset: int | None = None, metric: str = "") -> Job:
    y = examples(path, subset)
    x = y[torch.randint(len(y), (samples,))].lerp(y[torch.randint(len(y), (samples,))], 0.5)
    if metric == "dinov2":
        return dinov2(torch.cat([x, y]))
    asked = [f for f in (likeness, denoising_error, sensitivity) if f.__name__ == metric]
    return lambda: [figure(y, x) for figure in [copies, *asked]]


def draw(path: Path, pictures: int) -> Job:
    """PNG files, on one core as a script would write them. There is no report."""
    images = examples(path, pictures)

    def save() -> None:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            for index, image in enumerate(((images + 1) * 127.5).byte().permute(0, 2, 3, 1).numpy()):
                Image.fromarray(image).save(f"{folder}/{index}.png")

    return save


def train(path: Path, model: str, steps: int, batch_size: int) -> Job:
    y = examples(path)
    if model == "unet":
        from diffusers import UNet2DModel

        blocks = {"down_block_types": ["DownBlock2D"] * 3, "up_block_types": ["UpBlock2D"] * 3}
        shape = {"block_out_channels": [32, 64, 64], "layers_per_block": 1, "norm_num_groups": 8}
        network = UNet2DModel(**blocks, **shape, attention_head_dim=None)
        predict = lambda x, timesteps: network(x, timesteps).sample
    else:
        import lesson

        layers = [torch.nn.Linear(*sizes) for sizes in [(34, 128), (128, 128), (128, 2)]]
        network = torch.nn.Sequential(layers[0], torch.nn.SiLU(), layers[1], torch.nn.SiLU(), layers[2])
        predict = partial(lesson.predict_noise, network)
    adam, alpha_bar = torch.optim.Adam(network.parameters()), torch.tensor(reference.ALPHA_BAR)

    def learn() -> None:
        for _ in range(steps):
            clean, timesteps = y[torch.randint(len(y), (batch_size,))], torch.randint(1000, (batch_size,))
            signal, noise = alpha_bar[timesteps].view(-1, *[1] * (y.ndim - 1)), torch.randn_like(clean)
            adam.zero_grad()
            (predict(signal.sqrt() * clean + (1 - signal).sqrt() * noise, timesteps) - noise).square().mean().backward()
            adam.step()

    return learn


if __name__ == "__main__":
    prepare = {f.__name__: f for f in (sample, fit, load, measure, draw, train)}[sys.argv[1]]
    job = prepare(Path(sys.argv[2]), **reference.parse_params(sys.argv[3:]))
    start = time.perf_counter()
    job()
    print(json.dumps({"seconds": time.perf_counter() - start}))
