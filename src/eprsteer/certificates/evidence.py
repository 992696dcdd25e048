"""Certificates for a batch of states, with the bounds that they prove.

Searches only propose certificates. Every bound stored here was computed or verified by the checker.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.arrays import Bools, Floats, Ints
from eprsteer.certificates.algebra import EPSILON, States
from eprsteer.certificates.ensemble import verify_ensembles
from eprsteer.certificates.layout import build_witness_variables
from eprsteer.certificates.separable import compute_separable_g
from eprsteer.certificates.witness import Proof, prove_witnesses
from eprsteer.errors import ContradictionError
from eprsteer.results.pools import build_pool_variables, read_pool
from eprsteer.results.variables import read_floats
from eprsteer.states.settings import MAX_FEW_SETTINGS
from eprsteer.states.visibility import compute_reciprocal
from eprsteer.tolerances import STEERING_MARGIN

# At this visibility, projective measurements simulate any POVM on a qubit (Hirsch et al., Quantum 1, 3).
POVM_VISIBILITY = float(np.sqrt(2 / 3)) * (1 - EPSILON)
_POOLS = {"ensemble": False, "cloud": True}  # pool name: whether its members are clouds
_MIN_IMPROVEMENT = 1e-12  # in g, so that rounding noise does not favor a witness with more settings


class Witnesses(NamedTuple):
    """One witness for each index in `states`, in the user's frame."""

    states: Ints
    directions: Floats  # (k, m, 3)
    rows: Floats  # (k, m, 4)
    offset: Floats  # (k, 4)

    def select(self, indices: Any) -> Witnesses:
        return Witnesses(*(field[indices] for field in self))


class Ensemble(NamedTuple):
    """Hidden states for one state, in the user's frame, and the lower bound on R that is claimed for them."""

    state: int
    weights: Floats
    bloch: Floats
    radius: float
    clouds: bool  # whether each mixed state represents a cloud of pure states


Certificate = Witnesses | list[Ensemble]  # the ensembles of a list belong to distinct states


def build_ensemble_variables(ensembles: Mapping[int, Ensemble], state_count: int) -> dict[str, Any]:
    """The result variables for `state_count` states. `ensembles` maps state indices to their ensembles."""
    variables: dict[str, Any] = {}
    for pool, clouds in _POOLS.items():
        entries = {
            state: (ensemble.weights, ensemble.bloch)
            for state, ensemble in ensembles.items()
            if ensemble.clouds == clouds
        }
        variables |= build_pool_variables(pool, entries, state_count)
    return variables


def validate_bounds(lower: Floats, upper: Floats) -> None:
    """Raise if a proven lower bound on a visibility exceeds a proven upper one. The first axis indexes states."""
    for index in np.argwhere(compute_reciprocal(upper) > compute_reciprocal(lower) + STEERING_MARGIN)[:1]:
        raise ContradictionError(
            f"the certificates of state {index[0]} contradict each other. "
            "This is a bug in eprsteer: please report it, with the state"
        )


