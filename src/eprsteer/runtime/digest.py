"""The digest of the code that a job runs. It hashes syntax trees, so comments, docstrings and dates do not count."""

import ast
import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path

import eprsteer
from eprsteer.errors import InputError
from eprsteer.learn.references import find_import_root, find_module_file, find_source_file, split_reference
from eprsteer.runtime.slicing import slice_module
from eprsteer.sources import (
    PACKAGE,
    compute_fingerprint,
    find_import_closure,
    find_library_imports,
    get_module_path,
    list_imports,
    parse_source,
)

# For each package that the library imports, the distributions whose versions can change a result.
_NUMERICAL = {
    "cvxpy": ("cvxpy", "scs", "clarabel", "scipy"),
    "matplotlib": ("matplotlib",),
    "numba": ("numba", "llvmlite"),
    "numpy": ("numpy",),
    "pandas": ("pandas",),
    "scipy": ("scipy",),
    "sklearn": ("scikit-learn", "scipy"),
    "skops": ("skops",),
    "skorch": ("skorch", "scikit-learn", "torch"),
    "torch": ("torch",),
    "xarray": ("xarray", "netCDF4"),
}

_get_version = cache(version)
_map_distributions = cache(packages_distributions)


def _find_source_root(name: str, importer: Path) -> Path | None:
    """Return the directory under which an import is found, unless it is another project's installed package."""
    if level := len(name) - len(name.lstrip(".")):
        return importer.parents[level - 1]
    package = name.partition(".")[0]
    if package in sys.stdlib_module_names or package in _NUMERICAL:
        return None
    root = find_import_root(package) or importer.parent
    is_installed = {"site-packages", "dist-packages"} & {*root.parts}
    return None if is_installed and not importer.is_relative_to(root / package) else root


def _resolve_imports(tree: ast.Module, importer: Path) -> Iterator[Path | None]:
    """Yield the source files behind the imports of `tree`: the library's, and those of the user's own code."""
    for name in list_imports(tree):
        if name == "eprsteer":  # its attributes are imported on first use
            identifiers = {getattr(node, "attr", getattr(node, "name", None)) for node in ast.walk(tree)}
            yield from (
                get_module_path(getattr(eprsteer, x).__module__) for x in eprsteer.__all__ if x in identifiers
            )
        elif name.startswith("eprsteer."):
            yield from filter(Path.is_file, [get_module_path(name)])
        elif root := _find_source_root(name, importer):
            parts = name.lstrip(".").split(".")
            yield from (find_module_file(root, ".".join(parts[: end + 1])) for end in range(len(parts)))


@cache
def _find_imported_files(path: Path) -> set[Path]:
    if path.is_relative_to(PACKAGE):
        return find_library_imports(path)
    return set(filter(None, _resolve_imports(parse_source(path), path)))


def _list_distributions(tree: ast.Module, path: Path) -> Iterator[str]:
    """Yield the distributions whose versions count. For a user's code, those are all that it imports."""
    for package in {name.partition(".")[0] for name in list_imports(tree)} - {
        "",
        "eprsteer",
        *sys.stdlib_module_names,
    }:
        if package in _NUMERICAL or path.is_relative_to(PACKAGE):
            yield from _NUMERICAL.get(package, ())
        else:
            yield from _map_distributions().get(package, ())


@cache
def _serialize_syntax(path: Path) -> bytes:
    return ast.dump(parse_source(path)).encode()


@cache
def analyze_reference(reference: str) -> tuple[str, frozenset[str]]:
    """Return the fingerprint of a script or registered object with all that it imports, and their distributions."""
    module, attribute = split_reference(reference)
    path = find_source_file(module)
    assert path, "references are validated with the config"
    library = None if module.endswith(".py") else _NUMERICAL.get(module.partition(".")[0])
    try:
        tree = slice_module(parse_source(path), "" if library else attribute)
        imports = () if library else _resolve_imports(tree, path)
        files = find_import_closure(filter(None, imports), _find_imported_files)
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
    bound_names = {getattr(node, key, None) for node in ast.walk(tree) for key in ("name", "asname", "id")}
    if attribute and not {attribute, "*", "__getattr__"} & bound_names:
        raise InputError(f"{module} does not define {attribute}")
    if library:  # its version stands for its source
        return "", frozenset(library)
    sources = [(tree, path), *((parse_source(file), file) for file in files)]
    return (
        ast.dump(tree) + compute_fingerprint(files, _serialize_syntax),
        frozenset(name for source in sources for name in _list_distributions(*source)),
    )


def list_dependencies(*references: str) -> list[str]:
    """Return the distributions whose versions can change what these scripts and registered objects compute."""
    return sorted({name for reference in references for name in analyze_reference(reference)[1]})


@cache
def compute_digest(script: str, *references: str) -> str:
    """Hash the script, the references, all the code behind them, and the versions of its dependencies."""
    parts = [*references, *(analyze_reference(each)[0] for each in (script, *references))]
    parts += [f"{name} {_get_version(name)}" for name in list_dependencies(script, *references)]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()
