"""Formatting of the study's tables for the report. Each view returns tables of text, keyed by subtitle."""

from collections.abc import Callable

import pandas as pd

from eprsteer.study.claims import NOT_TESTED
from eprsteer.study.names import (
    TEST_NAMES,
    format_class_name,
    format_model_names,
    format_setting_count,
    format_test_name,
    sort_models,
)
from eprsteer.study.report.cells import (
    format_cell,
    format_decimals,
    format_estimates,
    format_p_values,
    format_seed_means,
)
from eprsteer.study.report.comparisons import select_best_model, select_comparisons

View = dict[str, pd.DataFrame]

_PREDICTOR_TESTS = {"held_out_": "Held-out states", "unseen_": "Unseen ensemble", "random_": "Test rows"}


def pivot_cells(table: pd.DataFrame, rows: list[str], columns: str, cells: pd.Series) -> pd.DataFrame:
    """Return `cells` with one column for each value of the table's column `columns`, in the table's order."""
    wide = table.assign(cell=cells).pivot_table("cell", rows, columns, "first", fill_value="", sort=False)
    if columns == "m":
        wide = wide.sort_index(axis=1).rename(columns=lambda m: format_setting_count(int(m)))
    return wide.rename_axis(columns=None).reset_index()


def format_plain(table: pd.DataFrame) -> View:
    """Takes text. Long numbers are shortened, and columns that are empty throughout are omitted."""
    columns = {
        name: [format_cell(cell, name) for cell in cells] for name, cells in table.items() if any(cells)
    }
    return {"": pd.DataFrame(columns)}


def format_check(table: pd.DataFrame) -> View:
    """Takes text. The terms of the recipes, over a hundred columns, are omitted."""
    formatted = format_plain(table.loc[:, ~table.columns.str.match(r"term\d")])[""]
    return {"": formatted.rename(columns=lambda name: name.replace("visibility_m", "visibility, m = "))}


def format_one_row(table: pd.DataFrame) -> View:
    """Takes text."""
    values = format_plain(table)[""].iloc[0].rename(lambda name: name.replace("_", " "))
    return {"": values.rename_axis("name").reset_index(name="value")}


def format_claims(table: pd.DataFrame) -> View:
    """Omit the claims whose models were not run, and the verdicts unless there are any."""
    table = table.dropna(subset="ours")
    formatted = table.assign(
        ours=format_estimates(table, "ours", 1), published=format_decimals(table["paper"], 1)
    )[["claim", "verdict", "measure", "rule", "published", "ours"]]
    if (table["verdict"] == NOT_TESTED).all():
        formatted = formatted.drop(columns="verdict").rename(
            columns={"published": "published, on other data"}
        )
    return {"": formatted} if len(table) else {}


def _split_by_test(table: pd.DataFrame, cells: pd.Series) -> View:
    """Return a table of models against m for each test. The tests that only some m have share one table."""
    table = sort_models(table).assign(model=format_model_names)
    tests = sorted(set(table["test"]), key=lambda test: ([*TEST_NAMES, test].index(test), test))
    by_test = {test: table[table["test"] == test] for test in tests}
    partial = [test for test in tests if test.startswith(("t_", "avn")) and test in TEST_NAMES]
    view = {
        format_test_name(test): pivot_cells(rows, ["model"], "m", cells)
        for test, rows in by_test.items()
        if test not in partial
    }
    if partial:
        rows = pd.concat(by_test[test] for test in partial)
        cases = rows["test"].map(format_test_name) + ", m = " + rows["m"].astype(str)
        view["T-diagonal and AVN states"] = pivot_cells(rows.assign(case=cases), ["model"], "case", cells)
    return view


def format_accuracy(table: pd.DataFrame, dataset: str) -> View:
    table = table[table["dataset"] == dataset]
    return _split_by_test(table, format_seed_means(table))


def format_appendix_a(table: pd.DataFrame) -> View:
    measured, published = (format_decimals(table[name], 2) for name in ("accuracy", "paper"))
    return _split_by_test(table, measured + " (" + published + ")")


def format_metrics(table: pd.DataFrame) -> View:
    """Average over m and the seeds, with a table for each class if several are scored."""
    decimals = dict.fromkeys(["precision", "recall", "f1", "roc_auc", "average_precision"], 2)
    decimals |= {"brier": 4, "calibration_error": 2}
    titles = {"f1": "F-score", "roc_auc": "area under ROC", "brier": "Brier score"}
    view = {}
    for name, rows in table.assign(model=format_model_names).groupby("class", sort=False):
        means = rows.groupby("model", sort=False)[[*decimals]].mean().dropna(axis=1, how="all")
        formatted = means.apply(lambda values: format_decimals(values, decimals[values.name]))
        subtitle = f"Class: {format_class_name(name)}" if table["class"].nunique() > 1 else ""
        view[subtitle] = formatted.rename(columns=titles).reset_index()
    return view


