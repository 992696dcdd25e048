"""The reader of netCDF files. A result keeps its errors, so a second check reproduces its verdict."""

from pathlib import Path

import numpy as np

from eprsteer.errors import InputError
from eprsteer.formats.cells import format_list
from eprsteer.formats.registry import Document, register_reader
from eprsteer.formats.variables import ERROR_NAME
from eprsteer.states.estimate import Estimate, Sample


@register_reader(".nc")
def read_netcdf(path: Path) -> Sample | Document:
    # These modules import xarray, which is slow.
    from eprsteer.experiment.checker.recipe import read_retardance
    from eprsteer.results import kinds, parts
    from eprsteer.results.dataset import ensure_state_dimension
    from eprsteer.results.estimates import ESTIMATE_VARIABLES, read_estimate
    from eprsteer.results.migration import load
    from eprsteer.results.netcdf import extract_states
    from eprsteer.results.sweep_parts import SWEEP

    dataset = load(path)
    sizes = dict(dataset["rho"].sizes) if "rho" in dataset else {}
    if [sizes.get(dim) for dim in ("row", "column", "complex")] != [4, 4, 2] or 0 in sizes.values():
        raise InputError("it has no variable rho(state, row, column, complex) with 4×4 matrices")
    names = np.asarray(dataset["name"], object).ravel() if "name" in dataset else None
    if not (
        {"format_version", "steerer"} & dataset.attrs.keys() or str(dataset.attrs.get("kind")) in kinds.KINDS
    ):
        # Another program wrote it, so its matrices may be fits, like those of any other format.
        others = {
            str(k): x.values if ERROR_NAME.search(str(k)) else None for k, x in dataset.data_vars.items()
        }
        if names is not None:
            others.pop("name", None)
        return Document(others | {"rho": extract_states(dataset)}, state_axis="first", names=names)
    is_result = "measured" in dataset
    estimate = (
        read_estimate(ensure_state_dimension(dataset)) if is_result else Estimate(extract_states(dataset))
    )
    if estimate.uncertainty and not estimate.uncertainty.is_valid().all():
        raise InputError("its errors are damaged: one is negative or not finite")
    is_sweep = is_result and SWEEP.is_declared_in(dataset) and SWEEP.is_complete_in(dataset)
    used = {"rho", "name", *["parameter"] * is_sweep, *(ESTIMATE_VARIABLES if is_result else ())}
    ignored = [str(name) for name in dataset.data_vars if name not in used]
    return Sample.from_matrices(
        estimate.rho,
        f"Ignored: the variables {format_list(ignored, 4)}." * bool(ignored),
        uncertainty=estimate.uncertainty,
        fit=estimate.fit if parts.COVARIANCE.is_declared_in(dataset) else None,
        names=names,
        parameter=np.ravel(dataset["parameter"]).astype(float) if is_sweep else None,
        parameter_name=str(dataset.attrs.get("parameter_name", "parameter")) * is_sweep,
        handedness=-1 if dataset.attrs.get("handedness") == -1 else 1,
        retardance=read_retardance(dataset),
    )
