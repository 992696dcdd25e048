"""`eprsteer check`."""

import json
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from eprsteer.cli import options
from eprsteer.cli.outputs import CHECK, TEMPLATE, validate_outputs, write_each, write_result
from eprsteer.errors import InputError
from eprsteer.formats.options import ReadOptions
from eprsteer.tolerances import DEFAULT_DETECTOR_RATIO, DEFAULT_MISALIGNMENT

if TYPE_CHECKING:
    import xarray as xr
    from matplotlib.figure import Figure

    from eprsteer.experiment.plan_result import PlanOptions
    from eprsteer.states.estimate import Sample


@options.add_read_options
def check(
    file: options.File,
    reading: ReadOptions,
    settings: Annotated[
        int | None,
        typer.Option("--settings", "-m", help="Give the recipe for 2 to 16 settings, not the fewest."),
    ] = None,
    uncertainty: Annotated[
        float | None,
        typer.Option(
            help="The largest error of an entry's real or imaginary part, besides shot noise; 0.01 for a matrix."
        ),
    ] = None,
    exact: Annotated[
        bool, typer.Option("--exact", help="The matrix is exact: neither rounded nor a fit to data.")
    ] = False,
    prove: Annotated[
        bool,
        typer.Option(
            "--prove", help="Also prove that fewer settings cannot steer, for up to 4. It is slower."
        ),
    ] = False,
    alice_efficiency: Annotated[
        float,
        typer.Option(
            help="Alice's heralding efficiency, at which she is to steer Bob with any measurements."
        ),
    ] = 1,
    bob_efficiency: Annotated[float, typer.Option(help="The same for Bob steering Alice.")] = 1,
    sweep: Annotated[
        str | None,
        typer.Option(metavar="<column>", help="The column or variable that holds a swept parameter."),
    ] = None,
    efficiency: Annotated[
        float | None,
        typer.Option(
            help="Plan the experiment with the fewest detections, if the untrusted party clicks this often."
        ),
    ] = None,
    steerer: Annotated[
        str | None,
        typer.Option(metavar="alice|bob", help="The party that the plan does not trust; Alice by default."),
    ] = None,
    misalignment: Annotated[
        float | None,
        typer.Option(
            help=f"The plan allows for this many degrees, as `test` does; {DEFAULT_MISALIGNMENT:g} by default."
        ),
    ] = None,
    detector_ratio: Annotated[
        float | None,
        typer.Option(
            help=f"The plan allows for this ratio, as `test` does; {DEFAULT_DETECTOR_RATIO:g} by default."
        ),
    ] = None,
    directions: Annotated[
        str | None,
        typer.Option(
            metavar="<axes>",
            help="The trusted party's axes for the plan: xyz, a name such as icosahedron, or '1,0,0;0,0,1'.",
        ),
    ] = None,
    template: Annotated[
        Path | None, typer.Option(help="Write the plan's empty table of counts to a .csv file.")
    ] = None,
    dims: Annotated[
        tuple[int, int] | None,
        typer.Option(
            metavar="ALICE BOB", help="The parties' dimensions, if the size of a matrix leaves them open."
        ),
    ] = None,
    as_json: options.Json = False,
    out: options.Out = None,
    figure: options.Figure = None,
    force: options.Force = False,
) -> None:
    """Decide whether states are steerable, and say what to measure."""
    from eprsteer.formats.limits import MAX_CHECKED_STATES
    from eprsteer.lab.qudit_input import QuditSample, read_any_sample
    from eprsteer.lab.read import find_imaginary_file
    from eprsteer.verdicts.efficiency import parse_efficiency

    efficiencies = (
        parse_efficiency(alice_efficiency, "--alice-efficiency"),
        parse_efficiency(bob_efficiency, "--bob-efficiency"),
    )
    has_plan = any(
        each is not None for each in (efficiency, steerer, template, misalignment, detector_ratio, directions)
    )
    if min(efficiencies) < 1 and (has_plan or settings is not None):
        raise InputError(
            "--alice-efficiency and --bob-efficiency decide for all measurements, and take neither --settings nor the "
            "options of a plan. For a plan, run the command again with --efficiency and --steerer instead"
        )
    if exact and uncertainty is not None:
        raise InputError("give --exact or --uncertainty, not both")
    inputs = [file, reading.imaginary or find_imaginary_file(file)]
    validate_outputs(CHECK, out or [], (".csv", ".nc"), inputs, force)
    validate_outputs(CHECK, [figure] if figure else [], (".png", ".pdf"), inputs, force)
    validate_outputs(TEMPLATE, [template] if template else [], (".csv",), inputs, force)
    if template and template.resolve() in [path.resolve() for path in out or []]:
        raise InputError(f"--out and --template both name {template}")
    sample = read_any_sample(
        file, replace(reading, sweep=sweep, uncertainty=0 if exact else uncertainty), dims
    )
    if isinstance(sample, QuditSample):
        from eprsteer.cli.qudit_check import check_qudits

        unsupported: dict[str, object] = {
            "--settings": settings,
            "--prove": prove,
            "--template": template,
            "--figure": figure,
        }
        unsupported |= {
            "--misalignment": misalignment,
            "--detector-ratio": detector_ratio,
            "--directions": directions,
        }
        unsupported |= {
            "--sweep": sweep,
            "--alice-efficiency": alice_efficiency < 1,
            "--bob-efficiency": bob_efficiency < 1,
        }
        check_qudits(sample, file, steerer, efficiency, out or [], as_json, unsupported)
        return
    if len(sample) > MAX_CHECKED_STATES:
        raise InputError(
            f"{file} holds {len(sample)} states and the limit is {MAX_CHECKED_STATES}: "
            "choose some with --select, or screen them with `eprsteer predict`"
        )
    if figure and len(sample) > 1 and sample.parameter is None:
        raise InputError(
            f"--figure draws one state or a sweep, and {file} holds {len(sample)} states: choose one with --select, "
            "or name the column of a swept parameter with --sweep"
        )

    plan_options = None
    if has_plan:
        from eprsteer.experiment.imperfections import validate_imperfections
        from eprsteer.experiment.plan_result import PlanOptions
        from eprsteer.lab.plan import parse_fixed_axes, validate_plan_options

        imperfections = validate_imperfections(
            DEFAULT_MISALIGNMENT if misalignment is None else misalignment,
            DEFAULT_DETECTOR_RATIO if detector_ratio is None else detector_ratio,
        )
        plan_options = PlanOptions(
            1 if efficiency is None else efficiency,
            settings,
            steerer or "alice",
            imperfections,
            parse_fixed_axes(directions),
        )
        validate_plan_options(sample, plan_options)
    outputs = [*(out or []), *([figure] if figure else [])]
    check_options = {"settings": settings, "prove": prove, "efficiency": efficiencies}
    _check_and_report(sample, check_options, plan_options, template, outputs, as_json)


