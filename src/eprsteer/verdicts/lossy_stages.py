"""The search stages of `classify` at an efficiency below 1. They follow those without loss, and reuse their results."""

import numpy as np

from eprsteer.arrays import Bools, Ints
from eprsteer.certificates.decide import compute_excess_margin, compute_required_violation, proves_steering
from eprsteer.certificates.lossy_evidence import LossyEvidence
from eprsteer.certificates.lossy_models import compute_visibility_factors
from eprsteer.search.loss.levels import MAX_EFFICIENCY, MIN_EFFICIENCY, LossySearch
from eprsteer.search.loss.witness import CanonicalWitness, convert_dual, merge_settings, optimize_witness
from eprsteer.search.multistart import optimize_active_states
from eprsteer.states.canonical import CanonicalForm
from eprsteer.states.visibility import compute_reciprocal, is_steering
from eprsteer.verdicts.lossy_proposals import (
    build_lossy_witness,
    build_single_setting_witness,
    propose_model,
    start_search,
)
from eprsteer.verdicts.search_state import SearchState, add_white_noise

# The see-saw's cost triples with each setting. The larger count is tried once a state is known to steer.
_CHEAP_SETTING_COUNT, _MAX_SEESAW_SETTINGS = 4, 6
_MERGED_SETTING_COUNTS = (7, 8, 10, 12, 16, 24, 32, 64)
_POVM_LEVEL_COUNT = 2  # where only `all_povms` depends on the search
_NOISE_ROUND_COUNT = 2


