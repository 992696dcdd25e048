"""The parts that results are made of. docs/schemas.md is generated from them."""

from functools import partial

from eprsteer.results.schema import Part, Role, Variable

_input, _certificate, _claim, _estimate, _description = (partial(Variable, role) for role in Role)
_MATRIX, _ELEMENTS, _COUNTS = "state row column complex", "state setting outcome pauli", "cell outcome result"


def _make_pool(pool: str, **variables: Variable) -> dict[str, Variable]:
    return variables | {
        f"{pool}_start": _certificate(int, "state", f"the state's first row along `{pool}`"),
        f"{pool}_size": _certificate(int, "state", "its number of rows there"),
    }


def _make_ensemble_pool(pool: str, member: str) -> dict[str, Variable]:
    weights = _certificate(float, pool, f"the weights μ_i of {member}")
    vectors = _certificate(float, f"{pool} axis", "their Bloch vectors u_i")
    return _make_pool(pool, **{f"{pool}_weight": weights, f"{pool}_bloch": vectors})


def _make_bounds(subject: str, prefix: str = "") -> dict[str, Variable]:
    return {
        f"{prefix}{side}": _claim(float, "state", f"the {side} bound on {subject}")
        for side in ("lower", "upper")
    }


def _make_deviation(name: str, subject: str) -> dict[str, Variable]:
    return {
        f"{name}_chi2": _claim(float, "", f"the χ² of {subject}"),
        f"{name}_dof": _claim(int, "", "its degrees of freedom; with 0 it cannot be checked"),
        f"{name}_shift": _claim(float, "", "the largest difference that it makes to a frequency"),
    }


def _make_analyzer(party: str, subject: str) -> dict[str, Variable]:
    return {
        f"{party}_direction": _claim(float, "state term axis", f"the Bloch direction of {subject}"),
        f"{party}_qwp": _claim(float, "state term", "its quarter-wave plate, in degrees"),
        f"{party}_hwp": _claim(float, "state term", "its half-wave plate, in degrees"),
    }


def _make_imperfections(dims: str) -> dict[str, Variable]:
    return {
        "misalignment": _input(float, dims, "the degrees by which each trusted direction may be off"),
        "detector_ratio": _input(float, dims, "the factor by which the trusted party's detectors may differ"),
    }


_PARTY = {
    "steering_party": _input(
        str, "state", "`alice` or `bob`; also the attribute `steerer`, if all states share it"
    )
}
_OFFSET = {"offset": _certificate(float, "state pauli", "the witness's offset")}
_ENSEMBLES = _make_ensemble_pool("ensemble", "pure hidden states") | _make_ensemble_pool("cloud", "clouds")
_COVER = _make_pool(
    "cover",
    cover_split=_certificate(
        int, "cover", "the tree, level by level: the setting that a cell is cut in, or −1"
    ),
    cover_frame=_certificate(float, "state axis mesh_axis", "the axes of the meshes, as columns"),
    cover_symmetry=_certificate(str, "state", "`none`, `axial` about the frame's third axis, or `isotropic`"),
)

# What is measured, and the witness.
STATE = Part("state", {"rho": _input(float, _MATRIX, "the state, in the qubit order given")} | _PARTY)
ASSEMBLAGE = Part(
    "assemblage", {"assemblage": _input(float, _ELEMENTS, "Tr σ_a|x σ_i")} | _PARTY, ("measure",)
)
DIRECTIONS = Part("directions", {"directions": _input(float, "state setting axis", "n_x, padded with zeros")})
EFFECTS = Part("effects", {"effects": _input(float, _ELEMENTS, "Tr E_a|x σ_i/2")})
SETTING_LOSS = Part(
    "setting_loss", {"efficiency": _input(float, "state setting", "the detection efficiencies")}
)
LOSS = Part("loss", {"efficiency": _input(float, "state", "the detection efficiency")})
ROWS = Part(
    "rows", {"witness": _certificate(float, "state setting pauli", "the rows w_x, for F = ±w_x")} | _OFFSET
)
TERMS = Part("terms", {"witness": _certificate(float, _ELEMENTS, "the terms F_a|x")} | _OFFSET)

# Given and best measurements.
BOUNDS = Part("bounds", _make_bounds("the measure, or on the critical radius"))
CONVERGENCE = Part(
    "convergence", {"converged": _claim(bool, "state", "whether the bracket is as narrow as intended")}
)
MODEL = Part(
    "model",
    {
        "hidden_states": _certificate(float, "state strategy pauli", "z_λ"),
        "answers": _certificate(
            int, "state strategy setting", "each strategy's outcomes, or −1 for a random one"
        ),
        "model_visibility": _certificate(float, "state", "the visibility of the assemblage that they model"),
    },
)
BEST = Part("best", {"visibility": _claim(float, "state", "the lowest found; below 1 it proves steering")})
BEST_LOWER = Part(
    "best_lower",
    {"lower": _claim(float, "state", "a visibility that no m settings beat")} | _COVER | _ENSEMBLES,
)
GAP = Part(
    "gap",
    {"reached": _claim(bool, "state", "whether `lower` is within the relative gap `prove`")},
    ("prove",),
)
CRITICAL_EFFICIENCY = Part(
    "critical_efficiency", {"efficiency": _claim(float, "state", "the lowest found that steers; ∞ if none")}
)

