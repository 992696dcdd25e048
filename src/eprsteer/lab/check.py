"""The results of `eprsteer check` for a sample, in both directions, as one Dataset."""

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats, Ints
from eprsteer.certificates.decide import decide_one_way
from eprsteer.certificates.evidence import Witnesses, validate_bounds
from eprsteer.certificates.layout import read_witnesses
from eprsteer.errors import InputError
from eprsteer.experiment.checker.recipe import compute_recipe_values
from eprsteer.experiment.recipe import build_recipes
from eprsteer.lab.error_bars import compute_error_bars
from eprsteer.lab.repair import repair_sample
from eprsteer.parallel import map_chunks
from eprsteer.results import kinds
from eprsteer.results.dataset import joined, stack_steerers
from eprsteer.results.loss_parts import ensure_loss_variables
from eprsteer.results.netcdf import extract_states
from eprsteer.search.multistart import validate_setting_count
from eprsteer.states.batch import STEERERS
from eprsteer.states.estimate import Sample
from eprsteer.states.measures import compute_chsh, compute_concurrence
from eprsteer.states.settings import MAX_FEW_SETTINGS
from eprsteer.verdicts.best import compute_best_witnesses
from eprsteer.verdicts.classify import classify_chunk
from eprsteer.verdicts.efficiency import parse_efficiency
from eprsteer.verdicts.fewest import prove_too_few_settings

CHUNK_SIZE = 50  # about a second's work, which is how long Ctrl-C waits
_MAX_RECIPE_SETTINGS = 16


def _select_recipe_witnesses(
    verdicts: xr.Dataset, best: list[Witnesses], settings: int | None
) -> list[Floats]:
    """The verdict's own witness, whose violation exceeds the errors; or the best with `settings` settings."""
    padded = (len(verdicts["verdict"]), max(MAX_FEW_SETTINGS, settings or 0))
    witness: list[Floats] = [np.zeros((*padded, 3)), np.zeros((*padded, 4)), np.zeros((padded[0], 4))]
    uses_verdict_witness = (verdicts["upper"] < 1) & (verdicts["many_size"] == 0)
    if settings is not None:
        uses_verdict_witness &= verdicts["settings"] == settings
        for part, selected in zip(witness, best[settings - 2][1:], strict=True):
            part[:, : selected.shape[1]] = selected
    for part, stored in zip(witness, read_witnesses(verdicts), strict=True):
        part[uses_verdict_witness.values, : stored.shape[1]] = stored[uses_verdict_witness.values]
    return witness


def _find_min_setting_counts(verdicts: xr.Dataset, visibilities: xr.Dataset) -> Ints:
    """The fewest settings that steer the repaired state itself, or one more than were tried; 0 if none can."""
    steers = visibilities["visibility"].values < 1
    fewest = np.where(steers.any(axis=1), steers.argmax(axis=1), steers.shape[1]) + 2
    return np.where(verdicts["verdict"] == "unsteerable", 0, fewest)


def _check_direction(
    sample: Sample, steerer: str, settings: int | None, prove: bool, efficiency: float
) -> xr.Dataset:
    estimate = sample.orient(steerer)
    best, visibilities = compute_best_witnesses(estimate.states, max(MAX_FEW_SETTINGS, settings or 0))
    verdicts = classify_chunk(sample, steerer, best, efficiency)
    validate_bounds(efficiency * verdicts["lower"].values[:, None], visibilities["visibility"].values)
    directions, rows, offset = _select_recipe_witnesses(verdicts, best, settings)
    recipe = build_recipes(directions, rows, offset, sample.retardance)
    values = {name: ("state", value) for name, value in compute_recipe_values(recipe, estimate).items()}
    if prove:
        values |= prove_too_few_settings(estimate, _find_min_setting_counts(verdicts, visibilities) - 1)
    return verdicts.assign({**recipe.data_vars, **values, **visibilities.data_vars})


def check_chunk(
    sample: Sample, settings: int | None, prove: bool, efficiency: tuple[float, float] = (1, 1)
) -> xr.Dataset:
    """`check_sample` for a chunk of what `prepare_sample` returns."""
    directions = [
        _check_direction(sample, steerer, settings, prove, own)
        for steerer, own in zip(STEERERS, efficiency, strict=True)
    ]
    result = stack_steerers(*(map(ensure_loss_variables, directions) if min(efficiency) < 1 else directions))
    rho = extract_states(result)
    columns = {
        "one_way": decide_one_way(*result["verdict"].values.T),
        "concurrence": compute_concurrence(rho),
        "chsh": compute_chsh(rho),
    }
    if sample.names is not None:
        columns["name"] = sample.names
    result = result.assign({name: ("state", column) for name, column in columns.items()})
    result = result.assign_coords(state=sample.index)
    if sample.parameter is not None:
        result = result.assign(
            compute_error_bars(kinds.CHECK.declare(result)) | {"parameter": ("state", sample.parameter)}
        )
        result = result.assign_attrs(parameter_name=sample.parameter_name)
    return kinds.CHECK.declare(result).assign_attrs(
        handedness=sample.handedness, retardance=sample.retardance, notes="\n".join(sample.notes)
    )


def prepare_sample(sample: Sample, settings: int | None) -> Sample:
    """The repaired sample. Invalid input raises here, before the searches start."""
    if settings is not None and validate_setting_count(settings, _MAX_RECIPE_SETTINGS) < 2:
        raise InputError("a recipe needs at least 2 settings: one never shows steering")
    return repair_sample(sample)


def check_sample(
    sample: Sample, settings: int | None = None, prove: bool = False, efficiency: tuple[float, float] = (1, 1)
) -> xr.Dataset:
    """Verdicts with certificates, visibilities and recipes, along (state, steerer). docs/lab.md lists them.

    `settings` asks for a recipe with that many settings instead of the fewest. `prove` adds `too_few_settings`.
    `efficiency` is Alice's and Bob's. Each applies to the verdict on that party steering (docs/loss.md).
    """
    if np.shape(efficiency) != (2,):
        raise InputError(f"efficiency must be a pair, Alice's and Bob's, got {efficiency!r}")
    efficiency = parse_efficiency(efficiency[0]), parse_efficiency(efficiency[1])
    if settings is not None and min(efficiency) < 1:
        raise InputError(
            f"a recipe for settings={settings} is without loss, so efficiency must be (1, 1), got {efficiency}"
        )
    repaired_sample = prepare_sample(sample, settings)
    return joined(
        map_chunks(
            lambda rows: check_chunk(repaired_sample[rows], settings, prove, efficiency),
            len(sample),
            CHUNK_SIZE,
            "check",
        )
    )
