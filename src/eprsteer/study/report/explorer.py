"""The report's panels for each model, feature and m, of which the reader selects one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from eprsteer.study.names import (
    PREDICTOR,
    TEST_NAMES,
    format_class_name,
    format_distance_bin,
    format_estimator_name,
    format_model_name,
    format_setting_count,
    format_test_name,
    sort_models,
)
from eprsteer.study.report.cells import format_decimals, format_estimates
from eprsteer.study.report.comparisons import select_best_model, select_comparisons
from eprsteer.study.report.findings import Findings
from eprsteer.study.report.views import format_comparisons

TABLE_NAMES = ["confusion", "boundary_distance", "misclassified"]

_KEY = ["model", "feature", "m"]
_LISTED_ERROR_COUNT = 8


@dataclass(frozen=True)
class Panel:
    choice: dict[str, str]  # the text of each selector's option
    title: str
    is_default: bool
    tables: dict[str, pd.DataFrame]


def _format_counts(values: pd.Series) -> pd.Series:
    """A mean over seeds may have a fraction."""
    return values.map(lambda count: f"{round(count, 1):z,.10g}")


def _format_accuracies(table: pd.DataFrame) -> dict[str, pd.Series]:
    return {
        "accuracy (95% interval)": format_estimates(table, "accuracy", 2),
        "errors": _format_counts(table["states"] * (100 - table["accuracy"]) / 100),
        "states": _format_counts(table["states"]),
    }


def _split_by_run(table: pd.DataFrame, columns: dict[str, Any]) -> dict[Any, pd.DataFrame]:
    """Return the rows of `columns` for each (model, feature, m) of `table`."""
    return dict(list(pd.DataFrame(columns).groupby([table[name] for name in _KEY], sort=False)))


def _format_scores(findings: Findings) -> dict[Any, pd.DataFrame]:
    key = [*_KEY, "test"]
    scores = findings.scores.join(findings.published.set_index(key)["accuracy"].rename("paper"), on=key)
    scores = scores.sort_values(
        "test", key=lambda tests: tests.map(lambda x: [*TEST_NAMES, x].index(x)), kind="stable"
    )
    published = "published" if findings.papers_data else "published, on other data"
    columns = {"test": scores["test"].map(format_test_name)} | _format_accuracies(scores)
    columns["spread over seeds"] = format_decimals(scores["seed_spread"], 2)
    columns[published] = format_decimals(scores["paper"], 2)
    return {run: rows.loc[:, (rows != "").any()] for run, rows in _split_by_run(scores, columns).items()}


def _format_confusion(table: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    first_seed = table[table["seed"] == 0]
    counts = first_seed.pivot_table("states", [*_KEY, "label"], "predicted", "sum", sort=False).reset_index()
    columns = {
        f"predicted {format_class_name(x)}": _format_counts(counts[x]) for x in table["label"].unique()
    }
    return _split_by_run(counts, {"label": counts["label"].map(format_class_name)} | columns)


def _format_distance_bins(table: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    bins = list(map(format_distance_bin, table["bin_low"], table["bin_high"], strict=True))
    return _split_by_run(table, {"distance": bins} | _format_accuracies(table))


def _format_misclassified(table: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    table = table.groupby(_KEY).head(_LISTED_ERROR_COUNT)
    classes = {name: table[name].map(format_class_name) for name in ("label", "predicted")}
    return _split_by_run(
        table, {"state": table["state"], **classes, "distance": format_decimals(table["distance"], 4)}
    )


def iterate_panels(findings: Findings, tables: Mapping[str, pd.DataFrame]) -> Iterator[Panel]:
    """Yield the panels of one data set, given its tables of `TABLE_NAMES`. The default is the best model's first m."""
    seed = ", first seed" * (findings.study["seeds"] > 1)
    parts = {
        "Scores": _format_scores(findings),
        f"Confusion matrix of the test rows{seed}": _format_confusion(tables["confusion"]),
        f"Accuracy by distance from the boundary{seed}": _format_distance_bins(tables["boundary_distance"]),
        f"The errors farthest from the boundary{seed}": _format_misclassified(tables["misclassified"]),
    }
    runs = sort_models(findings.scores[_KEY].drop_duplicates().sort_values("m"))
    default = (*select_best_model(findings.scores), runs["m"].min())
    paired = dict(list(findings.paired.groupby(findings.paired["m"].astype(str))))
    for run in runs.itertuples(index=False, name=None):
        model, feature, m = run
        run_tables = {title: part[run] for title, part in parts.items() if run in part}
        if paired:
            comparisons = format_comparisons(select_comparisons(paired[str(m)], model, feature))
            run_tables["Paired tests against the other models, on the same test rows"] = comparisons
        choice = {
            "Data set": findings.dataset,
            "Model": "Predictor" if model == PREDICTOR else format_estimator_name(model),
            "Feature": feature,
            "m": str(m or "all"),
        }
        title = f"{format_model_name(model, feature)} on {findings.dataset}, {format_setting_count(m)}"
        yield Panel(choice, title, run == default, run_tables)
