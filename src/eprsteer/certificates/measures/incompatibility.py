"""The measures of incompatibility: those of steering for the assemblage E/d, whose components are those of the effects.

A hidden state is then an effect of the parent POVM, over d. So for the weight and the robustness, Σz must be
proportional to the identity. The visibility has that constraint already.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.assemblages import Assemblages
from eprsteer.certificates.local_model import LocalModel, sum_hidden_states
from eprsteer.certificates.measures import robustness, visibility, weight
from eprsteer.certificates.measures.interface import Measure, Program
from eprsteer.certificates.spectra import compute_max_eigenvalue, make_identity
from eprsteer.errors import InputError


@dataclass(frozen=True)
class _ParentPovmMeasure:
    base: Any
    slack_sign: int
    uses_filter: bool = False
    fixes_marginal: bool = True

    def formulate_program(self, sigma: Floats, probabilities: Floats, trace: Floats) -> Program:
        program: Program = self.base.formulate_program(sigma, probabilities, trace)
        return program

    def compute_lower_bound(self, assemblages: Assemblages, offset: Floats, terms: Floats) -> Floats:
        """The traceless part of the offset adds nothing to y·Σz."""
        return np.asarray(self.base.compute_lower_bound(assemblages, offset, terms, fixes_marginal=True))

    def compute_upper_bound(self, assemblages: Assemblages, model: LocalModel) -> Floats:
        """One more effect, with random outcomes, completes the parent POVM."""
        _, total, rounding = sum_hidden_states(assemblages, model.hidden_states, model.strategies)
        remainder = compute_max_eigenvalue(total)[:, None] * make_identity(total) - total
        completed = model._replace(
            hidden_states=np.concatenate([model.hidden_states, remainder[:, None]], axis=1),
            strategies=np.pad(model.strategies, ((0, 0), (0, 1), (0, 0)), constant_values=-1),
        )
        bound = self.base.compute_upper_bound(assemblages, completed) + total.shape[1] * rounding
        return np.asarray(bound.clip(max=1) if self.slack_sign > 0 else bound)


_MEASURES: dict[str, Measure] = {
    "visibility": visibility,
    "weight": _ParentPovmMeasure(weight, weight.slack_sign),
    "robustness": _ParentPovmMeasure(robustness, robustness.slack_sign),
}


def get_incompatibility_measure(name: object) -> Measure:
    if not (isinstance(name, str) and name in _MEASURES):
        raise InputError(f"measure must be one of {', '.join(_MEASURES)}, got {name!r}")
    return _MEASURES[name]
