"""Training examples, from files or from an array."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arrays
from ._arrays import Floats
from ._bench import Bench, Settings, section
from ._native import Data


class Dataset:
    """Training examples. They are copied, so later changes to the array do not reach any model.

    Args:
        examples: An array or tensor of `(N, C, H, W)`, `(N, H, W, C)` or `(N, H, W)` images, or of
            `(N, D)` points. `uint8` values are pixels, and floats are in model units.
        labels: A class for each example.
        **keys: Keys of a config's `dataset` section, such as `value_range=(0, 1)` or `layout`.

    Indexing it, or `np.asarray` of it, gives float32 in model units with the channels first.
    """

    _native: Data
    # What a config must say, for its run to use these examples as they are.
    _settings: Settings
    _reload: Callable[[], "Dataset"] | None = None

    def __init__(self, examples: object, labels: object = None, **keys: Any) -> None:
        self._read("examples", examples, labels, keys)

    def _read(self, name: str, examples: object, labels: object, keys: Settings) -> None:
        array = _arrays.to_numpy(name, examples)
        if array.dtype != np.uint8 and array.dtype.kind not in ("fiub" if "value_range" in keys else "f"):
            raise TypeError(f"{name}: expected uint8 pixels or floats, not {array.dtype}; or give a value_range")
        rows = len(array) if array.ndim else 0
        classes = None if labels is None else _arrays.labels("labels", labels, rows)
        raw = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
        # Latents may have more channels than rows.
        is_square = array.ndim == 4 and array.dtype.kind == "f" and array.shape[2] == array.shape[3]
        defaults = {"order": "file", "layout": "channels_first" if is_square else None}
        words = Bench().words(section("dataset", {**defaults, **keys}))
        self._native = Data(name, raw, array.dtype.str, array.shape, classes, words)
        self._settings = _settings(keys)

    @classmethod
    def _of(cls, native: Data, keys: Settings | None = None) -> "Dataset":
        dataset = cls.__new__(cls)
        dataset._native, dataset._settings = native, _settings(keys or {})
        return dataset

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one example: `(C, H, W)` or `(D,)`."""
        return tuple(self._native.shape)

    @property
    def labels(self) -> NDArray[np.int64] | None:
        """Each example's class, if they are known."""
        labels = self._native.labels
        return None if labels is None else np.array(labels, np.int64)

    def __len__(self) -> int:
        return len(self._native)

    def __getitem__(self, index: Any) -> Floats:
        if isinstance(index, tuple):
            batch = self[index[0]]
            return np.asarray(batch[(slice(None),) * (batch.ndim - len(self.shape)) + index[1:]])
        if isinstance(index, int | slice):
            chosen = np.asarray(range(len(self))[index], np.int64)
        else:
            chosen = np.arange(len(self))[_arrays.to_numpy("index", index) if np.shape(index) != (0,) else slice(0)]
        return self._native.select(chosen.reshape(-1).tolist()).reshape(chosen.shape + self.shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[:], dtype)

    def __repr__(self) -> str:
        return f"<Dataset of {len(self)} examples of shape {self.shape}>"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._reload:
            return _reloaded, (self._reload, self._native.fingerprint())
        keys = {key.removeprefix("dataset."): value for key, value in self._settings.items()}
        stored = self._native.stored().reshape(len(self), *self.shape)
        if self._native.has_pixel_range and stored.dtype != np.uint8:
            keys["value_range"] = (-1, 1)
        return partial(Dataset, stored, self.labels, layout="channels_first", **keys), ()


def load(
    source: "str | os.PathLike[str]" = "fashion_mnist_2k", *, config: Settings | None = None, **keys: Any
) -> Dataset:
    """Loads a dataset as the command does, and maps it from the cache.

    Args:
        source: A name that `tweedie list datasets` shows, or the path of a file or folder.
        config: Other dotted keys of a config, such as `{"paths.root": "/scratch"}`.
        **keys: Keys of a config's `dataset` section, such as `resolution=64` or `subset_size=1000`.
    """
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"source: expected a name or a path, not {type(source).__name__}; td.Dataset takes arrays")
    is_name = isinstance(source, str) and source.replace("-", "_").isidentifier() and not os.path.exists(source)
    settings = {**section("dataset", {"name" if is_name else "path": source, **keys}), **(config or {})}
    dataset = Dataset._of(Bench().native(settings).load(), keys)
    dataset._reload = partial(load, source if is_name else os.path.abspath(source), config=config, **keys)
    dataset._settings = {**dataset._settings, **{key: settings[key] for key in settings if key.startswith("paths")}}
    return dataset


def _reloaded(reload: Callable[[], Dataset], fingerprint: str) -> Dataset:
    dataset = reload()
    if dataset._native.fingerprint() != fingerprint:
        raise ValueError(f"the files of a pickled dataset have changed: {reload}")
    return dataset


def as_dataset(data: object, name: str = "data") -> Dataset:
    if isinstance(data, Dataset):
        return data
    if isinstance(data, str | os.PathLike):
        return load(data)
    dataset = Dataset.__new__(Dataset)
    dataset._read(name, data, None, {})
    return dataset


def _settings(keys: Settings) -> Settings:
    return section("dataset", {"order": "file", "batch_size": keys.get("batch_size")})
