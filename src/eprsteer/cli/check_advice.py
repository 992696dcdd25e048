"""The assumptions behind the verdicts of `eprsteer check`, and the next steps that they suggest."""

from decimal import ROUND_DOWN
from pathlib import Path

import numpy as np
import xarray as xr

from eprsteer.arrays import Floats
from eprsteer.cli.layout import format_bound, format_repair_note
from eprsteer.results import kinds, parts
from eprsteer.results.loss_parts import get_efficiencies
from eprsteer.results.sweep_parts import SWEEP
from eprsteer.states.batch import PARTIES, STEERERS
from eprsteer.states.region import SIGMAS
from eprsteer.states.rounding import FIT_ERROR

_NEGLIGIBLE_ERROR = 1e-7  # an error per entry: that of single precision


def _describe_errors(result: xr.Dataset) -> str:
    stated, rounding = (result[name].values for name in ("stated_error", "rounding_error"))
    statistical = result["uncertainty"].values - stated - rounding

    def format_size(errors: Floats) -> str:
        return "up to " * bool(errors.min() < errors.max()) + f"±{errors.max():.2g} per matrix entry"

    sources = []
    if parts.COVARIANCE.is_declared_in(result):
        sources.append(
            f"statistical, up to ±{statistical.max():.2g} per Pauli expectation value. A verdict holds on the whole "
            f"99.9% confidence region, which takes {SIGMAS} σ"
        )
    if stated.any():
        sources.append(f"{format_size(stated)}, as stated")
    if rounding.max() > _NEGLIGIBLE_ERROR:
        source = "assumed for a fit that states no errors" if rounding.max() == FIT_ERROR else "from rounding"
        sources.append(f"{format_size(rounding)}, {source} (--exact says that there is none)")
    if SWEEP.is_declared_in(result) and (stated + rounding).max() > _NEGLIGIBLE_ERROR:
        sources[-1] += ". The error bars take it as one standard error"
    return f"Errors: {'; and '.join(sources) or 'none, so the matrix is taken as exact'}."


def _describe_detection(result: xr.Dataset) -> str:
    alice, bob = get_efficiencies(result)
    if min(alice, bob) == 1:
        exception = " The verdict at an efficiency counts them." * kinds.PLAN.is_kind_of(result)
        return "Fair sampling: missed detections are discarded, as if both efficiencies were 1." + exception
    return (
        f"Heralding efficiencies: {alice:g} for Alice and {bob:g} for Bob, independent of polarization and setting. "
        "The steering party's missed detections count as a third outcome. Steerable also holds at any higher "
        "efficiency, and unsteerable at any lower one."
    )


def list_assumptions(result: xr.Dataset) -> list[str]:
    is_projective = ((result["verdict"] == "unsteerable") & ~result["all_povms"]).any().item()
    return [
        "Trusted tomography: both parties' analyzers measured what the file says.",
        _describe_detection(result),
        "Unsteerable is for projective measurements, unless it says with all POVMs." * is_projective,
        _describe_errors(result),
        format_repair_note(result) * bool((result["repair"] > 1e-12).any()),
    ]


def _describe_tolerances(result: xr.Dataset) -> str:
    """How good the data behind a matrix must be for its verdicts."""
    is_decided = (result["verdict"] != "undecided").values
    if not is_decided.any():
        return ""
    error, counts = (
        result["tolerated_error"].values[is_decided].min(),
        result["counts_needed"].values[is_decided].max(),
    )
    subject = "The evidence for the verdict" + "s" * bool(is_decided.sum() > 1)
    if error < 1e-13 or not np.isfinite(counts):
        return f" {subject} allows for no error at all."
    return (
        f" {subject} holds up to ±{format_bound(error, ROUND_DOWN)} per entry, "
        f"which takes about {float(f'{counts:.2g}'):,.0f} counts per basis."
    )


def _advise_on_counts(state: xr.Dataset, steerer: str) -> str:
    """For an undecided direction of one state with statistical errors."""
    direction, name = state.sel(steerer=steerer), " to ".join(PARTIES[steerer])
    if direction["verdict"].item() != "undecided" or direction["reason"].item().startswith("no state fits"):
        return ""
    if 0 < (significance := direction["significance"].item()) < SIGMAS:
        factor = float(f"{(SIGMAS / significance) ** 2:.2g}")
        return (
            f"{name}: the violation is {significance:.1f} σ. If it is real, about {max(factor, 1.1):g} times "
            f"the counts would bring it to {SIGMAS} σ."
        )
    return f"{name}: more counts would shrink the errors, and may decide it."


def _advise_on_experiment(result: xr.Dataset) -> list[str]:
    """For one state, without a plan."""
    verdicts, efficiencies = result["verdict"].values[0], get_efficiencies(result)
    if "steerable" not in verdicts:
        return []
    index, steps = verdicts.tolist().index("steerable"), []
    if min(efficiencies) == 1:
        steps.append("To count missed detections, give --alice-efficiency and --bob-efficiency.")
    efficiency = f"{efficiencies[index]:g}" if min(efficiencies) < 1 else "E"
    options = f"--efficiency {efficiency}{' --steerer bob' * index} --template planned.csv"
    return [
        *steps,
        f"To demonstrate steering without trusting {STEERERS[index].title()}'s analyzer, plan the measurements, "
        f"fill in their counts, and test them:\neprsteer check FILE {options}\neprsteer test planned.csv",
    ]


def list_next_steps(result: xr.Dataset, written: list[Path]) -> list[str]:
    steps, suffixes = [], {path.suffix.lower() for path in written}
    has_statistics, is_single = parts.COVARIANCE.is_declared_in(result), result.sizes["state"] == 1
    if not has_statistics and not result["stated_error"].values.any():
        steps.append(
            "If a matrix is a fit to data, check its counts instead, or state its error with --uncertainty."
            + _describe_tolerances(result)
        )
    if is_single:
        steps += [_advise_on_counts(result.isel(state=0), steerer) for steerer in STEERERS if has_statistics]
        steps += [] if kinds.PLAN.is_kind_of(result) else _advise_on_experiment(result)
    else:
        steps.append("--select N shows one state in full, with the reason if it is undecided.")
        if SWEEP.is_declared_in(result) and not suffixes & {".png", ".pdf"}:
            steps.append("--figure FILE.png plots the sweep.")
        steps.append("--out FILE.csv writes every quantity as a table." * (".csv" not in suffixes))
    saved = "The netCDF file holds" if ".nc" in suffixes else "--out FILE.nc saves"
    return [*steps, f"{saved} the certificates, which anyone can check with `eprsteer verify`."]
