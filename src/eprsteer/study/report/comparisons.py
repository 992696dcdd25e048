"""Select the models that the report compares."""

import pandas as pd


def average_over_m(scores: pd.DataFrame, *keys: str) -> pd.Series:
    """Return the accuracy on the rows of all m together, for each value of `keys`."""
    totals = scores.assign(correct=scores["accuracy"] * scores["states"]).groupby([*keys], sort=False)
    return totals["correct"].sum() / totals["states"].sum()


def select_best_model(scores: pd.DataFrame) -> tuple[str, str]:
    """Return the model and feature with the best cross-validation, among one data set's rows of accuracy.csv."""
    model, feature = average_over_m(scores[scores["test"] == "cv"], "model", "feature").idxmax()
    return model, feature


def select_comparisons(paired: pd.DataFrame, model: str, feature: str) -> pd.DataFrame:
    """Return the rows of paired_tests.csv that have this model, rearranged so that it is model a."""
    pairs = [("a_better", "b_better"), ("low", "high")]
    pairs += [(f"{name}_a", f"{name}_b") for name in ("model", "feature", "accuracy")]
    mirrored = paired.rename(columns=dict(pairs) | {b: a for a, b in pairs})
    mirrored[["difference", "low", "high"]] *= -1
    both = pd.concat([paired, mirrored])
    return both[(both["model_a"] == model) & (both["feature_a"] == feature)].sort_index()
