"""A steering experiment's counts and scores, as a result stores them."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, compute_norms
from eprsteer.errors import InputError
from eprsteer.experiment.cells import COUNTS, Cells, compute_frequencies, compute_shares
from eprsteer.experiment.checker.e_value import compute_score_moments
from eprsteer.experiment.checker.local_bound import compute_local_bound
from eprsteer.experiment.checker.misfit import Fit
from eprsteer.experiment.imperfections import Imperfections, validate_imperfections
from eprsteer.results.experiment_parts import TRIALS
from eprsteer.results.variables import read_floats

SPLITS = 8
_SCORED_SHARE = 0.65  # of the events in a split. The others choose its scores
_BOUND_TOLERANCE = 1e-4  # relative to the violation
_BOUND_LOG_COST = 0.01  # or what it may take from the logarithm of the e-value


class Trials(NamedTuple):
    """Trials whose cells were drawn at random, in consecutive blocks. Each block has its own scores."""

    cell_probability: Floats  # (cells,)
    block_counts: Floats  # (blocks, cells, k, 2)


@dataclass(frozen=True)
class Experiment:
    """The counts, the assumptions, and what the searches proposed."""

    cells: Cells
    counts: Floats
    scores: Floats  # (parts, nodes, cells, k, 2), for all the counts, for SPLITS splits or for the blocks of trials
    fit: Fit  # that explains the counts best
    imperfections: Imperfections  # as stated
    rounding: float  # degrees, from the digits of the directions
    trials: Trials | None = None

    @cached_property
    def parts(self) -> Floats:
        """The counts that each set of scores is for."""
        if self.trials:
            return self.trials.block_counts
        return split_counts(self.counts) if len(self.scores) > 1 else self.counts[None]

    @cached_property
    def shares(self) -> Floats:
        """(parts, cells), at which the scores are bounded."""
        if self.trials:
            return np.tile(self.trials.cell_probability, (len(self.parts), 1))
        return np.array(list(map(compute_shares, self.parts)))

    @property
    def part_weights(self) -> Floats:
        """For the mean over the parts."""
        sizes = self.parts.sum(axis=(1, 2, 3)) if self.trials else np.ones(len(self.parts))
        return np.asarray(sizes / sizes.sum())

    @property
    def balanced_scores(self) -> Floats:
        """For equal detectors."""
        return self.scores[:, self.scores.shape[1] // 2]

    def compute_local_bounds(self, misalignment: float, sufficient: Floats | None = None) -> Floats:
        """For each part. With `sufficient` bounds, the search goes on until it has confirmed or refuted them."""
        bounds, angle = [], misalignment + self.rounding
        for index, (part, shares, scores) in enumerate(
            zip(self.parts, self.shares, self.scores, strict=True)
        ):
            if sufficient is not None:
                bounds.append(
                    compute_local_bound(self.cells, shares, scores, angle, sufficient=sufficient[index])
                )
                continue
            violation = (
                compute_score_moments(shares, compute_frequencies(part), scores[len(scores) // 2])[0] - 1
            )
            tolerance = max(
                _BOUND_TOLERANCE * abs(float(violation)), _BOUND_LOG_COST / float(self.counts.sum())
            )
            bounds.append(compute_local_bound(self.cells, shares, scores, angle, min(tolerance, 1e-5)))
        return np.array(bounds)


def load_cells(result: xr.Dataset, setting_count: int) -> Cells:
    setting, directions = (
        read_floats(result, "cell_setting", "cell"),
        read_floats(result, "cell_direction", "cell", "axis"),
    )
    if not (
        set(setting) == set(range(setting_count))
        and (np.abs(compute_norms(directions) - 1) < CLAIM_TOLERANCE).all()
    ):
        raise InputError("each cell must have a setting, counted from 0, and a direction of unit length")
    return Cells(setting.astype(np.int64), directions)


def load_imperfections(result: xr.Dataset) -> Imperfections:
    return validate_imperfections(*(read_floats(result, name).item() for name in Imperfections._fields))


def _are_counts(values: Floats) -> bool:
    return bool(((values >= 0) & (values % 1 == 0)).all())


def _load_trials(result: xr.Dataset, counts: Floats) -> Trials:
    probabilities = read_floats(result, "cell_probability", "cell")
    blocks = read_floats(result, "block_counts", "split", *COUNTS)
    if not (probabilities.min() > 0 and abs(probabilities.sum() - 1) < 1e-12):
        raise InputError("cell_probability must be positive and sum to 1")
    if not (_are_counts(blocks) and np.array_equal(blocks.sum(axis=0), counts)):
        raise InputError("block_counts must be whole numbers that sum to the counts")
    return Trials(probabilities, blocks)


def load_experiment(result: xr.Dataset) -> Experiment:
    """From what `evaluate_experiment` returned."""
    fit = Fit(
        read_floats(result, "fit", "setting", "outcome", "pauli"),
        read_floats(result, "fit_imbalance", "cell"),
    )
    counts, scores = (
        read_floats(result, "counts", *COUNTS),
        read_floats(result, "node_score", "split", "node", *COUNTS),
    )
    trials = _load_trials(result, counts) if TRIALS.is_declared_in(result) else None
    if not (_are_counts(counts) and counts.any() and (trials or len(scores) in (1, SPLITS))):
        raise InputError(f"the counts must be whole numbers, and have 1 or {SPLITS} sets of scores")
    if not 0 <= (rounding := read_floats(result, "direction_rounding").item()) <= 60:
        raise InputError(f"direction_rounding must be from 0 to 60 degrees, got {rounding}")
    cells = load_cells(result, len(fit.sigma))
    return Experiment(cells, counts, scores, fit, load_imperfections(result), rounding, trials)


def split_counts(counts: Floats) -> Floats:
    """SPLITS random parts of the counts, each of which takes every event with the same probability.

    The counts seed the draw, so nobody can choose it. RandomState is the generator whose stream NumPy never changes.
    """
    whole = counts.astype("<i8")
    seed = np.frombuffer(hashlib.sha256(whole.tobytes()).digest(), "<u4")
    return np.random.RandomState(seed).binomial(whole, _SCORED_SHARE, (SPLITS, *counts.shape)).astype(float)
