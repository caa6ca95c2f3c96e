"""Drawing samples, and measuring them."""

import json
from typing import Any

import numpy as np

from . import _arrays
from ._arrays import Floats
from ._bench import Bench, Settings, section
from ._dataset import Dataset, as_dataset
from ._model import Model, as_model
from ._native import Data


def sample(
    model: Model,
    data: object = None,
    *,
    noise: object = None,
    steps: int | None = None,
    seed: int | None = None,
    schedule: object = None,
    shape: tuple[int, ...] | None = None,
    config: Settings | None = None,
    **keys: Any,
) -> Any:
    """Draws the samples that `tweedie run` would. They are like `noise`, or else a float32 array.

    Args:
        model: What `fit` or `wrap` returned.
        data: Tells a wrapped model the shape and the scale of its examples, and whether they are pixels.
            Without it, images of 1 or 3 channels are taken for pixels.
        noise: Standard normal noise to start from, in place of the seed's.
        steps: How many timesteps to visit. It is short for `num_inference_steps`.
        seed: Decides all the noise. By default it is the one that the model was fitted with, or 42.
        schedule: The levels to choose among, as for `wrap`, if not the model's own.
        shape: The shape of one example, if nothing else tells it.
        config: Other dotted keys of a config.
        **keys: Keys of a config's `sampling` section, such as `num_samples`, `sampler` or `clip`.
    """
    model = as_model("model", model)
    given = None if noise is None else _arrays.floats("noise", noise)
    dataset = model.dataset if data is None else as_dataset(data)
    shape = None if shape is None else _arrays.sizes(shape)
    if dataset is None:
        dataset = _stand_in(shape or model.shape or (None if given is None else given.shape[1:]))
    if shape not in (None, dataset.shape):
        raise ValueError(f"shape: it is {shape}, but that of the data is {dataset.shape}")
    if steps is not None and "num_inference_steps" in keys:
        raise TypeError("give either steps or num_inference_steps")
    settings = {**dataset._settings, **model._settings, **({} if schedule is None else {"schedule": schedule})}
    settings |= section("sampling", {"num_inference_steps": steps, **keys}) | section("experiment", {"seed": seed})
    bench = Bench({"model": model}).native({**settings, "model.name": "model", **(config or {})}, dataset._native)
    if given is None:
        return bench.sample(None).reshape(-1, *dataset.shape)
    samples = bench.sample(_arrays.shaped("noise", given, dataset.shape))
    return _arrays.like(samples.reshape(-1, *given.shape[1:]), noise)


def _stand_in(shape: tuple[int, ...] | None) -> Dataset:
    """One blank example, since a run takes its shape from its data."""
    if shape is None:
        raise ValueError("shape: a wrapped model does not know it: give shape, noise or data")
    return Dataset._of(Data.blank(shape, len(shape) == 3 and shape[0] in (1, 3)))


def score(
    samples: object,
    data: object,
    *,
    against: object = None,
    features: object = None,
    config: Settings | None = None,
    **keys: Any,
) -> dict[str, Any]:
    """Measures samples as `tweedie score` does, and returns what `metrics.json` would hold.

    Args:
        samples: Floats in model units, or `uint8` pixels.
        data: The training set: a `Dataset`, or what `Dataset` or `load` takes.
        against: Another model's samples from the same noise. The keys of their agreement end in
            `_vs_baseline_final`.
        features: What to compare the samples with the data by: `"pixels"`, a DINOv2 model, a function
            from a batch to its features, a list of those, or a dict of functions by name.
        config: Other dotted keys of a config.
        **keys: Keys of a config's `metrics` section, such as `distribution={"num_examples": 10000}`.
    """
    dataset = as_dataset(data)
    settings = dict(dataset._settings) | section("metrics", keys)
    if features is not None:
        if not isinstance(keys.get("distribution"), dict):
            settings.pop("metrics.distribution", None)
        settings["metrics.distribution.features"] = features
    batches = _batch("samples", samples, dataset), None if against is None else _batch("against", against, dataset)
    return dict(json.loads(Bench().native(settings | dict(config or {}), dataset._native).measure(*batches)))


def _batch(name: str, samples: object, dataset: Dataset) -> Floats:
    array = _arrays.to_numpy(name, samples)
    if array.dtype == np.uint8:
        array = as_dataset(array, name)[:]
    return _arrays.shaped(name, _arrays.floats(name, array), dataset.shape)
