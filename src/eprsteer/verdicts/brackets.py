"""Brackets for given measurements: the solver proposes an inequality and a model, and the checker gives the bounds."""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Complexes, Floats, Ints
from eprsteer.certificates.algebra import States
from eprsteer.certificates.assemblages import MIN_PROBABILITY, Assemblages
from eprsteer.certificates.local_model import DOMINATION_TOLERANCE, LocalModel
from eprsteer.certificates.measures.bounds import (
    get_bracket_tolerance,
    prove_lower_bound,
    prove_upper_bound,
    validate_consistency,
)
from eprsteer.certificates.measures.interface import Measure
from eprsteer.certificates.measures.registry import get_measure
from eprsteer.certificates.witness import prove_witnesses
from eprsteer.conic import facial_reduction, subspace_reduction
from eprsteer.conic.formulations import ProjectiveFormulation, build_programs
from eprsteer.conic.marginals import enumerate_strategies
from eprsteer.conic.program import (
    RANDOM_OUTCOME,
    ProgramBatch,
    ProgramShape,
    Solution,
    StoppingCriteria,
    select_cone,
)
from eprsteer.conic.solver import count_hidden_states, is_enumerated, solve_programs
from eprsteer.search.warm_start import compute_initial_duals
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.filter import filter_states
from eprsteer.states.frames import transform_hidden_states, transform_witnesses
from eprsteer.states.marginal_filter import create_filter
from eprsteer.tolerances import STEERING_MARGIN
from eprsteer.verdicts.proposals import is_ill_conditioned

# These are tried in turn on a program with Z ≤ σ whose bracket has not converged.
_SHRINKAGES = np.geomspace(1e-7, 0.3, 14)  # of a model that exceeds σ
_RANK_TOLERANCES = (1e-10, 1e-7, 1e-3)
_MULTIPLIERS = np.geomspace(1e7, 1e2, 11)
# The seeds have one hidden state for each restricted member, so they restrict all that are far from ρ_B.
_SEED_RANK_TOLERANCE = 0.5


class Bracket(NamedTuple):
    """Bounds on a measure, or on g for a visibility, and their certificates."""

    lower: Floats
    upper: Floats
    offset: Floats
    witness: Floats
    model: LocalModel


def get_shape(measure: Measure, settings: int, outcomes: int, dimension: int) -> ProgramShape:
    return ProgramShape(
        settings,
        outcomes,
        measure.slack_sign,
        cone=select_cone(dimension),
        fixes_marginal=getattr(measure, "fixes_marginal", False),
    )


def _solve_with_models(
    shape: ProgramShape, batch: ProgramBatch, width_factor: float = 1, above: float = np.inf
) -> Solution:
    """Solve to within the bracket's tolerance, less a margin for the checker's rounding errors."""
    tolerance = get_bracket_tolerance(shape.settings, shape.outcomes)
    # A qudit's equalities hold to rounding error long before its gap closes, so the checker adds next to nothing.
    fraction = 0.9 if shape.dimension > 4 and not shape.slack_sign else 0.5
    width = width_factor * max(fraction * tolerance, tolerance - 1e-4)
    primal = np.empty((max(map(len, batch)), count_hidden_states(shape), shape.dimension))
    return solve_programs(
        shape,
        batch,
        StoppingCriteria(width, above - width),
        primal,
        compute_initial_duals if shape.signed else None,
    )


def compute_projective_bracket(rho: Complexes, directions: Floats, first_index: int) -> Bracket:
    """g for lossless projective settings. The solver's bounds are proofs, so only doubtful ones go to the checker."""
    m, (correlations, bob, slack) = directions.shape[1], filter_states(rho, first_index)
    shape, batch = ProjectiveFormulation(m).build_programs(correlations, directions)
    solution, tolerance = _solve_with_models(shape, batch), get_bracket_tolerance(m, 2)
    lower, upper, dual = solution.g_lower - slack, solution.g_upper + slack, solution.dual
    model = LocalModel(solution.primal, solution.strategies, 1 / upper)
    transform_witnesses(bob, dual)
    transform_hidden_states(bob, np.einsum("nii->n", rho).real * model.visibility, model.hidden_states)
    is_doubtful = (
        is_ill_conditioned(slack)
        | (bob[:, 1, 1] == 0)
        | ~(solution.g_upper - solution.g_lower <= tolerance / 2)
    )
    if len(indices := np.flatnonzero(is_doubtful | (not is_enumerated(shape)))):
        states, axes = States.from_matrices(rho[indices]), directions[indices]
        lower[indices] = np.minimum(
            lower[indices],
            np.nan_to_num(prove_witnesses(states, axes, dual[indices, 1:], dual[indices, 0]).g),
        )
        assemblages = Assemblages.from_measurements(
            states, build_effects(MeasurementBatch(axes, None, np.ones(m)), lossy=False)
        )
        target = lower[indices] + tolerance / 2
        upper[indices] = (
            prove_upper_bound(get_measure("visibility"), assemblages, model.select(indices), target)
            + slack[indices]
        )
    return Bracket(lower, upper, dual[:, 0], dual[:, 1:], model)


