"""Check a witness W = I⊗(offset·σ) + Σ_x (n_x·σ)⊗(w_x·σ), which bounds a visibility from above.

If offset + Σ_x s_x w_x lies in the Lorentz cone for all signs s, then Tr Wρ ≥ 0 on every state that has a
local-hidden-state model for the directions n_x. The offset is increased until these cone conditions hold.
"""

from typing import Any, NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, EPSILON, States, compute_expectation, compute_norms
from eprsteer.certificates.cone_conditions import compute_offset_correction


class Proof(NamedTuple):
    """What witnesses prove about their states; NaN where a witness is malformed."""

    g: Floats  # a lower bound on 1/visibility
    rounding: Floats  # the amount subtracted from g for rounding error
    operator: Floats  # (n, 4, 4), W with all corrections: any state with Tr Wρ < 0 is steerable

    def select(self, chosen: Any) -> Proof:
        return Proof(*(field[chosen] for field in self))


def build_witness_operator(directions: Floats, rows: Floats, offset: Floats) -> Floats:
    """The coefficients (n, 4, 4) of W in the basis σ_i⊗σ_j, so that Tr Wρ = Σ W_ij Θ_ij."""
    return np.concatenate([offset[:, None, :], directions.mT @ rows], axis=1)


def evaluate_witnesses(
    states: States, directions: Floats, rows: Floats, offset: Floats, error: Floats
) -> Proof:
    """What witnesses prove whose offsets (n, 4) meet their cone conditions up to `error` (n,).

    A setting whose row is zero is padding. Every other setting must have a unit direction.
    """
    theta, used = states.theta, (rows != 0).any(axis=2)
    length_error = np.abs(used * (compute_norms(directions) - 1)).max(axis=1, initial=0)
    is_well_formed = (length_error <= CLAIM_TOLERANCE) & ((offset * theta[:, 0]).sum(axis=1) > 0)
    offset = np.where(is_well_formed[:, None], offset, np.nan)
    # This evaluates the offset on the state ρ + negativity·I.
    offset[:, 0] *= 1 + 4 * states.negativity / theta[:, 0, 0]
    coefficients = build_witness_operator(directions / (1 + length_error[:, None, None]), rows, offset)
    local_bound = compute_expectation(coefficients[:, :1], theta[:, :1])
    correlation = -compute_expectation(coefficients[:, 1:], theta[:, 1:])
    g = (correlation - error) / (local_bound + error)
    coefficients[:, 0, 0] += 2 * error
    return Proof(g, correlation / local_bound - g, coefficients)


@np.errstate(all="ignore")  # NaN fails every comparison
def prove_witnesses(states: States, directions: Floats, rows: Floats, offset: Floats) -> Proof:
    """Evaluate one witness on each state: directions (n, m, 3), rows w (n, m, 4), offset (n, 4)."""
    marginal, used = states.theta[:, 0], (rows != 0).any(axis=2)
    setting_counts = (used * np.arange(1, used.shape[1] + 1)).max(axis=1, initial=0)
    norm = np.abs(offset).sum(axis=1) + np.abs(rows).sum(axis=(1, 2))
    is_usable = np.isfinite(norm) & ((offset * marginal).sum(axis=1) > 0)
    corrected_offset = np.full_like(offset, np.nan)
    corrected_offset[is_usable] = offset[is_usable] + compute_offset_correction(
        marginal[is_usable],
        offset[is_usable],
        rows[is_usable],
        setting_counts[is_usable],
        states.safety_factor,
    )
    error = (16 + setting_counts) * states.safety_factor * EPSILON * norm
    return evaluate_witnesses(states, directions, rows, corrected_offset, error)


@np.errstate(all="ignore")
def prove_lossy_witness(
    state: States, efficiency: float, directions: Floats, terms: Floats, offset: Floats
) -> Proof:
    """Evaluate a witness on one state at this efficiency: directions (m, 3), terms F_±|x (m, 2, 4), offset (4,).

    The term of no click is zero. So Tr Wρ = offset·ρ_B + Σ F_±|x·σ_±|x, with σ_±|x = ε (Θ_0 ± n_x·Θ)/2.
    """
    m, norm = len(terms), np.abs(offset).sum() + np.abs(terms).sum()
    correction = np.full((1, 4), np.nan)
    if np.isfinite(norm):
        correction = compute_offset_correction(
            state.theta[:, 0],
            offset[None],
            np.insert(terms, 2, 0, axis=1)[None],
            np.array([m]),
            state.safety_factor,
        )
    rows, error = (
        efficiency / 2 * (terms[:, 0] - terms[:, 1]),
        (16 + 2 * m) * state.safety_factor * EPSILON * norm,
    )
    mean_offset = offset + correction + efficiency / 2 * terms.sum(axis=(0, 1))
    return evaluate_witnesses(state, directions[None], rows[None], mean_offset, np.array([error]))


def compute_traceless_norm(coefficients: Floats) -> Floats:
    """The Frobenius norm of W's traceless part, which is the Lipschitz constant of Tr Wρ over states."""
    return 2 * compute_norms(coefficients.reshape(-1, 16)[:, 1:])


def compute_g_per_setting_count(states: States, duals: Floats) -> Floats:
    """The g (n, m) that offsets and rows (n, m, 1 + settings, 4) prove, each row with its optimal direction."""
    g = np.empty(duals.shape[:2])
    for k in range(duals.shape[1]):
        rows = duals[:, k, 1:]
        gradients = -rows @ states.theta[:, 1:].mT
        gradient_norms = compute_norms(gradients)[..., None]
        directions = np.where(gradient_norms > 1e-100, gradients / gradient_norms.clip(1e-100), [0.0, 0, 1])
        g[:, k] = prove_witnesses(states, directions, rows, duals[:, k, 0]).g
    return np.maximum.accumulate(np.nan_to_num(g).clip(0), axis=1)
