"""The search stages of `classify`, cheapest first. Each yields certificates, which update the `SearchState`."""

from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

import numpy as np

from eprsteer.arrays import Bools, Ints
from eprsteer.certificates.evidence import POVM_VISIBILITY, Certificate, Ensemble, Witnesses
from eprsteer.certificates.uniform_ensemble import compute_uniform_g
from eprsteer.search.contacts import search_around_contacts
from eprsteer.search.multistart import optimize_active_states
from eprsteer.search.radius.bracket import Bracket
from eprsteer.search.radius.ensemble import EnsembleSearch
from eprsteer.states.canonical import CanonicalForm
from eprsteer.states.settings import MAX_FEW_SETTINGS
from eprsteer.verdicts.proposals import build_witnesses, grow_ensembles, narrow_bracket
from eprsteer.verdicts.reduction import MAX_REDUCED_SETTINGS, propose_fewer_settings
from eprsteer.verdicts.search_state import SearchState, add_white_noise

_MAX_SEARCH_GAIN = 0.015  # in g, of the best 8 settings over `estimated_g`
_SMALL_ENSEMBLE_RESOLUTION = 3e-3  # of the ensembles that are tried before any witness with many settings
_POVM_RESOLUTION = 6e-3  # the same, where only `all_povms` depends on it
_FINAL_RESOLUTION = 3e-4  # at which a state is left undecided
_COARSE_RESOLUTION = 0.02  # the same, for a state that cannot be proved steerable
_WITNESS_RESOLUTION = 1.2e-3  # the same for the witness, if even the largest would be insufficient
_CONTACT_TOLERANCE = 1e-6  # in g
_CONTACT_SETTING_COUNTS = (24, 48)
# Each round finds a more robust witness, which changes the noise for the next; a third rarely helps.
_NOISE_ROUND_COUNT = 2


def _add_equivalent_noise(search_state: SearchState, indices: Ints) -> CanonicalForm:
    """The states mixed with white noise that reduces a violation as much as their errors do, in canonical form."""
    return add_white_noise(search_state.evidence.states.rho[indices], search_state.equivalent_noise[indices])


def _needs_more_settings(search_state: SearchState, indices: Ints, m: int) -> Bools:
    """Whether m settings could lower each state's count."""
    settings = search_state.steering_settings[indices]
    return np.asarray(search_state.may_steer[indices] & ((settings == 0) | (settings > m)))


def _optimize_per_setting_count(
    search_state: SearchState, indices: Ints, form: CanonicalForm
) -> Iterator[Witnesses]:
    """The best witnesses for m = 2..8, for the states that still need more settings."""
    for rows, result in optimize_active_states(
        form, MAX_FEW_SETTINGS, lambda rows, m: _needs_more_settings(search_state, indices[rows], m)
    ):
        if result.directions.shape[1] > 1:
            yield build_witnesses(form[rows], result, indices[rows])


def search_few_settings(search_state: SearchState, promising: bool = True) -> Iterator[Certificate]:
    """Up to 8 settings, for the states whose estimated g is near or above 1 (`promising`), or for the others."""
    indices = search_state.find_undecided()
    indices = indices[(search_state.estimated_g[indices] > 1 - _MAX_SEARCH_GAIN) == promising]
    if not search_state.known_witnesses:
        yield from _optimize_per_setting_count(search_state, indices, search_state.form[indices])
    for m, known in enumerate(search_state.known_witnesses[: MAX_FEW_SETTINGS - 1], start=2):
        if len(indices := indices[_needs_more_settings(search_state, indices, m)]):
            yield known.select(indices)


def _search_small_ensemble(search_state: SearchState, index: int) -> Iterator[Ensemble]:
    """Ensembles for all POVMs if the estimated g allows that, and otherwise for projective measurements."""
    form, target_g = search_state.form[index : index + 1], search_state.target_g[index]
    search, targets = EnsembleSearch(form.correlations[0]), [(target_g, _SMALL_ENSEMBLE_RESOLUTION)]
    search_state.ensemble_searches[index] = search
    if search_state.may_hold_for_povms(index):
        targets.insert(0, (POVM_VISIBILITY * target_g, _POVM_RESOLUTION))
    for g, min_resolution in targets:
        for ensemble in grow_ensembles(g, form, search, index, search_state.traces[index], min_resolution):
            yield ensemble
            if search_state.has_ensemble(index, g):
                return


def search_small_ensembles(search_state: SearchState) -> Iterator[Certificate]:
    """Interleave the states' searches, so that the checker verifies their ensembles in batches."""
    indices = filter(search_state.may_get_ensemble, search_state.find_undecided().tolist())
    for ensembles in zip_longest(*(_search_small_ensemble(search_state, index) for index in indices)):
        yield list(filter(None, ensembles))


def propose_uniform_ensembles(search_state: SearchState) -> Iterator[Certificate]:
    """One cloud. Its closed form resolves margins that are too small for the check of any other ensemble."""
    if len(indices := search_state.find_undecided()):
        states = search_state.evidence.states[indices]
        bounds = compute_uniform_g(states.theta, states.safety_factor)
        yield [
            Ensemble(index, marginal[:1], marginal[None, 1:] / marginal[0], 1 / g, clouds=True)
            for index, marginal, g in zip(indices.tolist(), states.theta[:, 0], bounds, strict=True)
            if g < search_state.target_g[index]
        ]


