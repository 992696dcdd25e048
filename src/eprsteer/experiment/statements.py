"""A steering test in words: its verdict, its assumptions, and a paragraph for a paper."""

import math
from decimal import ROUND_DOWN, Context
from statistics import NormalDist
from typing import Any

import pandas as pd
import xarray as xr

from eprsteer.experiment.checker.experiment import load_experiment
from eprsteer.results.experiment_parts import CONFIDENCE_BOUNDS, STEERING_PARAMETER, TRIALS
from eprsteer.states.batch import PARTIES

_MIN_LOG10_P = -300
_NOTICEABLE_ROUNDING = 0.01  # degrees


def _format_p_value(result: xr.Dataset) -> str:
    """Rounded up, with its equivalent in standard deviations rounded down."""
    log_p = result["log10_p"].item()
    if log_p < _MIN_LOG10_P:
        return f"p < 1e{math.floor(log_p) + 1}"
    unit = 10.0 ** (math.floor(log_p) - 1)
    p = min(1, math.ceil(10**log_p / unit) * unit)
    sigmas = f" ({math.floor(-10 * NormalDist().inv_cdf(10**log_p)) / 10}σ)" if p < 0.1 else ""
    return f"p ≤ {p:.2g}{sigmas}"


def format_verdict(result: xr.Dataset) -> str:
    first, second = PARTIES[result.attrs["steerer"]]
    verdict, sampling = result["verdict"].item(), f"{first}'s no-clicks are counted"
    if result["fair_sampling"].item():
        sampling = f"this assumes fair sampling, since the table has no no-clicks of {first}'s"
    shortfall = ", short of 5σ" * (verdict == "undecided")
    return f"{first} to {second}: {verdict}, {_format_p_value(result)}{shortfall}; {sampling}."


def has_steering_parameter(result: xr.Dataset) -> bool:
    return STEERING_PARAMETER.is_declared_in(result) and math.isfinite(result["steering_parameter"].item())


def _format_with_error(result: xr.Dataset, name: str) -> str:
    """To the digits of the steering parameter's error."""
    value, error = float(result[name]), float(result[f"{name}_error"])
    decimals = min(6, max(3, 1 - math.floor(math.log10(result["steering_parameter_error"].item()))))
    return f"{value:.{decimals}f}" + f" ± {error:.{decimals}f}" * (error > 0)


def format_steering_parameter(result: xr.Dataset) -> str:
    efficiencies = result["heralding_efficiency"].values
    limits = " to ".join(dict.fromkeys(f"{each:.1%}" for each in (efficiencies.min(), efficiencies.max())))
    condition = (
        "under fair sampling" if result["fair_sampling"].item() else f"at a heralding efficiency of {limits}"
    )
    return (
        f"The steering parameter is S_{len(efficiencies)} = {_format_with_error(result, 'steering_parameter')}, "
        f"against a local bound of {_format_with_error(result, 'steering_bound')} {condition}."
    )


def format_confidence_bounds(result: xr.Dataset) -> str:
    """Rounded down. "" if they are all 0."""
    quantities = {
        "weight_lower": "the steering weight is at least {}",
        "robustness_lower": "the steering robustness is at least {}",
        "min_entropy_lower": "the min-entropy of {1}'s outcome in setting {2} is at least {0} bits",
    }
    context, names = (
        Context(prec=3, rounding=ROUND_DOWN),
        (PARTIES[result.attrs["steerer"]][0], result["setting"].values[0]),
    )
    clauses = [
        text.format(f"{float(context.create_decimal(result[name].item())):g}", *names)
        for name, text in quantities.items()
        if CONFIDENCE_BOUNDS.is_declared_in(result) and result[name].item() > 0
    ]
    if not clauses:
        return ""
    listed = " and ".join(filter(None, [", ".join(clauses[:-1]), clauses[-1]]))
    return (
        f"With {100 * result['confidence'].item():.10g}% confidence{' each' * (len(clauses) > 1)}, {listed}."
    )


def _has_recipe(result: xr.Dataset) -> bool:
    return bool(result.attrs.get("scores_from", "recipe" * (result.sizes["split"] == 1)) == "recipe")


