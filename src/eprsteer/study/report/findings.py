"""A study's summary, for the top of its report and the end of its run. It compares scores only on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from eprsteer.study.claims import NOT_TESTED
from eprsteer.study.names import PREDICTOR, format_estimator_name, format_model_name, sort_models
from eprsteer.study.ren import describe_source
from eprsteer.study.report.cells import format_decimals, format_p_values, format_seed_means
from eprsteer.study.report.comparisons import average_over_m, select_best_model, select_comparisons
from eprsteer.study.report.views import pivot_cells

_VERDICT_WORDS = {
    "holds": "hold",
    "does not hold": "do not hold",
    "unclear": "unclear",
    NOT_TESTED: NOT_TESTED,
}


@dataclass(frozen=True)
class Findings:
    """What a study found on one data set."""

    dataset: str
    study: Mapping[str, Any]  # the settings of the rule `write_report`
    scores: pd.DataFrame  # the data set's rows of accuracy.csv
    runs: pd.DataFrame  # and of runs.csv
    published: pd.DataFrame
    paired: pd.DataFrame
    claims: pd.DataFrame | None

    @property
    def papers_data(self) -> bool:
        return self.dataset in self.study["papers_data"]

    @property
    def settings(self) -> list[int]:
        """The numbers of settings; none for the task `hierarchy`."""
        return sorted(set(self.scores["m"]) - {0})

    @property
    def sizes(self) -> str:
        source = describe_source(self.study["ren_is_published"])
        sources = {
            "generated": "our own random states",
            "ren": source,
            "ren_audited": f"{source}, with audited labels",
        }
        training, test = (
            " to ".join(dict.fromkeys(f"{count:,}" for count in (counts.min(), counts.max())))
            for counts in (
                self.scores.loc[self.scores["test"] == name, "states"] for name in ("cv", "random")
            )
        )
        scope = f"for each m = {', '.join(map(str, self.settings))}" if self.settings else "in five classes"
        return (
            f"Data: {sources.get(self.dataset, 'your own states')} ({self.dataset}), {training} training and "
            f"{test} test states {scope}."
        )

    @property
    def accuracy_tables(self) -> dict[str, pd.DataFrame]:
        """The test accuracies, by title. Published ones get a table of their own if they had other data."""
        by_seed = average_over_m(self.runs[self.runs["test"] == "random"], "model", "feature", "seed")
        means = by_seed.groupby(["model", "feature"]).agg(accuracy="mean", seed_spread="std").reset_index()
        published = self.published[
            (self.published["test"] == "random") & self.published["m"].isin(self.settings)
        ]
        means = sort_models(
            means.join(
                published.groupby(["model", "feature"])["accuracy"].mean().rename("paper"),
                on=["model", "feature"],
            )
        )
        means = means.assign(model=means["model"].map(format_estimator_name))
        cells, paper = format_seed_means(means), format_decimals(means["paper"], 2)
        title = "Test accuracy in percent" + ", mean over m" * (len(self.settings) > 1)
        if self.study["seeds"] > 1:
            title += f", ± the standard deviation over {self.study['seeds']} seeds"
        if self.papers_data:
            title += " (published in brackets)"
            cells += (" (" + paper + ")").where(paper != "", "")
        tables = {title: pivot_cells(means, ["feature"], "model", cells)}
        if not self.papers_data and means["paper"].notna().any():
            tables["Published, on other data (Ren and Chen's), so not comparable"] = pivot_cells(
                means.dropna(subset="paper"), ["feature"], "model", paper
            )
        return tables

    @property
    def best(self) -> str:
        classifiers = self.scores[self.scores["model"] != PREDICTOR]
        accuracies = average_over_m(classifiers[classifiers["test"] == "random"], "model", "feature")
        best = accuracies[[select_best_model(rows) for _, rows in classifiers.groupby("feature")]]
        descriptions = (
            f"{format_model_name(*model)} (test {accuracy:.2f}%)"
            for model, accuracy in best.sort_values(ascending=False).items()
        )
        return f"Best on each feature, by cross-validation: {', '.join(descriptions)}."

    @property
    def predictor_comparison(self) -> str:
        """The predictor against the best classifier, or nothing in a study without the predictor."""
        best = select_best_model(self.scores)
        rows = select_comparisons(self.paired[self.paired["m"] == "all"], *best)
        rows = rows[rows["model_b"] == PREDICTOR]
        if rows.empty:
            return ""
        row, p_value = rows.iloc[0], format_p_values(rows["p_value"]).item()
        return (
            f"On the same test rows our predictor, one net for every m that was trained on other states, has "
            f"{row['accuracy_b']:.2f}% to {format_model_name(*best)}'s {row['accuracy_a']:.2f}% "
            f"(paired test: p {'' if '<' in p_value else '= '}{p_value})."
        )

    @property
    def verdict_summary(self) -> str:
        if self.claims is None or self.claims["ours"].isna().all():
            return ""
        if not self.papers_data:
            return f"The paper's claims: {NOT_TESTED}. They need its own data: run make paper."
        counts = self.claims["verdict"].value_counts()
        counts_text = ", ".join(
            f"{counts[key]} {word}" for key, word in _VERDICT_WORDS.items() if key in counts
        )
        return f"The paper's claims, with our follow-ups: {counts_text}."

    def format_text(self) -> str:
        tables = [
            f"{title}:\n{table.to_string(index=False, col_space=7)}"
            for title, table in self.accuracy_tables.items()
        ]
        return "\n".join(
            filter(None, [self.sizes, *tables, self.best, self.predictor_comparison, self.verdict_summary])
        )
