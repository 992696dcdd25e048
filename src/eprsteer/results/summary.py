"""A result's HTML summary for notebooks: the answer first, and the certificates folded away."""

from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from html import escape
from itertools import islice
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.results.kinds import KINDS
from eprsteer.results.schema import Role, Variable

_MAX_ROW_COUNT, _DIGIT_COUNT = 10, 6
_ROW_DIMENSIONS, _COLUMN_DIMENSIONS = ("state", "x", "y"), ("steerer", "m")
# By the last word of a variable's name, so that a displayed bound is still a bound.
_ROUNDING_MODES = dict.fromkeys(
    ["lower", "weight", "robustness", "entropy", "margin"], ROUND_FLOOR
) | dict.fromkeys(["upper", "visibility", "probability", "value", "bound"], ROUND_CEILING)
_HIERARCHY_COLUMNS = "level verdict efficiency concurrence negativity chsh"
# For each kind, also of qudits: what it answers, and the variables that do. Any other kind shows its first claims.
_ANSWERS = {
    "classify": (
        "Steering with all projective measurements",
        "verdict settings all_povms margin efficiency reason",
    ),
    "check": ("Steering in both directions", "verdict settings one_way concurrence chsh"),
    "classify_hierarchy": ("Level in the hierarchy of correlations", _HIERARCHY_COLUMNS),
    "phase_diagram": ("Phase diagram", _HIERARCHY_COLUMNS),
    "critical_radius": ("Critical radius; below 1 the state steers", "lower upper reached efficiency"),
    "visibility": ("Visibility; below 1 the state steers", "lower upper converged"),
    "best_measurements": ("Best measurements found", "visibility lower reached efficiency"),
    "best_measure": ("Best measurements found", "visibility weight robustness efficiency"),
    "quantify": ("Measure of steering", "lower upper converged"),
    "critical_efficiency": ("Lowest detection efficiency found that steers", "efficiency"),
    "optimize_filter": (
        "Steering after the best filter found",
        "verdict settings success_probability lower upper reason",
    ),
    "threshold": ("Parameter at which steering first starts or stops", "lower upper changes"),
    "plan": ("Steering experiment", "plan_verdict plan_steerer plan_efficiency detections detections_90"),
    "steering_test": (
        "Steering test",
        "verdict p_value detections fair_sampling steering_parameter steering_bound weight_lower min_entropy_lower",
    ),
    "quantify_incompatibility": ("Incompatibility of the measurements", "lower upper converged"),
    "quantify_tripartite": (
        "Visibility for three parties; below 1 the state steers",
        "lower upper converged",
    ),
    "bound_schmidt_number": ("Lower bound on the Schmidt number", "schmidt_number robustness"),
    "certify_randomness": ("Certified randomness", "min_entropy guessing_probability"),
    "predict_model": ("Predicted steerability", "steerable score"),
    "predict_level": ("Predicted level", "level"),
    "predict": ("Predicted visibility", "visibility"),
}
_KINDS_WITHOUT_STEERER = ("quantify_incompatibility", "quantify_tripartite")
_DEFAULT_COLUMN_COUNT = 6
_CELL_STYLE = 'style="text-align:left;padding:0.2em 0.7em"'


def _format_value(name: str, value: Any) -> str:
    if not isinstance(value, float | np.floating) or not np.isfinite(value):
        return str(value)
    rounding = _ROUNDING_MODES.get(name.rpartition("_")[2], ROUND_HALF_EVEN)
    return f"{float(Context(_DIGIT_COUNT, rounding).create_decimal(repr(float(value)))):.{_DIGIT_COUNT}g}"


def _format_table(header: list[str], rows: list[list[str]]) -> str:
    def format_row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag} {_CELL_STYLE}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(format_row("td", cells) for cells in rows)
    return f"<table><thead>{format_row('th', header)}</thead><tbody>{body}</tbody></table>"


def _select_answers(result: xr.Dataset, names: list[str], schema: dict[str, Variable]) -> list[str]:
    """The variables that fit a table and are not blank: those in `names`, or else the first claims and estimates."""
    candidates = names or [
        name for name, variable in schema.items() if variable.role in (Role.CLAIM, Role.ESTIMATE)
    ]
    selected = [
        name
        for name in candidates
        if name in result
        and set(result[name].dims) <= {*_ROW_DIMENSIONS, *_COLUMN_DIMENSIONS}
        and not (result[name].dtype.kind in "UO" and (result[name].values == "").all())
    ]
    return selected if names else selected[:_DEFAULT_COLUMN_COUNT]


