"""configs/two_gaussians.yaml as a PyTorch script: the speed baseline for the lesson.

lesson.py FOLDER [--only-network]    draws into FOLDER, and prints each row's share near a centre as JSON
"""

import json
import math
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import reference
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn

CENTRES = torch.tensor([[-2.0, -1.0], [2.0, 1.0]])
ALPHA_BAR = torch.cumprod(1 - torch.linspace(1e-4, 0.06, 200), 0)
FREQUENCIES = torch.exp(-math.log(1000) * torch.arange(16) / 16)
SAMPLES = 4000


def draw_points(count: int) -> Tensor:
    return CENTRES[torch.arange(count) % 2] + 0.35 * torch.randn(count, 2)


def add_noise(clean: Tensor, timesteps: Tensor, noise: Tensor) -> Tensor:
    alpha_bar = ALPHA_BAR[timesteps, None]
    return alpha_bar.sqrt() * clean + (1 - alpha_bar).sqrt() * noise


def predict_noise(network: nn.Module, x: Tensor, timesteps: Tensor) -> Tensor:
    angles = (timesteps[:, None] * FREQUENCIES).expand(len(x), -1)
    return network(torch.cat([x, angles.sin(), angles.cos()], 1))


def train(network: nn.Module) -> list[float]:
    adam, losses = torch.optim.Adam(network.parameters(), 2e-3), []
    for _ in range(4000):
        timesteps, noise = torch.randint(200, (256,)), torch.randn(256, 2)
        predicted = predict_noise(network, add_noise(draw_points(256), timesteps, noise), timesteps)
        loss = nn.functional.mse_loss(predicted, noise)
        adam.zero_grad()
        loss.backward()
        adam.step()
        losses.append(loss.item())
    return losses


@torch.inference_mode()
def ancestral(denoise: Callable[[Tensor, int], Tensor], timesteps: list[int]) -> Tensor:
    x = torch.randn(SAMPLES, 2)
    for timestep, following in pairwise(timesteps):
        now, then = ALPHA_BAR[timestep].item(), ALPHA_BAR[following].item()
        beta = 1 - now / then
        mean = (then**0.5 * beta * denoise(x, timestep) + (1 - beta) ** 0.5 * (1 - then) * x) / (1 - now)
        x = mean + beta**0.5 * torch.randn_like(x)
    return denoise(x, timesteps[-1])


def level(timestep: int) -> tuple[float, float]:
    return ALPHA_BAR[timestep].item() ** 0.5, 1 - ALPHA_BAR[timestep].item()


def scatter(sets: dict[str, Tensor], path: Path) -> None:
    figure = Figure((4 * len(sets), 4))
    for axes, (title, points) in zip(figure.subplots(1, len(sets), sharex=True, sharey=True), sets.items()):
        axes.scatter(*points.T, s=2)
        axes.set_title(title)
    figure.savefig(path)


def main(folder: Path, closed_forms: bool) -> None:
    torch.manual_seed(42)
    data = draw_points(4096)
    forward = {f"t = {t}": add_noise(data, torch.tensor([t]), torch.randn_like(data)) for t in (0, 49, 99, 149, 199)}
    scatter(forward, folder / "forward_process.png")

    network = nn.Sequential(nn.Linear(34, 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU(), nn.Linear(128, 2))
    figure = Figure()
    figure.subplots().semilogy(train(network))
    figure.savefig(folder / "loss.png")

    def learned(x: Tensor, timestep: int) -> Tensor:
        a, v = level(timestep)
        return (x - v**0.5 * predict_noise(network, x, torch.tensor([timestep]))) / a

    rows = {
        "real data": data[:SAMPLES],
        "ancestral": ancestral(learned, list(range(199, -1, -1))),
        "one_shot": ancestral(learned, [199]),
        "pure noise": torch.randn(SAMPLES, 2),
    }
    if closed_forms:
        for name, formula in [("optimal", reference.optimal(data)), ("scfdm", reference.scfdm(data, 4, 0.1))]:
            rows[name] = ancestral(lambda x, timestep: formula(x, *level(timestep)), list(range(196, -1, -4)))
    scatter(rows, folder / "clusters.png")
    print(json.dumps({name: (torch.cdist(x, CENTRES).amin(1) <= 1).float().mean().item() for name, x in rows.items()}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), "--only-network" not in sys.argv)
