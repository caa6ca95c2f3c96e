"""Tells whether a model from Python is the one that an earlier command ran.

It goes by content alone, and not by what the model computes. So a cluster's machines agree, whatever
their devices.
"""

import gc
import hashlib
import os
import site
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

import numpy as np

from ._arrays import is_torch
from ._dataset import Dataset
from ._model import Model

# Their files describe the machine, or belong to installed packages, which are known by their records.
NOT_THE_USERS = tuple(
    os.path.join(folder, "")
    for folder in [
        *("/dev", "/etc", "/proc", "/sys", "/usr/lib", "/usr/share"),
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")),
        *site.getsitepackages(),
        site.getusersitepackages(),
        os.path.dirname(__file__),
    ]
)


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
        if os.path.isfile(source):
            _of_file(os.path.realpath(source))

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(details[0], str | bytes | os.PathLike):
            files = self.written if details[2] & (os.O_WRONLY | os.O_RDWR) else self.read
            files.add(os.path.abspath(os.fsdecode(details[0])))

    def digest(self, built: object, entry: object, use: Callable[[], object]) -> str:
        """Stands for what a config's `entry` has `built`. It will `use` that once, since code may load lazily."""
        arrays, sources, texts = _held_by([built, entry])
        use()
        modules = [getattr(module, "__dict__", {}) for module in list(sys.modules.values())]
        modules = [module for module in modules if _is_the_users(module.get("__file__"))]
        for module in modules:
            # Bytecode is trusted if its source has the same size and second, and so could hide a quick edit.
            with suppress(OSError):
                os.remove(module.get("__cached__") or "")
        named = {os.path.abspath(text) for text in [*texts, *self.read] if _is_the_users(text)} - self.written
        files = {*named, *sources, *(module["__file__"] for module in modules), *_records()}
        contents = sorted({_of_file(os.path.realpath(file)) for file in files if not file.endswith(".pyc")})
        return _of_bytes(" ".join(arrays + contents).encode())


def _is_the_users(file: object) -> bool:
    return isinstance(file, str) and os.path.isfile(file) and not os.path.abspath(file).startswith(NOT_THE_USERS)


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
            waiting += _parts(value, _is_the_users(file))
    return arrays, sources, texts


def _source(value: object) -> str:
    if isinstance(value, FunctionType):
        return str(value.__globals__.get("__file__"))
    module = sys.modules.get(str(value.__module__)) if isinstance(value, type) else value
    return str(vars(module).get("__file__")) if isinstance(module, ModuleType) else ""


def _parts(value: Any, is_the_users: bool) -> list[object]:
    """The globals of a library lead to all of Python, so only the user's are followed."""
    if isinstance(value, FunctionType):
        own: list[object] = [value.__closure__, value.__defaults__, value.__kwdefaults__, vars(value)]
        return [*own, value.__globals__, value.__code__] if is_the_users else own
    if isinstance(value, CodeType):
        return list(value.co_consts)
    if isinstance(value, type | ModuleType) and not is_the_users:
        return []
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
    digest = hashlib.sha256(os.fsencode(os.path.basename(file)))
    with open(file, "rb") as stream:
        while block := stream.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()
