"""`eprsteer test`."""

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eprsteer.cli import options
from eprsteer.cli.outputs import TEST, validate_outputs, write_each, write_result
from eprsteer.tolerances import DEFAULT_CONFIDENCE, DEFAULT_DETECTOR_RATIO, DEFAULT_MISALIGNMENT

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure


def test(
    counts: Annotated[
        Path, typer.Argument(help="A table of raw counts, with a row for each outcome, axis or trial.")
    ],
    recipe: Annotated[
        Path | None, typer.Option(help="What `check --out` saved. Without it, a test needs more counts.")
    ] = None,
    misalignment: Annotated[
        float, typer.Option(help="Degrees on the Bloch sphere that each trusted direction may be off.")
    ] = DEFAULT_MISALIGNMENT,
    detector_ratio: Annotated[
        float,
        typer.Option(help="The factor by which the trusted party's detectors may differ in efficiency."),
    ] = DEFAULT_DETECTOR_RATIO,
    steerer: Annotated[
        str | None,
        typer.Option(
            metavar="alice|bob", help="The untrusted party; by default the one whose settings are listed."
        ),
    ] = None,
    confidence: Annotated[
        float,
        typer.Option(help="Of the lower bounds on the steering weight, the robustness and the min-entropy."),
    ] = DEFAULT_CONFIDENCE,
    setting_probabilities: Annotated[
        str | None,
        typer.Option(
            metavar="uniform|P1,P2,...",
            help="With which each trial's setting was drawn. The p-value then allows for memory and any stopping rule.",
        ),
    ] = None,
    as_json: options.Json = False,
    out: options.Out = None,
    figure: options.Figure = None,
    force: options.Force = False,
) -> None:
    """Give a steering experiment's counts a p-value, without trusting the steering party."""
    from eprsteer.cli.experiment_summary import format_test_summary
    from eprsteer.experiment.statements import make_test_record, make_test_table
    from eprsteer.lab.test import steering_test

    figures = [figure] if figure else []
    validate_outputs(TEST, out or [], (".csv", ".nc"), [counts, recipe], force)
    validate_outputs(TEST, figures, (".png", ".pdf"), [counts, recipe], force)
    result = steering_test(
        counts,
        recipe,
        misalignment,
        detector_ratio=detector_ratio,
        steerer=steerer,
        confidence=confidence,
        setting_probabilities=setting_probabilities,
    )
    written, failures = write_each(
        [*(out or []), *figures], partial(write_result, TEST, result, make_test_table, _plot_test)
    )
    print(
        json.dumps(make_test_record(result), indent=1)
        if as_json
        else format_test_summary(result, counts, written)
    )
    if failures:
        raise OSError("; ".join(failures))


def _plot_test(result: xr.Dataset) -> Figure:
    from eprsteer.plots.experiment import plot_experiment

    return plot_experiment(result)
