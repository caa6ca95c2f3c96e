"""Turns settings that hold Python objects into a config for Rust."""

import json
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _native
from ._arrays import is_torch, to_numpy

if TYPE_CHECKING:
    from ._factories import Loader

Settings = Mapping[str, Any]


class Bench:
    """Collects the models and functions that settings mention, under names that a config can hold."""

    def __init__(self, models: Mapping[str, Any] | None = None, loader: "Loader | None" = None) -> None:
        from ._factories import Loader
        from ._model import as_model

        self.models = {name: as_model(f"models[{name!r}]", model) for name, model in (models or {}).items()}
        self.loader = loader or Loader()

    def native(self, settings: Settings, data: _native.Data | None = None, config: str | None = None) -> _native.Bench:
        words = self.words(settings)
        models = {name: model._native for name, model in self.models.items()}
        return _native.Bench(config, words, data, models, self.loader, (sys.executable, os.path.dirname(__file__)))

    def words(self, settings: Settings) -> list[str]:
        """JSON is YAML, so each value keeps its type."""
        plain = {key: self._plain(key, value) for key, value in settings.items()}
        return [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in plain.items()]

    def _plain(self, key: str, value: Any) -> Any:
        from ._model import Model

        if isinstance(value, Model):
            return self._name(value)
        if key.endswith("distribution.features"):
            return self.loader.name_features(value, lambda entry: self._plain(f"{key}[]", entry))
        if key == "schedule" and not isinstance(value, Mapping):
            return self._plain(key, schedule_keys(value))
        if isinstance(value, Mapping):
            return {str(name): self._plain(f"{key}.{name}", entry) for name, entry in value.items()}
        if isinstance(value, list | tuple | range):
            return [self._plain(f"{key}[{index}]", entry) for index, entry in enumerate(value)]
        if isinstance(value, np.ndarray | np.generic) or is_torch(value, "Tensor"):
            return self._plain(key, to_numpy(key, value).tolist())
        if isinstance(value, os.PathLike):
            return os.fspath(value)
        if value is None or isinstance(value, str | int | float):
            return value
        advice = "; td.wrap makes a model of a function" if callable(value) else ""
        raise TypeError(f"{key}: a setting cannot be of type {type(value).__name__}{advice}")

    def _name(self, model: Any) -> str:
        name = next((name for name, known in self.models.items() if known is model), None)
        name = name or f"{model.name}_{len(self.models) + 1}"
        self.models[name] = model
        return name


def schedule_keys(schedule: Any) -> Settings:
    """The keys of `schedule`, from those keys, a kind's name, a diffusers scheduler or alpha bars."""
    if schedule is None or isinstance(schedule, Mapping):
        return schedule or {}
    if isinstance(schedule, str):
        return {"kind": schedule}
    alpha_bars = to_numpy("schedule", getattr(schedule, "alphas_cumprod", schedule))
    if alpha_bars.ndim != 1 or alpha_bars.dtype.kind != "f":
        raise TypeError("schedule: expected a kind's name, a dict of keys, a diffusers scheduler or alpha bars")
    return {"kind": "given", "alpha_bars": alpha_bars.tolist()}


def section(name: str, keys: Settings) -> dict[str, Any]:
    """Dotted keys, without those that are None."""
    return {f"{name}.{key}": value for key, value in keys.items() if value is not None}
