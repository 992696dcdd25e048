"""Local models of three qubits, of which the left one or two are untrusted (Cavalcanti et al., Nat. Commun. 6, 7941).

A model is a list of hidden states of the trusted qubits, each of which adds to some members. With two untrusted
parties, a setting and an outcome are pairs, in row-major order.

| Scenario | Hidden states |
|---|---|
| two untrusted | one qubit, for each pair of strategies |
| one untrusted | two qubits with a positive partial transpose (PPT), for each strategy |
| genuine | two qubits for each strategy, then a PPT one for each member. No-signalling of these follows from the rest |
"""

import math
from collections.abc import Sequence
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Bools, Floats
from eprsteer.errors import InputError
from eprsteer.states.hermitian import build_basis, to_components, to_operators, transpose_second_party
from eprsteer.states.qudits import MAX_UNKNOWNS

MAX_HIDDEN_STATES = 4096
_MIN_PROBABILITY = 1e-14  # an effect with a smaller trace is zero


class Scenario(NamedTuple):
    responses: Floats  # (hidden states, members): 1 where a hidden state adds to a member
    is_ppt: Bools  # (hidden states,)
    noise_weights: Floats  # (hidden states,): times the identity, they are a model for I/8
    used: Bools  # over all hidden states: the above omit those that would add to a member of a zero effect


def validate_scenario(sizes: Sequence[tuple[int, int]], genuine: bool) -> None:
    """`sizes` are the settings and the outcomes of each untrusted party."""
    if genuine and len(sizes) == 2:
        raise InputError("genuine=True needs one untrusted party, and measurements holds two")
    strategies, rows = math.prod(k**m for m, k in sizes), math.prod(1 + m * (k - 1) for m, k in sizes)
    unknowns = (
        4 * rows if len(sizes) == 2 else 16 * (2 * math.prod(sizes[0]) if genuine else rows + strategies)
    )
    if strategies > MAX_HIDDEN_STATES or unknowns > MAX_UNKNOWNS:
        described = " and ".join(f"{m} settings of {k} outcomes" for m, k in sizes)
        raise InputError(
            f"{described} are beyond the limit for three parties: they have {strategies} strategies and {unknowns} "
            f"unknowns, and the limits are {MAX_HIDDEN_STATES} and {MAX_UNKNOWNS}"
        )


def combine_effects(parties: Sequence[Floats]) -> Floats:
    """The effects (m, k, d²) on the untrusted qubits, from each party's (m, k, 4)."""
    matrices = reduce(np.kron, map(to_operators, parties))
    return np.asarray(to_components(matrices) / matrices.shape[-1])


def build_scenario(parties: Sequence[Floats], genuine: bool) -> Scenario:
    """For each untrusted party's effects (m, k, 4)."""
    strategies = [np.array(list(product(range(each.shape[1]), repeat=len(each)))) for each in parties]
    one_hot = [np.eye(each.shape[1])[outcomes] for each, outcomes in zip(parties, strategies, strict=True)]
    traces = [np.where(each[..., 0] > _MIN_PROBABILITY, each[..., 0], 0) for each in parties]
    weights = reduce(
        np.kron, ((r * q).sum(axis=2).prod(axis=1) for r, q in zip(one_hot, traces, strict=True))
    )
    responses, is_ppt = (
        reduce(np.kron, one_hot).reshape(len(weights), -1),
        np.full(len(weights), len(parties) == 1),
    )
    if genuine:
        responses = np.vstack([responses, np.eye(responses.shape[1])])
        weights, is_ppt = np.append(weights, traces[0]) / 2, np.arange(len(responses)) >= len(weights)
    return Scenario(responses[weights > 0], is_ppt[weights > 0], weights[weights > 0], weights > 0)


@cache
def build_partial_transpose(dimension: int) -> Floats:
    """The symmetric matrix that transposes the last trusted qubit, for vectors of dimension 4 or 16."""
    size = math.isqrt(dimension)
    return to_components(transpose_second_party(build_basis(size), (size // 2, 2))) / size
