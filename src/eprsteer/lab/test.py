"""The public call that tests a steering experiment's counts."""

import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from eprsteer.arrays import Bools, Floats
from eprsteer.errors import InputError, add_path_to_errors
from eprsteer.experiment.assemblage_fit import fit_maximum_likelihood
from eprsteer.experiment.bound_witnesses import choose_bound_witnesses
from eprsteer.experiment.cells import (
    OUTCOMES,
    Cells,
    compute_lossy_assemblage,
    compute_shares,
    format_direction,
)
from eprsteer.experiment.checker.confidence_bounds import validate_confidence
from eprsteer.experiment.checker.evaluation import evaluate_experiment
from eprsteer.experiment.checker.experiment import Experiment, Trials
from eprsteer.experiment.checker.plan import load_plan, load_theta
from eprsteer.experiment.checker.recipe import read_retardance
from eprsteer.experiment.checker.steering_parameter import evaluate_steering_parameter
from eprsteer.experiment.click_prices import choose_click_prices
from eprsteer.experiment.imperfections import MAX_MISALIGNMENT, Imperfections, validate_imperfections
from eprsteer.experiment.random_settings import parse_probabilities, validate_random_choices
from eprsteer.experiment.scoring import (
    Predictions,
    choose_fitted_scores,
    choose_predicted_scores,
    predict_blocks,
    predict_splits,
)
from eprsteer.experiment.swaps import describe_swaps
from eprsteer.lab.read_experiment import Recorded, Source, read_recorded
from eprsteer.results import kinds, parts
from eprsteer.results.dataset import Result, ensure_state_dimension
from eprsteer.results.migration import load, migrate_result
from eprsteer.results.variables import read_array, read_floats
from eprsteer.tolerances import DEFAULT_CONFIDENCE, DEFAULT_DETECTOR_RATIO, DEFAULT_MISALIGNMENT

_DIRECTION_TOLERANCE_DEGREES = 0.1  # in addition to the table's rounding; printed recipes are more precise
_MAX_EFFICIENCY = 0.999  # caps the predicted efficiency if no-clicks are recorded, so that they get a score


class _Recipe(NamedTuple):
    theta: Floats
    directions: Floats  # (m, 3), used only for the prediction: wrong ones reduce the power, not the validity
    efficiency: float
    cells: Cells  # all of these must be measured
    optional_directions: Floats  # (0 or 1, 3), a direction that may be measured with any setting


def _load_recipe(result: xr.Dataset, steerer: str) -> _Recipe:
    """The plan in a result of `check` or, if no plan was requested, its recipe without loss."""
    if not (kinds.CHECK.is_kind_of(result) or kinds.PLAN.is_kind_of(result)):
        raise InputError("it holds no recipe: make one with `eprsteer check FILE --efficiency E --out R.nc`")
    if (count := (result := ensure_state_dimension(result)).sizes["state"]) != 1:
        raise InputError(f"it holds the recipes of {count} states: choose one with `eprsteer check --select`")
    single_result, party = result.isel(state=0), steerer.title()
    theta = load_theta(single_result, steerer)
    if kinds.PLAN.is_kind_of(single_result):
        if read_array(single_result, "plan_steerer").item() != steerer:
            raise InputError(f"its plan trusts {party}, and these counts are to show that {party} steers")
        if not parts.DESIGN.is_declared_in(single_result):
            raise InputError("it holds no plan, since nothing was found to steer at its efficiency")
        plan = load_plan(single_result)
        return _Recipe(theta, plan.directions, plan.efficiency, plan.cells, np.empty((0, 3)))
    single_result = single_result.sel(steerer=steerer) if "steerer" in single_result.dims else single_result
    if (
        not (m := int(read_floats(single_result, "recipe_settings")))
        or read_array(single_result, "steering_party").item() != steerer
    ):
        raise InputError(f"it holds no recipe for {party} steering")
    steering, trusted = (
        read_floats(single_result, f"{role}_direction", "term", "axis")[: m + 1]
        for role in ("steerer", "steered")
    )
    return _Recipe(theta, steering[1:], 1, Cells(np.arange(m), trusted[1:]), trusted[:1])