class _MeasurePrograms:
    """A measure's programs for a batch of assemblages, and the way from their solutions to certificates."""

    def __init__(self, measure: Measure, assemblages: Assemblages) -> None:
        (n, m, k), probabilities = assemblages.noise_probabilities.shape, assemblages.noise_probabilities
        self.measure, self.assemblages = measure, assemblages
        self.shape, self.tolerance = (
            get_shape(measure, *assemblages.sigma.shape[1:]),
            get_bracket_tolerance(m, k),
        )
        self.has_rays = self.shape.dimension == 4 and not self.shape.fixes_marginal
        self.reduction = facial_reduction if self.has_rays else subspace_reduction
        signaling = assemblages.sigma.sum(axis=2) - assemblages.marginal[:, None]
        sigma, self._averages = assemblages.sigma - probabilities[..., None] * signaling[:, :, None], None
        if not (occurs := probabilities > MIN_PROBABILITY).all():
            # An outcome that never occurs would leave no interior, so it takes a share of the most probable one.
            self._sources = np.where(occurs, np.arange(k), probabilities.argmax(axis=2, keepdims=True))
            same = self._sources[..., None] == self._sources[..., None, :]
            self._averages = same / same.sum(axis=3, keepdims=True)
            sigma, probabilities = self._averages @ sigma, (self._averages @ probabilities[..., None])[..., 0]
        self._marginal = (
            assemblages.marginal if measure.uses_filter else np.tile(self.shape.cone.identity, (n, 1))
        )
        self._filter, self._probabilities = create_filter(self._marginal), probabilities
        self.sigma = self._filter.filter_members(sigma, probabilities)

    def build(self, sigma: Floats) -> ProgramBatch:
        program = self.measure.formulate_program(sigma, self._probabilities, self._marginal)
        return build_programs(self.shape, self._probabilities, *program)

    def prove_lower(self, dual: Floats) -> tuple[Floats, Floats, Floats]:
        """The lower bounds that dual points prove, with their offsets and terms in the user's frame."""
        self._filter.restore_witnesses(dual := dual.copy())
        if self.shape.slack_sign > 0:  # no hidden state is in the kernel of ρ_B, and saying so costs nothing
            dual[:, :2] += np.array([[-1], [1]]) * self._filter.kernel[:, None]
        terms = self.shape.convert_to_terms(dual, self._probabilities)
        terms = terms if self._averages is None else self._averages @ terms
        return prove_lower_bound(self.measure, self.assemblages, dual[:, 0], terms), dual[:, 0], terms

    def prove_upper(self, solution: Solution, lower: Floats) -> tuple[Floats, LocalModel]:
        """The upper bounds that a solution proves, with its model. Its hidden states are transformed in place."""
        (n, m, _), strategies, target = self._probabilities.shape, solution.strategies, lower + self.tolerance
        visibility = np.ones(n) if self.shape.slack_sign else 1 / solution.g_upper
        self._filter.restore_hidden_states(visibility, solution.primal)
        if self._averages is not None:
            merged = self._sources[np.arange(n)[:, None, None], np.arange(m), strategies]
            strategies = np.where(strategies == RANDOM_OUTCOME, RANDOM_OUTCOME, merged).astype(np.int8)
        model = LocalModel(solution.primal, strategies, visibility)
        upper = prove_upper_bound(self.measure, self.assemblages, model, target)
        indices = np.flatnonzero((upper > target) & (self.shape.slack_sign > 0))
        for shrinkage in _SHRINKAGES:
            if not len(indices):
                break
            shrunk = model.select(indices)
            shrunk.hidden_states[:] *= 1 - shrinkage
            bound = prove_upper_bound(self.measure, self.assemblages[indices], shrunk, upper[indices])
            improved = bound < upper[indices]
            upper[indices[improved]] = bound[improved]
            model.hidden_states[indices[improved]], indices = (
                shrunk.hidden_states[improved],
                indices[~improved],
            )
        return upper, model

    def solve_reduced(self, sigma: Floats, faces: Floats, strategies: Ints) -> Solution:
        """Solve the reduced program of one assemblage. Seeds replace the permanent strategies of a working set."""
        if self.has_rays and not is_enumerated(self.shape):
            strategies = np.concatenate(
                [facial_reduction.seed_strategies(faces), strategies[faces[..., 0].size :]]
            )
        solution: Solution = self.reduction.solve_reduced(
            self.shape, self.build(sigma[None]), faces, strategies
        )
        return solution


