"""Loads the functions that a config names, for `factories.rs`."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from ._adapter import Adapter
from ._arrays import Floats
from ._dataset import Dataset
from ._model import Model
from ._native import Data
from ._native import Model as NativeModel
from ._sources import FactoryError, load_afresh

if TYPE_CHECKING:
    from ._identity import Witness

# Takes the place of a file, for a function that was passed as an object.
IN_MEMORY = "<memory>"
# A run may have a model, a baseline and features at once, while a sweep may have more than fit in memory.
MOST_KEPT = 6
# A model may load other code or weights for each range of noise.
TRIAL_SIGMAS = 0.02, 0.15, 1.0, 7.0, 50.0


class Loader:
    """Serves one call or command. A `spec` is the JSON of a config's entry."""

    def __init__(self, witness: "Witness | None" = None) -> None:
        self.witness = witness
        self.functions: dict[str, Any] = {}
        self.built: dict[tuple[str, str], Any] = {}
        self.identities: dict[tuple[str, str], str] = {}

    def model(self, spec: str, data: Data) -> NativeModel:
        built = self._build(spec, data)
        if not isinstance(built, Model):
            factory, found = json.loads(spec)["factory"], type(built).__name__
            raise FactoryError(f"{factory}: it returned {found}, and not what td.wrap or td.fit does")
        return built._native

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
            if role == "model":
                trials = [partial(built, example, sigma) for sigma in TRIAL_SIGMAS]
            else:
                trials = [partial(Adapter(built).features, example)]
            self.identities[key] = self.witness.digest(built, entry, trials) + data.fingerprint()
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

    def _build(self, spec: str, data: Data) -> Any:
        entry = json.loads(spec)
        key = json.dumps(entry), data.fingerprint()
        if key not in self.built:
            if len(self.built) == MOST_KEPT:
                del self.built[next(iter(self.built))]
            is_factory = not isinstance(entry, str)
            found = self._find(entry["factory"] if is_factory else entry)
            self.built[key] = found(Dataset._of(data), **entry["args"]) if is_factory else found
        self.built[key] = self.built.pop(key)
        return self.built[key]

    def _find(self, reference: str) -> Any:
        if reference in self.functions:
            return self.functions[reference]
        source, _, name = reference.rpartition(":")
        if not source or source == IN_MEMORY:
            raise FactoryError(f"{reference}: expected file.py:function or module:function")
        if self.witness:
            self.witness.begin(source)
        found = getattr(load_afresh(source), name, None)
        if not callable(found):
            raise FactoryError(f"{reference}: {source} has no function `{name}`")
        return found
