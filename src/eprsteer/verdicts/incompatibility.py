"""The public call for joint measurability."""

from typing import Any

import xarray as xr

from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.measures.incompatibility import get_incompatibility_measure
from eprsteer.results import qudit_parts
from eprsteer.results.dataset import create_result
from eprsteer.states.hermitian import to_operators
from eprsteer.states.measurements import parse_effect_sets
from eprsteer.verdicts.brackets import compute_bracket
from eprsteer.verdicts.quantify import compute_bracket_variables


def quantify_incompatibility(effects: Any, measure: str = "visibility") -> xr.Dataset:
    """Bracket how far a set of POVMs E (m, k, d, d), or each of a batch, is from being jointly measurable.

    Bloch directions (m, 3) stand for projective measurements on a qubit. With J any jointly measurable set:
    "visibility" is the largest η with J = ηE + (1 − η) Tr(E) I/d, and shows incompatibility if below 1;
    "weight" is the least w with (1 − w) J ≤ E, and "robustness" the least r with (1 + r) J ≥ E; both show it above 0.
    See Designolle, Farkas and Kaniewski, New J. Phys. 21, 113053.

    Returns `lower`, `upper` and `converged` over `state`, which counts the sets, with the certificates of `quantify`
    for the assemblage E/d. The `hidden_states` are the components of the parent POVM's effects.

    >>> import numpy as np
    >>> [round(quantify_incompatibility(np.eye(3), name).upper.item(), 5) for name in ("visibility", "robustness")]
    [0.57735, 0.26795]
    """
    definition, vectors = get_incompatibility_measure(measure), parse_effect_sets(effects)
    n, m, k, dimension = vectors.shape
    variables = compute_bracket_variables(
        measure,
        m,
        k,
        n,
        lambda chunk: compute_bracket(definition, Assemblages.from_members(vectors[chunk])),
        dimension,
        "component",
        definition,
    )
    variables["effects"] = qudit_parts.build_complex_variable(
        qudit_parts.EFFECT_DIMENSIONS, to_operators(vectors)
    )
    return create_result(qudit_parts.QUANTIFY_INCOMPATIBILITY, variables, "alice", measure=measure)
