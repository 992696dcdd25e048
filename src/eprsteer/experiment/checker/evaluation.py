"""The one function that turns a steering experiment's counts and scores into a p-value and a verdict."""

import math
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import CLAIM_TOLERANCE
from eprsteer.experiment.cells import COUNTS, compute_frequencies
from eprsteer.experiment.checker.confidence_bounds import (
    BoundWitnesses,
    compute_confidence_bounds,
    validate_confidence,
)
from eprsteer.experiment.checker.e_value import (
    FIVE_SIGMA,
    Inequality,
    compute_log_e_value,
    compute_score_moments,
    compute_sequential_log_products,
    mix_stakes,
)
from eprsteer.experiment.checker.experiment import Experiment, load_experiment
from eprsteer.experiment.checker.format_2_bound import compute_format_2_bound
from eprsteer.experiment.checker.local_bound import MIN_TOLERANCE
from eprsteer.experiment.checker.misfit import (
    compute_deviations,
    compute_min_systematic_error,
    compute_systematic_error,
)
from eprsteer.experiment.checker.steering_parameter import check_steering_parameter
from eprsteer.results.experiment_parts import CONFIDENCE_BOUNDS, METHOD, STEERING_PARAMETER
from eprsteer.results.parts import LOCAL_BOUNDS
from eprsteer.results.variables import read_array, read_floats

_MIN_P_VALUE = 1e-300
_DESCRIPTIVE_TOLERANCE = 1e-6


