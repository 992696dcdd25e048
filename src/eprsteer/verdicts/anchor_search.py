"""Bound the critical radii of many related states, by solving a few of them and transferring their certificates."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Ints
from eprsteer.certificates.algebra import States, build_boost
from eprsteer.certificates.anchors import Anchors, compute_coordinates
from eprsteer.certificates.evidence import Certificate, validate_bounds
from eprsteer.certificates.phase_diagram import make_exact_estimate
from eprsteer.certificates.separable import compute_separable_g
from eprsteer.certificates.uniform_ensemble import compute_uniform_g
from eprsteer.parallel import map_chunks
from eprsteer.progress import track_progress
from eprsteer.results.dataset import joined
from eprsteer.results.netcdf import build_states_variable
from eprsteer.search.mixtures import find_cheapest_mixtures
from eprsteer.states.canonical import compute_canonical_form
from eprsteer.states.estimate import Estimate
from eprsteer.states.pauli import build_diagonal_states
from eprsteer.states.region import Region
from eprsteer.states.repair import repair_estimate
from eprsteer.states.visibility import compute_reciprocal, compute_witnessed_visibility, is_steering
from eprsteer.verdicts.search_state import SearchState
from eprsteer.verdicts.stages import STAGES, reduce_setting_counts, search_few_settings

_INITIAL_BATCH_SIZE, _CHUNK_COUNT = 8, 8
_MIN_YIELD = 2  # points decided per anchor, below which the batch size doubles
_MAX_BATCH_DIVISOR = 32  # of the undecided points: the last ones are expensive, and profit from each other
_MAX_COORDINATE_ERROR = 1e-3  # beyond it, a marginal is too nearly pure for an anchor in double precision
_DUPLICATE_DECIMALS = 8  # points whose coordinates agree to these are solved once
_BLOCK_SIZE = 1 << 20  # products of a point and an anchor
# In g, about the bracket at which `classify` gives up. A point that is known this well is only searched for a few
# settings, which can prove any small violation at little cost.
_RESOLUTION = 5e-4
_ALL_STAGES = [
    stage for stage in STAGES if stage is not reduce_setting_counts
]  # which would weaken the witness

type Stages = Sequence[Callable[[SearchState], Iterator[Certificate]]]


def _solve_anchors(rho: Complexes, stages: Stages) -> tuple[Anchors, xr.Dataset]:
    """Run the searches of `classify` on exact states, and keep their strongest certificates."""
    search_state = SearchState(make_exact_estimate(rho))
    for stage in stages:
        for certificate in stage(search_state):
            search_state.add(certificate)
    evidence = search_state.evidence
    return Anchors.from_evidence(evidence), xr.Dataset(
        evidence.build_variables() | {"rho": build_states_variable(rho)}
    )


class AnchorSearch:
    """Verified bounds on g for exact states (n, 4, 4), with the steering party on the left.

    Each round solves a random sample of the undecided points, so the anchors concentrate near the boundary.
    """

    def __init__(self, rho: Complexes) -> None:
        states, self._form, count = States.from_matrices(rho), compute_canonical_form(rho), len(rho)
        steered_frames = (build_boost(states.theta[:, 0]) @ self._form.bob)[:, 1:, 1:]
        self._frames = np.stack([self._form.alice, steered_frames], axis=1)
        self._coordinates = compute_coordinates(states, self._frames)
        self._min_g, self._max_g = np.zeros(count), compute_separable_g(states)
        rows = np.flatnonzero(self._max_g > 1)
        self._max_g[rows] = np.minimum(
            self._max_g[rows], compute_uniform_g(states.theta[rows], states.safety_factor)
        )
        self._witness_anchor = np.full(count, -1, np.int32)
        self._mixture_anchor, self._mixture_weight = np.full((count, 6), -1, np.int32), np.zeros((count, 6))
        self._anchors = Anchors(np.empty((0, 6)), np.empty(0), np.empty((0, 6)))
        self._results: list[xr.Dataset] = []

    def _find_undecided(self) -> Ints:
        is_usable = self._coordinates.error < _MAX_COORDINATE_ERROR
        return np.flatnonzero(is_usable & ~is_steering(self._min_g) & (self._max_g > 1))

    def _add_anchors(self, rho: Complexes, stages: Stages) -> None:
        solved = map_chunks(
            lambda rows: _solve_anchors(rho[rows], stages), len(rho), min(500, len(rho) // _CHUNK_COUNT)
        )
        self._results += [result for _, result in solved]
        fields = zip(self._anchors, *(anchors for anchors, _ in solved), strict=True)
        self._anchors = Anchors(*map(np.concatenate, fields))

    def _transfer_witnesses(self, rows: Ints) -> None:
        points, slopes = self._coordinates.select(rows), self._anchors.slopes
        blocks = np.array_split(points.values, 1 + len(rows) * len(slopes) // _BLOCK_SIZE)
        best = np.concatenate([(block @ slopes.T).argmax(axis=1) for block in blocks])
        self._witness_anchor[rows], self._min_g[rows] = best, self._anchors.compute_min_g(points, best)

    def _transfer_models(self, rows: Ints) -> None:
        points = self._coordinates.select(rows)
        indices, weights = find_cheapest_mixtures(
            points.values, self._anchors.coordinates, self._anchors.max_g
        )
        g = self._anchors.compute_max_g(points, indices, weights)
        is_tighter = g < self._max_g[rows]
        for stored, new in (
            (self._max_g, g),
            (self._mixture_anchor, indices),
            (self._mixture_weight, weights),
        ):
            stored[rows[is_tighter]] = new[is_tighter]

    def _run_rounds(self) -> Iterator[None]:
        rounded = np.nan_to_num(self._coordinates.values).clip(0, 2).round(_DUPLICATE_DECIMALS)
        groups = np.unique(rounded, axis=0, return_inverse=True)[1]
        batch_size, rng = _INITIAL_BATCH_SIZE, np.random.default_rng(0)
        is_solved, undecided = np.zeros(len(groups), bool), self._find_undecided()
        while len(candidates := undecided[~is_solved[groups[undecided]]]):
            candidates = candidates[np.unique(groups[candidates], return_index=True)[1]]
            is_wide = self._max_g[candidates] - self._min_g[candidates] > _RESOLUTION
            batch = rng.permutation(candidates[is_wide])[:batch_size] if is_wide.any() else candidates
            is_solved[groups[batch]] = True
            canonical = build_diagonal_states(self._form.a[batch], self._form.t[batch])
            self._add_anchors(
                repair_estimate(Estimate(canonical, Region.from_errors(len(batch)))).states,
                _ALL_STAGES if is_wide.any() else [search_few_settings],
            )
            self._transfer_witnesses(undecided)
            self._transfer_models(self._find_undecided())
            undecided = self._find_undecided()
            remaining = np.unique(groups[undecided])
            if len(candidates) - np.count_nonzero(~is_solved[remaining]) < _MIN_YIELD * batch_size:
                batch_size *= 2
            batch_size = max(_INITIAL_BATCH_SIZE, min(batch_size, len(remaining) // _MAX_BATCH_DIVISOR))
            yield

    def run(self) -> None:
        """Solve anchors until each point is decided, or is an anchor itself."""
        self._add_anchors(
            np.asarray([np.eye(4) / 4], np.complex128), ()
        )  # so that the dimension `anchor` is never empty
        for _ in track_progress(self._run_rounds(), None, "phase diagram, rounds"):
            pass

    def build_point_variables(self) -> dict[str, tuple[tuple[str, ...], Any]]:
        """Each point's bounds and certificates, with their dimensions after the first."""
        lower, upper = compute_reciprocal(self._max_g), compute_witnessed_visibility(self._min_g)
        validate_bounds(lower, upper)
        return {
            "lower": ((), lower),
            "upper": ((), upper),
            "frames": (("role", "axis", "mesh_axis"), self._frames),
            "witness_anchor": ((), self._witness_anchor),
            "mixture_anchor": (("member",), self._mixture_anchor),
            "mixture_weight": (("member",), self._mixture_weight),
        }

    def build_anchor_variables(self) -> xr.Dataset:
        names = {name: f"anchor_{name}" for name in ("rho", "lower", "upper")}
        return joined(self._results).rename(names | {"state": "anchor"})