def _validate_cells(recorded: Recorded, recipe: _Recipe) -> None:
    cells, names = recorded.cells, [str(x + 1) for x in range(len(recipe.directions))]
    for name in (name for name in recorded.names if name not in names):
        raise InputError(f"setting {name} is not in the recipe, whose settings are 1 to {len(names)}")
    setting = np.array([names.index(name) for name in recorded.names])[cells.setting]
    min_cosine = np.cos(np.radians(_DIRECTION_TOLERANCE_DEGREES + recorded.rounding))

    def match_cells(directions: Floats) -> Bools:
        # With the detectors exchanged, a direction is the opposite of the planned one.
        is_parallel = np.abs(directions @ recipe.cells.directions.T) > min_cosine
        return np.asarray(is_parallel & (setting[:, None] == recipe.cells.setting))

    matches = match_cells(cells.directions)
    expected = matches.any(axis=1) | (
        np.abs(cells.directions @ recipe.optional_directions.T) > min_cosine
    ).any(axis=1)
    for c in np.flatnonzero(~expected)[:1]:
        planned = " or ".join(
            map(format_direction, recipe.cells.directions[recipe.cells.setting == setting[c]])
        )
        hints = [
            f". The table would match with the sign of every {axis} component flipped"
            for axis, signs in zip("xyz", 1 - 2 * np.eye(3), strict=True)
            if match_cells(cells.directions * signs).any(axis=1).all()
        ]
        raise InputError(
            f"setting {setting[c] + 1} has the direction {format_direction(cells.directions[c])}, "
            f"and the recipe has {planned}{''.join(hints)}"
        )
    for c in np.flatnonzero(~matches.any(axis=0))[:1]:
        x, direction = recipe.cells.setting[c] + 1, format_direction(recipe.cells.directions[c])
        raise InputError(f"the recipe's rows of setting {x}, direction {direction} are missing")


def _predict_from_recipe(recorded: Recorded, recipe: _Recipe) -> Floats:
    k = recorded.counts.shape[1]
    efficiency = min(recipe.efficiency, _MAX_EFFICIENCY) if k == 3 else 1
    sigma = compute_lossy_assemblage(recipe.theta, recipe.directions, efficiency)
    return recorded.cells.compute_probabilities(sigma)[:, :k].clip(0)


def _choose_scores(
    recorded: Recorded, planned: Floats | None, trials: Trials | None, imperfections: Imperfections
) -> tuple[Floats, Predictions]:
    """From the `planned` probabilities, or else from earlier trials or other splits."""
    cells, counts = recorded.cells, recorded.counts
    if trials:
        predictions = predict_blocks(cells, trials, imperfections, planned)
    elif planned is None:
        predictions = predict_splits(cells, counts, imperfections)
    else:
        predictions = Predictions(compute_shares(counts)[None], planned[None], counts.sum()[None])
    if planned is None:
        return choose_fitted_scores(cells, predictions, imperfections, 1 if trials else 3), predictions
    scores = choose_predicted_scores(cells, predictions.shares[0], planned, imperfections, 1 if trials else 5)
    return np.repeat(scores[None], len(predictions.shares), axis=0), predictions


def _get_trials(recorded: Recorded, setting_probabilities: Any, detector_ratio: float) -> Trials | None:
    if setting_probabilities is None:
        return None
    if recorded.block_counts is None or recorded.cell_sequence is None:
        raise InputError("setting_probabilities needs one row for each trial, in the order of the experiment")
    probabilities = parse_probabilities(setting_probabilities, recorded.cells, recorded.names)
    trials = Trials(probabilities, recorded.block_counts)
    validate_random_choices(recorded.cells, recorded.names, trials, recorded.cell_sequence, detector_ratio)
    return trials


