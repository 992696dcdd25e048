"""Operators on two qudits that have a local-hidden-state model for all of Alice's projective measurements.

With d her dimension, the isotropic state has a model up to p = (H_d − 1)/(d − 1), and the Werner state up to
η = 1 − 1/d (Wiseman, Jones and Doherty, PRL 98, 140402). A positive map of Bob's preserves a model. Completely positive
maps, with or without a transposition, turn these two states into the four families

    cX + (1 − c) I/d ⊗ Tr_A X,  with c = p or −1/d, and X = J or its partial transpose, for any J ≥ 0.

A sum of such operators and of product states has a model too.
"""

from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Complexes, Floats
from eprsteer.states.hermitian import transpose_second_party

FAMILY_COUNT = 4


class Decomposition(NamedTuple):
    """Any values describe an operator with a model. A leading axis may count states."""

    factors: Complexes  # (4, N, N): the G of each family's J = GG†
    alice_kets: Complexes  # (terms, d_A), and
    bob_kets: Complexes  # (terms, d_B), of the product states; not normalized


def list_family_coefficients(alice_dimension: int) -> Floats:
    """Each family's c. The odd ones have the partial transpose."""
    isotropic = (1 / np.arange(2, alice_dimension + 1)).sum() / (alice_dimension - 1)
    return np.repeat([isotropic, -1 / alice_dimension], 2)


def apply_family_maps(matrices: Complexes, dims: tuple[int, int], coefficients: Floats) -> Complexes:
    """Map each family's J in (..., 4, N, N) to its operator. The map is self-adjoint, and 1/c gives its inverse."""
    marginals = np.einsum("...aiaj->...ij", matrices.reshape(*matrices.shape[:-2], *dims, *dims))
    c = coefficients[:, None, None]
    mapped = c * matrices + (1 - c) * np.kron(np.eye(dims[0]) / dims[0], marginals)
    mapped[..., 1::2, :, :] = transpose_second_party(mapped[..., 1::2, :, :], dims)
    return np.asarray(mapped)


def build_product_kets(decomposition: Decomposition) -> Complexes:
    """(..., terms, N)."""
    kets = decomposition.alice_kets[..., None] * decomposition.bob_kets[..., None, :]
    return kets.reshape(*kets.shape[:-2], kets.shape[-2] * kets.shape[-1])


def compute_local_operator(decomposition: Decomposition) -> Complexes:
    factors, alice, bob = decomposition
    kets, dims = build_product_kets(decomposition), (alice.shape[-1], bob.shape[-1])
    families = apply_family_maps(factors @ factors.conj().mT, dims, list_family_coefficients(dims[0]))
    return np.asarray(families.sum(axis=-3) + kets.mT @ kets.conj())
