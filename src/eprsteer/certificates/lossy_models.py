"""Check the local models that bound the critical radius R from below at an efficiency ε < 1. docs/loss.md derives them.

They are stated after Bob's filter, which makes ρ_B = I/2. There the axis n at the visibility η has the assemblage
ε ((1, 0) ± C(ηn))/2 and (1 − ε)(1, 0), with C(v) = (a·v, Tᵀv).
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import (
    CLAIM_TOLERANCE,
    EPSILON,
    States,
    build_inverse_boost,
    compute_min_marginal_eigenvalue,
    compute_norms,
)
from eprsteer.certificates.evidence import POVM_VISIBILITY

_BLOCK_SIZE = 1 << 15  # pairs of a vertex and a hidden state in one block
_MIN_EXPONENT = -50.0  # any response function is valid, and this one avoids subnormal numbers
_BISECTION_STEPS = 44


class ResponseModel(NamedTuple):
    """A local model for the measurements v_x and −v_x, and the triangles that enclose a ball between them."""

    weights: Floats  # (N,)
    bloch: Floats  # (N, 3)
    vertices: Floats  # (M, 3)
    scores: Floats  # (M, 2, 4): u answers ± with the odds exp(Z_±·(1, u)) against no click
    facets: NDArray[Any]  # (F, 3), indices into the vertices followed by their opposites


def compute_visibility_factors(efficiency: Floats, model_efficiency: Floats) -> tuple[Floats, Floats]:
    """The factors that turn a model's radius into bounds at `efficiency`: for projective measurements, and for POVMs.

    A model may discard clicks, or replace no click by a random outcome. Projective measurements simulate a POVM
    exactly with half their clicks, or at POVM_VISIBILITY with all of them, and the two simulations can be mixed.
    """
    projective, share = (
        np.minimum(1, model_efficiency / efficiency),
        (efficiency / model_efficiency).clip(0.5, 1),
    )
    return projective, projective * (1 - share + (2 * share - 1) * POVM_VISIBILITY) / share


def _filter_correlations(states: States) -> tuple[Floats, Floats]:
    """[a | T] (n, 3, 4) after Bob's filter, and a bound (n,) on its rounding error; infinite if ρ_B may be pure."""
    error = 64 * states.safety_factor * EPSILON / compute_min_marginal_eigenvalue(states.theta)
    correlations = states.theta[:, 1:] @ build_inverse_boost(states.theta[:, 0])
    return np.where(error[:, None, None] < 1, correlations, 0), np.where(error < 1, error, np.inf)


def bound_quadratic_on_ball(matrices: Floats, vectors: Floats) -> Floats:
    """An upper bound (n,) on uᵀQu + 2g·u over the unit ball, for Q ≥ 0 (n, 3, 3) and g (n, 3), tight to rounding.

    In the eigenbasis of Q, each λ above its eigenvalues q_i gives the bound λ + Σ g_i²/(λ − q_i).
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    squares, gaps = np.vecmat(vectors, eigenvectors).T ** 2, eigenvalues[:, -1] - eigenvalues.T
    low, high = np.zeros(len(vectors)), compute_norms(vectors) + 1e-100
    for _ in range(_BISECTION_STEPS):  # on λ − max q_i, for the least bound
        middle = (low + high) / 2
        is_decreasing = (squares / (middle + gaps) ** 2).sum(axis=0) > 1
        low, high = np.where(is_decreasing, middle, low), np.where(is_decreasing, high, middle)
    return np.asarray(eigenvalues[:, -1].clip(0) + high + (squares / (high + gaps)).sum(axis=0))


@np.errstate(all="ignore")
def compute_positivity_radius(states: States) -> Floats:
    """A lower bound on 1/max |a + Tu| over the unit ball: the visibility up to which steered states are positive."""
    correlations, error = _filter_correlations(states)
    squares = correlations.mT @ correlations
    bound = squares[:, 0, 0] + bound_quadratic_on_ball(squares[:, 1:, 1:], squares[:, 0, 1:])
    return np.asarray(1 / (np.sqrt(bound) + 4 * error))


def compute_cap_visibilities(efficiency: Floats) -> tuple[Floats, Floats]:
    """The cap model's bounds on R over the positivity radius: for projective measurements, and for POVMs."""
    povm_bounds = [
        (1 - model_efficiency / 2) * compute_visibility_factors(efficiency, model_efficiency)[1]
        for model_efficiency in (efficiency, np.minimum(2 * efficiency, 1))
    ]
    return 1 - efficiency / 2, np.maximum(*povm_bounds)


