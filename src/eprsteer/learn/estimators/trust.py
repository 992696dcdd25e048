"""Which classes and functions a model file may name. The file never causes an import."""

import inspect
import re
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from eprsteer.learn.references import load_reference, split_reference
from eprsteer.sources import list_imports, parse_source

# These also have code that reads files or runs programs, so only the patterns below are trusted.
_GENERAL_PACKAGES = {"eprsteer", "numpy", "pandas", "scipy", "sklearn", "skorch", "torch", "xarray"}
_CLASSES = re.compile(
    r"sklearn\.(?!datasets|externals|utils|callback).+|sklearn\.utils\._bunch\.Bunch"
    r"|sklearn\.utils\._metadata_requests\.\w+|numpy\.dtype|collections\.OrderedDict"
    r"|torch\.nn\.modules\..+|eprsteer\.learn\.estimators\.torch_models\.(StoredTensor|TorchClassifier)"
)
_FUNCTIONS = re.compile(
    r"sklearn\.(metrics|feature_selection)\..+|torch\.nn\.functional\.\w+"
    r"|torch\.(_C\._nn\.)?(relu|tanh|sigmoid|sin|cos|gelu|softplus)"
)


def _get_package(module: str) -> str:
    return module.partition(".")[0]


def _load_code(code: Iterable[str]) -> tuple[set[str], set[str]]:
    """Import the caller's code. Return its own packages, and the installed ones that its files import."""
    own: set[str] = set()
    imported: set[str] = set()
    for name in {split_reference(reference)[0] for reference in code}:
        if name.endswith(".py") or _get_package(name) not in _GENERAL_PACKAGES:
            module = load_reference(name)
            own.add(_get_package(module.__name__))
        if name.endswith(".py"):
            path = Path(module.__file__)
            for package in map(_get_package, list_imports(parse_source(path))):
                is_beside = (path.parent / f"{package}.py").is_file() or (path.parent / package).is_dir()
                (own if is_beside else imported).add(package)
    excluded = _GENERAL_PACKAGES | sys.stdlib_module_names
    return own - excluded, imported - excluded


def _find_definition(name: str) -> Any:
    """Return the object of a dotted name if its module is loaded and defines it, and not just imports it."""
    module, _, attribute = name.rpartition(".")
    target = getattr(sys.modules.get(module), "__dict__", {}).get(attribute)
    return target if _get_package(str(getattr(target, "__module__", ""))) == _get_package(module) else None


def list_trusted_names(names: Iterable[str], code: Iterable[str]) -> list[str]:
    """Select the names of scikit-learn's and torch's model parts, and of the definitions in `code`.

    A package of estimators that a file of `code` imports, such as lightgbm, is trusted for its classes.
    """
    own, imported = _load_code(code)
    definitions = {name: x for name in names if (x := _find_definition(name)) is not None}
    imported &= {_get_package(name) for name, x in definitions.items() if hasattr(x, "fit")}
    return [
        name
        for name, target in definitions.items()
        if _get_package(name) in own
        or (inspect.isclass(target) and (_CLASSES.fullmatch(name) or _get_package(name) in imported))
        or (inspect.isroutine(target) and _FUNCTIONS.fullmatch(name))
    ]
