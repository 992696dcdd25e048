"""An independent check of the checker: stored doubles as exact fractions, and other derivations of each bound."""

from fractions import Fraction
from itertools import combinations, product
from math import isqrt

import numpy as np
import pytest

import eprsteer
from eprsteer.certificates.layout import witness_of
from eprsteer.results.pools import read_pool
from eprsteer.states.pauli import PAULI

SCALE = 2**300
TOLERANCE = Fraction(1, 10**9)  # in g, as the manual states
PRODUCTS = np.array([[np.kron(left, right) for right in PAULI] for left in PAULI])
REAL, IMAGINARY = PRODUCTS.real.astype(int).astype(object), PRODUCTS.imag.astype(int).astype(object)

to_fractions = np.vectorize(lambda x: Fraction(float(x)), otypes=[object])
to_scaled_integers = np.vectorize(lambda x: int(x * SCALE), otypes=[object])


def compute_norm_bound(vector):
    """The Euclidean norm, rounded up."""
    return Fraction(isqrt(int(sum(vector * vector) * SCALE**2)) + 1, SCALE)


def is_in_cone(vector):
    return vector[0] >= 0 and vector[0] ** 2 >= sum(vector[1:] ** 2)


def read_exact_theta(result, k):
    real, imaginary = np.moveaxis(to_fractions(result.rho.values[k]), -1, 0)
    return (REAL * real).sum(axis=(2, 3)) + (IMAGINARY * imaginary).sum(axis=(2, 3))


def is_positive(theta):
    """By elimination on the real form of Σ Θ_ij σ_i⊗σ_j."""
    real, imaginary = np.tensordot(theta, REAL), np.tensordot(theta, IMAGINARY)
    matrix = np.block([[real, -imaginary], [imaginary, real]])
    while len(matrix):
        if matrix[0, 0] < 0 or (matrix[0, 0] == 0 and matrix[0].any()):
            return False
        matrix = matrix[1:, 1:] - np.outer(matrix[1:, 0], matrix[0, 1:]) / (matrix[0, 0] or 1)
    return True