def steering_test(
    counts: Source,
    recipe: xr.Dataset | str | os.PathLike[str] | None = None,
    misalignment: float = DEFAULT_MISALIGNMENT,
    *,
    detector_ratio: float = DEFAULT_DETECTOR_RATIO,
    steerer: str | None = None,
    confidence: float = DEFAULT_CONFIDENCE,
    setting_probabilities: Any = None,
) -> xr.Dataset:
    """A p-value for a steering experiment, which holds at any number of counts and does not trust the steering party.

    `counts` is a file or a DataFrame with the columns setting, outcome (1, −1, or 0 for no click), bx, by, bz, plus
    and minus; or with a row for each axis or each trial, as docs/experiment.md describes. `recipe` is what `plan`
    returned, or its file; without one, parts of the counts choose the inequality for the others. `misalignment` is how
    many degrees each of the trusted party's Bloch directions may be off, and `detector_ratio` the factor by which that
    party's two detectors may differ in efficiency. `steerer` is the party that is not trusted; by default the one whose
    settings the table lists. For trials whose settings were drawn at random, `setting_probabilities` gives each
    setting's probability, or is "uniform". The p-value then also holds under memory and for any stopping rule.

    Each event gets a `score`, whose mean no local-hidden-state model takes above `bound`, and p ≈ 1/Π(score/bound)
    (Zhang, Glancy and Knill, PRA 84, 062118). The result has all that `verify` needs, and:

    - `p_value`, and `verdict`: "steerable" from 5σ on, else "undecided". `fair_sampling` says whether that is assumed.
    - `steering_parameter` S_n and its local bound `steering_bound`, under the same imperfections. They are NaN unless
      each setting has one trusted axis.
    - `weight_lower`, `robustness_lower` and `min_entropy_lower` (bits in an outcome of the first setting), each of
      which holds with the probability `confidence`.

    >>> import eprsteer
    >>> planned = eprsteer.plan([0, 0.5**0.5, -(0.5**0.5), 0], efficiency=0.62, settings=3)
    >>> result = steering_test(eprsteer.simulated_counts(planned, 800, seed=1), planned)
    >>> result.verdict.item(), result.p_value.item() < 1e-10
    ('steerable', True)
    """
    imperfections, confidence = (
        validate_imperfections(misalignment, detector_ratio),
        validate_confidence(confidence),
    )
    name = "the table" if isinstance(counts, pd.DataFrame) else counts
    recipe_name = "the recipe" if isinstance(recipe, xr.Dataset | None) else recipe
    if recipe is not None:
        with add_path_to_errors(recipe_name):
            recipe = migrate_result(recipe) if isinstance(recipe, xr.Dataset) else load(recipe)
    with add_path_to_errors(name):
        recorded = read_recorded(counts, steerer, -1 if recipe is None else read_retardance(recipe))
        trials = _get_trials(recorded, setting_probabilities, detector_ratio)
    with_rounding = imperfections._replace(misalignment=misalignment + recorded.rounding)
    if with_rounding.misalignment > MAX_MISALIGNMENT:
        raise InputError(
            f"the misalignment, with the directions' rounding, must be at most {MAX_MISALIGNMENT:g}°, "
            f"got {with_rounding.misalignment:.3g}°"
        )
    cells, planned = recorded.cells, None
    if recipe is not None:
        with add_path_to_errors(recipe_name):
            loaded = _load_recipe(recipe, recorded.steerer)
        with add_path_to_errors(name):
            _validate_cells(recorded, loaded)
        planned = _predict_from_recipe(recorded, loaded)
    scores, predictions = _choose_scores(recorded, planned, trials, with_rounding)
    fit = fit_maximum_likelihood(cells, recorded.counts, imperfections.max_imbalance)
    experiment = Experiment(cells, recorded.counts, scores, fit, imperfections, recorded.rounding, trials)
    witnesses = choose_bound_witnesses(
        cells, experiment.balanced_scores, predictions, with_rounding, confidence
    )
    variables = evaluate_experiment(experiment, witnesses, confidence)
    variables |= evaluate_steering_parameter(experiment, choose_click_prices(experiment))
    coordinates = {
        "setting": recorded.names,
        "outcome": list(OUTCOMES[: fit.sigma.shape[1]]),
        "result": [1, -1],
    }
    diagnosis = describe_swaps(
        experiment, planned, variables["systematic_error"] > 0, recorded.names, recorded.steerer
    )
    attributes = {
        "steerer": recorded.steerer,
        "notes": "\n".join(filter(None, [*recorded.notes, diagnosis])),
        "diagnosis": diagnosis,
        "layout": recorded.layout,
        "scores_from": "data" if recipe is None else "recipe",
    }
    return kinds.STEERING_TEST.declare(Result(variables, coordinates, attributes))
