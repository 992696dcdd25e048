"""A see-saw over projective measurements of rank 1, for parties of any dimension.

The solver gives the best inequality for fixed bases, and Jacobi rotations give better bases for it. Every
effect has trace 1, so the noise stays the same, the inequality stays valid, and g never falls.
"""

from itertools import combinations

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.conic.formulations import build_programs
from eprsteer.conic.program import ProgramShape, StoppingCriteria, select_cone
from eprsteer.conic.solver import get_chunk_size, solve_once
from eprsteer.states.effects import MeasurementBatch, build_effects
from eprsteer.states.hermitian import get_matrix_size, to_components, to_operators
from eprsteer.states.marginal_filter import create_filter
from eprsteer.states.measurement_sets import make_measurements

_JACOBI_SWEEPS = 2
_ROUNDS_PER_ELIMINATION = 6  # after which the worse half of the starts is dropped
_MAX_ROUNDS = 80
_MIN_GAIN = 2e-7  # of g in one round
_MOMENTUM = 1.2  # the weight of the last change of the inequality, which shortens the see-saw's slow tail


def compute_projectors(bases: Complexes) -> Floats:
    """The effects (..., d, d²) of unitary matrices (..., d, d), whose columns are the kets."""
    kets = bases.mT
    return np.asarray(to_components(kets[..., None] * kets[..., None, :].conj()) / bases.shape[-1])


def _draw_unitaries(rng: np.random.Generator, *shape: int) -> Complexes:
    return np.asarray(np.linalg.qr(rng.normal(size=(*shape, shape[-1], 2)).view(np.complex128)[..., 0])[0])


def _build_unbiased_bases(size: int) -> Complexes:
    if size == 6:
        return np.array([np.kron(*pair) for pair in zip(*map(_build_unbiased_bases, (2, 3)), strict=False)])
    return np.asarray(np.linalg.eigh(make_measurements("mub", d=size))[1][..., -1].mT)


def _build_starts(theta: Floats, m: int, count: int) -> Complexes:
    """Bases (n, count, m, d, d), in the eigenbasis of Alice's marginal. Every other start has unbiased bases."""
    size, rng = get_matrix_size(theta[..., 0]), np.random.default_rng(m)
    starts, unbiased = _draw_unitaries(rng, count, m, size), _build_unbiased_bases(size)[:m]
    starts[::2, : len(unbiased)] = starts[::2, :1] @ unbiased
    starts[0, : len(unbiased)] = unbiased
    return np.asarray(np.linalg.eigh(to_operators(theta[..., 0]))[1][:, None, None] @ starts)


def _improve_bases(bases: Complexes, gradients: Floats) -> Complexes:
    """Increase Σ_a ⟨a|G_a|a⟩ for G = `gradients` (..., d, d²), by the best rotation of each pair of kets in turn."""
    size = bases.shape[-1]
    # The batch is the last axis, which makes each operation one long loop.
    matrices = np.moveaxis(to_operators(gradients).reshape(-1, size, size, size), 0, -1).copy()
    kets = bases.reshape(-1, size, size).T.copy()
    for a, b in _JACOBI_SWEEPS * list(combinations(range(size), 2)):
        first, second, difference = kets[a], kets[b], matrices[a] - matrices[b]
        first_image, second_image = (difference * first).sum(axis=1), (difference * second).sum(axis=1)
        height = (first.conj() * first_image - second.conj() * second_image).real.sum(axis=0) / 2
        coupling = (second.conj() * first_image).sum(axis=0)
        angle = np.arctan2(np.abs(coupling), height) / 2
        cosine, sine = np.cos(angle), np.sin(angle) * np.exp(1j * np.angle(coupling))
        kets[a], kets[b] = cosine * first + sine * second, cosine * second - sine.conj() * first
    return kets.T.reshape(bases.shape)


def _solve_for_bases(
    shape: ProgramShape, theta: Floats, bases: Complexes, efficiency: float, width: float
) -> tuple[Floats, Floats]:
    """g (count,) for filtered Θ and bases (count, m, d, d), and its gradient with respect to each effect."""
    measured = MeasurementBatch(None, compute_projectors(bases), np.full(bases.shape[:2], efficiency))
    effects, identity = build_effects(measured, efficiency < 1), np.array([shape.cone.identity])
    noise = effects[:1, ..., 0]
    programs = build_programs(
        shape, noise, effects @ theta[:, None] - noise[..., None] * identity, identity, 1 / noise
    )
    solution = solve_once(shape, programs, StoppingCriteria(width))
    terms = shape.convert_to_terms(solution.dual, noise)[:, :, : bases.shape[-1]]
    return solution.g_lower, -terms @ theta.mT[:, None]


def get_seesaw_shape(dims: tuple[int, int], m: int, efficiency: float) -> ProgramShape:
    return ProgramShape(m, dims[0] + (efficiency < 1), cone=select_cone(dims[1] ** 2))


def find_best_bases(
    theta: Floats, m: int, efficiency: float, start_count: int, target_g: Floats | float = np.inf
) -> Complexes:
    """The bases (n, m, d_A, d_A) with the largest g found, for Θ (n, d_A², d_B²).

    A state's search ends once g exceeds `target_g`. It does not depend on the other states.
    """
    shape = get_seesaw_shape((get_matrix_size(theta[..., 0]), get_matrix_size(theta)), m, efficiency)
    if get_chunk_size(shape) == 1:  # no SIMD lanes, so each start takes long
        start_count = -(-start_count // 4)
    theta = create_filter(theta[:, 0]).filter_members(theta[:, None], np.eye(1, theta.shape[1])[None])[:, 0]
    bases = _build_starts(theta, m, start_count)
    best, g = bases.copy(), np.full(bases.shape[:2], -np.inf)
    gradients, is_active = np.zeros((*bases.shape[:-1], theta.shape[1])), np.ones(g.shape, bool)
    has_momentum, kept_count = np.zeros(g.shape, bool), start_count
    for index in range(_MAX_ROUNDS):
        if not len((active := np.nonzero(is_active))[0]):
            break
        width = max(_MIN_GAIN / 2, 1e-3 * 0.6**index)
        new_g, new_gradients = _solve_for_bases(shape, theta[active[0]], bases[active], efficiency, width)
        gains = new_g - g[active]
        improved = tuple(axis[gains > 0] for axis in active)
        change = np.zeros_like(gradients)
        change[improved] = (new_gradients[gains > 0] - gradients[improved]) * (index > 0)
        g[improved], best[improved], gradients[improved] = (
            new_g[gains > 0],
            bases[improved],
            new_gradients[gains > 0],
        )
        # A step with momentum may lose. It is then repeated without.
        is_active[active] = (gains > _MIN_GAIN) | has_momentum[active] | (width > _MIN_GAIN)
        has_momentum[active] = gains > _MIN_GAIN
        if (index + 1) % _ROUNDS_PER_ELIMINATION == 0:
            kept_count = -(-kept_count // 2)
            is_active &= np.argsort(np.argsort(-g, axis=1), axis=1) < kept_count
        is_active &= (g.max(axis=1) <= target_g)[:, None]
        bases[is_active] = _improve_bases(best[is_active], (gradients + _MOMENTUM * change)[is_active])
    return np.asarray(
        np.linalg.qr(best[np.arange(len(g)), g.argmax(axis=1)])[0]
    )  # it removes the rounding drift
