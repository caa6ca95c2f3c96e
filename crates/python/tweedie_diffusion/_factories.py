"""Loads the functions that a config names, for `factories.rs`."""

import importlib
import json
import os
import re
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ._adapter import Adapter
from ._arrays import Floats
from ._dataset import Dataset
from ._model import Model
from ._native import Data
from ._native import Model as NativeModel

if TYPE_CHECKING:
    from ._identity import Witness

# Takes the place of a file, for a function that was passed as an object.
IN_MEMORY = "<memory>"
# A run may have a model, a baseline and features at once, while a sweep may have more than fit in memory.
MOST_KEPT = 6


class FactoryError(ValueError):
    """A config names something that is not there."""


class Loader:
    """Serves one call or command. A `spec` is the JSON of a config's entry."""

    def __init__(self, witness: "Witness | None" = None) -> None:
        self.witness = witness
        self.functions: dict[str, Any] = {}
        self.modules: dict[str, ModuleType] = {}
        self.built: dict[tuple[str, str], Any] = {}
        self.identities: dict[tuple[str, str], str] = {}

    def model(self, spec: str, data: Data) -> tuple[NativeModel, bool]:
        """With whether it may have learned from other data than `data`, as a saved network has."""
        model = self._model(spec, data)
        return (
            model._native,
            model._takes_tensors or model._native.is_bound_to_its_schedule or model.dataset is not None,
        )

    def features(self, spec: str, data: Data) -> Callable[[Floats], Floats]:
        return Adapter(self._build(spec, data)).features

    def identity(self, role_and_spec: str, data: Data) -> str | None:
        """None in an interpreter that ran before Tweedie did, whose code may no longer be that of its files."""
        if self.witness is None:
            return None
        role, entry = json.loads(role_and_spec)
        key = spec, _ = json.dumps(entry), data.fingerprint()
        if key not in self.identities:
            built, example = self._build(spec, data), Dataset._of(data)[:1]
            use = (lambda: built(example, 1.0)) if role == "model" else (lambda: Adapter(built).features(example))
            self.identities[key] = self.witness.digest(built, entry, use) + data.fingerprint()
        return self.identities[key]

    def name_features(self, features: Any, plain: Callable[[Any], Any]) -> list[Any]:
        """Entries for a config, which stand for any functions among `features`. Others are made `plain`."""
        if isinstance(features, Mapping) and "factory" not in features:
            pairs = list(features.items())
        else:
            entries = features if isinstance(features, list | tuple) else [features]
            pairs = [(getattr(entry, "__name__", type(entry).__name__), entry) for entry in entries]
        references = [f"{IN_MEMORY}:{re.sub('[^A-Za-z0-9_-]', '', name)}" for name, _ in pairs]
        for reference, (_, entry) in zip(references, pairs):
            if callable(entry) and self.functions.setdefault(reference, entry) is not entry:
                raise ValueError(f"features: two are called {reference.split(':')[1]}: name them in a dict")
        return [reference if callable(entry) else plain(entry) for reference, (_, entry) in zip(references, pairs)]

    def _model(self, spec: str, data: Data) -> Model:
        built = self._build(spec, data)
        if not isinstance(built, Model):
            found = type(built).__name__
            raise FactoryError(
                f"{json.loads(spec)['factory']}: it returned {found}, and not what td.wrap or td.fit does"
            )
        return built

    def _build(self, spec: str, data: Data) -> Any:
        entry = json.loads(spec)
        if isinstance(entry, str):
            return self._find(entry)
        key = json.dumps(entry), data.fingerprint()
        if key not in self.built:
            if len(self.built) == MOST_KEPT:
                del self.built[next(iter(self.built))]
            self.built[key] = self._find(entry["factory"])(Dataset._of(data), **entry["args"])
        self.built[key] = self.built.pop(key)
        return self.built[key]

    def _find(self, reference: str) -> Any:
        if reference in self.functions:
            return self.functions[reference]
        source, _, name = reference.rpartition(":")
        if not source or source == IN_MEMORY:
            raise FactoryError(f"{reference}: expected file.py:function or module:function")
        if source not in self.modules:
            if self.witness:
                self.witness.begin(source)
            self.modules[source] = _run_file(source) if source.endswith(".py") else _import(source)
        found = getattr(self.modules[source], name, None)
        if not callable(found):
            raise FactoryError(f"{reference}: {source} has no function `{name}`")
        return found


def _import(name: str) -> ModuleType:
    _search_first(Path.cwd())
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
    raise FactoryError(f"{name}: there is no such module; a file's name ends in .py")


def _run_file(source: str) -> ModuleType:
    """Runs it anew from its text, under the name that importing it would give, if that is free."""
    path = Path(source).resolve()
    if not path.is_file():
        raise FactoryError(f"{source}: there is no such file in {Path.cwd()}")
    _search_first(path.parent)
    name = path.stem
    while name in sys.modules and getattr(sys.modules[name], "__file__", None) != str(path):
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # noqa: S102
    return module


_searched: set[Path] = set()


def _search_first(folder: Path) -> None:
    """Lets code import its neighbours, even if another folder's had the same names, as `utils` often does."""
    for name, module in list(sys.modules.items()):
        top, file = name.partition(".")[0], getattr(module, "__dict__", {}).get("__file__") or ""
        if any(file.startswith(os.path.join(other, top)) for other in _searched - {folder}) and (
            (folder / top).is_dir() or (folder / f"{top}.py").is_file()
        ):
            del sys.modules[name]
    _searched.add(folder)
    sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
