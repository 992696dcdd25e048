"""Convert the arguments of the calls that take matrices, kets, files or samples to a repaired estimate."""

import os
from typing import Any

from eprsteer.lab.read import ReadOptions, read_sample
from eprsteer.lab.repair import repair_sample
from eprsteer.states.estimate import Estimate, Sample, parse_estimate
from eprsteer.states.repair import repair_estimate
from eprsteer.verdicts.uncertainty import parse_uncertainty


def prepare_estimate(rho: Any, uncertainty: Any) -> Estimate:
    """The repaired estimate for the arguments `rho` and `uncertainty` of `classify`. A file gives a `Sample`."""
    if isinstance(rho, str | os.PathLike):
        # With a stated uncertainty, the file need not state errors.
        rho = read_sample(rho, ReadOptions(uncertainty=None if uncertainty is None else 0))
    estimate, batch_shape = (rho, (len(rho),)) if isinstance(rho, Sample) else parse_estimate(rho)
    if uncertainty is not None:
        estimate = estimate.add_errors(parse_uncertainty(uncertainty, batch_shape))
    return repair_sample(estimate) if isinstance(estimate, Sample) else repair_estimate(estimate)
