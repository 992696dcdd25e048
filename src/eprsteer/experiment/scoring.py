"""Choose the scores of a steering experiment, without looking at the events that they will score."""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.experiment.assemblage_fit import fit_assemblages
from eprsteer.experiment.cells import Cells, compute_shares
from eprsteer.experiment.checker.experiment import Trials, split_counts
from eprsteer.experiment.imperfections import Imperfections
from eprsteer.experiment.score_objective import MIN_EVIDENCE
from eprsteer.experiment.score_optimization import optimize_scores

_TOLERANCE = 1e-3  # the share of the evidence that the optimization may leave
_SPLIT_TOLERANCE = 1e-2  # a split's prediction is less exact than that
_NEGLIGIBLE_LOG_E_VALUE = 0.05
_MIN_SHARE = 1e-6
# Scores that vary with the imbalance save a tenth of the detections. That is lost again in the interpolation between
# nodes if the evidence per event is below this, and takes too long for many cells.
_MIN_EVIDENCE_FOR_NODES = 1e-3
_LOG_E_VALUES_FOR_NODES = 5, 40  # 5σ is 15. Far from it, a tenth more is not worth twice the time
_MAX_CELLS_FOR_NODES = {5: 4, 3: 18}


def _count_nodes(cells: Cells, imperfections: Imperfections, limit: int) -> int:
    counts = [count for count, cell_limit in _MAX_CELLS_FOR_NODES.items() if len(cells.setting) <= cell_limit]
    return min(limit, max(counts, default=1)) if imperfections.max_imbalance else 1


class Predictions(NamedTuple):
    """For each part of the counts that gets its own scores."""

    shares: Floats  # (parts, cells)
    probabilities: Floats  # (parts, cells, k, 2)
    event_counts: Floats  # (parts,), that the scores should be best for


def _optimize_nodes(
    cells: Cells,
    shares: Floats,
    predicted: Floats,
    imperfections: Imperfections,
    tolerance: float,
    node_count: int,
    event_count: float = 0,
) -> Floats:
    """(nodes, cells, k, 2). The scores are all 1 if they would earn a negligible evidence from `event_count` events."""
    negligible = max(_NEGLIGIBLE_LOG_E_VALUE / event_count if event_count else 0, MIN_EVIDENCE)
    shares = shares.clip(_MIN_SHARE)  # an empty cell would leave its scores undetermined
    optimum = optimize_scores(cells, shares, predicted, imperfections, tolerance, negligible=negligible)
    low, high = _LOG_E_VALUES_FOR_NODES
    is_decisive = not event_count or low < optimum.evidence * event_count < high
    if node_count > 1 and optimum.evidence > _MIN_EVIDENCE_FOR_NODES and is_decisive:
        refined = optimize_scores(cells, shares, predicted, imperfections, tolerance, optimum, node_count)
        optimum = refined if refined.evidence > optimum.evidence else optimum
    scores = optimum.scores if optimum.evidence > negligible else 1.0
    return np.broadcast_to(scores, (node_count, *predicted.shape)).clip(0)


def choose_predicted_scores(
    cells: Cells, shares: Floats, predicted: Floats, imperfections: Imperfections, max_nodes: int = 5
) -> Floats:
    """The best for a prediction. The real shares may be used: they do not depend on the outcomes."""
    node_count = _count_nodes(cells, imperfections, max_nodes)
    return _optimize_nodes(cells, shares, predicted, imperfections, _TOLERANCE, node_count)


def predict_splits(cells: Cells, counts: Floats, imperfections: Imperfections) -> Predictions:
    """For each scored part, the assemblage that fits the other events. Their misfit is no prediction."""
    parts = split_counts(counts)
    fits = fit_assemblages(cells, counts - parts, imperfections.max_imbalance)
    shares = np.array(list(map(compute_shares, parts)))
    return Predictions(shares, fits.compute_probabilities(cells), parts.sum(axis=(1, 2, 3)).clip(1))


def predict_blocks(
    cells: Cells, trials: Trials, imperfections: Imperfections, planned: Floats | None = None
) -> Predictions:
    """For each block, the `planned` probabilities, or else the assemblage that fits the earlier trials."""
    earlier = trials.block_counts.cumsum(axis=0) - trials.block_counts
    if planned is None:
        # One at a time, or the later trials would decide when a fit stops.
        fits = (fit_assemblages(cells, counts[None], imperfections.max_imbalance) for counts in earlier)
        planned = np.concatenate([fit.compute_probabilities(cells) for fit in fits])
    shares = np.tile(trials.cell_probability, (len(earlier), 1))
    return Predictions(
        shares, np.broadcast_to(planned, earlier.shape), 3 * earlier.sum(axis=(1, 2, 3)).clip(1)
    )


def choose_fitted_scores(
    cells: Cells, predictions: Predictions, imperfections: Imperfections, max_nodes: int
) -> Floats:
    """(parts, nodes, cells, k, 2), for predictions from other events."""
    node_count = _count_nodes(cells, imperfections, max_nodes)
    scores = np.array(
        [
            _optimize_nodes(
                cells, shares, predicted, imperfections, _SPLIT_TOLERANCE, node_count, event_count
            )
            for shares, predicted, event_count in zip(*predictions, strict=True)
        ]
    )
    return scores if np.ptp(scores, axis=1).any() else scores[:, :1]
