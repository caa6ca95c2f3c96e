"""Tells whether a model from Python is the one that an earlier command ran.

It goes by content alone, and not by what the model computes. So a cluster's machines agree, whatever
their devices.
"""

import gc
import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ._arrays import is_torch
from ._dataset import Dataset
from ._model import Model
from ._sources import drop_bytecode, is_the_users, users_modules


class Witness:
    """Sees which files the user's code reads."""

    def __init__(self) -> None:
        self.read: set[str] = set()
        # A log changes with every run, and changes no result.
        self.written: set[str] = set()
        self.is_watching = False

    def begin(self, source: str) -> None:
        """Notes what `source` holds now, in case it is edited while it loads."""
        if not self.is_watching:
            self.is_watching = True
            sys.addaudithook(self._audit)
        # Loading it will replace them.
        self.read.update(users_modules().values())
        if os.path.isfile(source):
            _of_file(os.path.realpath(source))

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(details[0], str | bytes | os.PathLike):
            files = self.written if details[2] & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND) else self.read
            files.add(os.path.abspath(os.fsdecode(details[0])))

    def digest(self, built: object, entry: object, trials: Sequence[Callable[[], object]]) -> str:
        """Stands for what a config's `entry` has `built`. The `trials` use it, since code may load lazily."""
        for trial in trials:
            # A fault that matters will show in the run.
            with suppress(Exception):
                trial()
        arrays, sources, texts = _held_by([built, entry])
        modules = users_modules()
        for name in modules:
            drop_bytecode(name)
        named = {os.path.abspath(text) for text in texts} - self.written
        files = {*filter(is_the_users, [*named, *self.read]), *sources, *modules.values(), *_records()}
        contents = sorted({_of_file(os.path.realpath(file)) for file in files if not file.endswith(".pyc")})
        return _of_bytes(repr([arrays, contents, sorted(_listings(entry))]).encode())


def _listings(entry: object) -> Iterator[tuple[str, int, int]]:
    """The size and time of each file in the folders that `entry` names. One around the runs would always differ."""
    for text in _held_by(entry)[2]:
        if os.path.isdir(text) and not Path.cwd().is_relative_to(Path(text).resolve()):
            for path in Path(text).rglob("*"):
                if path.is_file() and path.suffix != ".pyc":
                    yield str(path), path.stat().st_size, path.stat().st_mtime_ns


@cache
def _records() -> list[str]:
    """Each has the hashes of an installed package's files."""
    return [str(path) for folder in sys.path for path in Path(folder).glob("*.dist-info/RECORD")]


def _held_by(root: object) -> tuple[list[str], list[str], list[str]]:
    """What `root` leads to: a digest of each array, the source file of each class and function, and each text.

    The arrays and texts find what libraries that are not written in Python, such as safetensors, read unseen.
    """
    seen, waiting, arrays, sources, texts = {}, [root], [], [], []
    while waiting:
        value: Any = waiting.pop()
        # A set has another order in each process.
        if id(value) in seen or isinstance(value, FrameType | set | frozenset):
            continue
        seen[id(value)] = value
        if isinstance(value, Dataset):
            arrays.append(value._native.fingerprint())
        elif isinstance(value, Model):
            arrays.append(repr(value.params))
            waiting.append(value._remake)
        elif is_torch(value, "Tensor"):
            arrays.append(_of_tensor(value))
        elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
            arrays.append(_of_bytes(np.ascontiguousarray(value).reshape(-1).view(np.uint8)))
        elif isinstance(value, str | PurePath):
            texts.append(str(value))
        else:
            file = _source(value)
            sources += [file] if os.path.isfile(file) else []
            waiting += _parts(value, is_the_users(file))
    return arrays, sources, texts


def _source(value: object) -> str:
    if isinstance(value, FunctionType):
        return str(value.__globals__.get("__file__"))
    module = sys.modules.get(str(value.__module__)) if isinstance(value, type) else value
    return str(vars(module).get("__file__")) if isinstance(module, ModuleType) else ""


def _parts(value: Any, is_own: bool) -> list[object]:
    """The globals of a library lead to all of Python, so only the user's are followed."""
    if isinstance(value, FunctionType):
        own: list[object] = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return [*own, value.__globals__, value.__code__] if is_own else own
    if isinstance(value, CodeType):
        return list(value.co_consts)
    if isinstance(value, type | ModuleType) and not is_own:
        return []
    if is_torch(value, "jit", "ScriptModule"):
        # Its weights and its code live in C++.
        return [value.state_dict(), np.frombuffer(getattr(value, "code", "").encode(), np.uint8), *value.children()]
    return [type(value), *gc.get_referents(value)]


def _of_tensor(tensor: Any) -> str:
    torch = sys.modules["torch"]
    if tensor.is_meta or torch.nn.parameter.is_lazy(tensor):
        return ""
    values = tensor.detach().dequantize() if tensor.is_quantized else tensor.detach().to_dense()
    return _of_bytes(values.cpu().resolve_conj().contiguous().reshape(-1).view(torch.uint8).numpy())


def _of_bytes(values: Any) -> str:
    return hashlib.sha256(values).hexdigest()


@cache
def _of_file(file: str) -> str:
    # Slurm jobs run a copy of this package, in another folder.
    package = os.path.dirname(os.path.realpath(__file__)) + os.sep
    digest = hashlib.sha256(os.fsencode(file.removeprefix(package)))
    with open(file, "rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
