"""95% Wilson intervals of proportions, in percent."""

from statistics import NormalDist

import numpy as np
import pandas as pd

Z_95 = NormalDist().inv_cdf(0.975)


def add_wilson_intervals(scores: pd.DataFrame, column: str = "accuracy") -> pd.DataFrame:
    """Insert Wilson's interval, `low` and `high`, after `column` (percent). `states` is the sample size."""
    rate, weight = scores[column].to_numpy(float) / 100, Z_95**2 / scores["states"].to_numpy(float)
    center = (rate + weight / 2) / (1 + weight)
    half_width = np.sqrt(weight * rate * (1 - rate) + weight**2 / 4) / (1 + weight)
    table = scores.copy()
    column_index = table.columns.get_loc(column) + 1
    table.insert(column_index, "high", 100 * np.clip(center + half_width, rate, 1))
    table.insert(column_index, "low", 100 * np.clip(center - half_width, 0, rate))
    return table
