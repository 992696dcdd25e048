"""The public call for three qubits."""

from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.linalg import orth

from eprsteer.arrays import Floats
from eprsteer.certificates.evidence import validate_bounds
from eprsteer.certificates.tripartite import TOLERANCE, TripartiteProblem
from eprsteer.conic.dense import solve_columns
from eprsteer.conic.dense_operator import create_dense_operator
from eprsteer.conic.program import ProgramBatch, StoppingCriteria
from eprsteer.errors import InputError
from eprsteer.parallel import map_chunks
from eprsteer.results import qudit_parts
from eprsteer.results.dataset import create_result
from eprsteer.results.qudit_parts import build_complex_variable
from eprsteer.states.effects import build_effects
from eprsteer.states.hermitian import to_operators
from eprsteer.states.measurements import parse_measurements
from eprsteer.states.qudits import parse_states
from eprsteer.states.tripartite import build_partial_transpose, validate_scenario
from eprsteer.states.visibility import compute_reciprocal, compute_witnessed_visibility
from eprsteer.verdicts.convergence import warn_unconverged

_CENTERINGS = (0.0, 0.3)  # tried in turn


class _Bracket(NamedTuple):
    g_lower: float
    g_upper: float
    witness: Floats
    transposed_witness: Floats
    hidden_states: Floats
    model_visibility: float


def _compute_bracket(problem: TripartiteProblem, centering: float) -> _Bracket:
    """Minimize g subject to Z = σ + (g − 1) · noise.

    Row 0 is the mean over the settings of Bob's marginal, and the next rows span the rest of the members, orthogonally
    to the noise. Each PPT hidden state has one more row, which equates it to the transpose of one more cone.
    """
    (responses, is_ppt, noise_weights, used), (settings, _, dimension) = problem.scenario, problem.shape
    noise, link_count = problem.noise[:, :1], int(is_ppt.sum())
    centered = responses.T - noise * (noise.T @ responses.T) / np.vdot(noise, noise)
    rows = np.vstack([np.full(len(noise), 1 / settings), orth(centered, 1e-3 / len(responses) ** 0.5).T])
    columns = np.block(
        [
            [rows @ responses.T, np.zeros((len(rows), link_count))],
            [-1.0 * (np.flatnonzero(is_ppt)[:, None] == np.arange(len(is_ppt))), np.eye(link_count)],
        ]
    )
    c, center = np.zeros((2, 1, len(columns), dimension))
    c[0, : len(rows)], c[0, 0, 0] = rows @ problem.sigma, 0
    center[0, 0, 0], center[0, len(rows) :, 0] = 1, columns[0, : len(is_ppt)][is_ppt] / 2
    unused = np.empty(0)
    penalty = np.full((1, len(columns), 1), min(1e4, 1 / noise_weights.min()))
    transpose = build_partial_transpose(dimension)
    solution = solve_columns(
        create_dense_operator(columns, np.tile(transpose, (link_count, 1, 1)), 1),
        ProgramBatch(c, unused, unused, penalty, center, unused, unused, unused),
        1,
        StoppingCriteria(TOLERANCE / 4, max_steps=100, centering=centering),
    )
    visibility, terms = (
        1 / solution.g_upper[0],
        (rows.T @ solution.dual[0, : len(rows)]).reshape(problem.shape),
    )
    transposed_terms, hidden_states = np.zeros((2, len(used), dimension))
    transposed_terms[np.flatnonzero(used)[is_ppt]] = solution.dual[0, len(rows) :] @ transpose
    hidden_states[used] = visibility * solution.primal[0, : len(responses)]
    return _Bracket(
        problem.prove_lower_bound(terms, transposed_terms),
        problem.prove_upper_bound(hidden_states, visibility),
        terms,
        transposed_terms,
        hidden_states,
        visibility,
    )


def quantify_tripartite(rho: Any, measurements: Any, genuine: bool = False) -> xr.Dataset:
    """Bracket the largest w at which wρ + (1 − w) I/8 has a local model, for states (..., 8, 8) of three qubits.

    `measurements` is a list with the directions (m, 3) or effects (m, k, 2, 2) of one or two untrusted parties, from
    the left. The other qubits are trusted. `upper` < 1 proves that ρ is not fully separable. With `genuine`, which
    takes one untrusted party, it proves genuine tripartite entanglement (Cavalcanti et al., Nat. Commun. 6, 7941).

    Returns `lower`, `upper` and `converged` over `state`. The certificates are the model `hidden_states`, and the
    inequality `witness` with `transposed_witness`.

    >>> import eprsteer, numpy as np
    >>> ghz, xyz = eprsteer.make_state("ghz"), np.eye(3)
    >>> [round(quantify_tripartite(ghz, parties).upper.item(), 4) for parties in ([xyz, xyz], [xyz])]
    [0.4286, 0.2612]
    """
    if not isinstance(measurements, list | tuple) or len(measurements) not in (1, 2):
        raise InputError(
            "measurements must be a list with the directions or effects of one or two untrusted parties"
        )
    if not isinstance(genuine, bool | np.bool_):
        raise InputError(f"genuine must be True or False, got {genuine!r}")
    matrices, batch = parse_states(rho, 8)
    effects = [build_effects(parse_measurements(each, 1, batch), lossy=False) for each in measurements]
    validate_scenario([each.shape[1:3] for each in effects], genuine)

    def bracket_state(chunk: slice) -> _Bracket:
        problem = TripartiteProblem(matrices[chunk.start], [each[chunk.start] for each in effects], genuine)
        brackets = []
        for centering in _CENTERINGS:
            brackets.append(_compute_bracket(problem, centering))
            if brackets[-1].g_upper - brackets[-1].g_lower <= TOLERANCE:
                break
        return min(brackets, key=lambda bracket: bracket.g_upper - bracket.g_lower)

    g_lower, g_upper, witness, transposed, hidden_states, visibility = map(
        np.array, zip(*map_chunks(bracket_state, len(matrices), 1, "tripartite"), strict=True)
    )
    lower, upper = compute_reciprocal(g_upper), compute_witnessed_visibility(g_lower)
    validate_bounds(lower, upper)
    warn_unconverged(
        "visibility", "converged", converged := g_upper - g_lower <= TOLERANCE, lower, upper, TOLERANCE
    )
    variables = {
        "lower": ("state", lower),
        "upper": ("state", upper),
        "converged": ("state", converged),
        "genuine": ("state", np.full(len(lower), genuine)),
        "witness": (qudit_parts.JOINT_DIMENSIONS, witness),
        "transposed_witness": (("state", "strategy", "component"), transposed),
        "hidden_states": (("state", "strategy", "component"), hidden_states),
        "model_visibility": ("state", visibility),
        "rho": build_complex_variable(qudit_parts.MATRIX_DIMENSIONS, matrices.copy()),
        "effects": build_complex_variable(qudit_parts.EFFECT_DIMENSIONS, to_operators(effects[0])),
    }
    if len(effects) == 2:
        variables["second_effects"] = build_complex_variable(
            qudit_parts.SECOND_EFFECT_DIMENSIONS, to_operators(effects[1])
        )
    return create_result(qudit_parts.QUANTIFY_TRIPARTITE, variables, "alice")