class _LossyStages:
    def __init__(self, lossless: SearchState, efficiency: float) -> None:
        count, self.lossless, self.efficiency = len(lossless.estimate), lossless, efficiency
        self.evidence = LossyEvidence(lossless.evidence, np.full(count, efficiency))
        self.steering_settings = np.zeros(count, np.int64)  # of a violation above the errors
        self.equivalent_noise = np.zeros(count)  # as in `SearchState`
        # Loss never helps to steer, and m settings need an efficiency above 1/m.
        self.may_steer = (lossless.steering_settings > 0) & (self.evidence.lower < 1)
        self.min_settings = np.maximum(lossless.steering_settings, np.floor(1 / efficiency) + 1)
        self.many_setting_witnesses: dict[int, tuple[CanonicalForm, CanonicalWitness]] = {}

    def is_unsteerable(self, for_povms: bool = False) -> Bools:
        return compute_excess_margin(self.evidence, self.lossless.estimate, for_povms) >= 0

    def get_form(self, indices: Ints) -> CanonicalForm:
        return add_white_noise(self.evidence.states.rho[indices], self.equivalent_noise[indices])

    def add_witness(self, index: int, form: CanonicalForm, canonical: CanonicalWitness) -> bool:
        """As `SearchState.add`. Return whether the violation exceeds the errors."""
        evidence, witness = self.evidence, build_lossy_witness(form, canonical)
        proof = evidence.prove_lossy_witness(index, witness)
        arguments = proof, evidence.states[[index]], self.lossless.estimate[[index]]
        exceeds_errors = bool(proves_steering(*arguments)[0])
        if exceeds_errors or (proof.g[0] > evidence.proof.g[index] and not self.steering_settings[index]):
            evidence.store_lossy_witness(index, witness, proof)
        if exceeds_errors:
            self.steering_settings[index] = len(witness.terms)
        elif is_steering(proof.g)[0]:
            self.equivalent_noise[index] = compute_required_violation(*arguments)[0] / proof.operator[0, 0, 0]
        return exceeds_errors

    def search_few_settings(self, indices: Ints, max_settings: int) -> None:
        """The see-saw, for the states whose count it could lower."""
        indices = indices[self.min_settings[indices] <= max_settings]
        if not len(indices):
            return
        form = self.get_form(indices)

        def needs_settings(rows: Ints, m: int) -> Bools:
            settings = self.steering_settings[indices[rows]]
            return np.asarray((settings == 0) | (settings > m))

        for rows, result in optimize_active_states(
            form, max_settings, needs_settings, efficiency=self.efficiency
        ):
            for row, dual in zip(rows[result.g > 1], result.dual[result.g > 1], strict=True):
                self.add_witness(indices[row], form[[row]], convert_dual(dual, self.efficiency))

    def propose_model(self, index: int, search: LossySearch, radius: float) -> bool:
        """Whether the search's present level gives a model that proves this radius."""
        form = self.lossless.form[[index]]
        return search.estimate > radius and propose_model(self.evidence, index, form, search, radius, radius)

    def propose_witness(self, index: int, form: CanonicalForm, search: LossySearch) -> bool:
        """Whether the search's present level gives a witness that `form` violates."""
        if search.estimate >= 1:
            return False
        witness = search.build_witness()
        is_violated = witness.compute_g(form.correlations[0], self.efficiency) > 1
        if (is_violated or search.is_finished) and self.add_witness(index, form, witness):
            self.many_setting_witnesses[index] = form, witness
        return is_violated

    def compute_required_radius(self, index: int, model_efficiency: float, for_povms: bool) -> float:
        """The radius that a model must have, for the whole region to be unsteerable; infinite if none can have it."""
        factor = compute_visibility_factors(np.array(self.efficiency), np.array(model_efficiency))[for_povms]
        radius = compute_reciprocal(factor * self.lossless.target_g[index])
        return float(radius) if radius < self.evidence.positivity_radius[index] else np.inf

    def decide_state(self, index: int) -> None:
        """Search both sides for one state that is still undecided."""
        evidence, form = self.evidence, self.lossless.form[[index]]
        search = start_search(form, self.efficiency)
        radius, may_steer = (
            self.compute_required_radius(index, search.efficiency, False),
            self.may_steer[index],
        )
        while not self.propose_model(index, search, radius):
            if may_steer and self.propose_witness(index, form, search):
                self.search_robust_witness(index)
                return
            if search.is_finished or not (search.may_reach(radius) or (may_steer and search.estimate < 1)):
                # The reason of an undecided state says which side its best estimate is on, or gives the bracket.
                if evidence.lower[index] < 1:
                    propose_model(evidence, index, form, search, 1.001, evidence.lower[index])
                if evidence.lower[index] < 1 and not (may_steer and search.estimate < 1):
                    evidence.add_lossy_witness(index, build_lossy_witness(form, search.build_witness()))
                return
            search.improve()

    def search_robust_witness(self, index: int) -> None:
        """If the violation is smaller than the errors, search again for the state with the equivalent noise."""
        for _ in range(_NOISE_ROUND_COUNT):
            if self.steering_settings[index] or not self.equivalent_noise[index]:
                return
            form = self.get_form(np.array([index]))
            search = start_search(form, self.efficiency)
            while not self.propose_witness(index, form, search):
                if search.is_finished or search.estimate >= 1:
                    return
                search.improve()

    def search_povm_model(self, index: int) -> None:
        """For an unsteerable state, a model that covers all POVMs: at twice the efficiency, or else at the same."""
        for efficiency in dict.fromkeys(
            min(multiple * self.efficiency, MAX_EFFICIENCY) for multiple in (2, 1)
        ):
            radius = self.compute_required_radius(index, efficiency, True)
            if radius == np.inf or efficiency < MIN_EFFICIENCY:
                continue
            search = start_search(self.lossless.form[[index]], efficiency)
            while not (is_proved := self.propose_model(index, search, radius)):
                if search.level_count == _POVM_LEVEL_COUNT or not search.may_reach(radius):
                    break
                search.improve()
            if is_proved:
                return

    def reduce_setting_count(self, index: int) -> None:
        """Merge the settings of a witness, down to the fewest whose violation still exceeds the errors."""
        form, witness = self.many_setting_witnesses[index]
        correlations = form.correlations[0]
        for m in _MERGED_SETTING_COUNTS:
            if self.min_settings[index] <= m < self.steering_settings[index]:
                merged = optimize_witness(
                    merge_settings(witness, correlations, m), correlations, self.efficiency
                )
                if merged.compute_g(correlations, self.efficiency) > 1:
                    self.add_witness(index, form, merged)


def search_with_loss(lossless: SearchState, efficiency: float, is_verdict_only: bool) -> LossyEvidence:
    """The evidence at this efficiency, for states that have been through the stages without loss.

    `is_verdict_only` omits the searches that could only lower `settings` or prove `all_povms`.
    """
    stages = _LossyStages(lossless, efficiency)
    evidence, has_correlations = stages.evidence, lossless.form.t.any(axis=1)
    stages.search_few_settings(np.flatnonzero(stages.may_steer), _CHEAP_SETTING_COUNT)
    for index in np.flatnonzero(
        (stages.steering_settings == 0) & ~stages.is_unsteerable() & has_correlations
    ).tolist():
        evidence.add_lossy_witness(index, build_single_setting_witness(lossless.form[[index]]))
        may_get_model = stages.compute_required_radius(index, efficiency, False) < np.inf
        if efficiency >= MIN_EFFICIENCY and (evidence.lower[index] < 1 or may_get_model):
            stages.decide_state(index)
    if not is_verdict_only:
        for index in np.flatnonzero(
            stages.is_unsteerable() & ~stages.is_unsteerable(True) & has_correlations
        ).tolist():
            stages.search_povm_model(index)
        stages.search_few_settings(
            np.array(list(stages.many_setting_witnesses), np.int64), _MAX_SEESAW_SETTINGS
        )
        for index in stages.many_setting_witnesses:
            stages.reduce_setting_count(index)
    return evidence
