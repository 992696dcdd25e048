"""The report: one self-contained page. Its template, report/page.html, says what is shown and in what order."""

import base64
import json
import mimetypes
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from docutils.core import publish_parts
from jinja2 import Environment, FileSystemLoader, StrictUndefined, Template
from markupsafe import Markup

from eprsteer.study.locations import WORKFLOW
from eprsteer.study.report.cells import estimate_width
from eprsteer.study.report.origins import (
    collect_manifests,
    describe_commit,
    read_relocated_manifest,
    read_script_sources,
)
from eprsteer.study.report.views import TEXT_VIEWS, VIEWS, View

_MAX_DOWNLOAD_BYTES = 5_000_000  # bytes; the page gives the path of a larger file
_MAX_ROWS = 200  # of a table that grows with the user's input


@dataclass(frozen=True)
class Result:
    """A file that the page shows."""

    path: Path

    @property
    def origin(self) -> dict[str, Any]:
        return read_relocated_manifest(self.path) or {}

    @property
    def uri(self) -> str | None:
        if self.path.stat().st_size > _MAX_DOWNLOAD_BYTES and self.path.suffix == ".csv":
            return None
        mime_type = mimetypes.guess_type(self.path.name)[0]
        return f"data:{mime_type};base64,{base64.b64encode(self.path.read_bytes()).decode()}"

    def read_table(self) -> pd.DataFrame:
        """Names stay text, even such as "NA" or "1"."""
        names = ["dataset", "test", *(f"{x}{y}" for x in ("model", "feature") for y in ("", "_a", "_b"))]
        return pd.read_csv(self.path, dtype=dict.fromkeys(names, str), keep_default_na=False, na_values=[""])

    def format_view(self, name: str, **options: Any) -> View:
        """Return the table in the format of the view `name`, or nothing if it has no rows."""
        table = (
            pd.read_csv(self.path, dtype=str, keep_default_na=False, nrows=_MAX_ROWS)
            if name in TEXT_VIEWS
            else self.read_table()
        )
        return VIEWS[name](table, **options) if len(table) else {}


def render_page(
    template: Path, captions: list[Path], results: dict[str, Result], context: dict[str, Any]
) -> str:
    """Return the HTML for `results`, which are keyed by their paths under the study's directory."""
    origins = collect_manifests(each.path for each in results.values())
    texts = {path.stem: path.read_text(encoding="utf-8") for path in captions}

    def render_caption(name: str, result: Result) -> Markup:
        # Snakemake's own report renders the same captions with this variable.
        text = Template(texts[name]).render(snakemake={"wildcards": result.origin["wildcards"]})
        return Markup(publish_parts(text, writer="html5")["body"])

    jobs: dict[str, dict[str, Any]] = {}
    for name, origin in origins.items():
        jobs.setdefault(origin["rule"], {})[name] = origin
    scripts = {
        rule: read_script_sources(
            WORKFLOW / "scripts" / f"{rule}.py",
            [
                reference
                for origin in jobs[rule].values()
                for reference in origin.get("references", {}).values()
            ],
        )
        for rule in sorted(jobs)
    }
    environment = Environment(
        loader=FileSystemLoader(template.parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    environment.tests |= {
        "under": str.startswith,
        "search": lambda text, pattern: bool(re.search(pattern, text)),
    }
    environment.filters |= {"value": json.dumps, "width": estimate_width}
    environment.globals |= context | {
        "results": results,
        "caption": render_caption,
        "commit": describe_commit(WORKFLOW),
        "anchors": {name: f"file-{index}" for index, name in enumerate(origins)},
        "jobs": jobs,
        "scripts": scripts,
        "modules": {
            name: text for _, module_sources in scripts.values() for name, text in module_sources.items()
        },
        "max_rows": _MAX_ROWS,
    }
    return environment.get_template(template.name).render()