def _plot_result(result: xr.Dataset) -> Figure:
    from eprsteer.plots.ellipsoid import plot_steering_ellipsoids
    from eprsteer.plots.sweep import plot_sweep

    return plot_sweep(result) if result.sizes["state"] > 1 else plot_steering_ellipsoids(result.isel(state=0))


def _write_output(result: xr.Dataset, path: Path, template_path: Path | None = None) -> None:
    from eprsteer.experiment.template import template
    from eprsteer.lab.tables import build_check_table

    write_result(CHECK, result, template if path == template_path else build_check_table, _plot_result, path)


def _check_and_report(
    sample: Sample,
    check_options: dict[str, Any],
    plan_options: PlanOptions | None,
    template: Path | None,
    outputs: list[Path],
    as_json: bool,
) -> None:
    from eprsteer.cli.checkpoint import Checkpoint
    from eprsteer.cli.summary import format_summary
    from eprsteer.lab.check import prepare_sample
    from eprsteer.lab.tables import build_check_records
    from eprsteer.results import parts

    checkpoint = Checkpoint(prepare_sample(sample, check_options["settings"]), check_options, outputs)
    try:
        result = checkpoint.run()
        if plan_options:
            from eprsteer.experiment.plan_result import add_plan

            result = add_plan(result, plan_options)
        template = template if parts.DESIGN.is_declared_in(result) else None
        outputs = [*outputs, template] if template else outputs
        written, failures = write_each(outputs, partial(_write_output, result, template_path=template))
    except KeyboardInterrupt:
        if saved_count := checkpoint.save():
            partial_outputs = [checkpoint.directory / f"so-far{suffix}" for suffix in (".csv", ".nc")]
            write_each(partial_outputs, partial(_write_output, checkpoint.join_finished()))
            message = f"{saved_count} of {len(sample)} states are saved in {checkpoint.directory}"
            print(f"eprsteer: {message}. The same command resumes from there.", file=sys.stderr)
        raise
    print(
        json.dumps(build_check_records(result), indent=1)
        if as_json
        else format_summary(result, sample.file, written)
    )
    if failures:
        checkpoint.save()
        raise OSError("; ".join(failures))
    checkpoint.remove()
