"""The recipes and the plan that `eprsteer check` prints."""

from decimal import ROUND_DOWN, ROUND_UP
from typing import Any

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.cli.experiment_summary import format_items
from eprsteer.cli.layout import align_columns, format_bound, format_fixed, wrap_paragraph
from eprsteer.experiment.checker.plan import Plan, load_plan
from eprsteer.experiment.gates import GATE_CONVENTION, compute_gate_angles
from eprsteer.experiment.printing import (
    ANGLE_DECIMALS,
    DIRECTION_DECIMALS,
    count_decimals,
    round_scores,
    round_weights,
)
from eprsteer.experiment.waveplates import compute_plate_angles
from eprsteer.results import parts
from eprsteer.states.batch import PARTIES

Record = dict[str, Any]

_ABOVE_MAXIMUM_MESSAGE = (
    ". No state gives more than {:.4f}: this S is of the unbiased estimate, which errors can push past that"
)


def _format_analyzer(direction: Floats, retardance: int) -> list[str]:
    components = " ".join(
        format_fixed(part, DIRECTION_DECIMALS).rjust(7) for part in direction.round(DIRECTION_DECIMALS)
    )
    angles = np.round(compute_plate_angles(direction, retardance), ANGLE_DECIMALS)
    return [components, *(format_fixed(angle, ANGLE_DECIMALS) for angle in angles)]


def _format_analyzer_headers(steerer: str, index: str) -> list[str]:
    return [
        header
        for name in PARTIES[steerer]
        for header in (f"{name}{index.format(name[0])} (x y z)", "QWP", "HWP")
    ]


def _describe_recipe_value(direction: Record) -> str:
    recipe = direction["recipe"]
    digits = 9 if 1e-9 < recipe["predicted"] - 1 < 1e-3 else 4
    text = f"Predicted S = {recipe['predicted']:.{digits}f}"
    if "estimate" in recipe:
        text += f"; the data give S = {recipe['estimate']:.4f} ± {recipe['error']:.4f}"
        text += f", {recipe['significance']:.1f} σ above the bound" * (recipe["estimate"] > 1)
        if recipe["estimate"] > recipe["quantum_maximum"]:
            text += _ABOVE_MAXIMUM_MESSAGE.format(recipe["quantum_maximum"])
    if recipe["predicted"] <= 1 + 1e-9:
        text += f". No violation was found with {recipe['settings']} settings"
    elif not 0 < direction["settings"] <= recipe["settings"]:
        text += ". That does not clear the uncertainty"
    return text + "."


def format_recipe(direction: Record, steerer: str, retardance: int) -> list[str]:
    recipe, (steering_name, trusted_name) = direction["recipe"], PARTIES[steerer]
    if recipe is None:
        message = (
            f"No recipe for {steering_name} steering {trusted_name}: the witness found has too many settings."
        )
        advice = " --out FILE.nc saves it, and --settings tries up to 16."
        return ["", wrap_paragraph(message + advice)] if direction["settings"] else []
    terms, decimals = recipe["terms"], count_decimals(recipe["predicted"] - 1 - 1e-9)
    trusted = np.array([term["steered_direction"] for term in terms])
    exact = np.array([[term["steerer_weight"], term["weight"]] for term in terms])
    rows = [["x", "c", "d", *_format_analyzer_headers(steerer, " {}x")]]
    for x, (d, c) in enumerate(round_weights(exact, trusted, retardance, decimals)):
        steering_columns = (
            _format_analyzer(np.array(terms[x]["steerer_direction"]), retardance) if x else [""] * 3
        )
        if x or c:
            weights = [format_fixed(c, decimals), format_fixed(d, decimals) if x else ""]
            rows.append([str(x), *weights, *steering_columns, *_format_analyzer(trusted[x], retardance)])
    a, b = steering_name[0], trusted_name[0]
    marginal_term = f"c0 <{b}0> + " * (rows[1][0] == "0")
    return [
        "",
        f"Recipe for {steering_name} steering {trusted_name}, {recipe['settings']} settings",
        f"  Without steering, S = {marginal_term}Σ (cx <{a}x {b}x> + dx <{a}x>) ≤ 1, summed from x = 1.",
        wrap_paragraph(_describe_recipe_value(direction), "  "),
        *align_columns(rows),
    ]


def _format_critical_efficiencies(result: xr.Dataset) -> list[str]:
    values = result["critical_efficiency"].values
    cells = ["none" if value > 1 else format_fixed(np.ceil(value * 1e3) / 1e3, 3) for value in values]
    return [
        "  The lowest heralding efficiency found at which any m settings steer:",
        *align_columns([["m", *map(str, result["plan_m"].values)], ["critical efficiency", *cells]], "    "),
    ]


def _describe_imperfections(result: xr.Dataset) -> str:
    misalignment, ratio = result["misalignment"].item(), result["detector_ratio"].item()
    return f"a misalignment of {misalignment:g}° and a detector ratio of {ratio:g}"


def describe_plan_verdict(result: xr.Dataset) -> str:
    """Describe the verdict at the plan's efficiency."""
    verdict, efficiency = result["plan_verdict"].item(), result["plan_efficiency"].item()
    if verdict == "undecided" and parts.DESIGN.is_declared_in(result):
        verdict += ": the best estimate steers, but the plan's inequality does not clear the uncertainty"
    elif verdict == "undecided" and result["critical_efficiency"].values[-1] < efficiency:
        verdict += ": the best estimate steers, but only narrowly"
    elif verdict == "undecided":
        verdict += f": no steering was found with {result['plan_m'].values[-1]} settings"
    return f"{' to '.join(PARTIES[result['plan_steerer'].item()])} at efficiency {efficiency:g}: {verdict}"


