"""`eprsteer trace`: print a result's lineage."""

import json
from pathlib import Path
from typing import Annotated

import typer

from eprsteer.results.provenance import trace_lineage


def trace(
    file: Annotated[Path, typer.Argument(help="A result of the workflow.", exists=True, dir_okay=False)],
) -> None:
    """Print a result's lineage back to the raw data. Fails if a file in it has changed."""
    ancestors = trace_lineage(file)
    for ancestor in ancestors:
        manifest = ancestor.manifest
        if ancestor.repeated:
            origin = "see above"
        elif manifest is None:
            origin = "raw data"
        else:
            origin = f"rule {manifest['rule']}, code {manifest['code'][:12]}, seed {manifest.get('seed')}"
        flag = "" if ancestor.status == "unchanged" else f"  {ancestor.status.upper()}"
        print(f"{'  ' * ancestor.depth}{ancestor.name}  ({origin}){flag}")
    for key in ("settings", "versions"):
        print(f"{key} of {file.name}: {json.dumps((ancestors[0].manifest or {})[key])}")
    mismatches = sorted({f"{each.status}: {each.name}" for each in ancestors if each.status != "unchanged"})
    print("\n".join(mismatches) or "Every file on the way is as it was.")
    if mismatches:
        raise typer.Exit(1)
