"""The classes of the two tasks, and how a data set stores its labels."""

from typing import TYPE_CHECKING

import numpy as np

from eprsteer.arrays import Ints

if TYPE_CHECKING:  # the config imports this module, and planning a workflow should not wait for xarray
    import xarray as xr

STEERING_CLASSES = ("not_steerable", "steerable")
HIERARCHY_CLASSES = (
    "separable",
    "unsteerable",
    "one_way",
    "two_way",
    "chsh",
)  # the levels of classify_hierarchy
ALL_SETTINGS = 0  # the `m` of the task `hierarchy`, whose labels are for all projective measurements


def get_classes(dataset: xr.Dataset) -> tuple[str, ...]:
    """Return the class names of a data set or of its features."""
    return HIERARCHY_CLASSES if "level" in dataset else STEERING_CLASSES


def get_labels(dataset: xr.Dataset) -> Ints:
    """Return each row's index in `get_classes(dataset)`. An undecided level is −1."""
    if "level" not in dataset:
        return dataset["steerable"].values.astype(np.int8)
    labels, levels = np.full(dataset.sizes["state"], -1, np.int8), dataset["level"].values
    for index, name in enumerate(HIERARCHY_CLASSES):
        labels[levels == name] = index
    return labels