def _describe_trials(result: xr.Dataset) -> str:
    if not TRIALS.is_declared_in(result):
        return "the trials are independent and alike, and when to stop did not depend on their outcomes"
    probabilities = result["cell_probability"].values
    listed = ", ".join(f"{each:.4g}" for each in probabilities)
    listed = f"the probabilities {listed}" if len(set(probabilities.round(12))) > 1 else "equal probabilities"
    return f"each trial's settings were drawn independently, with {listed} (memory and any stopping rule are allowed)"


def list_assumptions(result: xr.Dataset) -> list[str]:
    """Each is a clause, with its value."""
    first, second = PARTIES[result.attrs["steerer"]]
    experiment = load_experiment(result)
    cells, (misalignment, ratio), rounding = experiment.cells, experiment.imperfections, experiment.rounding
    alignment = f"to within {misalignment:g}° on the Bloch sphere" if misalignment else "exactly"
    alignment += f", with {rounding:.2g}° more allowed for their rounding" * (rounding > _NOTICEABLE_ROUNDING)
    detectors = "are equally efficient"
    if ratio > 1:
        detectors = f"differ in efficiency by a factor of at most {ratio:g}, which is constant on each axis"
        detectors += " and also limits the differences between axes" * bool(experiment.trials)
        if (cells.orientation < 0).any():
            detectors += " (`plus` is the same detector for a direction and for its opposite)"
    assumptions = [
        f"{second} measures a qubit along the stated directions, {alignment}",
        f"{second}'s two detectors {detectors}, and detection does not otherwise depend on the state",
        f"the source does not know {first}'s setting, and neither that nor the outcome reaches {second}",
        _describe_trials(result),
    ]
    if result.attrs.get("layout") == "projectors":
        assumptions.append(
            "the source is steady, and the separate runs for the outcomes of a setting are equally long"
        )
    if _has_recipe(result):
        assumptions.append("the recipe was made without these counts")
    if result["fair_sampling"].item():
        assumptions.append(
            f"whether {first} clicks depends neither on the setting nor on the state (fair sampling)"
        )
    return assumptions


def format_sentence(result: xr.Dataset) -> str:
    first, second = PARTIES[result.attrs["steerer"]]
    data = f"{result['detections'].item():,} detections in {result.sizes['setting']} settings"
    data += f", with {first}'s no-clicks counted," * (not result["fair_sampling"].item())
    finding = f"{data} do not establish steering from {first} to {second} ({_format_p_value(result)})"
    if result["verdict"].item() == "steerable":
        finding = f"{first} steers {second}: {data} reject every local-hidden-state model at {_format_p_value(result)}"
    scores = f"chosen on {result.sizes['split']} random splits of the data"
    if _has_recipe(result) or TRIALS.is_declared_in(result):
        scores = "fixed in advance" if _has_recipe(result) else "updated from earlier trials"
    *assumptions, last = list_assumptions(result)
    return f"{finding}, by a prediction-based-ratio test {scores}, assuming that {'; '.join(assumptions)}; and {last}."


def format_methods(result: xr.Dataset) -> str:
    """The sentence, with the steering parameter and the confidence bounds."""
    sentences = [format_sentence(result), format_confidence_bounds(result)]
    if has_steering_parameter(result):
        sentences += [format_steering_parameter(result), "That bound allows for the same imperfections."]
    if result["misfit_charge"].item() > 0:
        sentences.append(
            f"The counts deviate from any assemblage by {100 * result['systematic_error'].item():.2g}% beyond shot "
            "noise, and the p-value and the confidence bounds allow for errors of that size."
        )
    return " ".join(filter(None, sentences))


def make_test_record(result: xr.Dataset) -> dict[str, Any]:
    """The result's single values, with its words. An undefined number is None."""
    single = {
        str(name): None if array.isnull() else array.item()
        for name, array in result.data_vars.items()
        if not array.ndim
    }
    assumptions = [f"{clause[0].upper()}{clause[1:]}." for clause in list_assumptions(result)]
    words = {
        "assumptions": assumptions,
        "sentence": format_sentence(result),
        "methods": format_methods(result),
    }
    words["notes"] = result.attrs.get("notes", "").splitlines()
    return {"steerer": result.attrs["steerer"], **single, **words}


def make_test_table(result: xr.Dataset) -> pd.DataFrame:
    """The same as one row."""
    record = make_test_record(result)
    return pd.DataFrame([record | {name: " ".join(record[name]) for name in ("assumptions", "notes")}])
