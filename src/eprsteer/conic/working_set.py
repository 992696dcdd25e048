"""The restricted master program of column generation: a working set of strategies, with the solver's state for it."""

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import kernel
from eprsteer.conic.explicit_operator import ExplicitStrategyOperator, create_explicit_operator
from eprsteer.conic.iteration import initialize_lane, take_step
from eprsteer.conic.program import RANDOM_OUTCOME, ProgramBatch, ProgramShape, StoppingCriteria
from eprsteer.conic.seesaw import update_right_hand_side
from eprsteer.conic.simd import LANES
from eprsteer.conic.workspace import CONE_VECTORS, MARGIN, Workspace, allocate_workspace

# Strategies for each free outcome of each setting. An optimum needs 4; the others stabilize the dual point.
_MIN_COLUMNS, _MAX_COLUMNS, _NEW_COLUMNS = 24, 96, 3
_MAX_TOTAL_COLUMNS = 19_200  # with more, a step for 300 settings costs more than it gains
# The primal weight that may be dropped at once, as a fraction of the gap. It becomes a residual.
_MAX_DROPPED_WEIGHT = 0.05
# The weight of a new column, as a fraction of its value on the central path; more would dominate the others.
_NEW_WEIGHT = 0.2
# For a warm start: best responses for each setting, their noise, and the fraction of the way back to the center.
_RESPONSES, _RESPONSE_NOISE, _CENTER_FRACTION = 8, 0.003, 0.15


