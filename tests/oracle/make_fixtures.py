"""Writes the fixtures that the Rust tests compare with. Run it through `cargo xtask fixtures`."""

import gzip
import json
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import reference
import torch
from diffusers import DDIMScheduler, DDPMScheduler, EDMEulerScheduler
from PIL import Image

SHIPPED = Path(__file__).parents[2] / "crates/data/assets/fashion-images-idx3-ubyte.gz"
LABELS = SHIPPED.with_name("fashion-labels-idx1-ubyte.gz")
TIMESTEPS = [0, 20, 150, 300, 500, 700, 999]
Models = list[tuple[str, dict[str, Any]]]
ANY_DATA: Models = [
    ("optimal", {}),
    ("optimal", {"temperature": 3.0}),
    ("scfdm", {"num_neighbors": 20, "num_noise": 3}),
    ("nearest_dataset", {}),
    ("wiener", {}),
]
IMAGES: Models = [
    ("pca_locality", {"softmax_block": None}),
    ("pca_locality", {"softmax_block": 70, "mask_threshold": 0.1, "temperature": 2.0}),
    ("pca_locality", {"softmax_block": None, "mask_threshold": 0}),
    *(("ls", {"patch_size": size}) for size in (1, 3, 9)),
    *(("els", {"patch_size": size}) for size in (1, 3, 7)),
    *(("els", {"patch_size": size, "boundary": "circular"}) for size in (3, 5)),
    *(("pspc_square", {"patch_size": size}) for size in (1, 2, 5)),
    ("local_wiener", {"patch_size": 3, "rank": 6, "num_neighbors": 60}),
    ("local_wiener", {"rank": 12, "num_neighbors": 100, "mirror": True}),
]
GIVEN = [
    {"weight": 3, "mean": [1, -1], "covariance": [[2, 1], [1, 1]]},
    {"mean": [-2, 0], "covariance": [0.5, 0]},
    {"mean": [0, 3], "covariance": 0.1},
]
MODELS: dict[str, Models] = {
    "grey": [*ANY_DATA, *IMAGES, ("gaussian_mixture", {"components": 1, "rank": 9})],
    "colour": [*ANY_DATA, *IMAGES, ("gaussian_mixture", {"components": 1})],
    "few": [("wiener", {}), ("pca_locality", {"softmax_block": None})],
    "points": [*ANY_DATA, ("gaussian_mixture", {"components": GIVEN}), ("local_wiener", {"num_neighbors": 40})],
    "fashion": [
        *ANY_DATA,
        ("gaussian_mixture", {"components": "classes", "rank": 40}),
        ("pca_locality", {"softmax_block": 512, "mask_threshold": 0.005}),
        ("ls", {"patch_size": 15}),
        ("local_wiener", {"patch_size": 14, "rank": 24, "num_neighbors": 256}),
    ],
}


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, separators=(",", ":")) + "\n")


def with_near_duplicates(rng: np.random.Generator, count: int, shape: tuple[int, ...]) -> torch.Tensor:
    """Random images of varied brightness. The first eight differ by one grey level in a few pixels."""
    images = rng.integers(0, 128, (count, *shape)) + rng.integers(0, 128, (count, 1, 1, 1))
    images[:8] = images[0] + (rng.random((8, *shape)) < 0.1)
    return torch.from_numpy(images.astype(np.uint8))


def oracle(y: torch.Tensor, method: str, params: dict[str, Any]) -> Any:
    """The oracle's mixture takes a label for each image."""
    if params.get("components") == 1:
        params = {**params, "components": [0] * len(y)}
    if params.get("components") == "classes":
        params = {**params, "components": list(gzip.decompress(LABELS.read_bytes())[8:])}
    return reference.METHODS[method](y, **params)


