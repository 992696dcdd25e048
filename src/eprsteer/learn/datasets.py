"""The built-in data sets. Each public function is a `DatasetSource`."""

from pathlib import Path

import numpy as np
import xarray as xr

from eprsteer.formats.ren import read_ren
from eprsteer.learn.balancing import draw_balanced
from eprsteer.learn.labels import BACKENDS, label_by_best_settings, label_by_random_settings
from eprsteer.results.netcdf import build_states_variable, extract_states, load
from eprsteer.states.ensembles import draw_states


def generate_dataset(
    m: int,
    rows_per_class: int,
    rng: np.random.Generator,
    ensemble: str = "ginibre",
    labels: str = "protocol",
    trials: int = 100,
    solver: str = "numba",
    effort: float = 1,
    boundary_effort: float = 4,
) -> xr.Dataset:
    """Draw and label random states until each class has `rows_per_class`. The options are those of `generated`."""
    labelers = {
        "best": lambda rho: label_by_best_settings(rho, m, effort, boundary_effort),
        "protocol": lambda rho: label_by_random_settings(rho, m, trials, rng, BACKENDS[solver]),
    }
    return draw_balanced(
        lambda count: labelers[labels](draw_states(ensemble, count, rng)), rows_per_class, ensemble
    )


def read_ren_dataset(m: int, files: list[Path]) -> xr.Dataset:
    """Read the files for `m` settings, in the layout of Ren and Chen's data set."""
    rho, steerable = map(np.concatenate, zip(*map(read_ren, files), strict=True))
    return xr.Dataset({"rho": build_states_variable(rho), "steerable": ("state", steerable)})


def audit_dataset(m: int, path: Path, effort: float, boundary_effort: float) -> xr.Dataset:
    """Relabel a stored data set with the best `m` settings, keeping its order, its split and its original labels."""
    original = load(path)
    audited = label_by_best_settings(extract_states(original), m, effort, boundary_effort, prove=m == 2)
    return audited.assign(fold=original["fold"], published_steerable=original["steerable"])