def count_columns(shape: ProgramShape, per_outcome: int = _MAX_COLUMNS) -> int:
    """A number of strategies that fills the SIMD lanes, together with the slack cones."""
    slack_count = abs(shape.slack_sign) * shape.settings * shape.outcomes
    generated = min(per_outcome * shape.settings * (shape.outcomes - 1), _MAX_TOTAL_COLUMNS)
    return -(-(shape.settings * shape.outcomes + generated + slack_count) // LANES) * LANES - slack_count


@kernel
def _initialize_lanes(work: Workspace, program: ProgramBatch, columns: Floats) -> None:
    for lane in range(LANES):
        initialize_lane(work, lane, program, 0, columns[lane])
    update_right_hand_side(work)


@kernel
def _take_step(operator: ExplicitStrategyOperator, work: Workspace, criteria: StoppingCriteria) -> None:
    take_step(operator, work, criteria)


def _sample_initial_strategies(shape: ProgramShape, c: Floats, probabilities: Floats, count: int) -> Ints:
    """Each of `count` pure hidden states gives, with some noise, the outcome that steers Bob towards it."""
    members = np.linalg.pinv(shape.row_basis) @ c[1:].reshape(shape.settings, -1, shape.dimension)
    if not (shape.signed or shape.slack_sign):
        members[:, 0] = -members[:, 1:].sum(axis=1)
    probabilities = probabilities[..., None].clip(1e-9)
    overlaps = (
        members / probabilities - members.sum(axis=1, keepdims=True)
    ) @ shape.cone.sample_extreme_rays(count).T
    overlaps /= overlaps.std(axis=(1, 2), keepdims=True).clip(1e-300)
    scores = overlaps + np.log(probabilities) + np.random.default_rng(0).gumbel(size=overlaps.shape)
    return np.asarray(scores.argmax(axis=1).T, np.int8)


def split_lanes(vectors: Floats) -> Floats:
    """View vectors (cones, D) as (cones / LANES, D, LANES)."""
    return vectors.reshape(-1, LANES, vectors.shape[1]).swapaxes(1, 2)


class WorkingSet:
    """The cones are the slacks, then m k permanent strategies, then the generated ones.

    A permanent strategy fixes one setting's outcome and randomizes the others. Together they keep the program feasible.
    If `strategies` are given, they replace both kinds, and their number must fill the lanes as in `count_columns`.
    """

    def __init__(self, shape: ProgramShape, program: ProgramBatch, strategies: Ints | None = None) -> None:
        m, k, slacks = shape.settings, shape.outcomes, shape.build_slack_columns()
        self.shape, self.center, self._slack_count = shape, program.center[0], slacks.shape[1]
        capacity = self._slack_count + (count_columns(shape) if strategies is None else len(strategies))
        self.operator = create_explicit_operator(shape, capacity)
        self._memory = allocate_workspace(shape, capacity // LANES, program.directions.shape[1])
        self._columns = self.operator.columns.reshape(shape.rows, capacity)
        self._columns[0, self._slack_count :], self._columns[:, : self._slack_count] = 1, slacks
        # The entries of each outcome in a setting's rows. The last is RANDOM_OUTCOME.
        outcomes = np.concatenate(
            [np.broadcast_to(np.eye(k), (m, k, k)), program.probabilities[0][:, None]], axis=1
        )
        self._entries = outcomes @ shape.row_basis.T - program.centering[0, 1:].reshape(m, 1, -1)
        self._hash_keys = np.random.default_rng(0).integers(2**62, size=m)

        placeholders = np.full((count_columns(shape, _MIN_COLUMNS), m), RANDOM_OUTCOME, np.int8)
        self._set_strategies(placeholders if strategies is None else strategies)
        self._initialize(program)
        self.center_margin = float(shape.cone.compute_min_eigenvalues(self.work.v[-1, :, -1]))
        if strategies is None:
            placeholders[np.arange(m * k), np.repeat(np.arange(m), k)] = np.tile(np.arange(k), m)
            c, count = self.work.c[..., 0], len(placeholders) - m * k
            placeholders[m * k :] = _sample_initial_strategies(shape, c, program.probabilities[0], count)
            self._set_strategies(placeholders)

    def _initialize(self, program: ProgramBatch) -> None:
        at_center = np.column_stack([self._columns[0], self.center[1:, 0] @ self._columns[1:]])
        _initialize_lanes(
            self.work, program, np.ascontiguousarray(at_center.reshape(-1, LANES, 2).swapaxes(0, 1))
        )
        self.work.z[:] /= LANES

    def _set_strategies(self, strategies: Ints) -> None:
        self.strategies, cone_count = strategies, self._slack_count + len(strategies)
        entries = self._entries[np.arange(self.shape.settings), strategies]
        self._columns[1:, self._slack_count : cone_count] = entries.reshape(len(strategies), -1).T
        self.work = self._memory._replace(
            **{
                name: getattr(self._memory, name)[: cone_count // LANES]
                for name in (*CONE_VECTORS, "cache", "blocks")
            }
        )

    @property
    def columns(self) -> Floats:
        """A (rows, cones)."""
        return self._columns[:, : self._slack_count + len(self.strategies)]

    @property
    def dual(self) -> Floats:
        return self.work.w[..., 0].copy()

    @property
    def hidden_states(self) -> Floats:
        return self.work.z.mT.reshape(-1, self.shape.dimension)[self._slack_count :]

    @property
    def gap(self) -> float:
        return float(np.vdot(self.work.z, self.work.v))

    def take_step(self, criteria: StoppingCriteria) -> bool:
        """Take an interior-point step, and return whether the iterate is still interior."""
        _take_step(self.operator, self.work, criteria)
        return bool(self.work.status[0, MARGIN, 0] > 0)

    def set_dual(self, dual: Floats) -> Floats:
        """Set w, and return its slacks v (cones, D)."""
        slacks = self.columns.T @ dual
        self.work.w[:], self.work.v[:] = dual[..., None], split_lanes(slacks)
        return slacks

    def restrict_to_rays(self, rays: Floats) -> None:
        """Before the first step, restrict each strategy to its extreme ray (strategies, D), unless that is zero."""
        self.operator.rays[:] = rays = split_lanes(np.pad(rays, ((self._slack_count, 0), (0, 0))))
        projections = (rays * self.work.v).sum(axis=1)
        self.work.v[:] *= 1 - rays[:, :1]
        self.work.v[:, 0] += projections

    def start_near(self, dual: Floats, g: float) -> None:
        """For two outcomes: add noisy best responses to a good dual point, and start on the central path near it."""
        rows = dual[1:] / np.linalg.norm(dual[1:], axis=1, keepdims=True).clip(1e-300)
        overlaps = (
            self.shape.cone.sample_extreme_rays(count_columns(self.shape, _RESPONSES) // LANES * LANES)
            @ rows.T
        )
        responses = overlaps > _RESPONSE_NOISE * np.random.default_rng(0).logistic(size=overlaps.shape)
        self._set_strategies(np.concatenate([self.strategies, responses]))
        z = self.shape.cone.invert(self.set_dual(dual + _CENTER_FRACTION * (self.center - dual)))
        self.work.z[:] = split_lanes(g / z[:, 0].sum() * z)

    def update_columns(self, candidates: Ints, dual: Floats) -> None:
        """Move to a feasible dual point, add the first few new candidates, and drop the lightest strategies."""
        shape, count, slack_count = self.shape, len(self.strategies), self._slack_count
        _, firsts = np.unique(
            np.concatenate([self.strategies, candidates]) @ self._hash_keys, return_index=True
        )
        new = candidates[np.sort(firsts[firsts >= count])[: _NEW_COLUMNS * shape.rows] - count]

        z = self.work.z.mT.reshape(-1, shape.dimension)
        gap, permanent_count = (
            float(np.vdot(z, self.set_dual(dual))),
            slack_count + shape.settings * shape.outcomes,
        )
        lightest = permanent_count + np.argsort(z[permanent_count:, 0])
        idle_count = int(np.searchsorted(np.cumsum(z[lightest, 0]), _MAX_DROPPED_WEIGHT * gap))
        count += len(new)
        drop_count = max(
            min(idle_count, count - count_columns(shape, _MIN_COLUMNS)), count - count_columns(shape)
        )
        drop_count += (slack_count + count - drop_count) % LANES
        kept = np.delete(np.arange(len(z)), lightest[:drop_count])

        self._set_strategies(np.concatenate([self.strategies[kept[slack_count:] - slack_count], new]))
        new_z = _NEW_WEIGHT * gap / len(z) * shape.cone.invert(self.set_dual(dual)[len(kept) :])
        self.work.z[:] = split_lanes(np.concatenate([z[kept], new_z]))
