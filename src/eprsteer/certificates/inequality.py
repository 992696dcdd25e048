"""Check a steering inequality for an assemblage. Each measure derives its lower bound from this.

If the offset y and the terms F meet the cone conditions, y·ρ_B + Σ F_a|x·σ_a|x ≥ 0 for every assemblage with a
local-hidden-state model. The results are NaN for a malformed inequality.
"""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.algebra import EPSILON, compute_norms
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.cone_conditions import compute_offset_correction
from eprsteer.certificates.qudit_conditions import compute_strategy_negativity
from eprsteer.certificates.spectra import make_identity


def _compute_qudit_shortfall(
    assemblages: Assemblages, offset: Floats, terms: Floats
) -> tuple[Floats, Floats]:
    """Rounding affects one term of each setting in a condition, and the members' imprecision affects them all."""
    offset_norm, norms = compute_norms(offset), compute_norms(terms)
    negativity, finite = (
        np.full(len(offset), np.nan),
        np.isfinite(total := offset_norm + norms.sum(axis=(1, 2))),
    )
    negativity[finite] = compute_strategy_negativity(offset[finite], terms[finite])
    rounding = (12 + sum(terms.shape[1:])) * assemblages.safety_factor * EPSILON
    error = rounding * (offset_norm + norms.max(axis=2).sum(axis=1)) + assemblages.imprecision * total
    return negativity[:, None] * make_identity(offset), error


def compute_shortfall(
    assemblages: Assemblages, offset: Floats, terms: Floats, marginal: Floats
) -> tuple[Floats, Floats]:
    """The offset correction (n, D) that satisfies the cone conditions, and the error (n,) of the inequality's value.

    For a qubit, the correction is chosen to have a small expectation in the states `marginal` (n, 4).
    """
    if offset.shape[1] > 4:
        return _compute_qudit_shortfall(assemblages, offset, terms)
    norm, m = np.abs(offset).sum(axis=1) + np.abs(terms).reshape(len(terms), -1).sum(axis=1), terms.shape[1]
    if terms.shape[2] == 2:  # signed rows are faster to check
        offset, terms = offset + terms.sum(axis=(1, 2)) / 2, (terms[:, :, 0] - terms[:, :, 1]) / 2
    addition, finite = np.full_like(offset, np.nan), np.isfinite(norm + marginal.sum(axis=1))
    addition[finite] = compute_offset_correction(
        marginal[finite], offset[finite], terms[finite], np.full(finite.sum(), m), assemblages.safety_factor
    )
    return addition, ((16 + m) * assemblages.safety_factor * EPSILON + assemblages.imprecision) * norm


def evaluate_terms(terms: Floats, sigma: Floats) -> Floats:
    """Σ F_a|x·σ_a|x."""
    return np.asarray(np.einsum("nxaj,nxaj->n", terms, sigma))
