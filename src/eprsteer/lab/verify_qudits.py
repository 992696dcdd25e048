"""The check of each part in `results/qudit_parts.py` that makes claims. It takes states that one party steers."""

from collections.abc import Callable

import xarray as xr

from eprsteer.certificates.given_measurements import Checks, check_bracket_claims, prove_terms
from eprsteer.certificates.measures.incompatibility import get_incompatibility_measure
from eprsteer.certificates.measures.registry import get_measure
from eprsteer.certificates.qudit_results import read_assemblages
from eprsteer.certificates.qudit_verdicts import check_best_visibility, check_decision, check_directions
from eprsteer.certificates.schmidt_number import compute_schmidt_number
from eprsteer.certificates.tripartite import check_tripartite
from eprsteer.errors import InputError
from eprsteer.results import qudit_parts
from eprsteer.results.schema import Part
from eprsteer.results.variables import read_floats


def _check_bracket(result: xr.Dataset, steerer: str) -> Checks:
    name, assemblages = result.attrs["measure"], read_assemblages(result, steerer)
    is_for_povms = qudit_parts.QUANTIFY_INCOMPATIBILITY.is_kind_of(result)
    measure = get_incompatibility_measure(name) if is_for_povms else get_measure(name)
    if qudit_parts.QUDIT_VISIBILITY.is_kind_of(result) and name != "visibility":
        raise InputError(f"the attribute measure of a visibility must be 'visibility', got {name!r}")
    if not qudit_parts.MODEL.is_declared_in(result):
        from eprsteer.verdicts.recompute import assign_models  # a solver proposes them again

        result = assign_models(result, measure, assemblages, "component")
    return check_bracket_claims(result, measure, assemblages, "component")


def _check_schmidt_number(result: xr.Dataset, steerer: str) -> Checks:
    assemblages = read_assemblages(result, steerer)
    proved, terms = prove_terms(result, get_measure("robustness"), assemblages, "component")
    number, claimed = (
        read_floats(result, "schmidt_number", "state"),
        read_floats(result, "robustness", "state"),
    )
    return {
        "the assemblage": assemblages.valid,
        "robustness": claimed <= proved,
        "schmidt_number": number <= compute_schmidt_number(proved, terms),
    }


QUDIT_CHECKS: dict[Part, Callable[[xr.Dataset, str], Checks]] = {
    qudit_parts.BRACKET: _check_bracket,
    qudit_parts.BEST: check_best_visibility,
    qudit_parts.DECISION: check_decision,
    qudit_parts.DIRECTIONS: lambda result, _: check_directions(result),
    qudit_parts.SCHMIDT_NUMBER: _check_schmidt_number,
    qudit_parts.TRIPARTITE: lambda result, _: check_tripartite(result),
}
