"""Atomic file writes."""

import glob
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the suffix of `path`, and rename it to `path` if the block succeeds.

    A symbolic link is followed, and the permissions of a replaced file are preserved.
    """
    target = Path(os.path.realpath(path))
    temporary = target.with_name(f".partial-{uuid.uuid4().hex[:8]}-{Path(path).name}")
    try:
        temporary.touch()
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise OSError(f"cannot write {path}: {error.strerror or error}") from error


def remove_partials(path: Path) -> None:
    """Delete the temporary files that killed processes left while writing `path`."""
    for partial in Path(os.path.realpath(path)).parent.glob(f".partial-????????-{glob.escape(path.name)}"):
        partial.unlink(missing_ok=True)
