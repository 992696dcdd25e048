"""Turn what registered data sets and test families return into the study's validated files."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes
from eprsteer.errors import InputError, add_path_to_errors
from eprsteer.learn.classes import ALL_SETTINGS, HIERARCHY_CLASSES, get_classes, get_labels
from eprsteer.learn.label_validation import validate_labels
from eprsteer.learn.parsing import parse_study_states
from eprsteer.learn.protocols import DatasetSource, Family, call_with_optional, validate_labels_array
from eprsteer.learn.references import load_reference
from eprsteer.learn.splitting import assign_state_folds, attach_folds, compute_state_keys
from eprsteer.results.netcdf import build_states_variable, extract_states
from eprsteer.states.settings import FEW_SETTINGS


def _validate_pair(result: Any, reference: str, state_size: int = 4) -> tuple[Complexes, Any]:
    """Return the states and the labels of a function's result."""
    with add_path_to_errors(reference):
        if not (isinstance(result, tuple) and len(result) == 2):
            raise InputError(f"expected a pair of states and labels, got {type(result).__name__}")
        return parse_study_states(result[0], state_size), result[1]


def _validate_levels(labels: Any, count: int, reference: str) -> Any:
    levels, allowed = np.asarray(labels, object), (*HIERARCHY_CLASSES, "undecided")
    if levels.shape != (count,) or not {*levels} <= {*allowed}:
        raise InputError(
            f"the data set {reference} must return {count} levels among {', '.join(allowed)}; got shape "
            f"{levels.shape}, starting with {levels.flat[:3].tolist()}"
        )
    return levels


def build_dataset(
    reference: str,
    m: int,
    rows_per_class: int,
    max_rows: int | None,
    rng: np.random.Generator,
    params: dict[str, Any],
) -> xr.Dataset:
    """Return the data set of a user's function, with at most `max_rows` of each class, split by state."""
    source: DatasetSource = load_reference(reference)
    result = call_with_optional(source, (m,), {"rows_per_class": rows_per_class, "rng": rng}, **params)
    name = "level" if m == ALL_SETTINGS else "steerable"
    if isinstance(result, xr.Dataset) and {"rho", name} <= {*result}:
        result = extract_states(result), result[name].values
    rho, labels = _validate_pair(result, reference)
    if m == ALL_SETTINGS:
        labels = _validate_levels(labels, len(rho), reference)
    else:
        labels = validate_labels_array(labels, (len(rho),), f"the data set {reference}")
    labeled = xr.Dataset(
        {"rho": build_states_variable(rho), name: ("state", labels)}, attrs={"source": reference}
    )
    with add_path_to_errors(reference):
        folds = assign_state_folds(
            get_labels(labeled), compute_state_keys(rho), get_classes(labeled), max_rows, rng
        )
    if m != ALL_SETTINGS:
        validate_labels(labeled, m, reference, "true for steerable")
    return next(attach_folds([labeled.assign(source_row=("state", np.arange(len(rho))))], folds))


def build_families(
    references: Mapping[str, str],
    size: int,
    rngs: Mapping[str, np.random.Generator],
    state_size: int = 4,
    setting_counts: list[int] = FEW_SETTINGS,
) -> xr.Dataset:
    """Return the states of all families, with a row of `truth` for each (test, m)."""
    families = {}
    for name, reference in references.items():
        family: Family = load_reference(reference)
        rho, cases = _validate_pair(
            call_with_optional(family, (size,), {"rng": rngs[name], "setting_counts": setting_counts}),
            reference,
            state_size,
        )
        families[name] = (
            rho,
            cases if isinstance(cases, Mapping) else {(name, m): cases for m in setting_counts},
        )
    family_names = np.repeat(list(families), [len(rho) for rho, _ in families.values()])
    truth, owners = {}, dict.fromkeys(("cv", "random"), "the data sets")
    for name, (rho, cases) in families.items():
        if not (cases and all(np.shape(key) == (2,) for key in cases)):
            raise InputError(
                f"the family {name} must return its truth as an array, or as a dict with keys (test, m)"
            )
        for (test, m), values in cases.items():
            if owners.setdefault(test, name) != name:
                raise InputError(
                    f"the family {name} has a test {test!r}, and so has {owners[test]}: rename it"
                )
            known = np.asarray(values, float)[~np.isnan(values)]
            if m not in FEW_SETTINGS or np.shape(values) != (len(rho),) or not {0, 1} >= {*known} > set():
                raise InputError(
                    f"the family {name}, test {(test, m)}: expected m in {FEW_SETTINGS} and {len(rho)} values "
                    "of 1, 0 or NaN, not all NaN"
                )
            truth[test, m] = np.full(len(family_names), np.nan, np.float32)
            truth[test, m][family_names == name] = values
    return xr.Dataset(
        {
            "rho": build_states_variable(np.concatenate([rho for rho, _ in families.values()])),
            "truth": (("case", "state"), list(truth.values())),
        },
        coords={"test": ("case", [test for test, _ in truth]), "m": ("case", [m for _, m in truth])},
    )
