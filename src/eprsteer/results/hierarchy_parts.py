"""The parts of the results of `classify_hierarchy`, `compute_phase_diagram`, `optimize_filter` and other measures."""

from functools import partial

from eprsteer.results import parts
from eprsteer.results.schema import Part, Role, Variable

_input, _certificate, _claim, _estimate, _description = (partial(Variable, role) for role in Role)

LEVELS = ("separable", "unsteerable", "one_way", "two_way", "chsh")  # in increasing order; or "undecided"
NO_STATE = "no_state"  # the labels of a phase diagram's point where the family is not defined


def _make_level_variables(dims: str) -> dict[str, Variable]:
    return {
        "level": _claim(str, dims, f"{', '.join(f'`{level}`' for level in LEVELS)} or `undecided`"),
        "entangled": _claim(str, dims, "`yes`, `no` or `undecided`"),
        "one_way": _claim(str, dims, "`yes`, `no` or `undecided`"),
        "concurrence": _claim(float, dims, "of `rho`"),
        "negativity": _claim(float, dims, "of `rho`: (‖ρ^Γ‖₁ − 1)/2"),
        "chsh": _claim(float, dims, "the largest CHSH value of `rho`, without loss"),
        "detected_chsh": _claim(
            float, dims, "the value for `chsh_directions` with loss; no click counts as +1"
        ),
        "chsh_directions": _certificate(
            float, f"{dims} chsh_setting axis", "Alice's two Bloch directions, then Bob's two"
        ),
    }


HIERARCHY = Part("hierarchy", _make_level_variables("state"))
GRID_LEVELS = Part(
    "grid_levels",
    {
        "rho": _input(
            float, "x y row column complex", "the family's state; NaN where the labels are `no_state`"
        )
    }
    | _make_level_variables("x y"),
)
ANCHORS = Part(
    "anchors",
    {
        "verdict": _claim(str, "x y steerer", "`steerable`, `unsteerable` or `undecided`"),
        "lower": _claim(float, "x y steerer", "a lower bound on the critical radius"),
        "upper": _claim(float, "x y steerer", "an upper bound on it"),
        "frames": _certificate(
            float,
            "x y steerer role axis mesh_axis",
            "the axes of the steering party and the filtered one, as columns",
        ),
        "witness_anchor": _certificate(int, "x y steerer", "the anchor whose witness proves `upper`, or −1"),
        "mixture_anchor": _certificate(
            int, "x y steerer member", "the anchors whose mixture proves `lower`, or −1"
        ),
        "mixture_weight": _certificate(float, "x y steerer member", "their weights"),
        "anchor_rho": _input(
            float,
            "anchor row column complex",
            "the solved states, in canonical form. The other parts are theirs",
        ),
        "anchor_lower": _claim(float, "anchor", "a lower bound on their critical radius"),
        "anchor_upper": _claim(float, "anchor", "an upper bound on it"),
    },
)
FILTER = Part(
    "filter",
    {
        "unfiltered": _input(
            float, "state row column complex", "the given state; `measured` is the filtered one"
        ),
        "filter": _claim(
            float,
            "state filter_row filter_column complex",
            "on the steering party's qubit, of largest singular value 1",
        ),
        "success_probability": _claim(float, "state", "of the filter; at least `min_probability`"),
    },
    ("min_probability",),
)
# The part that holds the value of each measure of `best_measurements`.
BEST_VALUES = {"visibility": parts.BEST} | {
    name: Part(
        f"best_{name}", {name: _claim(float, "state", "the highest found; above 0 it proves steering")}
    )
    for name in ("weight", "robustness")
}
