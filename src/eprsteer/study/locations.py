"""Where the library and the workflow's files are, in a checkout and in an installed package."""

from pathlib import Path

from eprsteer.sources import PACKAGE

WORKFLOW = PACKAGE / "workflow" if (PACKAGE / "workflow").is_dir() else PACKAGE.parents[1]


def located(path: str) -> Path:
    """Return `path` if it exists, or else the workflow's own file of that name, such as config/paper.yaml."""
    user_path = Path(path).expanduser()
    return WORKFLOW / path if not user_path.exists() and (WORKFLOW / path).exists() else user_path
