"""Import analysis and fingerprints of source files: the keys of kernel caches, checkpoints and job digests."""

import ast
import hashlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent


def get_module_path(name: str) -> Path:
    """Return the path of a library module such as eprsteer.learn.features. The file need not exist."""
    path = PACKAGE.joinpath(*name.split(".")[1:])
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")


def _walk_statements(parent: ast.AST) -> Iterator[ast.AST]:
    """Yield `parent` and its nested statements. Skipping expressions makes this much faster than `ast.walk`."""
    yield parent
    for field in ("body", "orelse", "handlers", "finalbody", "cases"):
        for child in getattr(parent, field, ()):
            yield from _walk_statements(child)


@cache
def parse_source(path: Path) -> ast.Module:
    """Return the syntax tree of a file, without docstrings."""
    tree = ast.parse(path.read_bytes(), filename=path)
    for node in _walk_statements(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                x for x in node.body if not (isinstance(x, ast.Expr) and isinstance(x.value, ast.Constant))
            ]
    return tree


@cache
def list_imports(tree: ast.Module) -> frozenset[str]:
    """Return the dotted names of all modules and attributes that `tree` imports. Relative ones start with dots."""
    names: set[str] = set()
    for node in _walk_statements(tree):
        if isinstance(node, ast.Import):
            names.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = "." * node.level + (node.module or "")
            prefix = f"{module}." if node.module else module
            names.update([module], (prefix + alias.name for alias in node.names))
    return frozenset(names)


@cache
def find_library_imports(path: Path) -> set[Path]:
    """Return the library files that the file at `path` imports directly."""
    names = (name for name in list_imports(parse_source(path)) if name.startswith("eprsteer."))
    return set(filter(Path.is_file, map(get_module_path, names)))


def find_import_closure(
    roots: Iterable[Path], find_imports: Callable[[Path], set[Path]] = find_library_imports
) -> set[Path]:
    """Return `roots` and the files that they import transitively."""
    files, pending = set(), set(roots)
    while pending:
        files |= pending
        pending = {child for file in pending for child in find_imports(file)} - files
    return files


def compute_fingerprint(files: Iterable[Path], serialize: Callable[[Path], bytes] = Path.read_bytes) -> str:
    """Return a SHA-256 of the names and `serialize`d contents of `files`, whatever their order and directory.

    A module's data table, the .npy file with the same stem, counts as part of the module.
    """
    digests = []
    for path in files:
        table = path.with_suffix(".npy")
        content = path.name.encode() + serialize(path) + (table.read_bytes() if table.exists() else b"")
        digests.append(hashlib.sha256(content).digest())
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()
