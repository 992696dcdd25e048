"""Tables that compare the study's scores with the paper's."""

import pandas as pd

KEY = ["model", "feature", "m", "test"]


def merge_published(accuracy: pd.DataFrame, published: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """Return one data set's classifier rows, with the published accuracy, if any, in the column `paper`."""
    measured = accuracy[(accuracy["dataset"] == dataset) & (accuracy["model"] != "predictor")]
    return measured.merge(published.rename(columns={"accuracy": "paper"}), how="left", on=KEY)


def build_appendix_a(compared: pd.DataFrame) -> pd.DataFrame:
    """Return the rows for which the paper publishes an accuracy."""
    rows = compared.dropna(subset="paper").sort_values(["model", "feature", "test", "m"])
    rows = rows.assign(difference=rows["accuracy"] - rows["paper"])
    return rows[
        ["model", "feature", "test", "m", "accuracy", "paper", "difference", "low", "high", "fold_spread"]
    ]


def compute_misclassified_areas(accuracy: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """Return the percentage of the triangle that each model assigns to the wrong side of the m-setting boundary."""
    rows = accuracy[(accuracy["dataset"] == dataset) & (accuracy["test"] == "axial")]
    areas = 100 - rows.pivot(index=["model", "feature"], columns="m", values="accuracy")
    return areas.add_prefix("m=").reset_index()
