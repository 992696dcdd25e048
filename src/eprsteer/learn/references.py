"""References: how a config names code. They are `file.py:name` or `package.module:name`.

Without `:name`, a reference means the file or module itself.
"""

import importlib.util
import inspect
import re
import sys
import threading
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from eprsteer.errors import InputError

USER_MODULE_PREFIX = "eprsteer_user_"

_IMPORT_LOCK = threading.RLock()


def split_reference(reference: str) -> tuple[str, str]:
    """Return the file or module, and the attribute, which may be empty."""
    match = re.fullmatch(r"(.+\.py|\w+(?:\.\w+)*)(?::(\w+))?", reference)
    if not match:
        raise InputError(f"expected file.py:name or package.module:name, got {reference!r}")
    return match[1], match[2] or ""


def find_import_root(package: str) -> Path | None:
    """Return the directory that holds a top-level package or module, without importing it."""
    spec = importlib.util.find_spec(package) if package != "__main__" else None
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations))).parent
    return Path(spec.origin).parent if spec and spec.origin and spec.has_location else None


def find_module_file(root: Path, module: str) -> Path | None:
    """Return the source file of a dotted name under `root`, if it is a module."""
    base = root.joinpath(*module.split("."))
    return next(filter(Path.is_file, (base / "__init__.py", base.with_name(f"{base.name}.py"))), None)


def find_source_file(module: str) -> Path | None:
    """Return the source of the first part of a reference, without running any code."""
    if module.endswith(".py"):
        path = Path(module).expanduser()
        return path.resolve() if path.is_file() else None
    root = find_import_root(module.partition(".")[0])
    return find_module_file(root, module) if root else None


def normalize_reference(reference: str) -> str:
    """Rewrite `package.module.name` with a colon, and raise if the source file does not exist."""
    module, attribute = split_reference(reference)
    if not (attribute or module.endswith(".py") or find_source_file(module)) and "." in module:
        module, _, attribute = module.rpartition(".")
    if not find_source_file(module):
        kind = "file" if module.endswith(".py") else "importable module"
        raise InputError(f"there is no {kind} {module}. Name your own code as file.py:name")
    return f"{module}:{attribute}" if attribute else module


def is_reference(value: Any) -> bool:
    """Whether a value in a model's params names code: it is file.py:name, or a path into an importable package."""
    if not isinstance(value, str):
        return False
    if re.fullmatch(r".+\.py:\w+", value):
        return True
    match = re.fullmatch(r"([A-Za-z_]\w*)(\.[A-Za-z_]\w*)+(:[A-Za-z_]\w*)?", value)
    return bool(match and find_source_file(match[1]))


def iterate_references(params: Any) -> Iterator[str]:
    """Yield the references at any depth of a model's params."""
    if isinstance(params, dict | list):
        for item in params.values() if isinstance(params, dict) else params:
            yield from iterate_references(item)
    elif is_reference(params):
        yield normalize_reference(params)


@cache
def _execute_source(path: Path, source: bytes) -> ModuleType:
    module = ModuleType(USER_MODULE_PREFIX + path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # dataclasses look up their module
    exec(compile(source, path, "exec"), vars(module))
    return module


def _import_file(path: Path) -> ModuleType:
    """Return the module of the file's current source, which may import the files beside it."""
    with _IMPORT_LOCK:
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        module = _execute_source(path, path.read_bytes())
        sys.modules[module.__name__] = module
    return module


def load_reference(reference: str) -> Any:
    """Import and return the object. This runs its module, so `reference` must come from the user."""
    name, attribute = split_reference(normalize_reference(reference))
    module = (
        _import_file(Path(name).expanduser().resolve())
        if name.endswith(".py")
        else importlib.import_module(name)
    )
    target = getattr(module, attribute, None) if attribute else module
    # A model file names the attribute, and must not reach through a module to what that imports from elsewhere.
    is_imported = (inspect.isroutine(target) or inspect.isclass(target)) and (
        str(target.__module__).partition(".")[0] != module.__name__.partition(".")[0]
    )
    if target is None or is_imported:
        raise InputError(f"{name} does not define {attribute}")
    return target
