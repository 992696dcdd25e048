"""Certificates for the critical radius at a detection efficiency, with the bounds that they prove."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from eprsteer.arrays import Floats
from eprsteer.certificates.evidence import Evidence
from eprsteer.certificates.lossy_models import (
    ResponseModel,
    compute_cap_visibilities,
    compute_positivity_radius,
    compute_visibility_factors,
    prove_response_model,
)
from eprsteer.certificates.witness import Proof, prove_lossy_witness
from eprsteer.results.pools import build_pool_variables, read_pool
from eprsteer.results.variables import read_floats

_MODEL_POOLS = {"hidden": slice(0, 2), "vertex": slice(2, 4), "facet": slice(4, 5)}  # the fields of each


class LossyWitness(NamedTuple):
    """A witness for one state, in the user's frame."""

    directions: Floats  # (m, 3)
    terms: Floats  # (m, 2, 4), F_±|x; the term of no click is zero
    offset: Floats  # (4,)


class LossyEvidence(Evidence):
    """Bounds `lower` ≤ R ≤ `upper` at each state's `efficiency`.

    `lower` is the best of three: separability, the cap model, and one stored model. That is a response model or an
    ensemble of `lossless`, which holds at every efficiency. Its witnesses are kept only at the efficiency 1.
    """

    def __init__(self, lossless: Evidence, efficiency: Floats) -> None:
        super().__init__(lossless.states)
        self.efficiency, self.ensembles, is_lossless = efficiency, dict(lossless.ensembles), efficiency == 1
        for kept, proved in zip(
            (*self.proof, self.settings), (*lossless.proof, lossless.settings), strict=True
        ):
            kept[is_lossless] = proved[is_lossless]
        self.witnesses: dict[int, LossyWitness] = {}
        self.models: dict[int, ResponseModel] = {}
        self.model_efficiency, self.model_radius = np.ones(len(efficiency)), np.zeros(len(efficiency))
        self.model_radius[list(self.ensembles)] = lossless.lower[list(self.ensembles)]
        self.positivity_radius = np.where(is_lossless, 0, compute_positivity_radius(self.states))
        self.cap_visibilities = np.array(compute_cap_visibilities(efficiency))
        self._separable_lower = self.lower
        self._update_lower()

    def _compute_bounds(self) -> Floats:
        """The bounds (2, n) of the cap model and the stored model: for projective measurements, and for POVMs."""
        factors = np.array(compute_visibility_factors(self.efficiency, self.model_efficiency))
        return np.asarray(
            np.maximum(self.positivity_radius * self.cap_visibilities, self.model_radius * factors)
        )

    def _update_lower(self) -> None:
        self.lower = np.maximum(self._separable_lower, self._compute_bounds()[0])

    def compute_povm_lower(self) -> Floats:
        return np.asarray(np.minimum(self.lower, self._compute_bounds()[1]))

    def describe_models(self) -> NDArray[Any]:
        names = super().describe_models()
        names[(self._separable_lower < 1) & (self.model_radius == 0)] = "cap model"
        names[list(self.models)] = "response model"
        return names

    def add_model(self, state: int, efficiency: float, model: ResponseModel, min_radius: float) -> bool:
        """Verify `model` at this efficiency. If it proves more than `min_radius`, it replaces the state's model."""
        radius = prove_response_model(self.states[[state]], efficiency, model)
        if is_stored := radius > min_radius:
            self.ensembles.pop(state, None)
            self.models[state], self.model_efficiency[state], self.model_radius[state] = (
                model,
                efficiency,
                radius,
            )
            self._update_lower()
        return is_stored

    def prove_lossy_witness(self, state: int, witness: LossyWitness) -> Proof:
        return prove_lossy_witness(self.states[[state]], self.efficiency[state], *witness)

    def store_lossy_witness(self, state: int, witness: LossyWitness, proof: Proof) -> None:
        self.witnesses[state], self.settings[state] = witness, len(witness.terms)
        for stored, proved in zip(self.proof, proof, strict=True):
            stored[state] = proved[0]

    def add_lossy_witness(self, state: int, witness: LossyWitness) -> None:
        """Verify `witness`, and store it if it decreases `upper`."""
        if (proof := self.prove_lossy_witness(state, witness)).g[0] > self.proof.g[state]:
            self.store_lossy_witness(state, witness, proof)

    def add_stored_certificates(self, result: xr.Dataset) -> None:
        """Verify the witnesses and response models of `result`. A model proves at most its stored radius."""
        offsets = read_floats(result, "lossy_offset", "state", "pauli")
        for state, (directions, terms) in read_pool(result, "lossy").items():
            self.add_lossy_witness(state, LossyWitness(directions, terms, offsets[state]))
        pools = [read_pool(result, pool) for pool in _MODEL_POOLS]
        efficiencies, radii = (
            read_floats(result, f"model_{name}", "state") for name in ("efficiency", "radius")
        )
        for state in set(pools[0]).intersection(*pools[1:]):
            model = ResponseModel(*(field for pool in pools for field in pool[state]))
            if radii[state] > 0 and self.add_model(state, efficiencies[state], model, 0):
                self.model_radius[state] = min(self.model_radius[state], radii[state])
        self._update_lower()

    def drop_witnesses(self, states: Any) -> None:
        super().drop_witnesses(states)
        for state in states.tolist():
            self.witnesses.pop(state, None)

    def build_variables(self) -> dict[str, Any]:
        count, offsets = len(self.lower), np.zeros((len(self.lower), 4))
        for state, witness in self.witnesses.items():
            offsets[state] = witness.offset
        variables = super().build_variables() | {
            "efficiency": ("state", self.efficiency),
            "lossy_offset": (("state", "pauli"), offsets),
            "model_efficiency": ("state", self.model_efficiency),
            "model_radius": ("state", self.model_radius),
        }
        variables |= build_pool_variables(
            "lossy", {state: each[:2] for state, each in self.witnesses.items()}, count
        )
        for pool, fields in _MODEL_POOLS.items():
            variables |= build_pool_variables(
                pool, {state: tuple(each[fields]) for state, each in self.models.items()}, count
            )
        return variables
