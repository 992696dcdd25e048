"""The public call that bounds the randomness in one setting of an assemblage."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Floats
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.randomness import prove_guessing_bound
from eprsteer.conic.dense import solve_columns
from eprsteer.conic.dense_operator import create_dense_operator
from eprsteer.conic.program import ProgramBatch, StoppingCriteria
from eprsteer.errors import InputError
from eprsteer.parallel import map_chunks
from eprsteer.results.dataset import create_result
from eprsteer.results.experiment_parts import CERTIFY_RANDOMNESS
from eprsteer.results.qudit_parts import MEMBER_DIMENSIONS
from eprsteer.states.hermitian import build_sandwich_maps, to_components, to_operators
from eprsteer.states.measurements import parse_assemblages

_MAX_UNKNOWNS = 4000  # the normal matrix has this size squared
_CRITERIA = StoppingCriteria(width=1e-8, max_steps=80)
_TOLERANCE, _SINGULAR_TOLERANCE = 1e-7, 1e-5
# A singular member leaves no interior. The program is then solved on the supports, and the terms get a multiple
# of the projectors on their kernels. For members that are only nearly singular, added noise may do better.
_NULL_EIGENVALUE = 1e-7
_MULTIPLIERS = np.geomspace(1, 1e8, 33)
_NOISE_LEVELS = (1e-12, 1e-9, 1e-7, 1e-5)


def _build_columns(m: int, k: int, setting: int) -> Floats:
    """A (rows, cones) for the members σ^e_a|x, in the order (e, x, a).

    Row 0 sums the wrong guesses. Then the sums over e give σ, and each σ^e but the first is no-signalling.
    """
    wrong_guesses = np.zeros((k, m, k))
    wrong_guesses[:, setting] = 1 - np.eye(k)
    differences = np.delete(np.eye(m), setting, axis=0) - np.eye(m)[setting]
    no_signalling = np.kron(np.eye(k)[1:], np.kron(differences, np.ones(k)))
    return np.vstack([wrong_guesses.ravel(), np.tile(np.eye(m * k), k), no_signalling])


def _solve_guessing_program(
    sigma: Floats, setting: int, min_eigenvalue: float, supports: Complexes | None = None
) -> tuple[Floats, Floats, float]:
    """The terms (1, m, k, D), the shifts (1, k, m, D), and about the guessing probability that Eve reaches.

    The terms, and so the cost of a residual, grow as the members' `min_eigenvalue` to the power −1/2.
    """
    (m, k, dimension), unused = sigma.shape, np.empty(0)
    columns = _build_columns(m, k, setting)
    c, center = np.zeros((2, 1, len(columns), dimension))
    c[0, 1 : m * k + 1], center[0, : m * k + 1, 0] = sigma.reshape(-1, dimension), 1
    program = ProgramBatch(
        c,
        unused,
        unused,
        np.full((1, len(columns), 1), 4 / min_eigenvalue**0.5),
        center,
        unused,
        unused,
        unused,
    )
    maps, costs = np.empty((0, dimension, dimension)), np.zeros(1)
    if supports is not None:
        maps = np.tile(build_sandwich_maps(supports, supports), (k, 1, 1))
        costs = np.eye(1, dimension) - maps[:, 0]  # they drive the parts outside the supports to zero
        c[0, 1 : m * k + 1] = np.matvec(maps[: m * k], c[0, 1 : m * k + 1])
    solution = solve_columns(
        create_dense_operator(columns, maps, dimension), program, dimension, _CRITERIA, costs
    )
    terms, others = np.split(solution.dual[0, 1:], [m * k])
    terms = terms if supports is None else np.matvec(maps[: m * k], terms)
    others = np.insert(others.reshape(k - 1, m - 1, dimension), 0, 0, axis=0)
    shifts = np.insert(others, setting, -others.sum(axis=1), axis=1)
    return terms.reshape(1, m, k, dimension), shifts[None], 1 - solution.g_upper.item()


def _propose_certificates(assemblages: Assemblages, setting: int) -> Iterator[tuple[Floats, Floats, float]]:
    """Yield terms (count, m, k, D) that share their shifts, and about what Eve reaches."""
    sigma = assemblages.sigma[0]
    sigma = sigma - (sigma.sum(axis=1) - assemblages.marginal)[:, None] / sigma.shape[1]
    values, vectors = np.linalg.eigh(to_operators(sigma.reshape(-1, sigma.shape[2])))
    if (is_null := values < _NULL_EIGENVALUE + 4 * assemblages.imprecision).any():
        kernels, size = (is_null[:, None] * vectors) @ vectors.conj().mT, values.shape[1]
        terms, shifts, reached = _solve_guessing_program(
            sigma, setting, float(values[~is_null].min()), np.eye(size) - kernels
        )
        lifts = np.multiply.outer(_MULTIPLIERS, to_components(kernels).reshape(sigma.shape) / size)
        yield terms + lifts, shifts, reached + _SINGULAR_TOLERANCE
    for noise in _NOISE_LEVELS:
        noisy = sigma + (noise + 2 * assemblages.imprecision) * np.eye(1, sigma.shape[2])
        yield _solve_guessing_program(noisy, setting, max(float(values.min()), noise))


def _bound_guess(assemblages: Assemblages, setting: int) -> tuple[Floats, Floats, Floats]:
    """The lowest bound found for a batch of one, with its terms and shifts."""
    candidates = []
    for terms, shifts, reached in _propose_certificates(assemblages, setting):
        copies = np.zeros(len(terms), np.int64)
        bounds = prove_guessing_bound(assemblages[copies], copies + setting, terms, shifts[copies])
        best = [np.nan_to_num(bounds, copy=False, nan=1).argmin()]
        candidates.append((bounds[best], terms[best], shifts))
        if bounds.min() - reached < _TOLERANCE:
            break
    return min(candidates, key=lambda candidate: candidate[0].item())


def certify_randomness(assemblage: Any, setting: int = 0) -> xr.Dataset:
    """Bound how well an eavesdropper can guess one setting's outcome, for an assemblage σ (m, k, d, d) or a batch.

    The steering party's device is not trusted, and the steered party's is. The guessing probability is the largest
    Σ_e Tr σ^e_e|x over no-signalling assemblages σ^e that sum to σ, where x is `setting`, counted from 0 (Passaro
    et al., NJP 17, 113010). With loss, no click is one of the outcomes to be guessed.

    Returns `guessing_probability` over `state`, a proved upper bound; `min_entropy`, which is −log₂ of it, in bits; and
    the certificate. For counts, `steering_test` gives `min_entropy_lower` with a confidence level.

    >>> import eprsteer
    >>> sigma = eprsteer.assemblage([0, 0.5**0.5, -(0.5**0.5), 0], [[0, 0, 1], [1, 0, 0]], efficiency=0.8)
    >>> round(certify_randomness(sigma).guessing_probability.item(), 4)
    0.7
    """
    sigma = parse_assemblages(assemblage)
    n, m, k, dimension = sigma.shape
    if isinstance(setting, bool) or not (isinstance(setting, Integral) and 0 <= setting < m):
        raise InputError(f"setting must be a whole number from 0 to {m - 1}, got {setting!r}")
    if (unknown_count := (m * k + (m - 1) * (k - 1)) * dimension) > _MAX_UNKNOWNS:
        raise InputError(
            f"{m} settings of {k} outcomes give {unknown_count} unknowns, and the limit is {_MAX_UNKNOWNS}. "
            "A subset of the settings gives a valid bound"
        )
    parts = map_chunks(
        lambda chunk: _bound_guess(Assemblages.from_members(sigma[chunk]), int(setting)), n, 1, "randomness"
    )
    probability, terms, shifts = map(np.concatenate, zip(*parts, strict=True))
    variables = {
        "guessing_probability": ("state", probability),
        "min_entropy": ("state", np.log2(1 / probability)),
        "guessed_setting": ("state", np.full(n, setting)),
        "guess_witness": (MEMBER_DIMENSIONS, terms),
        "guess_shift": (("state", "outcome", "setting", "component"), shifts),
        "assemblage": (MEMBER_DIMENSIONS, sigma),
    }
    return create_result(CERTIFY_RANDOMNESS, variables, "alice")
