"""The parts and kinds of results for parties of any dimension, for three parties, and for measurements.

Along `component`, a Hermitian matrix is expanded in the basis of `states/hermitian.py`.
"""

from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Complexes
from eprsteer.results import parts
from eprsteer.results.schema import Kind, Part, Role, Variable
from eprsteer.results.variables import read_floats
from eprsteer.states.effects import build_effects
from eprsteer.states.hermitian import to_operators
from eprsteer.states.qudits import QuditMeasurements

_input, _certificate, _claim, _estimate, _description = (partial(Variable, role) for role in Role)

MATRIX_DIMENSIONS = ("state", "ket", "bra")
EFFECT_DIMENSIONS = ("state", "setting", "effect", "effect_ket", "effect_bra")
SECOND_EFFECT_DIMENSIONS = ("state", "second_setting", "second_effect", "effect_ket", "effect_bra")
JOINT_DIMENSIONS = ("state", "joint_setting", "joint_outcome", "component")
DECOMPOSITION_DIMENSIONS = {
    "family_factor": ("state", "family", "ket", "bra"),
    "steerer_kets": ("state", "product", "effect_ket"),
    "steered_kets": ("state", "product", "steered_ket"),
}
MEMBER_DIMENSIONS = ("state", "setting", "outcome", "component")
_MATRIX, _EFFECTS = (" ".join((*dims, "complex")) for dims in (MATRIX_DIMENSIONS, EFFECT_DIMENSIONS))
_MEMBERS, _PARTY = " ".join(MEMBER_DIMENSIONS), {"steering_party": parts.STATE.variables["steering_party"]}


def build_complex_variable(dims: tuple[str, ...], values: Complexes) -> xr.Variable[Any, Any]:
    """A real variable with a trailing dimension `complex`."""
    return xr.Variable(
        (*dims, "complex"), values.astype(np.complex128, copy=False)[..., None].view(np.float64)
    )


def read_complex(result: xr.Dataset, name: str, dims: tuple[str, ...]) -> Complexes:
    return np.ascontiguousarray(read_floats(result, name, *dims, "complex")).view(np.complex128)[..., 0]


def build_measured_variables(given: QuditMeasurements) -> dict[str, Any]:
    """The variables of STATE and MEASUREMENTS."""
    count, effects = len(given.rho), to_operators(build_effects(given.measured, lossy=False))
    return {
        "rho": build_complex_variable(MATRIX_DIMENSIONS, given.rho.copy()),
        "effects": build_complex_variable(
            EFFECT_DIMENSIONS, np.broadcast_to(effects, (count, *effects.shape[1:]))
        ),
        "efficiency": (
            ("state", "setting"),
            np.broadcast_to(given.measured.efficiency, (count, effects.shape[1])),
        ),
    }


STATE = Part(
    "qudit_state", {"rho": _input(float, _MATRIX, "the state, in the order of the parties given")} | _PARTY
)
MEASUREMENTS = Part(
    "qudit_measurements",
    {
        "effects": _input(float, _EFFECTS, "the steering party's E_a|x, before loss"),
        "efficiency": _input(float, "state setting", "the detection efficiencies"),
    },
)
ASSEMBLAGE = Part("qudit_assemblage", {"assemblage": _input(float, _MEMBERS, "Tr σ_a|x B_i")} | _PARTY)
TERMS = Part(
    "qudit_terms",
    {
        "witness": _certificate(float, _MEMBERS, "the terms F_a|x"),
        "offset": _certificate(float, "state component", "the witness's offset"),
    },
)
BRACKET = Part("qudit_bracket", parts.BOUNDS.variables | parts.CONVERGENCE.variables, ("measure",))
MODEL = Part(
    "qudit_model",
    parts.MODEL.variables | {"hidden_states": _certificate(float, "state strategy component", "z_λ")},
)
POVMS = Part("povms", {"effects": _input(float, _EFFECTS, "E_a|x")} | _PARTY)
SCHMIDT_NUMBER = Part(
    "schmidt_number",
    {
        "schmidt_number": _claim(int, "state", "the lower bound for every state with this assemblage"),
        "robustness": _claim(float, "state", "a lower bound, for the settings that the witness uses"),
    },
)
TRIPARTITE = Part(
    "tripartite",
    BRACKET.variables
    | {
        "effects": _input(float, _EFFECTS, "the left party's E_a|x"),
        "genuine": _input(bool, "state", "whether the model may be entangled across any one cut"),
        "witness": _certificate(
            float, " ".join(JOINT_DIMENSIONS), "the terms F; a pair's index is row-major"
        ),
        "transposed_witness": _certificate(float, "state strategy component", "Q ≥ 0 with ΣF ≥ Q^Γ, or 0"),
        "hidden_states": MODEL.variables["hidden_states"],
        "model_visibility": MODEL.variables["model_visibility"],
    },
)
SECOND_PARTY = Part(
    "second_party",
    {
        "second_effects": _input(
            float, " ".join((*SECOND_EFFECT_DIMENSIONS, "complex")), "the middle party's E_b|y"
        )
    },
)
DIRECTIONS = Part(
    "qudit_directions",
    {"directions": _claim(float, "state setting axis", "the Bloch directions of a qubit's `effects`")},
)
BEST = Part("qudit_best", parts.BEST.variables)
_FACTORS, _STEERER_KETS, _STEERED_KETS = (
    " ".join((*dims, "complex")) for dims in DECOMPOSITION_DIMENSIONS.values()
)
_SHARED = (
    "verdict all_povms settings evidence margin reason repair tolerated_error stated_error rounding_error"
)
DECISION = Part(
    "qudit_decision",
    {name: parts.DECISION.variables[name] for name in _SHARED.split()}
    | {
        "lower": _claim(
            float, "state", "1 if `rho` has a local model, else 0: a bound on the critical radius"
        ),
        "upper": _claim(float, "state", "the visibility that the witness proves"),
        "measured": _input(float, _MATRIX, "the matrix before repair"),
        "family_factor": _certificate(float, _FACTORS, "the G of each local family, steering party first"),
        "steerer_kets": _certificate(float, _STEERER_KETS, "the steering party's ket in each product state"),
        "steered_kets": _certificate(float, _STEERED_KETS, "the other party's"),
    },
)

QUDIT_BEST_MEASUREMENTS = Kind("qudit_best_measurements", (STATE, MEASUREMENTS, BEST, TERMS), (DIRECTIONS,))
QUDIT_CLASSIFY = Kind("qudit_classify", (STATE, MEASUREMENTS, DECISION, TERMS), (DIRECTIONS,))
QUDIT_VISIBILITY = Kind("qudit_visibility", (STATE, MEASUREMENTS, BRACKET, TERMS), (MODEL,))
QUDIT_QUANTIFY = Kind("qudit_quantify", (ASSEMBLAGE, BRACKET, TERMS), (MODEL,))
QUANTIFY_INCOMPATIBILITY = Kind("quantify_incompatibility", (POVMS, BRACKET, TERMS), (MODEL,))
BOUND_SCHMIDT_NUMBER = Kind("bound_schmidt_number", (ASSEMBLAGE, SCHMIDT_NUMBER, TERMS))
QUANTIFY_TRIPARTITE = Kind("quantify_tripartite", (STATE, TRIPARTITE), (SECOND_PARTY,))

KINDS = {kind.name: kind for kind in list(globals().values()) if isinstance(kind, Kind)}
