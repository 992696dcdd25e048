"""Convert search results in the canonical frame to certificates in the user's frame."""

from collections.abc import Callable, Iterator

import numpy as np

from eprsteer.arrays import Bools, Floats, Ints
from eprsteer.certificates.evidence import Certificate, Ensemble, Witnesses
from eprsteer.conic.formulations import ProjectiveFormulation
from eprsteer.search.multistart import SearchResult, align_directions
from eprsteer.search.radius.bracket import Bracket
from eprsteer.search.radius.ensemble import EnsembleSearch
from eprsteer.search.radius.witness import WitnessSearch, scale_to_feasibility
from eprsteer.states.canonical import CanonicalForm
from eprsteer.states.frames import transform_hidden_states, transform_witnesses

# Beyond this slack, the checker's rounding allowance can exceed its tolerance, so its own bounds are reported.
_MAX_WELL_CONDITIONED_SLACK = 1e-13
# The checker's rounding allowance is some multiple of the solver's slack. These are tried in turn.
_SLACK_MULTIPLES = (100, 1e3, 1e5)
# The checker's time falls as a bound is relaxed, but hardly beyond this fraction.
_MAX_RELAXATION = 0.02
_MIN_RELAXATION = 1.5e-4  # where no verdict depends on it
_CONE_SLACK = 0.01  # as a fraction of a witness's resolution


def is_ill_conditioned(slack: Floats) -> Bools:
    return slack > _MAX_WELL_CONDITIONED_SLACK


def build_witnesses(form: CanonicalForm, result: SearchResult, indices: Ints) -> Witnesses:
    """The witnesses of these states, whose canonical form is `form`."""
    dual = result.dual.copy()
    transform_witnesses(np.ascontiguousarray(form.bob), dual)
    return Witnesses(indices, result.directions @ form.alice.mT, dual[:, 1:], dual[:, 0])


def _build_many_setting_witness(form: CanonicalForm, search: WitnessSearch, index: int) -> Witnesses:
    """The search's witness with its directions, and with slack that saves the checker its finest subdivision."""
    dual = scale_to_feasibility(search.dual, _CONE_SLACK * search.resolution)
    return build_witnesses(
        form,
        align_directions(ProjectiveFormulation(len(dual) - 1), form.correlations, dual[None]),
        np.array([index]),
    )


def _propose_ensembles(
    form: CanonicalForm, search: EnsembleSearch, relaxation: float, index: int, trace: float
) -> Iterator[Ensemble]:
    """The search's ensemble with successively weaker bounds. The first is weaker by the fraction `relaxation`."""
    hidden = np.array([search.members[:, :4]], order="C")
    transform_hidden_states(np.ascontiguousarray(form.bob), np.array([trace]), hidden)
    weights, bloch = hidden[0, :, 0], hidden[0, :, 1:] / hidden[0, :, :1]
    for multiple in _SLACK_MULTIPLES:
        radius = 1 / (search.bound * (1 + relaxation + multiple * form.slack[0]))
        yield Ensemble(index, weights, bloch, radius, search.has_clouds)


def _propose_ensembles_below(
    target_g: float, form: CanonicalForm, search: EnsembleSearch, index: int, trace: float
) -> Iterator[Ensemble]:
    """Ensembles that should prove g < `target_g` for one state; none if the search has not reached it."""
    if search.reaches(target_g):
        yield from _propose_ensembles(
            form, search, min(_MAX_RELAXATION, (target_g / search.bound - 1) * 2 / 3), index, trace
        )


def grow_ensembles(
    target_g: float,
    form: CanonicalForm,
    search: EnsembleSearch,
    index: int,
    trace: float,
    min_resolution: float,
) -> Iterator[Ensemble]:
    """Improve an ensemble down to `min_resolution`, while it may prove g < `target_g` and the caller iterates."""
    while True:
        yield from _propose_ensembles_below(target_g, form, search, index, trace)
        if search.is_finished or search.resolution <= min_resolution or not search.may_reach(target_g):
            return
        search.improve(target_g)


def propose_best_ensembles(
    form: CanonicalForm, search: EnsembleSearch, index: int, trace: float
) -> Iterator[Ensemble]:
    """The search's ensemble, with nearly the best bound that it has."""
    relaxation = max(search.resolution / 4, _MIN_RELAXATION)
    search.tighten_bound(relaxation / 2)
    return _propose_ensembles(form, search, relaxation, index, trace)


def narrow_bracket(
    form: CanonicalForm,
    index: int,
    trace: float,
    min_resolution: float,
    get_targets: Callable[[Bracket], tuple[float, float] | None],
    search: EnsembleSearch | None = None,
) -> Iterator[Certificate]:
    """Narrow the bracket on one state's critical radius, down to `min_resolution`.

    At each step, `get_targets` returns the g below which an ensemble is proposed and the g above which a witness is,
    or None to stop. Unless the caller stops iterating, the best of both come last. `search` is resumed if given.
    """
    bracket = Bracket(form.correlations[0], search)
    ensemble, witness, proposed_g = bracket.ensemble, bracket.witness, 0.0
    min_resolution = max(min_resolution, _SLACK_MULTIPLES[0] * form.slack[0])
    while (targets := get_targets(bracket)) is not None:
        yield from (
            [proposal] for proposal in _propose_ensembles_below(targets[0], form, ensemble, index, trace)
        )
        if witness.estimate > max(proposed_g, targets[1]):
            proposed_g = witness.estimate
            yield _build_many_setting_witness(form, witness, index)
        if not bracket.narrow(*targets, min_resolution):
            break
    yield from ([proposal] for proposal in propose_best_ensembles(form, ensemble, index, trace))
    if witness.estimate > proposed_g:
        yield _build_many_setting_witness(form, witness, index)