def _format_label(dim: str, value: Any) -> str:
    return f"{str(value).title()} steering" if dim == "steerer" else f"{dim} = {value}"


def _format_answer_table(answers: xr.Dataset) -> str:
    """One row for each of the first states, and one column for each variable, steering party and m."""
    row_dims = [dim for dim in _ROW_DIMENSIONS if dim in answers.dims]
    indices = list(islice(np.ndindex(*(answers.sizes[dim] for dim in row_dims)), _MAX_ROW_COUNT))
    columns = {
        dim: [_format_value(dim, answers[dim].values[index[k]]) for index in indices]
        for k, dim in enumerate(row_dims)
    }
    for name, array in answers.data_vars.items():
        column_dims = [dim for dim in _COLUMN_DIMENSIONS if dim in array.dims]
        missing = {dim: answers.sizes[dim] for dim in row_dims if dim not in array.dims}
        values = array.expand_dims(missing).transpose(*row_dims, *column_dims).values
        for column in np.ndindex(values.shape[len(row_dims) :]):
            labels = (
                _format_label(dim, answers[dim].values[k]) for dim, k in zip(column_dims, column, strict=True)
            )
            columns[", ".join([str(name), *labels])] = [
                _format_value(str(name), values[*index, *column]) for index in indices
            ]
    row_count = int(np.prod([answers.sizes[dim] for dim in row_dims]))
    table = _format_table(list(columns), [list(cells) for cells in zip(*columns.values(), strict=True)])
    return (
        table
        + f"<p>The first {len(indices)} of {row_count:,} rows; <code>to_dataframe()</code> has all.</p>"
        * (row_count > len(indices))
    )


def _format_counts(labels: xr.DataArray) -> str:
    """How many states have each label, for each steering party."""
    if "steerer" in labels.dims:
        return "<br>".join(
            f"{escape(_format_label('steerer', each['steerer'].item()))}: {_format_counts(each)}"
            for each in labels.transpose("steerer", ...)
        )
    values, counts = np.unique(labels.values.astype(str), return_counts=True)
    return ", ".join(f"{counts[k]:,} <b>{escape(values[k])}</b>" for k in np.argsort(-counts, stable=True))


def _fold(title: str, content: str) -> str:
    return f"<details><summary>{title}</summary>{content}</details>"


def format_summary(result: xr.Dataset, variables_html: str) -> str:
    """The summary, with xarray's own `variables_html` folded below it; or that alone, if no answer is left to show."""
    if (kind := KINDS.get(str(result.attrs.get("kind")))) is None:
        return variables_html
    schema = {name: variable for part in kind.get_parts(result) for name, variable in part.variables.items()}
    title, names = _ANSWERS.get(
        kind.name.removeprefix("qudit_"), (kind.name.replace("_", " ").capitalize(), "")
    )
    answers = _select_answers(result, names.split(), schema)
    if not answers or not all(result[name].size for name in answers):
        return variables_html
    first = result[answers[0]]
    qualifiers = [str(result.attrs["measure"])] if "measure" in result.attrs else []
    steerer = result.attrs.get("steerer", result.coords.get("steerer"))
    if steerer is not None and not np.ndim(steerer) and kind.name not in _KINDS_WITHOUT_STEERER:
        qualifiers.append(_format_label("steerer", np.asarray(steerer).item()))
    if answers[0] in schema and schema[answers[0]].role is Role.ESTIMATE:
        qualifiers.append("an estimate, not a proof")
    sections = [f"<p><b>{escape(title)}</b>{escape(f' ({", ".join(qualifiers)})') * bool(qualifiers)}</p>"]
    if first.dtype.kind in "UO" and any(first.sizes.get(dim, 1) > 1 for dim in _ROW_DIMENSIONS):
        sections.append(f"<p>{_format_counts(first)}</p>")
    if {"x", "y"} <= set(first.dims):
        sections.append(
            f"<p>{first.sizes['x']} × {first.sizes['y']} points; <code>plot_phase_diagram</code> draws them.</p>"
        )
    else:
        sections.append(_format_answer_table(result[_select_answers(result, ["name"], schema) + answers]))
    sections += [f"<p>Note: {escape(note)}</p>" for note in str(result.attrs.get("notes", "")).splitlines()]
    meanings = [[name, schema[name].meaning.replace("`", "")] for name in answers if name in schema]
    sections.append(_fold("Definitions", _format_table(["variable", "holds"], meanings)))
    sections.append(_fold("All variables and certificates", variables_html))
    return f"<div>{''.join(sections)}</div>"
