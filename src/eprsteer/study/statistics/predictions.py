"""The predictions of one trained model on the test rows of one data set and m."""

from dataclasses import dataclass
from typing import Any

import xarray as xr

from eprsteer.arrays import Bools, Floats, Ints


@dataclass(frozen=True)
class Predictions:
    model: str
    feature: str
    seed: int
    test_rows: xr.Dataset  # from `describe_test_rows`; the same for all models of a data set and m
    predicted: Ints  # class indices
    score: Floats | None = None  # (row), for two classes: higher for steerable
    probability: Floats | None = None  # (row, class)

    @property
    def m(self) -> int:
        return int(self.test_rows.attrs["m"])

    @property
    def classes(self) -> list[str]:
        return list(map(str, self.test_rows["class"].values))

    @property
    def labels(self) -> Ints:
        return self.test_rows["label"].values

    @property
    def is_correct(self) -> Bools:
        return self.predicted == self.labels  # type: ignore[no-any-return]

    @property
    def key(self) -> dict[str, Any]:
        """The leading columns of this model's rows in a table."""
        return {"model": self.model, "feature": self.feature, "m": self.m, "seed": self.seed}
