"""Denoisers: registered ones that are fitted to data, and functions that are wrapped."""

import json
import math
from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np

from . import _arrays
from ._adapter import Adapter, Arrays
from ._arrays import Array
from ._bench import Bench, Settings, schedule_keys, section
from ._dataset import Dataset, as_dataset
from ._native import Convention
from ._native import Model as NativeModel

if TYPE_CHECKING:
    from ._diffusers import UNet

Kind = Literal["edm", "noise", "sample", "velocity", "flow", "flow_reversed", "blind"]
# The kind of each of diffusers' prediction types.
PREDICTIONS = {"epsilon": "noise", "sample": "sample", "v_prediction": "velocity"}


class Model:
    """Maps a noisy batch and its noise level to the expected clean batch. `fit` and `wrap` make one.

    Attributes:
        name: The name that it was fitted by, or `wrapped`.
        params: Its params, with those that were left to the data written out.
        dataset: What it was fitted to, if anything.
        shape: The shape of one example, if it is known.
    """

    def __init__(
        self,
        native: NativeModel,
        settings: Settings,
        remake: "partial[Model]",
        dataset: Dataset | None = None,
        shape: tuple[int, ...] | None = None,
    ) -> None:
        config = json.loads(native.config)
        self.name: str = config.get("model", {}).get("name", "wrapped")
        self.params: dict[str, Any] = config.get("model", {}).get("params") or {}
        self.dataset = dataset
        self.shape = shape if dataset is None else dataset.shape
        self._native, self._settings, self._remake = native, settings, remake
        self._schedule = config.get("schedule", settings.get("schedule"))
        self._seed: int = config.get("experiment", {}).get("seed", 0)

    def __call__(
        self,
        x: Array,
        sigma: object = None,
        classes: object = None,
        *,
        timestep: object = None,
        class_labels: object = None,
        seed: int | None = None,
    ) -> Array:
        """Denoises a batch. The result has the type, dtype and device of `x`, and carries no gradient.

        Args:
            x: One noisy example to a row, in model units.
            sigma: For `x = y + sigma * noise`. One number, or one for each row.
            classes: One class, or one for each row. A fitted model uses that class's examples alone.
            timestep: In place of `sigma`, for `x = a * y + sqrt(v) * noise` on the model's schedule.
            class_labels: What EDM calls `classes`. Either may be one-hot.
            seed: With a row's place and level, decides any noise of the model's own.
        """
        if (sigma is None) == (timestep is None):
            raise TypeError("give either sigma or timestep")
        classes = class_labels if classes is None else classes
        if timestep is None:
            return self._answer(_by_sigma(), x, ("sigma", sigma), classes, seed)
        return self._answer(self._by_timestep, x, ("timestep", timestep), classes, seed)

    def _answer(
        self, convention: Convention, x: Array, time: tuple[str, object], classes: object, seed: int | None
    ) -> Array:
        if seed is not None and not (isinstance(seed, int | np.integer) and 0 <= seed < 2**64):
            raise ValueError(f"seed: expected a whole number from 0, not {seed!r}")
        given = _arrays.floats("x", x)
        batch = given if self.shape is None else _arrays.shaped("x", given, self.shape)
        times = _arrays.per_row(*time, len(batch)).astype(np.float64)
        labels = None if classes is None else _arrays.labels("classes", classes, len(batch))
        result = self._native.call(convention, batch, times, labels, self._seed if seed is None else seed)
        return cast(Array, _arrays.like(result.reshape(given.shape), x))

    @cached_property
    def _by_timestep(self) -> Convention:
        return convention("sample", self._schedule)

    def as_unet(self, scheduler: Any = None) -> "UNet":
        """A `torch.nn.Module` that stands in for the `unet` of a diffusers pipeline.

        Args:
            scheduler: The pipeline's scheduler, which says what its timesteps mean and what it wants
                predicted. Without one, it predicts the noise on the model's own schedule.
        """
        from ._diffusers import UNet

        return UNet(self, scheduler)

    @property
    def sigma_min(self) -> float:
        """The least sigma that it takes, as EDM's sampler asks."""
        return self._sigma_range[0]

    @property
    def sigma_max(self) -> float:
        """The greatest sigma that it takes, as EDM's sampler asks."""
        return self._sigma_range[1]

    @cached_property
    def _sigma_range(self) -> tuple[float, float]:
        return self._by_timestep.sigma_range if self._native.is_bound_to_its_schedule else (0.0, math.inf)

    def round_sigma(self, sigma: Any) -> Any:
        """`sigma` as a tensor, as EDM's sampler asks. The model needs no rounding."""
        import torch

        return torch.as_tensor(sigma)

    def __repr__(self) -> str:
        return f"<Model {self.name}{'' if self.dataset is None else f' of {len(self.dataset)} examples'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial.__call__, (self._remake,)