# All measurements.
RADIUS = Part(
    "radius",
    _ENSEMBLES
    | _make_pool(
        "many",
        many_directions=_certificate(float, "many axis", "n_x of a witness with more than 8 settings"),
        many_witness=_certificate(float, "many pauli", "its rows w_x"),
    ),
)
WIDTH = Part("width", {"reached": _claim(bool, "state", "whether the bracket is within `width`")}, ("width",))
DECISION = Part(
    "decision",
    {
        "verdict": _claim(
            str, "state", "`steerable`, `unsteerable` or `undecided`, for all states within the errors"
        ),
        "all_povms": _claim(bool, "state", "whether `unsteerable` is proved for every POVM"),
        "settings": _claim(int, "state", "the fewest found that steer; 0 if none"),
        "evidence": _claim(str, "state", "the type of certificate"),
        "margin": _claim(float, "state", "a Frobenius distance from `rho` within which the verdict holds"),
        "reason": _description(str, "state", "why the state is undecided"),
        "repair": _claim(float, "state", "the Frobenius distance from `measured` to `rho`"),
        "uncertainty": _claim(
            float, "state", "the error per entry, plus the largest standard error of a mean"
        ),
        "tolerated_error": _claim(float, "state", "the error per entry up to which the evidence holds"),
        "counts_needed": _claim(float, "state", "about how many counts a basis bring the errors within that"),
        "measured": _input(float, _MATRIX, "the matrix before repair"),
        "stated_error": _input(float, "state", "the error per entry, as stated"),
        "rounding_error": _input(
            float, "state", "the same, as inferred from the digits or assumed for a fit"
        ),
    },
)
COVARIANCE = Part(
    "covariance", {"covariance": _input(float, "state mean other_mean", "of Θ's 15 free entries")}
)
LOST_ERRORS = Part(
    "lost_errors",
    {"errors_lost": _input(bool, "state", "from format 1: the verdict is checked for `rho` alone")},
)
TOO_FEW = Part(
    "too_few", {"too_few_settings": _claim(int, "state", "so many steer no state within the errors")} | _COVER
)
CATALOGUE = Part(
    "catalogue",
    {
        "visibility": _estimate(float, "state m", "the lowest found; the file holds no witness for it"),
        "label": _estimate(int, "state m", "from that and from the proofs, as `flag_meanings` lists"),
    },
)

# The report of `check`.
REPORT = Part(
    "report",
    {
        "visibility": _claim(float, "state m", "the lowest found with m settings"),
        "one_way": _claim(str, "state", "`yes`, `no` or `undecided`"),
        "concurrence": _claim(float, "state", "of `rho`"),
        "chsh": _claim(float, "state", "its largest CHSH value"),
    },
)
REPORT_WITNESSES = Part(
    "report_witnesses",
    {"ladder_witness": _certificate(float, "state m term pauli", "the offset and rows behind `visibility`")},
)
NAMES = Part("names", {"name": _description(str, "state", "from the user's file")})
RECIPE = Part(
    "recipe",
    {
        "recipe_settings": _claim(int, "state", "the recipe's number of settings; 0 if there is none"),
        "weight": _claim(float, "state term", "c_x, of ⟨A_x B_x⟩"),
        "steerer_weight": _claim(float, "state term", "d_x, of ⟨A_x⟩"),
        **_make_analyzer("steerer", "the steering party"),
        **_make_analyzer("steered", "the steered party"),
        "predicted": _claim(float, "state", "the value S of `rho`, where no local model exceeds 1"),
    },
)
RECIPE_STATISTICS = Part(
    "recipe_statistics",
    {
        "estimate": _claim(float, "state", "the value S of the data"),
        "error": _claim(float, "state", "its standard error"),
        "significance": _claim(float, "state", "(S − 1) over that"),
    },
)
RECIPE_MAXIMUM = Part(
    "recipe_maximum", {"quantum_maximum": _claim(float, "state", "the largest S of any state")}
)

# Thresholds.
CHANGES = Part(
    "changes",
    {
        "lower": _claim(float, "", "the parameter before the first change; −∞ if that end is not proved"),
        "upper": _claim(float, "", "the parameter after it, or ∞"),
        "changes": _claim(int, "", "how often steering starts or stops"),
        "parameter": _input(float, "state", "of the two states that enclose each change"),
        **_make_bounds("each of these states' visibility or critical radius", "end_"),
    },
)
END_VERDICTS = Part(
    "end_verdicts", {"end_verdict": _claim(str, "state", "the verdict on each of these states")}
)

