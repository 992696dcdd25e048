"""The bounds on g = 1/w that certificates prove for three qubits, where wρ + (1 − w) I/8 has a local model."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes, Floats
from eprsteer.certificates.algebra import CLAIM_TOLERANCE, EPSILON, compute_norms
from eprsteer.certificates.assemblages import compute_violations
from eprsteer.certificates.given_measurements import Checks, is_lower_bound_proved, is_upper_bound_proved
from eprsteer.certificates.local_model import raise_into_cone
from eprsteer.certificates.qudit_results import read_effects
from eprsteer.certificates.qudit_states import QuditStates
from eprsteer.certificates.spectra import compute_negativity, make_identity
from eprsteer.errors import InputError
from eprsteer.results import qudit_parts
from eprsteer.results.variables import read_floats
from eprsteer.states.tripartite import (
    build_partial_transpose,
    build_scenario,
    combine_effects,
    validate_scenario,
)
from eprsteer.states.visibility import compute_reciprocal
from eprsteer.tolerances import VALID_STATE

TOLERANCE = 1e-6  # of a converged bracket on g


class TripartiteProblem:
    """One state (8, 8), with each untrusted party's effects (m, k, 4)."""

    def __init__(
        self, rho: Complexes, parties: Sequence[Floats], genuine: bool, safety_factor: float = 2
    ) -> None:
        dims = 2 ** len(parties), 8 // 2 ** len(parties)
        assemblages = QuditStates.from_matrices(rho[None], dims, safety_factor).measure(
            combine_effects(parties)[None]
        )
        self.shape, self.scenario = assemblages.sigma.shape[1:], build_scenario(parties, genuine)
        self.sigma = assemblages.sigma.reshape(-1, dims[1] ** 2)
        self.noise = assemblages.noise_probabilities.reshape(-1, 1) * make_identity(self.sigma)
        violation = max(compute_violations(each[None], np.eye(1, 4))[0] for each in parties)
        self.valid = bool(assemblages.valid[0] and violation <= 20 * VALID_STATE)
        # Of a member. The constant covers the effects that count as zero.
        self._error = assemblages.imprecision[0] + safety_factor * (1e-13 + len(self.sigma) * EPSILON)

    def prove_lower_bound(self, terms: Floats, transposed_terms: Floats) -> float:
        """An inequality Σ F·σ ≥ 0 holds if each hidden state's ΣF is P + Q^Γ, with Q = 0 unless it is PPT."""
        responses, is_ppt, _, used = self.scenario
        terms = terms.reshape(self.sigma.shape)
        transposed = (
            raise_into_cone(transposed_terms[used]) * is_ppt[:, None] @ build_partial_transpose(self.shape[2])
        )
        # The hidden states' traces add up to at most the number of settings.
        shortfall = self.shape[0] * compute_negativity(responses @ terms - transposed).max()
        error = self._error * (np.abs(terms).sum() + self.shape[0] * np.abs(transposed).sum(axis=1).max())
        on_noise, on_state = np.vdot(terms, self.noise), np.vdot(terms, self.sigma)
        at_zero = on_noise + shortfall + error
        return float(np.fmax((on_noise - on_state - error) / at_zero, 0)) if at_zero > 0 else 0.0

    def prove_upper_bound(self, hidden_states: Floats, visibility: float) -> float:
        """The residual is spread over the hidden states, and a share of the noise's model makes them positive again."""
        responses, is_ppt, noise_weights, used = self.scenario
        target, inverse = (
            visibility * (self.sigma - self.noise) + self.noise,
            np.linalg.pinv(responses.T, 1e-10),
        )
        corrected = hidden_states[used] + inverse @ (target - responses.T @ hidden_states[used])
        rounding = (len(corrected) + self.shape[2]) * EPSILON * np.abs(corrected).sum(axis=0).max()
        residual = (
            2 * compute_norms(target - responses.T @ corrected).max() + visibility * self._error + rounding
        )
        transposed = corrected @ build_partial_transpose(self.shape[2])
        negativity = np.maximum(compute_negativity(corrected), is_ppt * compute_negativity(transposed))
        share = ((negativity + np.abs(inverse).sum(axis=1) * residual) / noise_weights).max()
        return float((1 + share) / visibility) if visibility > 0 and np.isfinite(share) else np.inf


def check_tripartite(result: xr.Dataset) -> Checks:
    effects = [read_effects(result)]
    if qudit_parts.SECOND_PARTY.is_declared_in(result):
        effects.append(read_effects(result, "second_effects", qudit_parts.SECOND_EFFECT_DIMENSIONS))
    rho = qudit_parts.read_complex(result, "rho", qudit_parts.MATRIX_DIMENSIONS)
    if rho.shape[1:] != (8, 8) or effects[0].shape[-1] != 4:
        raise InputError(
            f"variables 'rho' and 'effects' must be for three qubits, got the sizes {dict(result.sizes)}"
        )
    terms = read_floats(result, "witness", *qudit_parts.JOINT_DIMENSIONS)
    transposed, hidden = (
        read_floats(result, name, "state", "strategy", "component")
        for name in ("transposed_witness", "hidden_states")
    )
    lower, upper, visibility, converged, genuine = (
        read_floats(result, name, "state")
        for name in ("lower", "upper", "model_visibility", "converged", "genuine")
    )
    validate_scenario([each.shape[1:3] for each in effects], bool(genuine.any()))
    valid, g_lower, g_upper = np.zeros(len(rho), bool), np.zeros(len(rho)), np.full(len(rho), np.inf)
    for index in range(len(rho)):
        problem = TripartiteProblem(rho[index], [each[index] for each in effects], bool(genuine[index]), 1)
        if (
            problem.valid
            and terms.shape[1:] == problem.shape
            and hidden.shape[1] == len(problem.scenario.used)
        ):
            valid[index], g_lower[index] = True, problem.prove_lower_bound(terms[index], transposed[index])
            g_upper[index] = problem.prove_upper_bound(hidden[index], visibility[index])
    is_narrow = compute_reciprocal(lower) - compute_reciprocal(upper) <= TOLERANCE + CLAIM_TOLERANCE
    return {
        "the assemblage": valid,
        "lower": is_lower_bound_proved(lower, g_upper),
        "upper": is_upper_bound_proved(upper, g_lower),
        "converged": is_narrow | (converged == 0),
    }
