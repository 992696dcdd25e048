"""The state that the search stages of `classify` share."""

from collections.abc import Sequence

import numpy as np

from eprsteer.arrays import Complexes, Floats, Ints
from eprsteer.certificates.algebra import States
from eprsteer.certificates.decide import (
    compute_max_unsteerable_g,
    compute_repair_distance,
    compute_required_margin,
    compute_required_violation,
    compute_unsteerable_margin,
    proves_steering,
)
from eprsteer.certificates.evidence import POVM_VISIBILITY, Certificate, Evidence, Witnesses
from eprsteer.search.known_optima import estimate_g_from_table
from eprsteer.search.multistart import optimize_measurements
from eprsteer.search.radius.ensemble import EnsembleSearch
from eprsteer.states.canonical import CanonicalForm, compute_canonical_form
from eprsteer.states.entanglement import compute_partial_transpose_minimum, is_entangled_within
from eprsteer.states.estimate import Estimate
from eprsteer.states.settings import MAX_FEW_SETTINGS
from eprsteer.states.visibility import is_steering


def add_white_noise(rho: Complexes, noise: Floats) -> CanonicalForm:
    """The canonical form of the states (ρ + noise · I/4)/(1 + noise)."""
    noise = noise[:, None, None]
    return compute_canonical_form((rho + noise * np.eye(4) / 4) / (1 + noise))


class SearchState:
    """Certificates and search targets for a repaired estimate. Alice, the left factor, is the steering party."""

    def __init__(self, estimate: Estimate, known_witnesses: Sequence[Witnesses] = ()) -> None:
        self.known_witnesses = known_witnesses  # the best witnesses for m = 2, 3, .., if the caller has them
        states, region = States.from_matrices(estimate.states), estimate.region
        self.estimate, self.form, self.evidence = (
            estimate,
            compute_canonical_form(estimate.states),
            Evidence(states),
        )
        self.traces = states.theta[:, 0, 0]
        self.steering_settings = np.zeros(len(estimate), np.int64)  # of a violation above the errors
        # If a violation is smaller than the errors: the white noise that would reduce it by as much as they do.
        self.equivalent_noise = np.zeros(len(estimate))
        # No witness is searched for if half the errors, or the repair, could make the state separable.
        repair = compute_repair_distance(states, estimate) * (region.mean_error == 0)
        self.may_steer = (
            (self.evidence.lower < 1)
            & is_entangled_within(estimate.rho, region, share=0.5)
            & (-compute_partial_transpose_minimum(states.rho) > repair)
        )
        # An unproved lower bound on the g that the searches will find. It only selects the stages.
        self.estimated_g = np.maximum(estimate_g_from_table(self.form), optimize_measurements(self.form, 1).g)
        self.ensemble_searches: dict[int, EnsembleSearch] = {}  # for a later stage to resume
        self.many_setting_witnesses: dict[int, Witnesses] = {}  # where `steering_settings` exceeds 8
        self._required_margin = compute_required_margin(states, estimate)
        self.target_g = compute_max_unsteerable_g(states, estimate)

    def find_undecided(self) -> Ints:
        unsteerable = compute_unsteerable_margin(self.evidence) >= self._required_margin
        return np.flatnonzero((self.steering_settings == 0) & ~unsteerable)

    def may_hold_for_povms(self, index: int) -> bool:
        """Whether an ensemble is needed to prove the state unsteerable for all POVMs, and may exist."""
        target_g = POVM_VISIBILITY * self.target_g[index]
        return bool(self.evidence.lower[index] < 1 and target_g > self.estimate_g(index))

    def has_ensemble(self, index: int, target_g: float) -> bool:
        """Whether the lower bound proves g < `target_g`."""
        return bool(target_g > 0 and self.evidence.lower[index] * target_g >= 1)

    def estimate_g(self, index: int) -> float:
        return float(max(self.evidence.proof.g[index], self.estimated_g[index]))

    def may_get_ensemble(self, index: int) -> bool:
        return bool(self.target_g[index] > self.estimate_g(index) and self.form.t[index].any())

    def add(self, certificate: Certificate) -> None:
        """Check and keep a certificate. A witness whose violation exceeds the errors replaces a tighter one."""
        if not isinstance(certificate, Witnesses):
            self.evidence.add(certificate)
            return
        indices, proof = certificate.states, self.evidence.prove_witnesses(certificate)
        arguments = proof, self.evidence.states[indices], self.estimate[indices]
        exceeds_errors = proves_steering(*arguments)
        tighter = self.evidence.is_tighter(certificate, proof) & (self.steering_settings[indices] == 0)
        self.evidence.store_witnesses(certificate, proof, exceeds_errors | tighter)
        self.steering_settings[indices[exceeds_errors]] = certificate.rows.shape[1]
        if certificate.rows.shape[1] > MAX_FEW_SETTINGS:
            for row in np.flatnonzero(exceeds_errors):
                self.many_setting_witnesses[indices[row]] = certificate.select([row])
        if (is_insufficient := is_steering(proof.g) & ~exceeds_errors & self.may_steer[indices]).any():
            self.equivalent_noise[indices[is_insufficient]] = (
                compute_required_violation(*arguments) / certificate.offset[:, 0]
            )[is_insufficient]
