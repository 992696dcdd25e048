"""Facial reduction in any dimension, for programs with Z ≤ σ whose members are singular.

A hidden state lies in the intersection of the supports of the members that its strategy selects, so it enters A through
the projection on that subspace. A member's kernel then constrains nothing, and is filled in. The reduced program is
strictly feasible, and has only the strategies whose subspace is not zero. `facial_reduction.py` is the case of a qubit.
"""

import numpy as np

from eprsteer.arrays import Complexes, Floats, Ints
from eprsteer.conic.program import ProgramBatch, ProgramShape, Solution, StoppingCriteria
from eprsteer.conic.solver import count_hidden_states, is_enumerated
from eprsteer.states.hermitian import build_sandwich_maps, to_components, to_operators

_NULL_TOLERANCE = (
    1e-13  # of an eigenvalue of a sum of projectors: about half the squared angle between subspaces
)
_CRITERIA = StoppingCriteria(width=2e-8)


def reduce_members(sigma: Floats, rank_tolerance: float) -> tuple[Floats, Floats]:
    """The reduced members (m, k, D), and the projector on each one's kernel.

    The kernel has the eigenvalues below `rank_tolerance` times the largest. Unless they are zero, it only tightens
    the program.
    """
    values, vectors = np.linalg.eigh(to_operators(sigma))
    is_null = values < rank_tolerance * values[..., -1:]
    spectra = np.stack([np.where(is_null, values[..., -1:], values), is_null])
    reduced, kernels = to_components(spectra[..., None, :] * vectors @ vectors.conj().mT) / values.shape[-1]
    return reduced, kernels


def _find_faces(kernels: Complexes, strategies: Ints) -> tuple[Ints, Complexes]:
    """The strategies for the first settings whose subspace is not zero, and its projector."""
    sums = sum(kernels[setting, outcomes] for setting, outcomes in enumerate(strategies.T))
    values, vectors = np.linalg.eigh(sums)
    is_null = values < _NULL_TOLERANCE
    kept = is_null[:, 0]
    return strategies[kept], (is_null[kept, None] * vectors[kept]) @ vectors[kept].conj().mT


def _list_faces(kernels: Complexes, fallback: Ints, capacity: int) -> tuple[Ints, Complexes]:
    """`_find_faces` for all strategies or, if more than `capacity` remain, for those in `fallback`."""
    m, k = kernels.shape[:2]
    strategies: Ints = np.empty((1, 0), np.int8)
    for _ in range(m):
        outcomes = np.tile(np.arange(k, dtype=np.int8), len(strategies))
        strategies, projectors = _find_faces(
            kernels, np.column_stack([strategies.repeat(k, axis=0), outcomes])
        )
        if len(strategies) > capacity:
            return _find_faces(kernels, np.unique(fallback[(fallback >= 0).all(axis=1)], axis=0))
    return strategies, projectors


def solve_reduced(shape: ProgramShape, program: ProgramBatch, kernels: Floats, strategies: Ints) -> Solution:
    """Solve one reduced program. `strategies` (count, m) are all of them, or else a working set to fall back on.

    The hidden states are feasible for the original program. The dual point is so only in the limit of `lift_dual`.
    """
    from eprsteer.conic import dense, dense_operator  # they import SciPy

    capacity = count_hidden_states(shape)
    faces, projectors = _list_faces(to_operators(kernels), strategies, capacity)
    hidden_states, dual = np.zeros((1, capacity, shape.dimension)), np.zeros_like(program.center)
    if is_enumerated(shape):
        indices = faces @ shape.outcomes ** np.arange(shape.settings)
    else:
        indices, strategies = np.arange(len(faces)), np.pad(faces, ((0, capacity - len(faces)), (0, 0)))
    if not len(faces):
        dual[:, 0] = program.center[:, 0]
        return Solution(np.zeros(1), np.zeros(1), dual, hidden_states, strategies[None])
    maps = build_sandwich_maps(projectors, projectors)
    operator = dense_operator.create_dense_operator(
        dense.build_columns(shape, program, faces), maps, shape.fixed_count
    )
    # A unit cost drives each hidden state's part outside its subspace to zero.
    costs = np.pad(np.eye(1, shape.dimension) - maps[:, 0], ((shape.settings * shape.outcomes, 0), (0, 0)))
    solution = dense.solve_columns(operator, program, shape.fixed_count, _CRITERIA, costs)
    hidden_states[0, indices] = np.matvec(maps, solution.primal[0, -len(faces) :])
    return solution._replace(primal=hidden_states, strategies=strategies[None])


def lift_dual(shape: ProgramShape, dual: Floats, kernels: Floats, multiplier: float) -> Floats:
    """Add `multiplier` times the projector on each member's kernel to its term of the inequality.

    That costs nothing on σ, and leaves a violation of the original dual constraints of order 1/multiplier.
    """
    rows = np.linalg.inv(shape.row_basis.T) @ (multiplier * kernels)
    return np.asarray(dual + np.insert(rows.reshape(-1, shape.dimension), 0, 0, axis=0))
