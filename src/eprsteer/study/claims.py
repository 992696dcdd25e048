"""The paper's claims, each as one number against one threshold.

A claim holds if the number's whole 95% interval is on the claimed side, does not hold if it is wholly on the
other, and is unclear otherwise. The same formula applied to the published accuracies gives the paper's number.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from eprsteer.study.accuracies import (
    Interval,
    NotRunError,
    aggregate_seeds,
    average_intervals,
    combine_intervals,
    take_maximum,
    take_minimum,
)

ROBUST = 90  # percent: the paper calls its CNN-F2 robust, and 90.9 is its lowest such score
NOT_TESTED = "not tested here"
T_SETS = [("t_steerable", 2), ("t_unsteerable", 2), ("t_steerable", 3)]
MODELS = ["svm", "mlp", "dp", "cnn"]


@dataclass(frozen=True)
class Scores:
    table: pd.DataFrame
    dataset: str
    settings: list[int]

    def get_accuracy(self, model: str, feature: str, test: str, m: int) -> Interval:
        key = self.table[["dataset", "model", "feature", "test", "m"]]
        return aggregate_seeds(self.table[(key == [self.dataset, model, feature, test, m]).all(axis=1)])

    def compute_t_diagonal_minimum(self, model: str, feature: str) -> Interval:
        return take_minimum(self.get_accuracy(model, feature, *each) for each in T_SETS)

    def compute_test_mean(self, model: str, feature: str) -> Interval:
        return average_intervals(self.get_accuracy(model, feature, "random", m) for m in (2, 8))

    def compute_overall_minimum(self, model: str, feature: str) -> Interval:
        cases = [
            *T_SETS,
            ("avn", 2),
            *((test, m) for test in ("random", "unsteerable") for m in self.settings),
        ]
        return take_minimum(self.get_accuracy(model, feature, *case) for case in cases)

    def compute_best_other_model(self) -> Interval:
        return take_maximum(
            self.compute_overall_minimum(*pair)
            for pair in [(x, "F1") for x in MODELS] + [(x, "F2") for x in MODELS[:3]]
        )

    def compute_cnn_exclusivity(self) -> Interval:
        mirrored = combine_intervals(
            [(-1, self.compute_best_other_model()), (2, Interval(ROBUST, ROBUST, ROBUST))]
        )
        return take_minimum([self.compute_overall_minimum("cnn", "F2"), mirrored])

    def compute_shuffling_loss(self, feature: str) -> Interval:
        cases = [(test, m) for test in ("random", "unsteerable") for m in (2, 8)] + [*T_SETS[:2], ("avn", 2)]
        unshuffled, shuffled = (
            average_intervals(self.get_accuracy("cnn", x, *case) for case in cases)
            for x in (feature, f"{feature}_shuffled")
        )
        return combine_intervals([(1, unshuffled), (-1, shuffled)])

    def compute_f1_mean(self, test: str, m: int) -> Interval:
        return average_intervals(self.get_accuracy(model, "F1", test, m) for model in MODELS)

    def compute_accuracy_drop(self, test: str) -> Interval:
        return combine_intervals([(1, self.compute_f1_mean(test, 2)), (-1, self.compute_f1_mean(test, 8))])

    def compute_audit_gain(self, test: str) -> Interval:
        audited = replace(self, dataset=f"{self.dataset}_audited").compute_f1_mean(test, 8)
        return combine_intervals(
            [(1, audited), (-0.5, self.compute_f1_mean(test, 8)), (-0.5, self.compute_f1_mean(test, 2))]
        )


@dataclass(frozen=True)
class Claim:
    text: str
    measure: str
    side: str  # "above" or "below"
    threshold: float
    number: Callable[[Scores], Interval]

    def decide_verdict(self, estimate: Interval) -> str:
        if estimate.low <= self.threshold <= estimate.high:
            return "unclear"
        return "holds" if (estimate.value > self.threshold) == (self.side == "above") else "does not hold"


_WORST_T = "lowest accuracy on the three T sets"
_RANDOM = "test accuracy, mean of m = 2 and 8"
_MIN_ACCURACY_METRIC = "lowest accuracy on random, unsteerable, T and AVN states"
_SHUFFLED = "points lost by shuffling the entries, mean over the tests at m = 2 and 8"
_ACCURACY_DROP_METRIC = "points lost from m = 2 to 8, mean over the F1 models"
_ACCURACY_RECOVERY_METRIC = "points regained with audited labels, minus half the drop"

# fmt: off
CLAIMS = [
    Claim("SVM, MLP and DP on F1 fail on T-diagonal states", f"{_WORST_T}, best model", "below", ROBUST,
          lambda s: take_maximum(s.compute_t_diagonal_minimum(model, "F1") for model in MODELS[:3])),
    Claim("CNN-F1 is balanced on T-diagonal states", _WORST_T, "above", 75,
          lambda s: s.compute_t_diagonal_minimum("cnn", "F1")),
    Claim("F1 models fail on AVN states", "AVN accuracy, best model", "below", ROBUST,
          lambda s: take_maximum(s.get_accuracy(model, "F1", "avn", 2) for model in MODELS)),
    Claim("F2 cures the SVM on T-diagonal states", _WORST_T, "above", ROBUST,
          lambda s: s.compute_t_diagonal_minimum("svm", "F2")),
    Claim("SVM-F2 still fails on AVN states", "AVN accuracy", "below", ROBUST,
          lambda s: s.get_accuracy("svm", "F2", "avn", 2)),
    Claim("F2 cannot train an MLP", _RANDOM, "below", ROBUST,
          lambda s: s.compute_test_mean("mlp", "F2")),
    Claim("F2 cannot train a DP", _RANDOM, "below", ROBUST,
          lambda s: s.compute_test_mean("dp", "F2")),
    Claim("F2 in a scrambled gauge cannot train them (our guess at the cause)",
          f"{_RANDOM}, worse model", "below", ROBUST,
          lambda s: take_minimum(s.compute_test_mean(model, "F2_scrambled") for model in ("mlp", "dp"))),
    Claim("CNN-F2 is robust everywhere", _MIN_ACCURACY_METRIC, "above", ROBUST,
          lambda s: s.compute_overall_minimum("cnn", "F2")),
    Claim("No other model is robust everywhere", f"{_MIN_ACCURACY_METRIC}, best other model", "below", ROBUST,
          Scores.compute_best_other_model),
    Claim("Only CNN-F2 is robust everywhere", "the smaller of CNN-F2's number and 180 minus the best other's",
          "above", ROBUST, Scores.compute_cnn_exclusivity),
    Claim("The matrix structure helps CNN-F1", _SHUFFLED, "above", 1,
          lambda s: s.compute_shuffling_loss("F1")),
    Claim("The matrix structure helps CNN-F2", _SHUFFLED, "above", 1,
          lambda s: s.compute_shuffling_loss("F2")),
    Claim("F1 models drop on unsteerable states at m = 8", _ACCURACY_DROP_METRIC, "above", 2,
          lambda s: s.compute_accuracy_drop("unsteerable")),
    Claim("Wrong labels cause the drop at m = 8", _ACCURACY_RECOVERY_METRIC, "above", 0,
          lambda s: s.compute_audit_gain("unsteerable")),
    Claim("The drop at m = 8, on unsteerable states of the uniform ensemble", _ACCURACY_DROP_METRIC, "above", 2,
          lambda s: s.compute_accuracy_drop("unsteerable_uniform")),
    Claim("Wrong labels cause it, on the uniform ensemble", _ACCURACY_RECOVERY_METRIC, "above", 0,
          lambda s: s.compute_audit_gain("unsteerable_uniform")),
]
# fmt: on


def build_claims_table(
    measured: pd.DataFrame, published: pd.DataFrame, dataset: str, papers_data: bool = True
) -> pd.DataFrame:
    """Return the statistic of every claim on one data set, with a verdict only if `papers_data` is true."""
    settings = sorted(
        set(measured.loc[(measured["dataset"] == dataset) & (measured["model"] != "predictor"), "m"])
    )
    published_scores = Scores(published.assign(dataset="ren"), "ren", sorted(set(published["m"])))
    rows = []
    for claim in CLAIMS:
        row: dict[str, Any] = {"claim": claim.text, "verdict": NOT_TESTED, "note": "not run in this study"}
        with suppress(NotRunError):
            estimate = claim.number(Scores(measured, dataset, settings))
            row |= {
                "verdict": claim.decide_verdict(estimate) if papers_data else NOT_TESTED,
                "note": "" if papers_data else "not the paper's data",
                "ours": estimate.value,
                "low": estimate.low,
                "high": estimate.high,
            }
        with suppress(NotRunError):
            row["paper"] = claim.number(published_scores).value
        rows.append(row | {"rule": f"{claim.side} {claim.threshold}", "measure": claim.measure})
    return pd.DataFrame(
        rows, columns=["claim", "verdict", "paper", "ours", "low", "high", "rule", "measure", "note"]
    )
