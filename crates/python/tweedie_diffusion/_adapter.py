"""Calls a user's function with the kind of arrays that it takes."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import Floats, floats, is_torch, to_numpy

Arrays = Literal["numpy", "torch"]
# A sigma in float32 names its timestep to about this.
ROUNDING = 2e-3


class Adapter:
    def __init__(self, function: Callable[..., Any], arrays: Arrays = "numpy", device: object = None) -> None:
        if not callable(function):
            raise TypeError(f"function: expected something to call, not {type(function).__name__}")
        if arrays not in ("numpy", "torch"):
            raise ValueError(f'arrays: expected "numpy" or "torch", not {arrays!r}')
        self.function: Any = function
        self.is_module = is_torch(function, "nn", "Module")
        self.takes_tensors = self.is_module or arrays == "torch"
        if device is not None and not self.takes_tensors:
            raise ValueError('device: it is for functions that take tensors, with arrays="torch"')
        self.device = device

    def denoiser(self, convention: _native.Convention) -> Callable[..., Floats]:
        def denoise(x: Floats, times: NDArray[np.float64], classes: NDArray[np.int64] | None) -> Floats:
            # A network may look its timestep up in a table.
            whole = convention.takes_timesteps and np.abs(times - times.round()).max() < ROUNDING
            levels = [times.round().astype(np.int64) if whole else times.astype(np.float32)]
            output = self._call(
                x, *(levels if convention.takes_levels else []), *([] if classes is None else [classes])
            )
            # diffusers returns a record, or a tuple of one.
            output = output[0] if isinstance(output, tuple) and len(output) == 1 else getattr(output, "sample", output)
            result = floats("the wrapped function's result", output)
            if result.shape != x.shape:
                raise ValueError(f"the wrapped function's result: its shape is {result.shape}, for an x of {x.shape}")
            return result

        return denoise

    def features(self, x: Floats) -> Floats:
        result = to_numpy("features", self._call(x))
        if result.dtype.kind not in "fiub" or result.shape[:1] != x.shape[:1] or result.size == 0:
            found = f"{result.dtype} of shape {result.shape}"
            raise ValueError(f"features: expected numbers for each of {len(x)} examples, not {found}")
        return np.require(result.reshape(len(x), -1), np.float32, ["C", "A"])

    def _call(self, x: Floats, *others: NDArray[Any]) -> Any:
        if not self.takes_tensors:
            return self.function(x, *others)
        import torch

        # A module may move between calls.
        weight = self._a_weight()
        device: Any = self.device or weight.device
        tensors = [torch.from_numpy(other).to(device) for other in others]
        if weight.dtype == torch.float64:
            tensors = [other.double() if other.is_floating_point() else other for other in tensors]
        with torch.no_grad(), _in_eval_mode(self.function) if self.is_module else nullcontext():
            return self.function(torch.from_numpy(x).to(device, weight.dtype), *tensors)

    def _a_weight(self) -> Any:
        import torch

        groups = [self.function.parameters(), self.function.buffers()] if self.is_module else []
        weights = (weight for group in groups for weight in group if weight.is_floating_point())
        return next(weights, torch.empty(0, dtype=torch.float32))


# For each module that is in a call: how many threads are, and which of its parts were training.
_evaluating: dict[int, tuple[int, list[Any]]] = {}
_lock = threading.Lock()


@contextmanager
def _in_eval_mode(module: Any) -> Iterator[None]:
    """Dropout and batch statistics would make a row's result depend on chance, and on other rows."""
    with _lock:
        calls, training = _evaluating.get(id(module)) or (0, [part for part in module.modules() if part.training])
        if training and not calls:
            module.eval()
        _evaluating[id(module)] = calls + 1, training
    try:
        yield
    finally:
        with _lock:
            calls, _ = _evaluating.pop(id(module))
            if calls > 1:
                _evaluating[id(module)] = calls - 1, training
            elif training:
                module.train(training[0] is module)
                chosen = set(training)
                for part in module.modules():
                    part.training = part in chosen