class Evidence:
    """Bounds `lower` ≤ R ≤ `upper` on the critical radii of states, and their proofs."""

    def __init__(self, states: States) -> None:
        n, self.states = len(states), states
        self.lower = compute_reciprocal(compute_separable_g(self.states))
        self.ensembles: dict[int, Ensemble] = {}
        self.proof = Proof(np.zeros(n), np.zeros(n), np.zeros((n, 4, 4)))
        self.settings = np.zeros(n, np.int64)
        self._directions, self._rows = np.zeros((n, MAX_FEW_SETTINGS, 3)), np.zeros((n, MAX_FEW_SETTINGS, 4))
        self._offset = np.zeros((n, 4))
        self._many: dict[int, tuple[Floats, Floats]] = {}

    @property
    def upper(self) -> Floats:
        return compute_reciprocal(self.proof.g)

    def compute_povm_lower(self) -> Floats:
        """The lower bound for all POVMs, apart from that of separable states."""
        return POVM_VISIBILITY * self.lower

    def describe_models(self) -> NDArray[Any]:
        """The type of the certificate behind each `lower`."""
        names = np.full(len(self.lower), "positive partial transpose")
        for state, ensemble in self.ensembles.items():
            names[state] = "ensemble of clouds" if ensemble.clouds else "ensemble"
        return names

    def add(self, certificate: Certificate) -> None:
        """Verify `certificate`, and store it for the states whose bracket it narrows."""
        if isinstance(certificate, Witnesses):
            proof = self.prove_witnesses(certificate)
            self.store_witnesses(certificate, proof, self.is_tighter(certificate, proof))
            return
        groups = defaultdict(list)
        for ensemble in certificate:
            if ensemble.radius > self.lower[ensemble.state]:
                groups[len(ensemble.weights), ensemble.clouds].append(ensemble)
        for (_, clouds), ensembles in groups.items():
            states, weights, bloch, radii, _ = map(np.array, zip(*ensembles, strict=True))
            for k in np.flatnonzero(
                verify_ensembles(self.states.theta[states], weights, bloch, radii, clouds)
            ):
                self.lower[states[k]], self.ensembles[ensembles[k].state] = radii[k], ensembles[k]

    def add_stored_ensembles(self, result: xr.Dataset, radius_name: str = "lower") -> None:
        """Verify the ensembles of `result`. Where a state has one, that ensemble alone must prove this variable."""
        lower = read_floats(result, radius_name, "state")
        for pool, clouds in _POOLS.items():
            stored = read_pool(result, pool)
            self.lower[list(stored)] = 0
            self.add(
                [Ensemble(n, weights, bloch, lower[n], clouds) for n, (weights, bloch) in stored.items()]
            )

    def prove_witnesses(self, witnesses: Witnesses) -> Proof:
        return prove_witnesses(
            self.states[witnesses.states], witnesses.directions, witnesses.rows, witnesses.offset
        )

    def is_tighter(self, witnesses: Witnesses, proof: Proof) -> Bools:
        """Whether each witness would decrease `upper`."""
        return proof.g > self.proof.g[witnesses.states] + _MIN_IMPROVEMENT

    def store_witnesses(self, witnesses: Witnesses, proof: Proof, mask: Bools) -> None:
        """Store the `witnesses` that `mask` selects, replacing the current ones of their states."""
        witnesses, m = witnesses.select(mask), witnesses.rows.shape[1]
        self.drop_witnesses(witnesses.states)
        for stored, proved in zip(self.proof, proof.select(mask), strict=True):
            stored[witnesses.states] = proved
        self.settings[witnesses.states] = (witnesses.directions.any(axis=2) | witnesses.rows.any(axis=2)).sum(
            axis=1
        )
        self._offset[witnesses.states] = witnesses.offset
        if m <= MAX_FEW_SETTINGS:
            self._directions[witnesses.states, :m], self._rows[witnesses.states, :m] = (
                witnesses.directions,
                witnesses.rows,
            )
        else:
            for state, directions, rows in zip(
                witnesses.states.tolist(), witnesses.directions, witnesses.rows, strict=True
            ):
                self._many[state] = directions, rows

    def drop_witnesses(self, states: Ints) -> None:
        for array in (*self.proof, self.settings, self._directions, self._rows, self._offset):
            array[states] = 0
        for state in states.tolist():
            self._many.pop(state, None)

    def build_variables(self) -> dict[str, Any]:
        """The bounds and certificates as the variables of a result."""
        validate_bounds(self.lower, self.upper)
        return {
            "lower": ("state", self.lower),
            "upper": ("state", self.upper),
            **build_witness_variables(self._directions, self._rows, self._offset),
            **build_pool_variables("many", self._many, len(self.lower)),
            **build_ensemble_variables(self.ensembles, len(self.lower)),
        }
