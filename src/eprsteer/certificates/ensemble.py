"""Check an ensemble of hidden states, which bounds the critical radius R from below.

Weights μ_i and Bloch vectors u_i that average to ρ_B prove R ≥ η if, for every plane c = (c0, c),
h(c) = Σ μ_i |c0 + c·u_i| ≥ η |c0 a + T c|. A cloud is the pure states Λ(1, ω), with ω uniform on the sphere, for the
boost Λ that gives them the mean μ (1, u). Its term in h is the mean over those states.
"""

import math

import numpy as np

from eprsteer.arrays import Bools, Floats
from eprsteer.certificates.algebra import (
    CLAIM_TOLERANCE,
    EPSILON,
    build_boost,
    build_inverse_boost,
    compute_min_marginal_eigenvalue,
    compute_norms,
)
from eprsteer.certificates.boxes import holds_on_all_planes
from eprsteer.certificates.uniform_ensemble import compute_uniform_g


def _compute_point_gradients(members: Floats, planes: Floats) -> Floats:
    """For members (n, N, 4) and each plane c (n, 4, K), a vector v with h ≥ v·c' on all planes c', and equality at c.

    Any signs s give such a v = Σ s_i member_i.
    """
    signs = members @ planes
    return members.mT @ np.copysign(1.0, signs, out=signs)


def _compute_cloud_gradients(boosts: Floats, planes: Floats) -> Floats:
    """`_compute_point_gradients` for clouds, given as matrices (n, 4 · N, 4) that map a plane to each cloud's frame.

    In that frame the signs of τ + e·ω, for any |τ| ≤ 1 and |e| ≤ 1, give (1, ω) the mean (τ, (1 − τ²) e/2).
    """
    means = boosts @ planes
    local_means = means.reshape(len(means), 4, -1)
    tau, e = local_means[:, 0], local_means[:, 1:]
    scale = 1 / np.sqrt(np.einsum("nik,nik->nk", e, e) + 1e-300)
    np.clip(tau * scale, -1, 1, out=tau)
    e *= ((0.5 - 0.5 * tau**2) * scale)[:, None]
    return boosts.mT @ means


def _compute_whitening_frame(theta: Floats, members: Floats, clouds: bool) -> Floats:
    """A linear map of c that makes h nearly isotropic, which reduces the number of boxes.

    The check is valid for any invertible map. The result is NaN if the members' rank is below 4.
    """
    frame = build_inverse_boost(theta[:, 0])
    rest_members = members @ frame
    masses = rest_members[..., 0]
    moments = rest_members.mT / masses[:, None] @ rest_members
    if clouds:
        spreads = (masses - compute_norms(rest_members[..., 1:]) ** 2 / masses).sum(axis=1)
        moments[:, 1:, 1:] += spreads[:, None, None] / 3 * np.eye(3)
    moments[~((masses > 0).all(axis=1) & np.isfinite(moments).all(axis=(1, 2)))] = 0
    eigenvalues, eigenvectors = np.linalg.eigh(moments)
    eigenvalues[eigenvalues[:, 0] <= 1e-15 * eigenvalues[:, -1]] = np.nan
    return np.asarray(frame @ eigenvectors / np.sqrt(eigenvalues)[:, None])


@np.errstate(all="ignore")  # NaN fails every comparison
def verify_ensembles(
    theta: Floats, weights: Floats, bloch: Floats, radius: Floats, clouds: bool = False
) -> Bools:
    """Whether weights (n, N) and Bloch vectors (n, N, 3) prove R ≥ radius (n,) for states Θ (n, 4, 4)."""
    min_eigenvalue, lengths = compute_min_marginal_eigenvalue(theta), compute_norms(bloch)
    is_valid = ((weights > 0) & (weights < 2) & (lengths <= 1 + CLAIM_TOLERANCE)).all(axis=1)
    members = np.concatenate([weights[..., None], (weights / lengths.clip(1))[..., None] * bloch], axis=2)
    members[~is_valid] = 0
    totals = np.array(
        [[math.fsum(component) for component in components] for components in members.mT.tolist()]
    )
    residual = np.abs(totals - theta[:, 0]).sum(axis=1)
    is_valid &= (residual <= CLAIM_TOLERANCE) & (min_eigenvalue > 0) & (radius < np.inf)
    is_proved = np.zeros_like(is_valid)
    if clouds and weights.shape[1] == 1:  # the uniform ensemble, whose closed form resolves smaller margins
        is_proved = is_valid & (radius * compute_uniform_g(theta, safety_factor=1) <= 1)
        is_valid &= ~is_proved
    # The ensemble divided by this leaves a positive remainder of ρ_B: a hidden state that responds at random.
    rounding = 4 * EPSILON if clouds else EPSILON
    normalization = 1 + (residual + 32 * rounding) / (2 * min_eigenvalue)

    frame = _compute_whitening_frame(theta, members, clouds)
    errors = 16 * rounding * (np.abs(frame).sum(axis=(1, 2)) * (1 + radius) + weights.shape[1])
    targets = (normalization * radius)[:, None, None] * theta[:, 1:] @ frame
    rows = (build_boost(members).swapaxes(1, 2).reshape(len(theta), -1, 4) if clouds else members) @ frame
    compute_gradients = _compute_cloud_gradients if clouds else _compute_point_gradients
    is_valid[is_valid] = holds_on_all_planes(
        compute_gradients, rows[is_valid], targets[is_valid], errors[is_valid]
    )
    return np.asarray(is_valid | is_proved)


def compute_unsteerable_radius(theta: Floats, radius: Floats) -> Floats:
    """The Frobenius distance within which every state is unsteerable, given R ≥ radius ≥ 1."""
    return np.asarray((1 - 1 / radius) * compute_min_marginal_eigenvalue(theta) / 2)
