"""`eprsteer predict`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from eprsteer.cli import options
from eprsteer.cli.outputs import PREDICT, validate_outputs, write_each, write_result
from eprsteer.formats.options import ReadOptions

if TYPE_CHECKING:
    from eprsteer.arrays import Floats
    from eprsteer.states.estimate import Sample


def _read_qutrits(file: Path, reading: ReadOptions, model: Path) -> tuple[Sample, Floats] | None:
    """If the model is for two qutrits, return the file's nearest states and the distances to them."""
    import numpy as np

    from eprsteer.lab.qudit_input import QuditSample, read_any_sample
    from eprsteer.results.netcdf import load
    from eprsteer.states.estimate import Sample

    if load(model).attrs.get("state_size") != 9:
        return None
    qutrits = read_any_sample(file, reading, (3, 3))
    assert isinstance(qutrits, QuditSample)
    rho = qutrits.estimate.repair()
    sample = Sample(rho, index=qutrits.index_in_file, file=str(file), notes=qutrits.notes)
    return sample, np.linalg.norm(rho - qutrits.estimate.measured, axis=(1, 2))


@options.add_read_options
def predict(
    file: options.File,
    reading: ReadOptions,
    steerer: Annotated[str, typer.Option(metavar="alice|bob", help="The steering party.")] = "alice",
    model: Annotated[
        Path | None,
        typer.Option(help="A classifier from a study's directory models/, instead of the predictor."),
    ] = None,
    code: Annotated[
        list[Path] | None, typer.Option(help="A file of your own code that the model may run.")
    ] = None,
    as_json: options.Json = False,
    out: options.Out = None,
    force: options.Force = False,
) -> None:
    """Screen many states quickly: an estimate, not a proof."""
    from eprsteer.lab.read import find_imaginary_file, read_sample

    inputs = [file, model, *(code or []), reading.imaginary or find_imaginary_file(file)]
    validate_outputs(PREDICT, out or [], (".csv", ".nc"), inputs, force)
    qutrits = _read_qutrits(file, reading, model) if model else None
    sample = qutrits[0] if qutrits else read_sample(file, reading, needs_errors=False)

    from eprsteer.cli import screening

    result = screening.predict_sample(sample, steerer, model, code)
    if qutrits:
        result["repair"] = "state", qutrits[1]
    written, failures = write_each(
        out or [], partial(write_result, PREDICT, result, screening.build_table, None)
    )
    if as_json:
        screening.print_json(result)
    else:
        print(screening.format_summary(result, str(file), written))
    if failures:
        raise OSError("; ".join(failures))