def _describe_missing_plan(result: xr.Dataset) -> str:
    efficiency, m, min_efficiency = (
        result["plan_efficiency"].item(),
        result["plan_m"].values[-1],
        result["critical_efficiency"].values[-1],
    )
    verdict = result["verdict"].sel(steerer=result["plan_steerer"].item()).item()
    if verdict == "unsteerable":
        return "No efficiency and no number of projective settings would do: it takes a better state."
    if axis_count := result.attrs.get("fixed_axes"):
        return (
            f"These {axis_count} axes were not found to show steering with {_describe_imperfections(result)}. "
            "Raise the efficiency, or plan without --directions."
        )
    if min_efficiency > 1:
        return f"Even without loss, {m} settings were not found to steer. Improve the state, or try --settings 16."
    if min_efficiency < efficiency:
        return (
            f"The best estimate steers, but too narrowly to show it with {_describe_imperfections(result)}. Raise the "
            "efficiency, or state a better laboratory with --misalignment and --detector-ratio."
        )
    min_setting_count, critical = (
        int(1 / efficiency) + 1,
        format_fixed(np.ceil(min_efficiency * 1e3) / 1e3, 3),
    )
    return (
        f"An efficiency above {critical} would, with {m} settings. More settings may "
        f"lower that (--settings, up to 16); at {efficiency:g}, no state steers with fewer than {min_setting_count}."
    )


def _format_plan_tables(plan: Plan, steerer: str, retardance: int, decimals: int) -> list[str]:
    outcomes = ["+", "-", "0"][: 2 + (plan.efficiency < 1)]
    settings = [["setting", "share", *_format_analyzer_headers(steerer, "")]]
    scores = [["setting", *(f"({a},{b})" for a in outcomes for b in "+-")]]
    gates = [["setting", *(f"{name} {gate}" for name in PARTIES[steerer] for gate in ("Rz", "Ry"))]]
    printed = round_scores(plan, retardance, decimals)[:, : len(outcomes)]
    for x, direction, share, cell_scores in zip(*plan.cells, plan.shares, printed, strict=True):
        analyzers = (_format_analyzer(each, retardance) for each in (plan.directions[x], direction))
        settings.append([str(x + 1), format_fixed(share, 3), *(cell for each in analyzers for cell in each)])
        angles = np.ravel([compute_gate_angles(each) for each in (plan.directions[x], direction)])
        gates.append([str(x + 1), *map(format_fixed, angles)])
        scores.append([str(x + 1), *(format_fixed(score, decimals) for score in cell_scores.flat)])
    steering_name, trusted_name = PARTIES[steerer]
    no_click = ", where 0 is no click" * (plan.efficiency < 1)
    caption = (
        f"  Each event's score, by {steering_name}'s and {trusted_name}'s outcomes{no_click}, "
        "for equal detectors:"
    )
    return [
        "  Measure these Bloch directions, each for its share of the events. Plate angles are in degrees:",
        *align_columns(settings),
        wrap_paragraph(f"The same on a quantum computer. {GATE_CONVENTION}", "  "),
        *align_columns(gates),
        caption,
        *align_columns(scores),
    ]


def format_plan(result: xr.Dataset, retardance: int) -> list[str]:
    """Return the lines that describe the plan in `result`, which must not have the dimension `state`."""
    steerer, efficiency = result["plan_steerer"].item(), result["plan_efficiency"].item()
    steering_name, trusted_name = PARTIES[steerer]
    subject = f"{steering_name} steering {trusted_name} at efficiency {efficiency:g}"
    if not parts.DESIGN.is_declared_in(result):
        message = (
            f"No plan for {subject}: no experiment was found that shows it, so there is no template either."
        )
        return [
            "",
            wrap_paragraph(message),
            wrap_paragraph(_describe_missing_plan(result), "  "),
            *_format_critical_efficiencies(result),
        ]
    plan, score = load_plan(result), result["plan_score"].item()
    decimals = count_decimals(score - 1)
    median_detections, detections_90 = (
        f"{float(f'{result[name].item():.3g}'):,.0f}" for name in ("detections", "detections_90")
    )
    critical = format_bound(result["plan_critical_efficiency"].item(), ROUND_UP)
    sentences = [
        f"5σ takes {median_detections} detections of {trusted_name}'s half the time, "
        f"and {detections_90} nine times in ten.",
        f"The inequality below has the predicted value {format_fixed(score, decimals)}, against a local bound of 1.",
        f"The violation lasts down to a heralding efficiency of {critical}, "
        f"or while {trusted_name}'s directions are off "
        f"by up to {format_bound(result['tolerated_misalignment'].item(), ROUND_DOWN)}° on the Bloch sphere. "
        "Nearer to either limit it takes more detections.",
    ]
    sentences.append(
        f"This allows for {_describe_imperfections(result)} on {trusted_name}'s side, and trusts nothing on "
        f"{steering_name}'s."
    )
    if (plan.cells.orientation < 0).any():
        sentences.append(
            f"Each direction of {trusted_name}'s is also measured in reverse, which exchanges the two detectors: "
            "`plus` stays the same detector."
        )
    if result["plan_verdict"].item() != "steerable":
        sentences.append(
            "This is for the best estimate of the state, which may not steer at all: see the verdict."
        )
    return [
        "",
        f"Plan for {subject}, {len(plan.directions)} settings",
        *format_items(sentences),
        "",
        *_format_plan_tables(plan, steerer, retardance, decimals),
        *_format_critical_efficiencies(result),
    ]
