"""The bracket of `critical_radius` at an efficiency below 1."""

from collections import deque

import numpy as np

from eprsteer.certificates.evidence import Evidence
from eprsteer.certificates.lossy_evidence import LossyEvidence
from eprsteer.search.loss.levels import MIN_EFFICIENCY
from eprsteer.search.loss.witness import convert_dual
from eprsteer.search.multistart import optimize_per_setting_count
from eprsteer.states.canonical import CanonicalForm
from eprsteer.verdicts.lossy_proposals import (
    build_lossy_witness,
    build_single_setting_witness,
    propose_model,
    start_search,
)

_FEW_SETTING_COUNT = 3


def narrow_lossy_bracket(
    lossless: Evidence, form: CanonicalForm, efficiency: float, width: float, slack: float
) -> LossyEvidence:
    """The evidence for one state, with a bracket of `width` if the finest level reaches that.

    The caller widens both bounds on g by `slack`.
    """
    evidence = LossyEvidence(lossless, np.array([efficiency]))
    evidence.add_lossy_witness(0, build_single_setting_witness(form))

    def compute_target() -> float:
        """The least radius that completes the bracket."""
        lower = 1 / max(evidence.proof.g[0] - slack, 1e-300) - width
        return float(1 / max(1 / lower - slack, 1e-300)) if lower > 0 else 0.0

    if evidence.lower[0] >= compute_target() or efficiency < MIN_EFFICIENCY or not form.t.any():
        return evidence
    if _FEW_SETTING_COUNT * efficiency > 1:
        (best,) = deque(optimize_per_setting_count(form, _FEW_SETTING_COUNT, efficiency=efficiency), 1)
        evidence.add_lossy_witness(0, build_lossy_witness(form, convert_dual(best.dual[0], efficiency)))
    search = start_search(form, efficiency)
    while True:
        factor = search.efficiency / efficiency
        # A level that is far too coarse serves only to place the next one's points.
        if search.is_finished or search.resolution * search.estimate < 3 * width:
            if search.estimate * factor < compute_target() + width / 2:
                evidence.add_lossy_witness(0, build_lossy_witness(form, search.build_witness()))
            target = compute_target() / factor
            if evidence.lower[0] < compute_target() and (
                search.is_finished or search.estimate * (1 + search.resolution / 4) > target
            ):
                propose_model(evidence, 0, form, search, target, evidence.lower[0] / factor)
        if search.is_finished or evidence.lower[0] >= compute_target():
            return evidence
        search.improve()
