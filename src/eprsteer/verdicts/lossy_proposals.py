"""Convert the results of the searches with loss, which are in the canonical frame, to certificates."""

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.certificates.lossy_evidence import LossyEvidence, LossyWitness
from eprsteer.certificates.lossy_models import ResponseModel
from eprsteer.search.loss.levels import LossySearch
from eprsteer.search.loss.witness import CanonicalWitness
from eprsteer.search.single_setting import compute_single_setting_dual
from eprsteer.states.canonical import CanonicalForm
from eprsteer.states.filter import compute_marginal_filters

# The checker's charge for the residuals, relative to the radius, is below this.
_RESIDUAL_CHARGE = 2.5e-4


def build_lossy_witness(form: CanonicalForm, witness: CanonicalWitness) -> LossyWitness:
    """The witness of one state with its best directions, in the user's frame."""
    gradients = witness.compute_gradients(form.correlations[0])
    lengths = np.linalg.norm(gradients, axis=1, keepdims=True)
    directions = np.where(lengths > 1e-100, gradients / lengths.clip(1e-100), [0.0, 0, 1])
    return LossyWitness(
        directions @ form.alice[0].T, witness.terms @ form.bob[0].T, form.bob[0] @ witness.offset
    )


def _find_contact(form: CanonicalForm) -> Floats:
    """The vector (1, u) that maximizes |a + Tu|, for one state."""
    return np.asarray(compute_single_setting_dual(form)[0, 0])


def build_single_setting_witness(form: CanonicalForm) -> LossyWitness:
    """The witness that states that a steered state is positive. It is the same at every efficiency."""
    return build_lossy_witness(
        form, CanonicalWitness(np.array([[_find_contact(form), np.zeros(4)]]), np.zeros(4))
    )


def start_search(form: CanonicalForm, efficiency: float) -> LossySearch:
    return LossySearch(form.correlations[0], efficiency, _find_contact(form))


def propose_model(
    evidence: LossyEvidence,
    index: int,
    form: CanonicalForm,
    search: LossySearch,
    target: float,
    min_radius: float,
) -> bool:
    """Refine the search's model towards the radius `target`. Return whether it is stored, as proving `min_radius`."""
    weights, bloch, polytope = search.build_model(target * (1 + _RESIDUAL_CHARGE))
    if polytope is None or polytope.inradius <= min_radius:
        return False
    # The canonical frame is that of Bob's filter, followed by a rotation.
    rotation = np.linalg.solve(compute_marginal_filters(evidence.states.theta[[index], 0])[0], form.bob[0])
    left, _, right = np.linalg.svd(rotation[1:, 1:])
    rotation = np.block([[np.eye(1, 4)], [np.zeros((3, 1)), left @ right]])
    model = ResponseModel(
        weights,
        bloch @ rotation[1:, 1:].T,
        polytope.vertices @ form.alice[0].T,
        polytope.scores @ rotation.T,
        polytope.facets,
    )
    return evidence.add_model(index, search.efficiency, model, min_radius)
