"""Imports the user's own code, anew for each model."""

import importlib
import os
import site
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from types import ModuleType

# Their files describe the machine, or belong to installed packages.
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

# The folders that code has been loaded from, and the modules that the user had imported before that.
_folders: dict[str, set[str]] = {}


class FactoryError(ValueError):
    """A config names something that is not there."""


def is_the_users(file: object) -> bool:
    return isinstance(file, str) and os.path.isfile(file) and not os.path.abspath(file).startswith(NOT_THE_USERS)


def users_modules() -> dict[str, str]:
    """The file of each imported module that is the user's own."""
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    return {name: str(file) for name, file in files.items() if is_the_users(file)}


def drop_bytecode(name: str) -> None:
    """Python trusts bytecode if its source has the same size and second, which could hide a quick edit."""
    with suppress(OSError):
        os.remove(vars(sys.modules[name]).get("__cached__") or "")


def load_afresh(source: str) -> ModuleType:
    """Runs a file or a module, and the neighbours that it imports.

    So two models never share a network through a global, or a neighbour such as `utils` with another folder's.
    """
    for name, file in users_modules().items():
        if file.endswith(".py") and any(file.startswith(at) and name not in old for at, old in _folders.items()):
            drop_bytecode(name)
            del sys.modules[name]
    is_file = source.endswith(".py")
    folder = str(Path(source).resolve().parent if is_file else Path.cwd())
    _folders.setdefault(os.path.join(folder, ""), set(sys.modules))
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
    importlib.invalidate_caches()
    return _run_file(source) if is_file else _import(source)


def _import(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
    raise FactoryError(f"{name}: there is no such module; a file's name ends in .py")


def _run_file(source: str) -> ModuleType:
    """It gets the name that importing it would give, if that is free."""
    path = Path(source).resolve()
    if not path.is_file():
        raise FactoryError(f"{source}: there is no such file in {Path.cwd()}")
    name = path.stem
    while name in sys.modules:
        name += "_"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))  # noqa: S102
    return module
