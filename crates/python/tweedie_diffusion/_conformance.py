"""The conformance kit, for models that are written in Python."""

from collections.abc import Callable, Sequence

from . import _arrays, _native
from ._bench import Bench
from ._dataset import Dataset
from ._model import Model, as_model


def check(
    model: Model | Callable[[Dataset], Model],
    properties: Sequence[str] = (),
    *,
    images: bool = False,
    shape: tuple[int, ...] | None = None,
    schedule: object = None,
    tolerance: float = 2e-3,
) -> None:
    """Tests a denoiser on generated datasets and levels, and raises `AssertionError` if it fails.

    Every model must give finite values, give them again, treat each row apart from the others, and
    work at both ends of a schedule.

    Args:
        model: A model, or a function that builds one from a `Dataset`.
        properties: What else it promises: `within_data_range`, `ignores_data_order`, `restores_examples`,
            `mean_at_zero_signal`, `commutes_with_shifts`, `symmetric_psd_jacobian` or `same_bits`.
        images: Whether to leave out datasets of points.
        shape: The only shape of example that it takes.
        schedule: The only schedule that it knows, as for `wrap`.
        tolerance: How far apart two values may be and still count as equal.
    """
    if not callable(model):
        raise TypeError(f"model: expected a model or a function that builds one, not {type(model).__name__}")
    if not 0 <= tolerance < float("inf"):
        raise ValueError(f"tolerance: expected a number from 0, not {tolerance}")
    if isinstance(model, Model):
        shape = shape or model.shape
        if schedule is None and model._native.is_bound_to_its_schedule:
            schedule = model._schedule or "linear"

    def build(data: _native.Data) -> _native.Model:
        return as_model("model", model if isinstance(model, Model) else model(Dataset._of(data)))._native

    names = [properties] if isinstance(properties, str) else list(properties)
    words = None if schedule is None else Bench().words({"schedule": schedule})
    violation = _native.check(build, names, images, None if shape is None else _arrays.sizes(shape), words, tolerance)
    if violation is not None:
        raise AssertionError(violation)
