"""Features of two qutrits, from which Bob's filter and the local unitaries are removed.

Neither changes whether m projective settings of Alice's steer Bob, and nor does complex conjugation.
"""

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.learn.features import Columns, compute_f1
from eprsteer.states.hermitian import compute_correlations, transpose_second_party
from eprsteer.tolerances import PURE_MARGINAL

_DIMENSION = 3
_DIMS = (_DIMENSION, _DIMENSION)


def _get_blocks(rho: Complexes) -> Complexes:
    """Return the view (n, Alice's row, Bob's row, Alice's column, Bob's column)."""
    return rho.reshape(-1, *_DIMS, *_DIMS)


def _transform_states(rho: Complexes, alice: Complexes, bob: Complexes) -> Complexes:
    """Return (A ⊗ B)† ρ (A ⊗ B), for matrices (3, 3) or (n, 3, 3)."""
    local = (alice[..., :, None, :, None] * bob[..., None, :, None, :]).reshape(rho.shape)
    return np.asarray(local.conj().mT @ rho @ local)


def _filter_states(rho: Complexes) -> Complexes:
    """Return the states with Bob's marginal made maximally mixed on its support."""
    weights, vectors = np.linalg.eigh(np.einsum("nikil->nkl", _get_blocks(rho)))
    scales = (weights > 100 * PURE_MARGINAL) / np.sqrt(weights.clip(PURE_MARGINAL))
    filtered = _transform_states(rho, np.eye(_DIMENSION, dtype=complex), vectors * scales[:, None])
    return np.asarray(filtered / np.einsum("nii->n", filtered).real[:, None, None])


def _compute_alice_marginals(rho: Complexes) -> Complexes:
    return np.asarray(np.einsum("nikjk->nij", _get_blocks(rho)))


def _build_phases(entries: Complexes) -> Complexes:
    return np.asarray(np.exp(1j * np.angle(entries))[:, None] * np.eye(_DIMENSION))


def compute_canonical_states(rho: Complexes) -> Complexes:
    """Return one representative of each state's orbit, which keeps 56 of its 80 parameters.

    After Bob's filter, Alice's basis diagonalizes her marginal, and Bob's basis his state given her first vector.
    The four remaining phases make four entries positive, and conjugation fixes the sign of one imaginary part.
    Where one of these spectra is degenerate, as for isotropic states, the representative is not unique.
    """
    filtered = _filter_states(rho)
    alice = np.linalg.eigh(_compute_alice_marginals(filtered))[1][..., ::-1]
    conditional = np.einsum("ni,nikjl,nj->nkl", alice[..., 0].conj(), _get_blocks(filtered), alice[..., 0])
    rotated = _transform_states(filtered, alice, np.linalg.eigh(conditional)[1][..., ::-1])
    blocks = _get_blocks(rotated)
    aligned = _transform_states(
        rotated, _build_phases(blocks[:, :, 0, 0, 0]), _build_phases(blocks[:, 1, :, 1, 0])
    )
    is_conjugated = _get_blocks(aligned)[:, 2, 0, 1, 0].imag < 0
    return np.where(is_conjugated[:, None, None], aligned.conj(), aligned)


def compute_f2(rho: Complexes) -> tuple[Columns, Floats]:
    """Return the entries of the canonical state, as F1 lists them."""
    return compute_f1(compute_canonical_states(rho))


def compute_f2_spectra(rho: Complexes) -> Columns:
    """Return 29 invariants of the filtered state. They are continuous, but do not determine it.

    They are the singular values of its correlation matrix, and the eigenvalues of Alice's marginal, of the state and
    of its partial transpose.
    """
    filtered = _filter_states(rho)
    spectra = {
        "t": np.linalg.svd(compute_correlations(filtered, _DIMS)[:, 1:, 1:], compute_uv=False),
        "alice": np.linalg.eigvalsh(_compute_alice_marginals(filtered))[:, ::-1],
        "state": np.linalg.eigvalsh(filtered)[:, ::-1],
        "transposed": np.linalg.eigvalsh(transpose_second_party(filtered, _DIMS))[:, ::-1],
    }
    return {f"{name}{i + 1}": column for name, x in spectra.items() for i, column in enumerate(x.T)}
