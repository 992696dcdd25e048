"""The public call for the dimension of entanglement."""

from itertools import combinations
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.measures import robustness
from eprsteer.certificates.measures.bounds import prove_lower_bound
from eprsteer.certificates.schmidt_number import compute_schmidt_number
from eprsteer.conic.solver import get_chunk_size
from eprsteer.parallel import map_chunks
from eprsteer.results import qudit_parts
from eprsteer.results.dataset import create_result
from eprsteer.results.qudit_parts import MEMBER_DIMENSIONS
from eprsteer.states.measurements import parse_assemblages
from eprsteer.verdicts.brackets import compute_bracket, get_shape


def _find_best_witnesses(sigma: Floats, subset_size: int) -> tuple[Floats, Floats, Floats]:
    """The robustness (n,), offset and terms of the best subset of settings. The other settings' terms are zero."""
    subsets = np.array(list(combinations(range(sigma.shape[1]), subset_size)))
    states, choices = np.divmod(np.arange(len(sigma) * len(subsets)), len(subsets))

    def solve_chunk(chunk: slice) -> tuple[Floats, Floats, Floats]:
        members = sigma[states[chunk, None], subsets[choices[chunk]]]
        bracket = compute_bracket(robustness, Assemblages.from_members(members))
        return bracket.lower, bracket.offset, bracket.witness

    chunk_size = get_chunk_size(get_shape(robustness, subset_size, *sigma.shape[2:]))
    parts = map_chunks(solve_chunk, len(states), chunk_size, "robustness")
    lower, offset, witness = map(np.concatenate, zip(*parts, strict=True))
    best = lower.reshape(len(sigma), -1).argmax(axis=1) + len(subsets) * np.arange(len(sigma))
    terms = np.zeros_like(sigma)
    terms[states[best, None], subsets[choices[best]]] = witness[best]
    return (
        prove_lower_bound(robustness, Assemblages.from_members(sigma), offset[best], terms),
        offset[best],
        terms,
    )


def bound_schmidt_number(assemblage: Any) -> xr.Dataset:
    """Prove a lower bound on the Schmidt number of every state that gives an assemblage (m, k, d, d), or a batch.

    Two settings with the steering robustness R need at least ((1 + R)/(1 − R))² (Designolle et al., PRL 126, 200404).
    Every pair is tried, and so is a weaker bound for all m settings, which gives at least 2 if they steer.

    Returns `schmidt_number` over `state`, the lower bound `robustness` that it follows from, and the inequality,
    `offset` and `witness`, whose terms are zero for the settings that it does not use.

    >>> import eprsteer
    >>> states = [eprsteer.make_state("isotropic", p=p, d=3) for p in (0.5, 0.8, 0.95)]
    >>> sigma = eprsteer.assemblage(states, eprsteer.make_measurements("mub", d=3, m=2))
    >>> bound_schmidt_number(sigma).schmidt_number.values.tolist()
    [1, 2, 3]
    """
    sigma = parse_assemblages(assemblage)
    candidates = [
        _find_best_witnesses(sigma, size) for size in sorted({min(2, sigma.shape[1]), sigma.shape[1]})
    ]
    numbers = np.array([compute_schmidt_number(lower, terms) for lower, _, terms in candidates])
    best = numbers.argmax(axis=0), np.arange(len(sigma))
    lower, offset, terms = (np.array(values)[best] for values in zip(*candidates, strict=True))
    variables = {
        "schmidt_number": ("state", numbers[best]),
        "robustness": ("state", lower),
        "witness": (MEMBER_DIMENSIONS, terms),
        "offset": (("state", "component"), offset),
        "assemblage": (MEMBER_DIMENSIONS, sigma),
    }
    return create_result(qudit_parts.BOUND_SCHMIDT_NUMBER, variables, "alice")