def search_few_robust_settings(search_state: SearchState) -> Iterator[Certificate]:
    """Up to 8 settings, optimized against noise, where the violation found is smaller than the errors."""
    for _ in range(_NOISE_ROUND_COUNT):
        indices = np.flatnonzero(search_state.equivalent_noise > 0)
        yield from _optimize_per_setting_count(
            search_state, indices, _add_equivalent_noise(search_state, indices)
        )


def _narrow_until_decided(
    search_state: SearchState, index: int, form: CanonicalForm, target_g: float
) -> Iterator[Certificate]:
    """Narrow the bracket of one state. With `target_g` = 0, search only for a witness for the state with noise."""
    if not form.t.any():
        return
    noise = search_state.equivalent_noise[index]
    known = 0 if noise else search_state.estimate_g(index)

    def get_targets(bracket: Bracket) -> tuple[float, float] | None:
        ensemble, witness = bracket.ensemble, bracket.witness
        no_ensemble = max(known, witness.estimate, 1e-9) > target_g
        cannot_steer = ensemble.bound < 1 if noise else search_state.evidence.lower[index] >= 1
        if no_ensemble and cannot_steer:
            return None
        is_unresolvable = witness.resolution < _WITNESS_RESOLUTION and not witness.may_reach(
            1, ensemble.estimate
        )
        # An ensemble whose margin is below the errors still shows that the best estimate is unsteerable.
        below = 1.0 if no_ensemble and not noise else target_g
        return None if is_unresolvable else (below, 1.0)

    # A resolution far below the state's errors would not change the verdict.
    min_resolution = max(
        _FINAL_RESOLUTION if search_state.may_steer[index] else _COARSE_RESOLUTION,
        (noise or 1 - target_g) / 10,
    )
    search = None if noise else search_state.ensemble_searches.get(index)
    for certificate in narrow_bracket(
        form, index, search_state.traces[index], min_resolution, get_targets, search
    ):
        if isinstance(certificate, Witnesses) or not noise:
            yield certificate
        more_noise = search_state.equivalent_noise[index] > 1.05 * noise
        if search_state.steering_settings[index] or search_state.has_ensemble(index, target_g) or more_noise:
            return


def narrow_critical_radius(search_state: SearchState) -> Iterator[Certificate]:
    """Witnesses with many settings and large ensembles, for each undecided state."""
    for index in search_state.find_undecided().tolist():
        # Where the errors rule out both verdicts, the reason still says which side the best estimate is on.
        is_relevant = search_state.may_steer[index] or search_state.estimate_g(index) < 1
        side_is_open = is_relevant and search_state.evidence.lower[index] < 1
        if not search_state.equivalent_noise[index] and (
            side_is_open or search_state.may_get_ensemble(index)
        ):
            yield from _narrow_until_decided(
                search_state, index, search_state.form[[index]], search_state.target_g[index]
            )


def search_contact_settings(search_state: SearchState) -> Iterator[Certificate]:
    """For exact states that one setting takes to the boundary. Any error would exceed these settings' violation."""
    on_boundary = (np.abs(search_state.evidence.proof.g - 1) < _CONTACT_TOLERANCE) & (
        search_state.target_g > 1 - _CONTACT_TOLERANCE
    )
    for index in np.intersect1d(
        search_state.find_undecided(), np.flatnonzero(on_boundary & search_state.may_steer)
    ):
        form = search_state.form[[index]]
        for m in _CONTACT_SETTING_COUNTS:
            if not search_state.steering_settings[index]:
                yield build_witnesses(
                    form, search_around_contacts(form.correlations[0], m), np.array([index])
                )


def search_many_robust_settings(search_state: SearchState) -> Iterator[Certificate]:
    """More than 8 settings, optimized against noise, where the violation found is smaller than the errors."""
    for index in search_state.find_undecided().tolist():
        last_noise = 0.0
        for _ in range(_NOISE_ROUND_COUNT):
            if (
                not search_state.steering_settings[index]
                and search_state.equivalent_noise[index] > last_noise
            ):
                last_noise = search_state.equivalent_noise[index]
                yield from _narrow_until_decided(
                    search_state, index, _add_equivalent_noise(search_state, np.array([index])), 0.0
                )


def reduce_setting_counts(search_state: SearchState) -> Iterator[Certificate]:
    """Lower each count above 8 to the fewest whose witness still exceeds the errors."""
    counts = search_state.steering_settings
    for index in np.flatnonzero((counts > MAX_FEW_SETTINGS + 1) & (counts <= MAX_REDUCED_SETTINGS)).tolist():
        indices, initial_count = np.array([index]), counts[index]
        form = _add_equivalent_noise(search_state, indices)
        for measurements in propose_fewer_settings(form, search_state.many_setting_witnesses[index]):
            yield build_witnesses(form, measurements, indices)
            if counts[index] < initial_count:
                break
    for m, known in enumerate(
        search_state.known_witnesses[MAX_FEW_SETTINGS - 1 :], start=MAX_FEW_SETTINGS + 1
    ):
        if len(indices := np.flatnonzero(_needs_more_settings(search_state, np.arange(len(counts)), m))):
            yield known.select(indices)


STAGES = (
    search_few_settings,
    search_small_ensembles,
    propose_uniform_ensembles,
    search_few_robust_settings,
    narrow_critical_radius,
    partial(search_few_settings, promising=False),
    search_contact_settings,
    search_many_robust_settings,
    reduce_setting_counts,
)
