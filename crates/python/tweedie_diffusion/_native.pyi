"""The Rust half of the package. `words` are overrides as the command takes them, such as `a.b=1`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import Self

__all__ = ["VERSION", "Bench", "Convention", "Data", "Model", "check"]

VERSION: str

@final
class Data:
    def __new__(
        cls,
        name: str,
        bytes: NDArray[np.uint8],
        dtype: str,
        shape: Sequence[int],
        labels: Sequence[int] | None,
        words: Sequence[str],
    ) -> Self: ...
    @staticmethod
    def blank(shape: Sequence[int], pixels: bool) -> Data: ...
    def __len__(self) -> int: ...
    @property
    def shape(self) -> list[int]: ...
    @property
    def labels(self) -> list[int] | None: ...
    @property
    def has_pixel_range(self) -> bool: ...
    def fingerprint(self) -> str: ...
    def select(self, indices: Sequence[int]) -> NDArray[np.float32]: ...
    def stored(self) -> NDArray[Any]: ...

@final
class Convention:
    def __new__(cls, kind: str, words: Sequence[str]) -> Self: ...
    @property
    def takes_timesteps(self) -> bool: ...
    @property
    def takes_levels(self) -> bool: ...
    @property
    def sigma_range(self) -> tuple[float, float]: ...

@final
class Model:
    def __new__(
        cls,
        function: Callable[[NDArray[np.float32], NDArray[np.float64], NDArray[np.int64] | None], NDArray[np.float32]],
        convention: Convention,
    ) -> Self: ...
    @property
    def config(self) -> str: ...
    @property
    def is_bound_to_its_schedule(self) -> bool: ...
    def call(
        self,
        convention: Convention,
        x: NDArray[np.float32],
        times: NDArray[np.float64],
        classes: Sequence[int] | None,
        seed: int,
    ) -> NDArray[np.float32]: ...

@final
class Bench:
    def __new__(
        cls,
        config: str | None,
        words: Sequence[str],
        data: Data | None,
        models: Mapping[str, Model],
        loader: object,
        program: tuple[str, str],
    ) -> Self: ...
    def load(self) -> Data: ...
    def fit(self) -> Model: ...
    def sample(self, noise: NDArray[np.float32] | None) -> NDArray[np.float32]: ...
    def measure(self, samples: NDArray[np.float32], against: NDArray[np.float32] | None) -> str: ...
    def run(self, resume: bool) -> tuple[Path, str]: ...
    def command(self, arguments: Sequence[str]) -> int: ...

def check(
    build: Callable[[Data], Model],
    properties: Sequence[str],
    images: bool,
    shape: Sequence[int] | None,
    schedule: Sequence[str] | None,
    tolerance: float,
) -> str | None: ...
