"""The public call that plans a steering experiment for a state."""

import os
import re
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.experiment.cells import Cells
from eprsteer.experiment.imperfections import validate_imperfections
from eprsteer.experiment.plan_result import PlanOptions, add_plan
from eprsteer.experiment.steering_bound import parse_axes
from eprsteer.formats.numbers import parse_number
from eprsteer.lab.check import check_sample
from eprsteer.lab.read import read_sample
from eprsteer.states.batch import to_matrices, validate_steerer
from eprsteer.states.estimate import Sample
from eprsteer.states.measurement_sets import make_measurements
from eprsteer.states.measurements import validate_efficiency
from eprsteer.tolerances import DEFAULT_DETECTOR_RATIO, DEFAULT_MISALIGNMENT


def parse_fixed_axes(directions: Any) -> Floats | None:
    """From an array (n, 3); or from text: a name for `make_measurements`, letters such as "xz", or "1,0,0; 0,0,1"."""
    if directions is None:
        return None
    if isinstance(text := directions, str):
        if re.fullmatch("[xyzXYZ]+", text):
            directions = make_measurements("pauli", axes=text)
        elif re.search(r"\d", text):
            directions = [[parse_number(part) for part in row.split(",")] for row in text.split(";")]
        else:
            directions = make_measurements(text)
    axes = parse_axes(directions)
    if (axis := Cells(np.arange(len(axes)), axes).axis).max() + 1 < max(2, len(axes)):
        raise InputError(
            f"directions must be two or more different axes, got {axis.max() + 1} in {len(axes)} rows"
        )
    return axes


def validate_plan_options(sample: Sample, options: PlanOptions) -> None:
    validate_steerer(options.steerer), validate_efficiency(options.efficiency, 1)
    if options.directions is not None and options.settings not in (None, len(options.directions)):
        raise InputError(
            f"settings must be that of the {len(options.directions)} directions, got {options.settings}"
        )
    if len(sample) > 1:
        where = f"{sample.file} holds" if sample.file else "there are"
        raise InputError(f"a plan is for one state, and {where} {len(sample)}: choose one with --select")


def plan(
    state: Any,
    efficiency: float = 1,
    settings: int | None = None,
    *,
    steerer: str = "alice",
    misalignment: float = DEFAULT_MISALIGNMENT,
    detector_ratio: float = DEFAULT_DETECTOR_RATIO,
    directions: Any = None,
) -> xr.Dataset:
    """The steering experiment that needs the fewest detections, if the steering party clicks with this efficiency.

    `state` is one matrix or ket, the path of a file, or a sample. The search maximizes the evidence per event, over up
    to 6 settings (8 if those fail) or over `settings`. It allows for the same `misalignment` and `detector_ratio` as
    `steering_test`. `directions` (n, 3) fixes the trusted party's axes, by value or as in "xyz" or "icosahedron".
    Each axis then gets one setting of the steering party's, unless it takes more to show steering.

    Returns what `eprsteer check` saves, and with it: `detections` and `detections_90`, the trusted party's counts that
    reach 5σ half the time and nine times in ten; `plan_critical_efficiency` and `tolerated_misalignment` (degrees), at
    which the violation ends; and the plan itself, which `template` tabulates. If no plan is found, these are missing.
    Always present are `plan_verdict`, the verdict on the state at this efficiency, and `critical_efficiency` (plan_m),
    the lowest found for each number of settings.

    >>> import numpy as np
    >>> singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    >>> werner = 0.95 * singlet + 0.05 * np.eye(4) / 4
    >>> planned = plan(werner, efficiency=0.62, settings=3, misalignment=0, detector_ratio=1)
    >>> round(planned.detections.item(), -1)
    350.0
    """
    options = PlanOptions(
        efficiency,
        settings,
        steerer,
        validate_imperfections(misalignment, detector_ratio),
        parse_fixed_axes(directions),
    )
    if isinstance(state, str | os.PathLike):
        state = read_sample(state)
    sample = state if isinstance(state, Sample) else Sample.from_matrices(to_matrices(state))
    validate_plan_options(sample, options)
    return add_plan(check_sample(sample, settings), options)
