"""A model in the place of a diffusers pipeline's `unet`."""

from types import SimpleNamespace
from typing import Any, NamedTuple

import torch

from ._model import PREDICTIONS, Model, convention


class Output(NamedTuple):
    sample: torch.Tensor


class UNet(torch.nn.Module):
    # It has no weights, and a pipeline asks its modules where they are.
    place: torch.Tensor

    def __init__(self, model: Model, scheduler: Any) -> None:
        super().__init__()
        if model.shape is None or len(model.shape) != 3:
            raise ValueError(f"model: a pipeline needs a model of images, and this one's shape is {model.shape}")
        wanted = (
            "epsilon" if scheduler is None else getattr(getattr(scheduler, "config", None), "prediction_type", None)
        )
        if wanted not in PREDICTIONS:
            raise ValueError(f"scheduler: its prediction_type is {wanted!r}, and not one of {', '.join(PREDICTIONS)}")
        channels, height, width = model.shape
        size = height if height == width else (height, width)
        self.config = SimpleNamespace(in_channels=channels, out_channels=channels, sample_size=size)
        self.model, self.scheduler = model, scheduler
        self.convention = convention(PREDICTIONS[wanted], model._schedule if scheduler is None else scheduler)
        self.register_buffer("place", torch.empty(0), persistent=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return UNet, (self.model, self.scheduler)

    @property
    def device(self) -> torch.device:
        return self.place.device

    @property
    def dtype(self) -> torch.dtype:
        return self.place.dtype

    def forward(
        self, sample: torch.Tensor, timestep: object, class_labels: object = None, return_dict: bool = True
    ) -> Output:
        """The result is both the record and the tuple that `return_dict` chooses between."""
        return Output(self.model._answer(self.convention, sample, ("timestep", timestep), class_labels, None))
