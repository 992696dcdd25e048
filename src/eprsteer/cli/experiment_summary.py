"""What `eprsteer test` prints: the findings, their assumptions, and what to do next."""

import math
from pathlib import Path

import xarray as xr

from eprsteer.cli.layout import escape_control_characters, format_fixed, format_written_paths, wrap_paragraph
from eprsteer.experiment.checker.e_value import FIVE_SIGMA
from eprsteer.experiment.checker.misfit import compute_chance_limit
from eprsteer.experiment.printing import count_decimals
from eprsteer.experiment.statements import (
    format_confidence_bounds,
    format_steering_parameter,
    format_verdict,
    has_steering_parameter,
    make_test_record,
)
from eprsteer.states.batch import PARTIES


def format_items(items: list[str]) -> list[str]:
    return [wrap_paragraph(item, "    ").replace("   ", "  -", 1) for item in items if item]


def format_section(title: str, items: list[str]) -> list[str]:
    return ["", escape_control_characters(title), *format_items(items)]


def _describe_counts(result: xr.Dataset) -> str:
    first, second = PARTIES[result.attrs["steerer"]]
    clicks = result["counts"].sel(outcome=[1, -1]).sum().item() / result["detections"].item()
    return (
        f"{result['detections'].item():,} detections of {second}'s in {result.sizes['setting']} settings of {first}'s"
        + f", who clicked in {clicks:.1%} of them" * (not result["fair_sampling"].item())
        + f". {second} is trusted, and {first} is not."
    )


def _list_findings(result: xr.Dataset) -> list[str]:
    findings = [result.attrs["diagnosis"]]
    if has_steering_parameter(result):
        correlations = zip(result["setting"].values, result["correlation"].values, strict=True)
        listed = ", ".join(f"{value:+.3f} ({name})" for name, value in correlations)
        findings += [
            format_steering_parameter(result),
            f"It is the mean magnitude of the correlations {listed}.",
        ]
    return [*findings, format_confidence_bounds(result), _describe_violation(result)]


def _describe_violation(result: xr.Dataset) -> str:
    if (result["node_score"] == 1).all():
        source = "The recipe predicts" if result.attrs["scores_from"] == "recipe" else "The counts suggest"
        return f"{source} no violation of any inequality under the assumptions below."
    decimals = count_decimals(result["score_error"].item() * 10)
    mean, error, bound, charge = (
        format_fixed(result[name].item(), decimals)
        for name in ("mean_score", "score_error", "bound", "misfit_charge")
    )
    worst = " at the worst detector ratio" * (result["detector_ratio"].item() > 1)
    return (
        f"The inequality behind the p-value has the value {mean} ± {error}{worst}, against a local bound of {bound}."
        + f" The bound includes {charge} for misfit and signalling." * (float(result["misfit_charge"]) > 0)
    )


def _describe_deviation(result: xr.Dataset, name: str, title: str) -> str:
    chi2, dof, shift = (result[f"{name}_{part}"].item() for part in ("chi2", "dof", "shift"))
    is_beyond_chance = chi2 > compute_chance_limit(dof)
    if not (dof or is_beyond_chance):
        return f"{title}: cannot be checked, since these settings leave 0 degrees of freedom."
    return (
        f"{title}: χ² = {chi2:,.1f} at {dof} degrees of freedom, which is {'beyond' if is_beyond_chance else 'within'} "
        f"chance; frequencies are off by up to {shift:.2g}."
    )


def _advise_on_undecided(result: xr.Dataset) -> str:
    violation, charge, error = (result[name].item() for name in ("violation", "misfit_charge", "score_error"))
    if violation + charge > 3 * error and violation < charge:
        return "The misfit limits this test, so more counts would not help."
    if violation > 2 * error and (log_p := result["log10_p"].item()) < -1:
        count = result["detections"].item() * (math.log10(FIVE_SIGMA) - 1) / (log_p - 1)
        run = "Go on to" if result["allows_memory"].item() else "Take a new run of"
        return f"{run} about {float(f'{count:.2g}'):,.0f} detections, which should reach 5σ if this violation is real."
    return (
        "This does not prove that the state is unsteerable. With a tomography, `eprsteer check FILE --efficiency E` "
        "gives the settings and the detections that would show steering."
    )


def _list_next_steps(result: xr.Dataset, written: list[Path]) -> list[str]:
    first, second = PARTIES[result.attrs["steerer"]]
    steps = {
        "Check the wiring and the labels named above, correct the table, and test again.": result.attrs[
            "diagnosis"
        ],
        _advise_on_undecided(result): result["verdict"].item() == "undecided"
        and not result.attrs["diagnosis"],
        f"To close the detection loophole, also count {second}'s detections in which {first} does not click.": result[
            "fair_sampling"
        ].item(),
        "If each trial's settings were drawn at random, give --setting-probabilities. The p-value then also holds "
        "under memory and for any stopping rule.": result.attrs["layout"] == "trials"
        and not result["allows_memory"].item(),
        "The counts disagree beyond shot noise. Look for drift, background or wrong directions.": result[
            "systematic_error"
        ].item()
        > 0,
        "State your own calibration with --misalignment and --detector-ratio.": True,
        "Keep the evidence with --out FILE.nc, and draw it with --figure FILE.pdf.": not written,
    }
    return [step for step, applies in steps.items() if applies]


def format_test_summary(result: xr.Dataset, file: Path, written: list[Path]) -> str:
    (first, second), record = PARTIES[result.attrs["steerer"]], make_test_record(result)
    titles = {
        "misfit": "Misfit of the best assemblage",
        "signalling": f"Signalling to {second}",
        "back_signalling": f"Signalling to {first}",
    }
    deviations = [_describe_deviation(result, *each) for each in titles.items()]
    if all("cannot be checked" in each for each in deviations):
        deviations = [f"{deviations[0]} Nor can signalling."]
    notes = [note for note in record["notes"] if note != result.attrs["diagnosis"]]
    lines = [
        escape_control_characters(format_verdict(result)),
        *format_items(_list_findings(result)),
        *format_section("Assumptions", record["assumptions"]),
        *format_section(f"Data in {file}", [_describe_counts(result), *notes, *deviations]),
        *format_section("Next", _list_next_steps(result, written)),
        "",
        wrap_paragraph(f"For a paper: {record['methods']}"),
    ]
    return "\n".join([*lines, *format_written_paths(written)])