def _improve_by_facial_reduction(
    programs: _MeasurePrograms, strategies: Ints, bracket: Bracket, index: int
) -> None:
    """Replace the certificates at `index` by any better ones from the reduced programs of that one assemblage."""
    lower, upper, offset, terms, model = bracket
    reductions = (
        programs.reduction.reduce_members(programs.sigma[0], tolerance) for tolerance in _RANK_TOLERANCES
    )
    for sigma, faces in {faces.tobytes(): (sigma, faces) for sigma, faces in reductions}.values():
        solution = programs.solve_reduced(sigma, faces, strategies)
        # With rays, the reduced dual point says nothing about strategies outside a working set.
        for multiplier in _MULTIPLIERS if is_enumerated(programs.shape) or not programs.has_rays else ():
            lifted = programs.reduction.lift_dual(programs.shape, solution.dual, faces, multiplier)
            candidate = programs.prove_lower(lifted)
            if candidate[0][0] > lower[index]:
                (lower[index],), (offset[index],), (terms[index],) = candidate
        (bound,), reduced = programs.prove_upper(solution, lower[[index]])
        if bound < upper[index] or upper[index] < lower[index] - STEERING_MARGIN:
            upper[index], model.hidden_states[index] = bound, reduced.hidden_states[0]
            model.strategies[index % len(model.strategies)] = reduced.strategies[0]
        if upper[index] - lower[index] <= programs.tolerance:
            return


def _bracket_on_faces(programs: _MeasurePrograms) -> Bracket:
    """The bracket of one singular assemblage from its reduced programs alone, which have far fewer strategies."""
    shape, count = programs.shape, count_hidden_states(programs.shape)
    strategies: Ints = np.zeros((count, shape.settings), np.int8)
    if is_enumerated(shape):
        strategies = enumerate_strategies(shape.settings, shape.outcomes)
    model = LocalModel(np.zeros((1, count, shape.dimension)), strategies[None].copy(), np.ones(1))
    offset, terms = np.zeros((1, shape.dimension)), np.zeros_like(programs.sigma)
    bracket = Bracket(np.zeros(1), np.full(1, np.inf), offset, terms, model)
    _improve_by_facial_reduction(programs, strategies, bracket, 0)
    return bracket


def compute_bracket(measure: Measure, assemblages: Assemblages, width_factor: float = 1) -> Bracket:
    """Bracket a measure. The solver targets `width_factor` times its usual width."""
    programs = _MeasurePrograms(measure, assemblages)
    shape, sigma, known_g, seeded = programs.shape, programs.sigma, np.inf, None
    if measure.slack_sign > 0:
        # Z = 0 proves g ≤ 0. Column generation is slow to find a model on a face, so the seeds provide one.
        known_g, (_, faces) = (
            0.0,
            programs.reduction.reduce_members(sigma[0], _RANK_TOLERANCES[-1 if programs.has_rays else 0]),
        )
        if len(sigma) == 1 and not programs.has_rays and faces.any():
            bracket = _bracket_on_faces(programs)
            if bracket.upper[0] - bracket.lower[0] <= programs.tolerance:
                return bracket
        elif len(sigma) == 1 and not is_enumerated(shape) and faces.any():
            reduced, rays = facial_reduction.reduce_members(sigma[0], _SEED_RANK_TOLERANCE)
            seeded = programs.solve_reduced(reduced, rays, np.empty((0, shape.settings), np.int8))
            # A measure is at least 0, so a model that proves 0 needs no dual point.
            (bound,), _ = programs.prove_upper(seeded._replace(primal=seeded.primal.copy()), np.zeros(1))
            known_g = -np.inf if bound <= programs.tolerance else min(0, seeded.g_upper[0])
        sigma = sigma + DOMINATION_TOLERANCE / (2 * shape.outcomes) * np.eye(1, shape.dimension)
    solution = _solve_with_models(shape, programs.build(sigma), width_factor, known_g)
    if seeded and known_g - solution.g_lower[0] < programs.tolerance:
        count, solution.primal[:] = seeded.primal.shape[1], 0
        solution.primal[:, :count], solution.strategies[:, :count] = seeded.primal, seeded.strategies
    lower, offset, terms = programs.prove_lower(solution.dual)
    upper, model = programs.prove_upper(solution, lower)
    bracket = Bracket(lower, upper, offset, terms, model)
    # Near a singular member, the tolerance can put the model's bound below the inequality's.
    is_open = (upper - lower > programs.tolerance) | (upper < lower - STEERING_MARGIN)
    for index in np.flatnonzero(is_open & (measure.slack_sign > 0)).tolist():
        validate_consistency(measure, lower[[index]], upper[[index]], terms[[index]])
        strategies = solution.strategies[index % len(solution.strategies)]
        _improve_by_facial_reduction(
            _MeasurePrograms(measure, assemblages[[index]]), strategies, bracket, index
        )
    return bracket