def closed_forms(folder: Path) -> None:
    """For each dataset: inputs as [timestep, row, ...], and outputs as [model, timestep, row, ...]."""
    rng = np.random.default_rng(0)
    datasets = {
        "grey": with_near_duplicates(rng, 400, (1, 8, 8)),
        "colour": with_near_duplicates(rng, 300, (3, 5, 7)),
        "few": with_near_duplicates(rng, 30, (3, 5, 7)),
        "points": 2 * torch.randn(500, 2),
        "fashion": reference.load_images(str(SHIPPED)),
    }
    for name, stored in datasets.items():
        y = stored.double() / 127.5 - 1 if stored.dtype == torch.uint8 else stored.double()
        clean = torch.stack([y[0], y[-2:].mean(0)])
        levels = [reference.level(timestep) for timestep in TIMESTEPS]
        inputs = [(a * clean + v**0.5 * torch.randn_like(clean)).float() for a, v in levels]
        oracles = [oracle(y, method, params) for method, params in MODELS[name]]
        outputs = [[denoise(x.double(), *level) for x, level in zip(inputs, levels)] for denoise in oracles]
        if name != "fashion":
            np.save(folder / f"{name}.npy", stored)
        np.save(folder / f"{name}_x.npy", np.array(inputs))
        np.save(folder / f"{name}_x0.npy", np.array(outputs, np.float32))
    write_json(folder / "cases.json", {"timesteps": TIMESTEPS, "models": MODELS})


def toy_denoiser(x: torch.Tensor, alpha_bar: torch.Tensor) -> torch.Tensor:
    """Overshoots [-1, 1], so that clipping matters. The Rust tests have the same formula."""
    return 1.5 * torch.sin(x + alpha_bar)


def trajectory(scheduler: Any, steps: int, start: torch.Tensor) -> list[list[float]]:
    scheduler.set_timesteps(steps)
    x, visited = start, []
    for timestep in scheduler.timesteps:
        visited.append(x.tolist())
        alpha_bar = scheduler.alphas_cumprod[timestep]
        noise = (x - alpha_bar.sqrt() * toy_denoiser(x, alpha_bar)) / (1 - alpha_bar).sqrt()
        x = scheduler.step(noise, timestep, x).prev_sample
    return visited


def schedules(path: Path) -> None:
    timesteps = []
    for spacing in ["leading", "trailing", "linspace"]:
        for steps in [1, 3, 10, 13, 16, 27, 48, 80, 350, 1000]:
            scheduler = DDIMScheduler(timestep_spacing=spacing)
            scheduler.set_timesteps(steps)
            if len(scheduler.timesteps) == steps:
                timesteps.append([spacing, steps, scheduler.timesteps.tolist()])
    edm = EDMEulerScheduler()
    edm.set_timesteps(18)
    start = torch.randn(4, dtype=torch.float64)
    write_json(
        path,
        {
            "timesteps": timesteps,
            "linear": DDPMScheduler().alphas_cumprod[::37].tolist(),
            "cosine": DDPMScheduler(beta_schedule="squaredcos_cap_v2").alphas_cumprod[::37].tolist(),
            "edm": edm.sigmas[:-1].flip(0).tolist(),
            "ddim": [trajectory(DDIMScheduler(), steps, start) for steps in (1, 10, 13)],
        },
    )


def formats(folder: Path) -> None:
    """Files as NumPy, pickle and Pillow write them. Pixel number i of each array is i % 251."""
    images = (np.arange(2 * 3 * 5 * 6) % 251).reshape(2, 3, 5, 6)
    np.save(folder / "channels_last.npy", images.transpose(0, 2, 3, 1).astype(np.uint8))
    np.save(folder / "fortran_int64.npy", np.asfortranarray(images))
    np.save(folder / "big_endian_float64.npy", (images / 255).astype(">f8"))
    batch = {b"labels": [3, 5], b"data": (np.arange(2 * 3072) % 251).astype(np.uint8).reshape(2, 3072)}
    (folder / "data_batch_1").write_bytes(pickle.dumps(batch, protocol=2))

    photo = Image.fromarray(np.random.default_rng(0).integers(0, 256, (23, 37, 3), dtype=np.uint8))
    (folder / "photo").mkdir(exist_ok=True)
    photo.save(folder / "photo/photo.png")
    for side in (8, 40):
        resized = np.asarray(photo.resize((side, side), Image.Resampling.BILINEAR))
        np.save(folder / f"photo_{side}.npy", resized.transpose(2, 0, 1)[None].copy())


def main(folder: Path) -> None:
    torch.manual_seed(0)
    for name in ("oracle", "formats"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    closed_forms(folder / "oracle")
    schedules(folder / "diffusers.json")
    formats(folder / "formats")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
