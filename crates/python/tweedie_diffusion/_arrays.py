"""Converts between the user's arrays or tensors and the float32 arrays that Rust takes."""

import sys
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Array = TypeVar("Array")
# In one example, as for a dataset in a file.
MOST_VALUES = 2**26


def is_torch(value: object, *kind: str) -> bool:
    """Whether `value` is of the class at the dotted path `kind`. If torch is not imported, nothing is."""
    found = sys.modules.get("torch")
    for name in kind:
        found = getattr(found, name, None)
    return isinstance(found, type) and isinstance(value, found)


def to_numpy(name: str, value: Any) -> NDArray[Any]:
    if is_torch(value, "Tensor"):
        # NumPy has no bfloat16.
        narrow = value.is_floating_point() and value.element_size() < 4
        value = (value.float() if narrow else value).numpy(force=True)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def floats(name: str, value: object) -> Floats:
    """A batch: one or more axes of values, after one of examples."""
    array = to_numpy(name, value)
    if array.dtype.kind != "f":
        found = type(value).__name__ if array.dtype.kind == "O" else array.dtype
        raise TypeError(f"{name}: expected floats in model units (pixel / 127.5 - 1), not {found}")
    if array.ndim < 2 or 0 in array.shape[1:]:
        raise ValueError(f"{name}: its shape is {array.shape}, but it needs one example to a row")
    return np.require(array, np.float32, ["C", "A"])


def shaped(name: str, batch: Floats, shape: tuple[int, ...]) -> Floats:
    """Grey images may come without their one channel."""
    if batch.shape[1:] == shape:
        return batch
    if len(shape) == 3 and (1, *batch.shape[1:]) == shape:
        return batch[:, None]
    raise ValueError(f"{name}: its shape is {batch.shape}, but it must be (N, {', '.join(map(str, shape))})")


def sizes(shape: object) -> tuple[int, ...]:
    array = to_numpy("shape", shape)
    if array.ndim != 1 or array.dtype.kind not in "iu" or array.min() < 1 or array.prod(dtype=float) > MOST_VALUES:
        raise ValueError(f"shape: expected sizes above 0, for at most {MOST_VALUES} values, not {shape!r}")
    return tuple(array.tolist())


def per_row(name: str, value: object, rows: int) -> NDArray[Any]:
    """One number, or one for each row."""
    array = to_numpy(name, value)
    if array.dtype.kind not in "fiu":
        raise TypeError(f"{name}: expected numbers, not {value!r:.40}")
    if array.size != 1 and not (array.size == rows and array.shape[0] == rows):
        raise ValueError(f"{name}: its shape is {array.shape}, but it needs one number, or one for each of {rows} rows")
    return array.reshape(-1)


def labels(name: str, value: object, rows: int) -> list[int]:
    """Whole numbers, or one-hot rows as EDM has them."""
    array = to_numpy(name, value)
    is_table = array.ndim == 2 and array.shape[1] > 1
    if is_table and np.isin(array, (0, 1)).all() and (array.sum(axis=1) == 1).all():
        array = array.argmax(axis=1)
    array = per_row(name, array, rows)
    if not ((array >= 0) & (array < 2**32) & (array == array.round())).all():
        raise ValueError(f"{name}: expected whole numbers from 0")
    return [int(label) for label in array.tolist()]


def like(result: Floats, original: Any) -> Any:
    """With the type, dtype and device of `original`."""
    if is_torch(original, "Tensor"):
        return sys.modules["torch"].from_numpy(result).to(original.device, original.dtype)
    return result.astype(original.dtype, copy=False) if isinstance(original, np.ndarray) else result
