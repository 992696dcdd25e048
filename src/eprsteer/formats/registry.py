"""The registry of readers. A reader decodes bytes; `pipeline` interprets what it returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from eprsteer.errors import InputError
from eprsteer.formats.limits import MAX_ARRAY_BYTES, validate_size


@dataclass(frozen=True)
class Document:
    """A file's data, with the conventions of its format."""

    data: Any
    order: Literal["C", "F"] = "C"  # "F" if the first index varies fastest, as in MATLAB and Julia
    state_axis: Literal["first"] | None = None  # if the format determines it
    prefers_arrays: bool = False  # a table beside matrices is read only if `variable` names it
    notes: tuple[str, ...] = ()
    ignored: Sequence[str] = ()  # the parts of the file that `data` omits
    names: Any = None  # an array of the states' labels, if the format determines them


class Reader(Protocol):
    def __call__(self, path: Path, /) -> Any:
        """Return all of the file's data, optionally in a `Document`.

        Data are a NumPy array, a DataFrame, a `Sheet`, or dicts and lists of these and of scalars.
        Any other object stands for a variable that cannot be decoded, which is reported as ignored.
        """


_READERS: dict[str, tuple[Reader, int]] = {}


def register_reader[R: Reader](*suffixes: str, max_bytes: int = MAX_ARRAY_BYTES) -> Callable[[R], R]:
    """Return a decorator that registers a reader for suffixes such as ".parquet".

    The reader of "" also gets every file whose suffix has no reader.
    """
    if not suffixes or any(suffix and Path("name" + suffix).suffix != suffix for suffix in suffixes):
        raise InputError(f"suffixes must each be one extension, such as '.parquet', got {suffixes}")

    def register(reader: R) -> R:
        _READERS.update({suffix.lower(): (reader, max_bytes) for suffix in suffixes})
        return reader

    return register


def load_document(path: Path) -> Document:
    """Decode a file with the reader of its suffix: a registered one, or an entry point of `eprsteer.readers`."""
    suffix, byte_count = path.suffix.lower(), path.stat().st_size
    if not path.is_file():
        raise InputError("it is not a file")
    if suffix not in _READERS:
        from importlib.metadata import entry_points

        for entry_point in entry_points(group="eprsteer.readers", name=suffix[1:]):
            register_reader(suffix)(entry_point.load())
    reader, max_bytes = _READERS.get(suffix, _READERS[""])
    validate_size(byte_count, max_bytes)
    try:
        data = reader(path)
    except InputError, ImportError, PermissionError:
        raise
    except Exception as error:  # libraries raise many exception types on a damaged file
        raise InputError(f"it is not a readable {suffix or 'text'} file ({error})") from error
    return data if isinstance(data, Document) else Document(data)
