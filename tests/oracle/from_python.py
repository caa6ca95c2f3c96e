#!/usr/bin/env python3
"""Times the Python package. Each job prints one line of JSON, with its figures in seconds."""

import json
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import tweedie_diffusion as td
from reference import LOGIT_FLOOR, parse_params

Figures = dict[str, float]


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median(work: Callable[[], Any]) -> float:
    end, times = time.perf_counter() + 1, []
    while time.perf_counter() < end:
        times.append(seconds(work))
    return statistics.median(times)


def in_turn(**sides: Callable[[], Any]) -> Figures:
    """After a round to warm up."""
    rounds = [{name: seconds(work) for name, work in sides.items()} for _ in range(4)]
    return {name: statistics.median(times[name] for times in rounds[1:]) for name in sides}


def sample(data: str, name: str, samples: str, *params: str) -> Figures:
    model = td.fit(name, td.load(data), **parse_params(list(params)))
    return {"seconds": seconds(lambda: td.sample(model, num_samples=int(samples)))}


def call(data: str, name: str, subset: str, rows: str) -> Figures:
    import torch

    dataset = td.load(data, subset_size=int(subset))
    model = td.fit(name, dataset)
    # At sigma = 1, this is the standard normal input that Rust is timed on.
    x = np.random.default_rng(0).standard_normal((int(rows), *dataset.shape), np.float32) * 2**0.5
    tensor, sigmas = torch.from_numpy(x), torch.ones(len(x))
    return {"numpy": median(lambda: model(x, 1.0)), "torch": median(lambda: model(tensor, sigmas))}


def targets(data: str) -> Figures:
    """The optimal denoiser as a training target: 256 rows, with EDM's log-normal sigmas."""
    import torch

    torch.manual_seed(0)
    dataset = td.load(data)
    sigma = (torch.randn(256, 1) * 1.2 - 1.2).exp()
    clean = torch.from_numpy(dataset[torch.randint(len(dataset), (256,))])
    x = clean + sigma[..., None, None] * torch.randn_like(clean)
    model = td.fit("optimal", dataset)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    found = model(x, sigma)
    growth = 1024 * (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak)

    def pytorch(y: torch.Tensor, half_norm: torch.Tensor) -> torch.Tensor:
        logits = torch.addmm(half_norm, x.flatten(1).to(y), y.T, beta=-1).div_(sigma**2)
        weights = logits.sub_(logits.amax(1, keepdim=True)).clamp_min_(LOGIT_FLOOR).exp_()
        return weights @ y / weights.sum(1, keepdim=True)

    y = torch.from_numpy(np.asarray(dataset)).flatten(1)
    error = (found.flatten(1) - pytorch(y.double(), y.double().square().sum(1) / 2)).abs().max().item()
    half_norm = y.square().sum(1) / 2
    times = in_turn(pytorch=lambda: pytorch(y, half_norm), tweedie=lambda: model(x, sigma))
    return times | {"error": error, "growth": growth}


def network(name: str, rows: str) -> Figures:
    """Ten DDIM steps of a diffusers UNet."""
    import diffusers
    import torch

    unet = diffusers.UNet2DModel.from_pretrained(name).eval()
    scheduler, size = diffusers.DDIMScheduler(), unet.config.sample_size
    noise = torch.randn(int(rows), unet.config.in_channels, size, size)

    @torch.no_grad()
    def own_loop() -> None:
        x = noise
        scheduler.set_timesteps(10)
        for timestep in scheduler.timesteps:
            x = scheduler.step(unet(x, timestep).sample, timestep, x).prev_sample

    wrapped = td.wrap(unet, "noise")
    return in_turn(pytorch=own_loop, tweedie=lambda: td.sample(wrapped, noise=noise, steps=10))


def imports(name: str) -> Figures:
    script = f"import numpy, time; start = time.time(); import {name}; print(time.time() - start)"
    return {
        "seconds": statistics.median(float(subprocess.check_output([sys.executable, "-c", script])) for _ in range(5))
    }


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (sample, call, targets, network, imports)}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
