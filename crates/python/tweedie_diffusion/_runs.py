"""Whole experiments, which write a folder."""

import html
import json
import os
import warnings
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import Floats
from ._bench import Bench, Settings
from ._dataset import as_dataset
from ._model import Model


class Run:
    """A finished run or sweep. In a notebook it shows as its report.

    Attributes:
        folder: Where its files are.
        metrics: What `metrics.json` holds. For a sweep, it is the first run's.
        summary: The table that the command prints.
        failures: The cause of each run of a sweep that failed, by the run's name.
    """

    def __init__(self, folder: Path, details: Settings) -> None:
        self.folder = folder
        self.metrics: dict[str, Any] = details["metrics"]
        self.summary: str = details["summary"]
        self.failures: dict[str, str] = details["failures"]

    @cached_property
    def samples(self) -> Floats:
        """In model units. For a sweep, they are the first run's."""
        return np.asarray(np.load(self.folder / "samples.npy"))

    @property
    def report(self) -> Path | None:
        """Its `report.html`, unless the config turned that off."""
        path = self.folder / "report.html"
        return path if path.exists() else None

    def to_frame(self) -> Any:
        """`results.csv` as a pandas data frame, with a row for each run."""
        import pandas  # type: ignore[import-untyped]

        # Only an empty cell is missing: a run may be called `null` or `NA`.
        path = self.folder / "results.csv"
        return pandas.read_csv(path, keep_default_na=False, na_values=[""])

    def __repr__(self) -> str:
        return f"{self.summary}{self.folder}"

    def _repr_html_(self) -> str | None:
        if self.report is None:
            return None
        page = html.escape(self.report.read_text(encoding="utf-8"))
        style = "width: 100%; height: 720px; border: 0; resize: vertical"
        return f'<iframe srcdoc="{page}" sandbox="allow-scripts allow-downloads" style="{style}"></iframe>'


def run(
    config: "str | os.PathLike[str] | None" = None,
    overrides: Settings | None = None,
    *,
    models: Mapping[str, Model] | None = None,
    data: object = None,
    fresh: bool = False,
) -> Run:
    """Does what `tweedie run` does.

    Args:
        config: A YAML file or a shipped config. With neither this nor `overrides`, it is the quickstart.
        overrides: Dotted keys and their values, such as `{"sampling.num_samples": 16}`.
        models: Models of your own, by the names that the config may use for them.
        data: Takes the place of the config's dataset: a `Dataset`, or what `Dataset` or `load` takes.
        fresh: Whether a sweep repeats its finished runs. Those that involve Python are always repeated.
    """
    if not isinstance(config, str | os.PathLike | None):
        raise TypeError(f"config: expected a name or a path, not {type(config).__name__}; a dict goes in overrides")
    if not isinstance(overrides, Mapping | None):
        raise TypeError(f"overrides: expected a dict, not {type(overrides).__name__}")
    name = os.fspath(config) if config else None if overrides else "quickstart"
    dataset = None if data is None else as_dataset(data)
    # The config may take a subset, and so decides the order.
    own = {} if dataset is None else {key: value for key, value in dataset._settings.items() if key != "dataset.order"}
    bench = Bench(models).native({**own, **(overrides or {})}, None if dataset is None else dataset._native, name)
    folder, details = bench.run(not fresh)
    finished = Run(folder, json.loads(details))
    for failed, cause in finished.failures.items():
        warnings.warn(f"run `{failed}` failed: {cause}", RuntimeWarning, stacklevel=2)
    return finished
