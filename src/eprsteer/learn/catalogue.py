"""The catalogue's labels, which distinguish "proved unsteerable" from "none found"."""

import numpy as np
import xarray as xr

from eprsteer.certificates.evidence import validate_bounds
from eprsteer.errors import ContradictionError
from eprsteer.results import kinds
from eprsteer.results.netcdf import extract_states
from eprsteer.states.estimate import Estimate
from eprsteer.states.region import Region
from eprsteer.states.repair import repair_estimate
from eprsteer.verdicts.classify import classify_estimate
from eprsteer.verdicts.fewest import prove_too_few_settings

LABELS = {"proved_too_few": -2, "proved_unsteerable": -1, "none_found": 0, "steerable": 1}


def label_catalogue(
    sample: xr.Dataset, prove: bool, efficiency: float = 1, prove_settings: int = 0
) -> xr.Dataset:
    """Add `label` (state, m) to states with their best visibilities and, with `prove`, the variables of `classify`.

    The visibilities are for `efficiency`; those of `classify` are lossless. For m up to `prove_settings`, covers
    replace "none found" with "proved too few" where they succeed.
    """
    unsteerable = needs_more_settings = xr.DataArray(False)
    if prove:
        estimate = repair_estimate(
            Estimate(extract_states(sample), Region.from_errors(sample.sizes["state"]))
        )
        verdicts = classify_estimate(estimate, "alice")
        validate_bounds(verdicts["lower"].values[:, None], sample["visibility"].values)
        has_witness = (verdicts["settings"] > 0) & (verdicts["settings"] <= sample["m"]) & (efficiency == 1)
        sample = verdicts.assign(
            visibility=np.minimum(sample["visibility"], verdicts["upper"].where(has_witness, np.inf))
        )
        unsteerable = verdicts["verdict"] == "unsteerable"
        if prove_settings:
            none_found = (sample["visibility"] >= 1) & ~unsteerable & (sample["m"] <= prove_settings)
            sample = sample.assign(
                prove_too_few_settings(estimate, (sample["m"] * none_found).max("m").values)
            )
            needs_more_settings = sample["m"] <= sample["too_few_settings"]
    steerable = sample["visibility"] < 1
    if (steerable & needs_more_settings).any():
        raise ContradictionError("a witness contradicts a cover. This is a bug in eprsteer: please report it")
    label = (
        (steerable.astype(np.int8) - unsteerable - 2 * needs_more_settings)
        .astype(np.int8)
        .assign_attrs(flag_values=np.array(list(LABELS.values()), np.int8), flag_meanings=" ".join(LABELS))
    )
    return kinds.update_parts(sample.assign(label=label)).assign_attrs(efficiency=efficiency)