def format_comparisons(comparisons: pd.DataFrame) -> pd.DataFrame:
    """Format the result of `select_comparisons`."""
    columns = {
        "other model": format_model_names(comparisons, "_b"),
        "its accuracy": format_decimals(comparisons["accuracy_b"], 2),
        "difference (95% interval)": format_estimates(comparisons, "difference", 2),
        "states won": comparisons["a_better"].map("{:,}".format),
        "states lost": comparisons["b_better"].map("{:,}".format),
        "p": format_p_values(comparisons["p_value"]),
        "p (Holm)": format_p_values(comparisons["p_holm"]),
    }
    return pd.DataFrame(columns)


def format_paired_tests(table: pd.DataFrame, scores: pd.DataFrame) -> View:
    """Compare the best classifier in `scores`, one data set's rows of accuracy.csv, with every other model."""
    comparisons = select_comparisons(table[table["m"] == "all"], *select_best_model(scores))
    name, accuracy = format_model_names(comparisons, "_a").iloc[0], comparisons["accuracy_a"].iloc[0]
    return {f"{name}, the best by cross-validation, with {accuracy:.2f}%": format_comparisons(comparisons)}


def format_learning_curve(table: pd.DataFrame, dataset: str) -> View:
    table = sort_models(
        table[(table["dataset"] == dataset) & (table["test"] == "random")].sort_values("rows")
    )
    table = table.assign(model=format_model_names, size=table["rows"].map("{:,} rows".format))
    return {
        format_setting_count(m): pivot_cells(rows, ["model"], "size", format_seed_means(rows))
        for m, rows in table.groupby("m")
    }


def format_appendix_b(table: pd.DataFrame) -> View:
    cells = format_decimals(table["log2_c"], 0) + ", " + format_decimals(table["log2_gamma"], 0)
    return {"": pivot_cells(table, ["feature"], "m", cells)}


def format_appendix_c(table: pd.DataFrame) -> View:
    x, y, z = (format_decimals(table[axis], 6) for axis in "xyz")
    directions = ("(" + x + ", " + y + ", " + z + ")\n").groupby(table["m"]).sum().str.strip()
    titles = {"visibility_scs": "visibility by SCS", "visibility_one_fewer": "with m − 1 settings"}
    examples = table.groupby("m").first()
    formatted = examples[["s", "t", "visibility", *titles]].apply(format_decimals, decimals=4)
    formatted["needs all m"] = examples["proved_to_need_all"].map({True: "proved", False: "by search"})
    formatted = formatted.assign(proposed_by=examples["proposed_by"], directions=directions)
    return {"": formatted.rename(columns=titles).reset_index()}


def format_misclassified_area(table: pd.DataFrame) -> View:
    table = sort_models(table)
    areas = table.drop(columns=["model", "feature"]).apply(format_decimals, decimals=2)
    areas = areas.rename(columns=lambda name: name.replace("=", " = "))
    return {"": pd.concat([format_model_names(table).rename("model"), areas], axis=1)}


def format_controls(table: pd.DataFrame) -> View:
    """Average over the seeds, with a table for each data set and m."""
    table = sort_models(table).assign(model=format_model_names, test=table["test"].map(format_test_name))
    means = table.groupby(["dataset", "m", "model", "test"], as_index=False, sort=False)["accuracy"].mean()
    return {
        f"{dataset}, {format_setting_count(m)}": pivot_cells(
            rows, ["test"], "model", format_decimals(rows["accuracy"], 1)
        )
        for (dataset, m), rows in means.groupby(["dataset", "m"])
    }


def _format_predictor_test(test: str) -> str:
    for prefix, name in _PREDICTOR_TESTS.items():
        if test.startswith(prefix):
            return f"{name}: {test.removeprefix(prefix)}"
    return format_test_name(test)


def format_predictor(table: pd.DataFrame) -> View:
    table = table.assign(test=table["test"].map(_format_predictor_test))
    pooled = table[table["m"] == "all"].set_index("test")
    formatted = pivot_cells(table[table["m"] != "all"], ["test"], "m", format_decimals(table["accuracy"], 2))
    formatted = formatted.set_index("test").assign(
        pooled=format_decimals(pooled["accuracy"], 2), mean_error=format_decimals(pooled["mean_error"], 5)
    )
    return {"": formatted.reset_index()}


def format_audit(table: pd.DataFrame, published: bool) -> View:
    table = table.drop(columns="source", errors="ignore")
    if not published:
        table = table.rename(columns=lambda name: name.replace("published", "labelled"))
    counts = table.melt("m", var_name="rows")
    counts["rows"] = counts["rows"].str.replace("_", " ")
    return {"": pivot_cells(counts, ["rows"], "m", counts["value"].map("{:,.10g}".format))}


TEXT_VIEWS = {"plain", "check", "one_row"}  # they take a table whose cells were not parsed
VIEWS: dict[str, Callable[..., View]] = {
    view.__name__.removeprefix("format_"): view
    for view in (
        *(
            format_plain,
            format_check,
            format_one_row,
            format_claims,
            format_accuracy,
            format_metrics,
            format_paired_tests,
        ),
        *(format_learning_curve, format_appendix_a, format_appendix_b, format_appendix_c),
        *(format_misclassified_area, format_controls, format_predictor, format_audit),
    )
}