# Steering experiments.
PLAN = Part(
    "plan",
    {
        "plan_steerer": _input(str, "state", "the party that is not trusted"),
        "plan_efficiency": _input(float, "state", "its detection efficiency"),
        **_make_imperfections("state"),
        "plan_verdict": _claim(str, "state", "the verdict on the state, with its errors, at that efficiency"),
        "critical_efficiency": _claim(
            float, "state plan_m", "the lowest found at which m settings steer `rho`"
        ),
    },
)
PLAN_WITNESSES = Part(
    "plan_witnesses",
    {
        "critical_directions": _certificate(float, "state plan_m critical_setting axis", "those m settings"),
        "critical_witness": _certificate(
            float, "state plan_m critical_setting outcome pauli", "their witness"
        ),
        "critical_offset": _certificate(float, "state plan_m pauli", "its offset"),
    },
)
DESIGN = Part(
    "design",
    {
        "plan_direction": _input(float, "state plan_setting axis", "the steering party's Bloch directions"),
        "cell_setting": _input(int, "state cell", "each cell's setting, from 0"),
        "cell_direction": _input(float, "state cell axis", "and its trusted direction"),
        "share": _input(float, "state cell", "its part of the events"),
        "score": _claim(float, f"state {_COUNTS}", "no local model has a mean above 1, with equal detectors"),
        "node_score": _certificate(
            float, f"state node {_COUNTS}", "the same at equidistant detector imbalances"
        ),
        "plan_score": _claim(float, "state", "the predicted mean score, at the worst detector ratio"),
        "detections": _claim(float, "state", "the trusted party's detections that reach 5σ half the time"),
        "detections_90": _claim(float, "state", "and nine times in ten"),
        "plan_critical_efficiency": _claim(float, "state", "the efficiency at which this violation ends"),
        "tolerated_misalignment": _claim(float, "state", "the degrees of misalignment up to which it lasts"),
    },
)
TEST = Part(
    "test",
    {
        "verdict": _claim(str, "", "`steerable` if p ≤ 2.87·10⁻⁷, which is 5σ; else `undecided`"),
        "p_value": _claim(float, "", "it stops at 10⁻³⁰⁰"),
        "log10_p": _claim(float, "", "its logarithm, which does not"),
        "detections": _claim(int, "", "the number of events"),
        "fair_sampling": _claim(
            bool, "", "true if the table has no no-clicks, so that the verdict assumes it"
        ),
        "mean_score": _claim(float, "", "the mean over the events, at the worst detector ratio"),
        "score_error": _claim(float, "", "its standard error"),
        "bound": _claim(float, "", "what a local model can reach, with `misfit_charge`"),
        "violation": _claim(float, "", "`mean_score` less `bound`"),
        "systematic_error": _claim(
            float, "", "misfit or signalling beyond chance, relative to the probabilities"
        ),
        "misfit_charge": _claim(float, "", "what that adds to the bound"),
        **_make_deviation("misfit", "the counts against `fit`"),
        **_make_deviation("signalling", "the trusted results on one axis against the other party's setting"),
        **_make_deviation("back_signalling", "the untrusted outcomes against the trusted direction"),
        "counts": _input(int, _COUNTS, "by the outcomes +, − and no click, and the trusted results + and −"),
        "cell_setting": _input(int, "cell", "each cell's setting, from 0"),
        "cell_direction": _input(float, "cell axis", "and its trusted direction"),
        **_make_imperfections(""),
        "direction_rounding": _input(
            float, "", "the degrees that the directions' digits add to the misalignment"
        ),
        "score": _certificate(float, f"split {_COUNTS}", "the inequality of each split, for equal detectors"),
        "node_score": _certificate(
            float, f"split node {_COUNTS}", "the same at equidistant detector imbalances"
        ),
        "fit": _certificate(float, "setting outcome pauli", "the assemblage that explains the counts best"),
        "fit_imbalance": _certificate(float, "cell", "and the detectors' imbalance"),
    },
    ("steerer",),
)
LOCAL_BOUNDS = Part(
    "local_bounds", {"local_bound": _certificate(float, "split", "the highest mean score of a local model")}
)

# Trained models.
PREDICTION = Part(
    "prediction",
    {
        "visibility": _estimate(float, "state m", "the lowest with m settings"),
        "steerable": _estimate(bool, "state m", "whether that is below 1"),
    },
)
CLASSIFICATION = Part(
    "classification",
    {
        "steerable": _estimate(bool, "state", "for the `m` that the model was trained on"),
        "score": _estimate(float, "state", "positive where that is true"),
    },
)
REPAIR = Part(
    "repair", {"repair": _estimate(float, "state", "the Frobenius distance to the state that was used")}
)