def fit(
    name: str,
    data: object,
    /,
    *,
    schedule: object = None,
    seed: int | None = None,
    device: object = "cpu",
    train: Settings | None = None,
    config: Settings | None = None,
    **params: Any,
) -> Model:
    """Fits any registered model. `tweedie list models` shows them, with their params.

    Args:
        name: The model, such as `"optimal"` or `"ls"`.
        data: A `Dataset`, or what `Dataset` or `load` takes.
        schedule: What its timesteps mean, as for `wrap`.
        seed: Decides any randomness in fitting, and is the default for its calls and samples.
        device: Where it computes: `"cpu"`, `"cuda"`, `"cuda:1"`, `"auto"` or a `torch.device`.
        train: The keys of a config's `train` section, for a network.
        config: Other dotted keys of a config, such as `{"paths.root": "/scratch"}`.
        **params: The model's own. One that names a model may be a `Model`.
    """
    if not isinstance(name, str):
        raise TypeError(f"name: expected a model's name, not {type(name).__name__}")
    dataset = as_dataset(data)
    experiment = section("experiment", {"seed": seed, "device": str(device)})
    settings = {**dataset._settings, **_given(schedule), **experiment, **(config or {})}
    own = {"model": {"name": name, "params": params}} | ({} if train is None else {"train": train})
    native = Bench().native(own | settings, dataset._native).fit()
    remake = partial(
        fit, name, dataset, schedule=schedule, seed=seed, device=device, train=train, config=config, **params
    )
    kept = {key: value for key, value in settings.items() if not key.startswith(("model", "train"))}
    return Model(native, kept, remake, dataset)


def wrap(
    function: Callable[..., Any],
    kind: Kind,
    *,
    schedule: object = None,
    arrays: Arrays = "numpy",
    device: object = None,
    shape: tuple[int, ...] | None = None,
) -> Model:
    """Makes a model of any network or function. Below, `y` is clean and `e` is standard normal noise.

    ===============  ======================================  ===================
    kind             the function is called with             and returns
    ===============  ======================================  ===================
    `edm`            `y + sigma * e`, sigma                  `y`
    `noise`          `a * y + sqrt(v) * e`, the timestep     `e`
    `sample`         the same                                `y`
    `velocity`       the same                                `a * e - sqrt(v) * y`
    `flow`           `t * y + (1 - t) * e`, t                `y - e`
    `flow_reversed`  `(1 - t) * y + t * e`, t                `e - y`
    `blind`          `y + sigma * e`                         `y`
    ===============  ======================================  ===================

    The level has one entry for each row. Timesteps are int64 if all are whole, and else float32.
    Classes, when there are any, are a further argument.

    Args:
        function: A `torch.nn.Module` gets tensors on its own device, and is called in eval mode.
        kind: One of the above.
        schedule: What the timesteps mean: a diffusers scheduler, an array of alpha bars, a name such
            as `"cosine"`, or a dict of a config's `schedule` keys. By default it is DDPM's linear one.
        arrays: What any other callable is given.
        device: Where its tensors are put, if not on the CPU.
        shape: The shape of one example, so that `sample` needs no noise or data to know it.
    """
    if not isinstance(kind, str):
        raise TypeError(f"kind: expected a name such as 'edm' or 'noise', not {type(kind).__name__}")
    shape = None if shape is None else _arrays.sizes(shape)
    # Every scheduler says `epsilon` unless it was told otherwise.
    stated = PREDICTIONS.get(getattr(getattr(schedule, "config", None), "prediction_type", ""), "noise")
    if kind == "noise" != stated:
        raise ValueError(f"kind: it is 'noise', but the scheduler is for a network that predicts the {stated}")
    adapter, own = Adapter(function, arrays, device), convention(kind, schedule)
    remake = partial(wrap, function, kind, schedule=schedule, arrays=arrays, device=device, shape=shape)
    return Model(NativeModel(adapter.denoiser(own), own), _given(schedule), remake, shape=shape)


def as_model(name: str, model: object) -> Model:
    if not isinstance(model, Model):
        raise TypeError(f"{name}: expected what td.fit or td.wrap returns, not {type(model).__name__}")
    return model


def convention(kind: str, schedule: object) -> Convention:
    return Convention(kind, Bench().words(_given(schedule)))


@cache
def _by_sigma() -> Convention:
    return convention("edm", None)


def _given(schedule: object) -> dict[str, Any]:
    return {} if schedule is None else {"schedule": schedule_keys(schedule)}
