"""Check a bound on the probability that Eve guesses the outcome of one setting x* (Passaro et al., NJP 17, 113010).

For her guess e she holds a no-signalling assemblage σ^e, and these sum to σ. Take any terms F_a|x, and shifts Y^e_x
that sum to zero over x, so that they have no mean in σ^e. She is then right with a probability of at most

    Σ F_a|x·σ_a|x + max_e Σ_x max_a λ_max(δ_xx* δ_ae I − F_a|x − Y^e_x).
"""

import numpy as np
import xarray as xr

from eprsteer.arrays import Bools, Floats, Ints
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, EPSILON
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.inequality import evaluate_terms
from eprsteer.certificates.spectra import compute_max_eigenvalue
from eprsteer.results.qudit_parts import MEMBER_DIMENSIONS
from eprsteer.results.variables import read_floats


def prove_guessing_bound(assemblages: Assemblages, settings: Ints, terms: Floats, shifts: Floats) -> Floats:
    """(n,), for the guessed `settings` (n,), and untrusted `terms` (n, m, k, D) and `shifts` (n, k, m, D)."""
    n, m, k, dimension = terms.shape
    operators = -terms[:, None] - (shifts - shifts.mean(axis=2, keepdims=True))[:, :, :, None]
    operators[np.arange(n)[:, None], np.arange(k), settings[:, None], np.arange(k), 0] += 1
    offsets = compute_max_eigenvalue(operators).max(axis=3).sum(axis=2).max(axis=1)
    rounding = (16 + m + dimension) * assemblages.safety_factor * EPSILON
    error = (rounding + assemblages.imprecision) * np.abs(terms).sum(axis=(1, 2, 3))
    error += rounding * (1 + np.abs(shifts).sum(axis=(1, 2, 3)))
    return np.asarray(np.minimum(evaluate_terms(terms, assemblages.sigma) + offsets + error, 1))


def check_randomness(result: xr.Dataset) -> dict[str, Bools]:
    assemblages = Assemblages.from_members(
        read_floats(result, "assemblage", *MEMBER_DIMENSIONS), safety_factor=1
    )
    terms = read_floats(result, "guess_witness", *MEMBER_DIMENSIONS)
    shifts = read_floats(result, "guess_shift", "state", "outcome", "setting", "component")
    settings, probability, entropy = (
        read_floats(result, name, "state")
        for name in ("guessed_setting", "guessing_probability", "min_entropy")
    )
    is_setting = np.isin(settings, range(terms.shape[1]))
    proved = prove_guessing_bound(
        assemblages, np.where(is_setting, settings, 0).astype(np.int64), terms, shifts
    )
    return {
        "assemblage": assemblages.valid,
        "guessing_probability": is_setting & (probability >= proved - CLAIM_TOLERANCE),
        "min_entropy": entropy <= -np.log2(probability) + CLAIM_TOLERANCE,
    }
