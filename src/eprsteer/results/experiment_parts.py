"""The optional parts of a steering test's result, and the result of `certify_randomness`."""

from functools import partial

from eprsteer.results.qudit_parts import ASSEMBLAGE
from eprsteer.results.schema import Kind, Part, Role, Variable

_input, _certificate, _claim = (
    partial(Variable, role) for role in (Role.INPUT, Role.CERTIFICATE, Role.CLAIM)
)
_SPLIT_COUNTS = "split cell outcome result"

STEERING_PARAMETER = Part(
    "steering_parameter",
    {
        "steering_parameter": _claim(
            float,
            "",
            "S_n, the mean of the correlations' magnitudes; NaN unless each setting has one trusted axis",
        ),
        "steering_parameter_error": _claim(float, "", "its standard error"),
        "steering_bound": _claim(
            float, "", "the largest S_n of a local model at these efficiencies, with the stated imperfections"
        ),
        "steering_bound_error": _claim(float, "", "its standard error, from that of the efficiencies"),
        "correlation": _claim(float, "setting", "⟨A B⟩ over the events in which the untrusted party clicked"),
        "heralding_efficiency": _claim(float, "setting", "the fraction of the events in which it clicked"),
        "click_price": _certificate(float, "setting", "the Lagrange multipliers of those efficiencies"),
    },
)
CONFIDENCE_BOUNDS = Part(
    "confidence_bounds",
    {
        "confidence": _input(float, "", "the probability with which each of the next three holds"),
        "weight_lower": _claim(float, "", "a lower bound on the steering weight"),
        "robustness_lower": _claim(float, "", "a lower bound on the steering robustness"),
        "min_entropy_lower": _claim(
            float, "", "a lower bound on the bits in an outcome of the first setting"
        ),
        "weight_shift": _certificate(
            float, "split setting axis", "bounds any assemblage's mean score from above"
        ),
        "robustness_shift": _certificate(float, "split setting axis", "and from below"),
        "guess_score": _certificate(
            float, _SPLIT_COUNTS, "scores whose mean limits the guessing probability"
        ),
        "guess_shift": _certificate(float, "split guess setting axis", "proves that limit for each guess"),
    },
)
TRIALS = Part(
    "trials",
    {
        "cell_probability": _input(float, "cell", "with which each trial's cell was drawn"),
        "block_counts": _input(
            int, _SPLIT_COUNTS, "the counts of consecutive blocks of trials, which replace the splits"
        ),
    },
)
METHOD = Part(
    "method", {"allows_memory": _claim(bool, "", "whether p holds under memory and for any stopping rule")}
)
TEST_OPTIONS = (METHOD, STEERING_PARAMETER, CONFIDENCE_BOUNDS, TRIALS)

RANDOMNESS = Part(
    "randomness",
    {
        "guessing_probability": _claim(float, "state", "an upper bound on that of an eavesdropper"),
        "min_entropy": _claim(float, "state", "−log₂ of that, in bits"),
        "guessed_setting": _input(int, "state", "whose outcome is guessed, from 0"),
        "guess_witness": _certificate(float, "state setting outcome component", "the terms F_a|x"),
        "guess_shift": _certificate(
            float, "state outcome setting component", "the shifts Y_x for each guess"
        ),
    },
)
CERTIFY_RANDOMNESS = Kind("certify_randomness", (ASSEMBLAGE, RANDOMNESS))
