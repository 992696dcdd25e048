"""The kinds of result: one for each call that returns a Dataset."""

import xarray as xr

from eprsteer.errors import InputError
from eprsteer.results import experiment_parts, hierarchy_parts, model_parts, parts, qudit_parts
from eprsteer.results.loss_parts import LOSSY_RADIUS
from eprsteer.results.schema import Kind
from eprsteer.results.sweep_parts import SWEEP

_RADIUS = (parts.STATE, parts.BOUNDS, parts.DIRECTIONS, parts.ROWS, parts.RADIUS)
_ERRORS = (parts.COVARIANCE, parts.LOST_ERRORS)
_REPORT = (*_RADIUS, parts.DECISION, parts.REPORT, parts.RECIPE)
_REPORT_OPTIONS = (
    *(parts.COVARIANCE, parts.REPORT_WITNESSES, parts.NAMES),
    *(parts.RECIPE_STATISTICS, parts.RECIPE_MAXIMUM, parts.TOO_FEW, SWEEP),
)

CLASSIFY = Kind(
    "classify", (*_RADIUS, parts.DECISION), (*_ERRORS, parts.TOO_FEW, parts.CATALOGUE, LOSSY_RADIUS)
)
HIERARCHY = Kind(
    "classify_hierarchy",
    (*_RADIUS, parts.DECISION, hierarchy_parts.HIERARCHY),
    (parts.COVARIANCE, LOSSY_RADIUS, parts.NAMES),
)
PHASE_DIAGRAM = Kind(
    "phase_diagram",
    (hierarchy_parts.GRID_LEVELS, hierarchy_parts.ANCHORS, parts.DIRECTIONS, parts.ROWS, parts.RADIUS),
)
CRITICAL_RADIUS = Kind("critical_radius", (*_RADIUS, parts.WIDTH), (LOSSY_RADIUS,))
CHECK = Kind("check", _REPORT, (*_REPORT_OPTIONS, LOSSY_RADIUS))
PLAN = Kind("plan", (*_REPORT, parts.PLAN), (*_REPORT_OPTIONS, parts.PLAN_WITNESSES, parts.DESIGN))
VISIBILITY = Kind(
    "visibility",
    (parts.STATE, parts.BOUNDS, parts.CONVERGENCE),
    (parts.DIRECTIONS, parts.EFFECTS, parts.SETTING_LOSS, parts.ROWS, parts.TERMS, parts.MODEL),
)
QUANTIFY = Kind("quantify", (parts.ASSEMBLAGE, parts.BOUNDS, parts.CONVERGENCE, parts.TERMS), (parts.MODEL,))
BEST_MEASUREMENTS = Kind(
    "best_measurements",
    (parts.STATE, parts.BEST, parts.DIRECTIONS),
    (parts.ROWS, parts.LOSS, parts.TERMS, parts.BEST_LOWER, parts.GAP),
)
BEST_MEASURE = Kind(
    "best_measure",
    (parts.STATE, parts.TERMS),
    (parts.DIRECTIONS, parts.EFFECTS, parts.LOSS, *hierarchy_parts.BEST_VALUES.values()),
)
OPTIMIZE_FILTER = Kind("optimize_filter", (*_RADIUS, parts.DECISION, hierarchy_parts.FILTER))
CRITICAL_EFFICIENCY = Kind(
    "critical_efficiency", (parts.STATE, parts.CRITICAL_EFFICIENCY, parts.DIRECTIONS, parts.TERMS)
)
THRESHOLD = Kind(
    "threshold",
    (parts.STATE, parts.CHANGES, parts.DIRECTIONS),
    (
        *(parts.END_VERDICTS, parts.ROWS, parts.RADIUS, parts.DECISION, LOSSY_RADIUS),
        *(parts.SETTING_LOSS, parts.TERMS, parts.CONVERGENCE, parts.MODEL),
    ),
)
STEERING_TEST = Kind("steering_test", (parts.TEST,), (parts.LOCAL_BOUNDS, *experiment_parts.TEST_OPTIONS))
CERTIFY_RANDOMNESS = experiment_parts.CERTIFY_RANDOMNESS
PREDICT = Kind("predict", (parts.PREDICTION,), (parts.REPAIR, parts.NAMES))
PREDICT_MODEL = Kind("predict_model", (parts.CLASSIFICATION,), (parts.REPAIR, parts.NAMES))
PREDICT_LEVEL = Kind("predict_level", (model_parts.ESTIMATED_LEVEL,), (parts.REPAIR, parts.NAMES))

KINDS = {kind.name: kind for kind in list(globals().values()) if isinstance(kind, Kind)} | qudit_parts.KINDS


def get_kind(result: xr.Dataset) -> Kind:
    if "kind" not in result.attrs:
        raise InputError("this is no result with certificates: it has no attribute 'kind'")
    if (name := str(result.attrs["kind"])) not in KINDS:
        raise InputError(f"the attribute kind must be one of {', '.join(KINDS)}, got {name!r}")
    return KINDS[name]


def update_parts[Dataset: xr.Dataset](result: Dataset) -> Dataset:
    """Declare the optional parts again, after variables were added."""
    return get_kind(result).declare(result) if "kind" in result.attrs else result