def compute_inradius(vertices: Floats, facets: Floats) -> float:
    """The radius of a ball around 0 within the hull of ±`vertices`, or 0 unless the `facets` enclose the origin.

    Each triangle is oriented outwards. If every edge is then traversed equally often in both directions, the triangles
    form a closed surface of positive degree around the origin, so every ray meets one.
    """
    points, count = np.vstack([vertices, -vertices]), 2 * len(vertices)
    if not (len(facets) and ((facets >= 0) & (facets < count) & (facets % 1 == 0)).all()):
        return 0.0
    indices = facets.astype(np.int64)
    first, second, third = corners = points[indices.T]
    volumes, lengths = np.vecdot(first, np.cross(second, third)), compute_norms(corners)
    indices = np.where(volumes[:, None] > 0, indices, indices[:, ::-1])
    successors = np.roll(indices, 1, axis=1)
    is_closed = np.array_equal(
        np.sort(indices * count + successors, None), np.sort(successors * count + indices, None)
    )
    if not (is_closed and (np.abs(volumes) > 16 * EPSILON * lengths.prod(axis=0)).all()):
        return 0.0
    normals = np.cross(second - first, third - first) * np.sign(volumes)[:, None]
    heights = np.vecdot(corners, normals / compute_norms(normals)[:, None]) - 8 * EPSILON * lengths
    return float(heights.min())


def _compute_assemblages(model: ResponseModel) -> Floats:
    """The model's elements (3, M, 4) for +, − and no click."""
    points = np.insert(model.bloch / compute_norms(model.bloch).clip(1)[:, None], 0, 1, axis=1)
    members, columns = model.weights[:, None] * points, np.ascontiguousarray(points.T)
    elements, step = np.empty((3, len(model.scores), 4)), max(1, _BLOCK_SIZE // len(points))
    for start in range(0, len(model.scores), step):
        scores = model.scores[start : start + step].swapaxes(0, 1)
        odds = np.zeros((3, scores.shape[1], len(points)))
        np.matmul(scores, columns, out=odds[:2])
        odds -= odds.max(axis=0)
        np.exp(np.maximum(odds, _MIN_EXPONENT, out=odds), out=odds)
        odds /= odds.sum(axis=0)
        elements[:, start : start + step] = odds @ members
    return elements


@np.errstate(all="ignore")  # NaN fails every comparison
def prove_response_model(state: States, efficiency: float, model: ResponseModel) -> float:
    """The lower bound on R that `model` proves for one state at this efficiency; 0 if it is malformed.

    The six eigenstates of the Pauli operators make up any element (p, r) with p ≥ 3 max |r_i|, linearly. So with a
    share d/(1 + d) of such hidden states, which costs that share of the visibility, the model's residuals vanish.
    """
    weights, bloch, vertices, scores, facets = model
    is_valid = ((weights >= 0) & (weights < 2) & (compute_norms(bloch) <= 1 + CLAIM_TOLERANCE)).all()
    if not (is_valid and 0 < efficiency < 1 and len(weights) and np.isfinite(scores).all()):
        return 0.0
    if not (inradius := compute_inradius(vertices, facets)) > 0:
        return 0.0
    (correlations,), (filter_error,) = _filter_correlations(state)
    probabilities = np.array([[efficiency / 2], [efficiency / 2], [1 - efficiency]])
    expected = probabilities[..., None] * (
        np.eye(1, 4) + np.multiply.outer([1, -1, 0], vertices @ correlations)
    )
    residuals = np.abs(expected - _compute_assemblages(model))
    rounding = 4 * (len(weights) + 16) * state.safety_factor * EPSILON
    deficits = (residuals[..., 0] + 3 * residuals[..., 1:].max(axis=2) + rounding) / probabilities
    radius = inradius / (1 + (deficits + 4 * filter_error * np.abs(vertices).sum(axis=1)).max())
    return float(radius) if radius > 0 else 0.0