def regularize_state(theta):
    """Add the least white noise, in powers of two, that makes `theta` positive semidefinite."""
    corner = to_fractions(np.eye(1, 16).reshape(4, 4))
    steps = (theta + corner * Fraction(2**k // 2, 2**60) for k in range(40))
    return next(filter(is_positive, steps))


def compute_facet_normals(vectors):
    """A normal of each three of these integer 4-vectors."""
    a, b, c = np.moveaxis(vectors[list(combinations(range(len(vectors)), 3))], 0, -1)
    minors = [
        sum(a[p] * (b[q] * c[r] - b[r] * c[q]) for p, q, r in ((i, j, k), (j, k, i), (k, i, j)))
        for i, j, k in combinations(range(4), 3)
    ]
    return np.column_stack([minors[3], -minors[2], minors[1], -minors[0]])


def list_extreme_signs(rows):
    """All signs or, for many rows, those of the corners of their zonotope's facets."""
    if len(rows) <= 8:
        return list(product([1, -1], repeat=len(rows)))
    facets = np.sign(compute_facet_normals(to_scaled_integers(rows)) @ to_scaled_integers(rows).T)
    corners = {each for facet in facets for each in product(*([s] if s else [1, -1] for s in facet))}
    return [*corners, *(tuple(-s for s in each) for each in corners)]


def compute_witnessed_g(theta, directions, rows, offset):
    directions, rows, offset = map(to_fractions, (directions, rows, offset))
    directions, marginal = directions / max(map(compute_norm_bound, directions)), theta[0]
    sums = to_scaled_integers(offset) + np.array(list_extreme_signs(rows), object) @ to_scaled_integers(rows)
    offset_correction = max(0, *(compute_norm_bound(each[1:]) - each[0] for each in sums)) / SCALE
    return -((directions @ theta[1:]) * rows).sum() / (offset @ marginal + offset_correction * marginal[0])


def compute_dominating_weight(vector, marginal):
    """The least t, rounded up, for which t ρ_B − vector is positive."""
    low, high = Fraction(-4), Fraction(4)
    for _ in range(60):
        low, high = (
            (low, middle) if is_in_cone((middle := (low + high) / 2) * marginal - vector) else (middle, high)
        )
    assert high < 4
    return high


def raise_into_cone(hidden):
    return np.array([[max(z[0], compute_norm_bound(z[1:])), *z[1:]] for z in hidden])


def verify_point_ensemble(theta, weights, bloch, radius):
    hidden = raise_into_cone(to_fractions(weights)[:, None] * to_fractions(np.insert(bloch, 0, 1, axis=1)))
    target = to_scaled_integers(
        theta[1:] * Fraction(radius) * compute_dominating_weight(hidden.sum(axis=0), theta[0])
    )
    normals = compute_facet_normals(hidden := to_scaled_integers(hidden))
    return (
        normals.any()
        and (abs(normals @ hidden.T).sum(axis=1) ** 2 >= ((normals @ target.T) ** 2).sum(axis=1)).all()
    )


def compute_cloud_radius(theta, weights, bloch):
    """Transform exactly to the frame where ρ_B = I/2, in which double precision suffices, and sample planes there."""
    hidden = raise_into_cone(to_fractions(weights)[:, None] * to_fractions(np.insert(bloch, 0, 1, axis=1)))
    hidden, (trace, *b) = hidden / compute_dominating_weight(hidden.sum(axis=0), theta[0]), theta[0]
    root = Fraction(isqrt(int((trace**2 - np.dot(b, b)) * SCALE**2)), SCALE)
    boost = np.outer(theta[0], theta[0]) / (trace + root) + root * np.eye(4, dtype=int)
    boost[0] = boost[:, 0] = theta[0] * [1, -1, -1, -1]
    z, target = (hidden @ boost / root**2).astype(float), (theta[1:] @ boost / root**2).astype(float)
    planes = np.random.default_rng(0).standard_normal((20_000, 4)) * [0.2, 1, 1, 1]
    p = planes @ z.T
    q = np.outer((planes**2 @ [-1, 1, 1, 1]).clip(0), (z**2 @ [1, -1, -1, -1]).clip(0))
    return (
        ((p**2 + q / 2) / np.sqrt(p**2 + q)).sum(axis=1) / np.linalg.norm(planes @ target.T, axis=1)
    ).min()


def is_separable(theta, visibility):
    noisy = theta / np.array([1, *[1 / Fraction(visibility) + TOLERANCE] * 3])[:, None]
    return is_positive(noisy) and is_positive(noisy * [1, 1, -1, 1])


def compute_model_g(theta, result):
    hidden, visibility = (
        raise_into_cone(to_fractions(result.hidden_states)),
        Fraction(result.model_visibility.item()),
    )
    residuals = (1 - 2 * result.answers.values.T).astype(object) @ hidden - visibility * to_fractions(
        result.directions
    ) @ theta[1:]
    correction = sum(
        max(compute_dominating_weight(e, theta[0]), compute_dominating_weight(-e, theta[0]))
        for e in residuals
    )
    return (compute_dominating_weight(hidden.sum(axis=0), theta[0]) + correction) / visibility


def make_werner_states(weights, strength):
    """Filtered on Bob's side by diag(1, strength), in a random frame."""
    alice, bob = np.linalg.qr(np.random.default_rng(0).normal(size=(2, 2, 4)).view(complex))[0]
    local, singlet = np.kron(alice, bob * [1, strength]), np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    rho = local @ np.array([p * singlet + (1 - p) * np.eye(4) / 4 for p in weights]) @ local.conj().T
    return rho / np.trace(rho, axis1=1, axis2=2).real[:, None, None]


STRENGTHS = [0.5, 1e-3, 1e-5, 1e-6, 2e-7, 1e-8]


@pytest.mark.parametrize("strength", STRENGTHS)
def test_the_bounds_of_classify_hold_exactly(strength):
    weights = [0.2, 1 / 3, 0.42, 1, 0.56, 0.507, 0.497]
    result = eprsteer.classify(make_werner_states(weights, strength), 0)
    ensembles, clouds = read_pool(result, "ensemble"), read_pool(result, "cloud")
    if strength > 1e-4:
        kinds = [
            "positive partial transpose",
            "ensemble",
            "ensemble of clouds",
            "witness",
            "many-setting witness",
        ]
        assert set(result.evidence.values) == set(kinds) and result.settings.max() > 16
    for k, (lower, upper) in enumerate(zip(result.lower.values, result.upper.values, strict=True)):
        theta = read_exact_theta(result, k)
        if k in ensembles and len(ensembles[k][0]) <= 32:
            assert verify_point_ensemble(theta, *ensembles[k], lower)
            assert not verify_point_ensemble(theta, *ensembles[k], 0.5 / weights[k])
        elif k in clouds:
            assert lower <= compute_cloud_radius(theta, *clouds[k]) < 0.51 / weights[k]
        elif k not in ensembles and lower > 0:
            assert is_separable(regularize_state(theta), lower)
        if upper < np.inf and len(witness_of(result, k)[0]) <= 24:
            assert compute_witnessed_g(regularize_state(theta), *witness_of(result, k)) >= 1 / Fraction(upper)
    assert not is_separable(regularize_state(read_exact_theta(result, 3)), 0.34) or strength < 1e-6


@pytest.mark.parametrize("strength", STRENGTHS)
def test_the_bounds_for_given_and_best_measurements_hold_exactly(strength):
    rho = make_werner_states([0.4, 0.8, 1], strength)
    fixed = eprsteer.visibility(rho, 100 * np.random.default_rng(1).normal(size=(4, 3)))
    best = eprsteer.best_measurements(rho, 3)
    for k in range(3):
        theta = read_exact_theta(fixed, k)
        for result, upper in ((fixed, fixed.upper.values[k]), (best, best.visibility.values[k])):
            assert upper == np.inf or compute_witnessed_g(
                regularize_state(theta), *witness_of(result, k)
            ) >= 1 / Fraction(upper)
        if (lower := fixed.lower.values[k]) > 0:
            by_model = strength > 1e-7 and compute_model_g(theta, fixed.isel(state=k)) <= 1 / Fraction(lower)
            assert by_model or is_separable(regularize_state(theta), lower)
    assert strength < 1e-5 or (fixed.upper - fixed.lower < 1e-2).all()