def _compute_figures(experiment: Experiment, local_bounds: Floats, systematic_error: float) -> dict[str, Any]:
    """The verdict, and the numbers behind it. With several parts, the scores and bounds are their means."""
    cells, counts, fit, imperfections = (
        experiment.cells,
        experiment.counts,
        experiment.fit,
        experiment.imperfections,
    )
    parts, inequalities, figures = experiment.parts, [], []
    for part, shares, scores, local_bound in zip(
        parts, experiment.shares, experiment.scores, local_bounds, strict=True
    ):
        frequencies = compute_frequencies(part)
        gain = Inequality(cells, scores - 1, imperfections.max_imbalance).compute_lowest_mean(
            shares, frequencies
        )
        variance = float(compute_score_moments(shares, frequencies, scores[len(scores) // 2])[1])
        charge = systematic_error * math.sqrt(variance)
        inequalities.append(
            Inequality(cells, scores / (local_bound + charge) - 1, imperfections.max_imbalance)
        )
        size = counts.sum() if experiment.trials else max(1, part.sum())
        figures.append([gain + 1, math.sqrt(variance / size), local_bound + charge, charge])
    if experiment.trials:
        gains = np.concatenate([inequality.gains[:1] for inequality in inequalities])
        log_e_value = mix_stakes(
            compute_sequential_log_products(cells, gains, parts, imperfections.detector_ratio)
        )
    else:
        log_e_value = np.asarray(compute_log_e_value(inequalities, parts, counts))
    log_p = float(np.minimum(-log_e_value, 0))
    mean, error, bound, charge = (experiment.part_weights @ np.array(figures)).tolist()
    deviations = compute_deviations(cells, counts, fit, imperfections.max_imbalance)
    return {
        "verdict": "steerable" if log_p <= math.log(FIVE_SIGMA) else "undecided",
        "p_value": float(np.maximum(np.exp(log_p), _MIN_P_VALUE)),
        "log10_p": log_p / math.log(10),
        "detections": int(counts.sum()),
        "fair_sampling": not counts[:, 2:].any(),
        "mean_score": mean,
        "score_error": error,
        "bound": bound,
        "violation": mean - bound,
        "systematic_error": systematic_error,
        "misfit_charge": charge,
        **{f"{name}_{part}": x for name, each in deviations.items() for part, x in each._asdict().items()},
    }


def evaluate_experiment(
    experiment: Experiment, witnesses: BoundWitnesses, confidence: float
) -> dict[str, Any]:
    """The variables of a result of `steering_test`, but for the steering parameter."""
    cells, counts, fit, imperfections = (
        experiment.cells,
        experiment.counts,
        experiment.fit,
        experiment.imperfections,
    )
    local_bounds = experiment.compute_local_bounds(imperfections.misalignment)
    systematic_error = compute_systematic_error(cells, counts, fit, imperfections.max_imbalance)
    variables = _compute_figures(experiment, local_bounds, systematic_error)
    variables |= compute_confidence_bounds(experiment, local_bounds, systematic_error, witnesses, confidence)
    if experiment.trials:
        variables["cell_probability"] = ("cell", experiment.trials.cell_probability)
        variables["block_counts"] = (("split", *COUNTS), experiment.parts.astype(np.int64))
    return variables | {
        "allows_memory": bool(experiment.trials),
        "confidence": confidence,
        "cell_setting": ("cell", cells.setting),
        "cell_direction": (("cell", "axis"), cells.directions),
        "counts": (COUNTS, counts.astype(np.int64)),
        "score": (("split", *COUNTS), experiment.balanced_scores),
        "node_score": (("split", "node", *COUNTS), experiment.scores),
        "local_bound": ("split", local_bounds),
        "fit": (("setting", "outcome", "pauli"), fit.sigma),
        "fit_imbalance": ("cell", fit.imbalance),
        **imperfections._asdict(),
        "direction_rounding": experiment.rounding,
        **witnesses.to_variables(),
    }


def check_experiment(result: xr.Dataset) -> dict[str, bool]:
    """Whether each stored number and the verdict follow from the stored counts and scores."""
    experiment = load_experiment(result)
    if LOCAL_BOUNDS.is_declared_in(result):
        local_bounds = read_floats(result, "local_bound", "split")
    else:
        angle = experiment.imperfections.misalignment + experiment.rounding
        splits = zip(experiment.shares, experiment.scores[:, 0], strict=True)
        local_bounds = np.array([compute_format_2_bound(experiment.cells, *split, angle) for split in splits])
    systematic_error = read_floats(result, "systematic_error").item()
    with np.errstate(all="ignore"):  # NaN fails every comparison
        confirmed = experiment.compute_local_bounds(experiment.imperfections.misalignment, local_bounds)
        figures = _compute_figures(experiment, local_bounds, systematic_error)
        if CONFIDENCE_BOUNDS.is_declared_in(result):
            confidence = validate_confidence(read_floats(result, "confidence").item())
            witnesses = BoundWitnesses.from_result(result)
            figures |= compute_confidence_bounds(
                experiment, local_bounds, systematic_error, witnesses, confidence
            )
        checks = (
            check_steering_parameter(result, experiment) if STEERING_PARAMETER.is_declared_in(result) else {}
        )
    if METHOD.is_declared_in(result):
        figures["allows_memory"] = bool(experiment.trials)
    checks["verdict"] = read_array(result, "verdict").item() == figures.pop("verdict")
    # The last digit of the bound counts once for each event.
    log_tolerance = _DESCRIPTIVE_TOLERANCE + 1e-13 * figures["detections"]
    stored = {name: read_floats(result, name).item() for name in figures}
    checks["p_value"] = stored.pop("p_value") >= figures.pop("p_value") * (1 - log_tolerance)
    for name, value in figures.items():
        tolerance = log_tolerance if name == "log10_p" or name.endswith("chi2") else CLAIM_TOLERANCE
        checks[name] = math.isclose(stored[name], value, rel_tol=_DESCRIPTIVE_TOLERANCE, abs_tol=tolerance)
    required = compute_min_systematic_error(experiment.counts, figures["misfit_chi2"])
    return checks | {
        "local_bound": bool((confirmed <= local_bounds + 2 * MIN_TOLERANCE).all()),
        "score": np.array_equal(read_floats(result, "score", "split", *COUNTS), experiment.balanced_scores),
        "systematic_error": systematic_error >= required * (1 - _DESCRIPTIVE_TOLERANCE),
    }
