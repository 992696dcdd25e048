"""Download and identify data files in the layout of Ren and Chen's data set."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from eprsteer.atomic import write_atomically
from eprsteer.errors import InputError

_RETRY_COUNT = 2  # pooch waits 1 s before the first retry, and 2 s before the second
_OFFLINE_HINT = (
    "To work offline, get the directory F1 from github.com/changbo/SteerabilityClassifier "
    "and pass --config ren_source=DIR, where DIR holds F1/."
)


def describe_source(is_published: bool) -> str:
    """Return the credit for the data set `ren`. Only files with the published checksums are Ren and Chen's."""
    return "Ren and Chen's data set" if is_published else "your own files in ren_source"


def find_checksums(checksum_files: Iterable[Path], name: str) -> list[str]:
    """Return the checksums that files in the format of sha256sum list for F1/`name`."""
    rows = [line.split() for path in checksum_files for line in path.read_text(encoding="utf-8").splitlines()]
    return [row[0] for row in rows if row and row[-1].endswith(f"F1/{name}")]


def download_file(source: str, target: Path, checksum_files: list[Path]) -> None:
    """Download F1/`target.name` from the URL `source`, verify its checksum, and write `target` atomically."""
    import pooch

    base_url, name = f"{source.rstrip('/')}/F1/", target.name
    registry = {name: f"sha256:{find_checksums(checksum_files, name)[0]}"}
    # pooch creates files with mode 0600. The copy gets the mode of any new file, so a group can share it.
    with tempfile.TemporaryDirectory() as directory:
        try:
            path = pooch.Pooch(directory, base_url, registry, retry_if_failed=_RETRY_COUNT).fetch(name)
        except (OSError, ValueError) as error:
            raise InputError(f"could not download {base_url}{name}: {error}\n{_OFFLINE_HINT}") from error
        with write_atomically(target) as temporary:
            shutil.copyfile(path, temporary)


def matches_checksum(path: Path, checksum_files: Iterable[Path]) -> bool:
    """Return whether one of `checksum_files` lists this file. CRLF line endings, as git may write, are ignored."""
    checksum = hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
    return checksum in find_checksums(checksum_files, path.name)


def validate_checksum(path: Path, checksum_files: Iterable[Path]) -> None:
    """Raise unless the file is a published one, or is listed in the SHA256SUMS of the user's directory."""
    if not matches_checksum(path, checksum_files):
        raise InputError(
            f"{path} is not the published file: its checksum differs. Download it again. If it is your own data, "
            f"run `sha256sum F1/*.txt > SHA256SUMS` in {path.parents[1]}."
        )
