"""Migrate results of earlier formats to the current format. Variables and attributes are only ever added."""

import os

import numpy as np
import xarray as xr

from eprsteer.errors import InputError
from eprsteer.results import kinds, netcdf, parts
from eprsteer.results.dataset import Result, ensure_state_dimension
from eprsteer.results.pools import build_pool_variables
from eprsteer.results.schema import Kind
from eprsteer.results.variables import read_array, read_floats, read_matrices
from eprsteer.states.rounding import compute_rounding_error


def _add_check_errors(result: xr.Dataset) -> xr.Dataset:
    uncertainty, model = read_floats(result, "uncertainty", "state"), result.attrs.get("error_model")
    rounding = (
        compute_rounding_error(read_matrices(result, "measured")) if model == "rounding" else 0 * uncertainty
    )
    return result.assign(
        stated_error=("state", uncertainty * (model == "stated")), rounding_error=("state", rounding)
    )


def _add_classification_errors(result: xr.Dataset) -> xr.Dataset:
    """Add a region that encloses the original one. Format 1 stored only the repaired state and the error size."""
    uncertainty, repair = read_floats(result, "uncertainty", "state"), read_floats(result, "repair", "state")
    is_statistical = np.char.find(read_array(result, "reason", "state").astype(str), "statistical") >= 0
    result = result.assign(
        measured=result["rho"],
        stated_error=("state", uncertainty + repair),
        rounding_error=("state", 0 * uncertainty),
        errors_lost=("state", np.ones(len(uncertainty), bool)),
    )
    if is_statistical.any():  # no eigenvalue of a covariance exceeds its trace
        covariance = np.multiply.outer(15 * uncertainty**2 * is_statistical, np.eye(15))
        result["covariance"] = ("state", "mean", "other_mean"), covariance
    return result


def _migrate_test(result: xr.Dataset) -> xr.Dataset:
    """Format 2 assumed equal detector efficiencies."""
    return result.assign(
        detector_ratio=1.0,
        node_score=result["score"].expand_dims("node", 1),
        fit_imbalance=("cell", np.zeros(result.sizes["cell"])),
    )


def _migrate_plan(result: xr.Dataset) -> xr.Dataset:
    """Format 2 assumed no misalignment and equal detector efficiencies."""
    ones = xr.ones_like(result["plan_efficiency"])
    result = result.assign(misalignment=0 * ones, detector_ratio=ones)
    result["plan_verdict"] = ones.copy(data=np.full(ones.shape, "undecided"))
    return result.assign(node_score=result["score"].expand_dims("node", -4)) if "score" in result else result


# For each kind, variables that no later kind in this table has. Where there are several, a result that lacks one fails
# validation instead of being read as another kind.
_DISTINCTIVE_VARIABLES = {
    kinds.STEERING_TEST: {"p_value", "log10_p"},
    kinds.THRESHOLD: {"changes", "end_lower"},
    kinds.PLAN: {"plan_steerer", "plan_efficiency"},
    kinds.CHECK: {"recipe_settings", "one_way"},
    kinds.CLASSIFY: {"verdict", "evidence"},
    kinds.CRITICAL_RADIUS: {"many_start", "many_size"},
    kinds.QUANTIFY: {"assemblage"},
    kinds.VISIBILITY: {"converged", "upper"},
    kinds.BEST_MEASUREMENTS: {"visibility"},
    kinds.CRITICAL_EFFICIENCY: {"efficiency"},
}
_ADDED_IN_FORMAT_2 = {"steering_party", "cloud_size", "stated_error"}


def _infer_kind(dataset: xr.Dataset) -> Kind | None:
    """Data sets, trained models and format 1 of `visibility` have no certificates, and no kind."""
    if "note" in dataset.attrs and "steerable" in dataset:
        return kinds.PREDICT_MODEL if "score" in dataset else kinds.PREDICT
    if not {"offset", "witness", "p_value", "log10_p"} & dataset.variables.keys():
        return None
    return next(
        (kind for kind, names in _DISTINCTIVE_VARIABLES.items() if names & dataset.variables.keys()), None
    )


def _migrate_format_1(dataset: xr.Dataset, kind: Kind) -> xr.Dataset:
    dataset = ensure_state_dimension(dataset)
    zeros = xr.zeros_like(dataset["offset"].count("pauli"))
    party = dataset.coords.get("steerer", xr.DataArray(dataset.attrs.get("steerer", "alice")))
    dataset = dataset.assign(steering_party=party.broadcast_like(zeros))
    if parts.RADIUS in kind.required:
        dataset = dataset.assign(
            build_pool_variables("cloud", {}, 0) | {"cloud_start": zeros, "cloud_size": zeros}
        )
    if kind is kinds.CHECK:
        return _add_check_errors(dataset)
    return _add_classification_errors(dataset) if kind is kinds.CLASSIFY else dataset


def _migrate_format_2(dataset: xr.Dataset, kind: Kind) -> xr.Dataset:
    if (
        "errors_lost" in dataset or "error_model" in dataset.attrs
    ):  # from format 1, which made none of these claims
        zeros = xr.zeros_like(dataset["margin"])
        dataset = dataset.assign(all_povms=zeros != 0, tolerated_error=zeros, counts_needed=zeros + np.inf)
    if kind is kinds.STEERING_TEST:
        return _migrate_test(dataset)
    return _migrate_plan(dataset) if kind is kinds.PLAN else dataset


def migrate_result(dataset: xr.Dataset) -> xr.Dataset:
    """Return `dataset` in the current format, as a `Result` if it has states with certificates."""
    if "kind" not in dataset.attrs and (kind := _infer_kind(dataset)):
        try:
            if parts.STATE in kind.required and not _ADDED_IN_FORMAT_2 & dataset.variables.keys():
                dataset = _migrate_format_1(dataset, kind)
            dataset = kind.declare(_migrate_format_2(dataset, kind))
        except KeyError as error:
            raise InputError(f"incomplete result of {kind.name}: {error.args[0]}") from error
    if isinstance(dataset, Result) or "kind" not in dataset.attrs:
        return dataset
    return Result(dataset.data_vars, dataset.coords, dataset.attrs)


def load(path: str | os.PathLike[str]) -> xr.Dataset:
    """Read a netCDF file of this or an earlier release into memory: the inverse of `save`.

    >>> import tempfile
    >>> import eprsteer
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     eprsteer.save(eprsteer.classify([0.6, 0, 0, 0.8]), f"{directory}/result.nc")
    ...     load(f"{directory}/result.nc").verdict.item()
    'steerable'
    """
    return migrate_result(netcdf.load(path))
