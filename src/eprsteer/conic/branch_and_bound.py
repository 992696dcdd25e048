"""The pricing oracle of column generation for qudits: the most violated strategies, by branch and bound.

A level of the search tree assigns a few settings at once, so that a node's children fill the SIMD lanes. The later
levels lower the smallest eigenvalue of a partial sum by at most their own minimum, which the same search has found
before, from the last level backwards (a Russian doll search).
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.compiled import get_module, inlined_subroutine, kernel, subroutine
from eprsteer.conic.cone import Cone
from eprsteer.conic.simd import (
    LANES,
    Vector,
    allocate_lanes,
    broadcast,
    load_vector,
    reduce_max,
    select_greater,
    store,
)
from eprsteer.states.hermitian import build_sandwich_maps, to_components, to_operators

_MAX_CHILDREN = 32  # of a node, unless one setting has more outcomes
_ROOTS_PER_OUTCOME = 8  # times the outcomes of all settings: at most so many strategies are returned
_MAX_SUFFIX_FRACTION = 0.6  # of the settings: the minimum of a longer suffix costs more than it prunes
# A bisection of the logarithm bounds a violation from above to 0.04%, down to 10⁻¹³ of the largest possible.
_BISECTION_FACTORS = 1e-13 ** (0.5 ** np.arange(1, 17))


class _Tree(NamedTuple):
    cone: Cone
    scale: float  # no sum has an eigenvalue below −scale
    children: Floats  # (vectors, D, LANES): what each child adds. The padding is far inside the cone
    starts: Ints  # (levels + 1,): each level's first vector
    floors: Floats  # (levels + 1,): a lower bound on the eigenvalues of any sum from that level on
    sums: Floats  # (levels + 1, D, LANES): the partial sum of each node on the path, in every lane; then the identity
    margins: Floats  # (1, vectors, LANES): positive for a child that is pruned
    path: Ints  # (levels,): the index of the current child among all children


@inlined_subroutine
def _bound_violations(tree: _Tree, leaves: Vector, identity: Vector) -> Vector:
    violations = broadcast(tree.scale, tree.sums)
    for factor in _BISECTION_FACTORS:
        margins = get_module(tree.cone).compute_margin(leaves + factor * violations * identity)
        violations = select_greater(margins, 0.0, factor * violations, violations)
    return violations


@subroutine
def _search_subtree(tree: _Tree, first: int, best_path: Ints) -> float:
    """The largest violation, or 0, below the node whose partial sum is sums[first]."""
    cone, _, children, starts, floors, sums, margins, path = tree
    identity, last = load_vector(cone, sums, len(path), 0), len(path) - 1
    level, largest, is_new = first, 0.0, True
    while level >= first:
        if is_new:
            node, path[level], is_new = load_vector(cone, sums, level, 0), LANES * starts[level] - 1, False
            shifted, is_open = node + (largest + floors[level + 1]) * identity, False
            for row in range(starts[level], starts[level + 1]):
                child = load_vector(cone, children, row, 0)
                margin = get_module(cone).compute_margin(shifted + child)
                store(margins, 0, row, margin)
                if reduce_max(0.0 - margin) < 0:
                    continue
                is_open = level < last
                if level == last:
                    violations = _bound_violations(tree, node + child, identity)
                    store(margins, 0, row, select_greater(margin, 0.0, 0.0, violations))
                    for lane in range(LANES):
                        if margins[0, row, lane] > largest:
                            largest, path[level] = margins[0, row, lane], LANES * row + lane
                            for each in range(first, len(path)):
                                best_path[each] = path[each]
            if not is_open:
                level -= 1
                continue
        index, end = path[level] + 1, LANES * starts[level + 1]
        while index < end and margins[0, index // LANES, index % LANES] > 0:
            index += 1
        if index == end:
            level -= 1
            continue
        for i in range(len(cone.identity)):
            store(
                sums,
                level + 1,
                i,
                broadcast(sums[level, i, 0] + children[index // LANES, i, index % LANES], sums),
            )
        path[level], level, is_new = index, level + 1, True
    return largest


@kernel
def _search_tree(tree: _Tree, first_bounded: int, roots: Floats, violations: Floats, paths: Ints) -> None:
    for level in range(len(tree.path) - 1, first_bounded - 1, -1):
        for i in range(roots.shape[1]):
            store(tree.sums, level, i, broadcast(0.0, tree.sums))
        tree.floors[level] = -_search_subtree(tree, level, paths[0])
    for root in range(len(roots)):  # a literal 0 would compile the search twice
        for i in range(roots.shape[1]):
            store(tree.sums, 0, i, broadcast(roots[root, i], tree.sums))
        violations[root] = _search_subtree(tree, np.int64(0), paths[root])  # type: ignore[arg-type]


def _fit_trends(cone: Cone, offset: Floats, terms: Floats) -> Floats:
    """For each setting, the traceless operator (m, D) that fits its best response on the eigenvectors of some sums.

    For commuting terms the fit is exact, and so are the bounds.
    """
    rays = cone.sample_extreme_rays(4 * len(offset))
    sums = offset + terms[np.arange(len(terms)), (terms @ rays.T).argmin(axis=1).T].sum(axis=1)
    kets = np.linalg.eigh(to_operators(sums))[1].mT.reshape(-1, math.isqrt(len(offset)), 1)
    rays = to_components(kets @ kets.conj().mT)
    fit = np.linalg.lstsq(rays, (terms @ rays.T).min(axis=1).T, rcond=0.03)[0]
    return np.asarray(fit.T * (1 - np.array(cone.identity)))


def _sum_outcomes(terms: Floats) -> Floats:
    """The sums (k^m, D) of terms (m, k, D) for all strategies. The last setting varies fastest."""
    sums = np.zeros((1, terms.shape[2]))
    for setting in terms:
        sums = (sums[:, None] + setting).reshape(-1, terms.shape[2])
    return sums


def price_strategies(cone: Cone, offset: Floats, terms: Floats) -> tuple[Floats, Ints]:
    """The most violated strategy (count, m) for each assignment of the first few settings, if there is one.

    Their margins come first: lower bounds on the eigenvalues of offset + Σ_x F_λ(x)|x, for F = `terms` (m, k, d²).
    """
    (m, k, dimension), means = terms.shape, terms.mean(axis=1)
    offset, terms = offset + means.sum(axis=0), terms - means[:, None]
    # The bounds are multiples of the identity, so they are tight in the frame where the mean condition is that too.
    values, vectors = np.linalg.eigh(to_operators(offset[None]))
    values = np.abs(values) + 1e-13 * (np.abs(values).max() + np.abs(terms).max()) + 1e-100
    inverse_root = vectors / np.sqrt(values / values.max()) @ vectors.conj().mT
    congruence = build_sandwich_maps(inverse_root, inverse_root)[0]
    offset, terms = offset @ congruence, terms @ congruence
    terms = terms[order := np.argsort(-np.linalg.norm(terms, axis=2).max(axis=1))]
    # They are tighter still if each setting's best response has about the same value on all states.
    trends = _fit_trends(cone, offset, terms)
    offset, terms = offset + trends.sum(axis=0), terms - trends[:, None]
    scale = dimension**0.5 * (np.linalg.norm(offset) + np.linalg.norm(terms, axis=2).sum()) + 1e-3
    root_width = min(m - 1, int(math.log(_ROOTS_PER_OUTCOME * m * k, k)))
    edges = [root_width, *range(m, root_width, -max(1, int(math.log(_MAX_CHILDREN + 0.5, k))))[::-1]]
    levels = [_sum_outcomes(terms[start:end]) for start, end in pairwise(edges)]
    starts = np.cumsum([0, *(-(-len(level) // LANES) for level in levels)])
    rows = np.tile(4 * scale * np.array(cone.identity), (LANES * starts[-1], 1))
    for start, level in zip(LANES * starts, levels, strict=False):
        rows[start : start + len(level)] = level
    tree = _Tree(
        cone,
        scale,
        allocate_lanes(starts[-1], dimension),
        starts,
        np.append(np.full(len(levels), -2 * scale), 0),
        allocate_lanes(len(levels) + 1, dimension),
        allocate_lanes(1, starts[-1]),
        np.zeros(len(levels), np.int64),
    )
    tree.children.mT[:], tree.sums[-1, 0] = rows.reshape(-1, LANES, dimension), 1
    roots = offset + _sum_outcomes(terms[:root_width])
    violations, paths = np.zeros(len(roots)), np.zeros((len(roots), len(levels)), np.int64)
    first_bounded = max(1, int(np.searchsorted(edges, (1 - _MAX_SUFFIX_FRACTION) * m)))
    _search_tree(tree, first_bounded, roots, violations, paths)
    found = np.flatnonzero(violations)
    codes = np.column_stack([found, paths[found] - LANES * starts[:-1]]) @ k ** (m - np.array(edges))
    return -violations[found], np.asarray(codes[:, None] // k ** (m - 1 - np.argsort(order)) % k, np.int8)
