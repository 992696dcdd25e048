"""Repair the matrices of a sample, and report one that cannot be repaired with its position in the file."""

from eprsteer.errors import InputError, StateError
from eprsteer.states.estimate import Sample
from eprsteer.states.repair import repair_estimate

_MAX_TRACELESS_TRACE = 0.3  # more than four errors add up to, and far less than a state's trace


def repair_sample(sample: Sample) -> Sample:
    if sample.lacks_errors:
        raise InputError(f"{sample.file}: the measured values have no errors; state an uncertainty")
    if sample.errors_skipped:
        raise InputError(f"{sample.file} was read without its errors; read it with needs_errors=True")
    try:
        return repair_estimate(sample)
    except StateError as error:
        advice = "--select chooses which states to read, and --variable which array"
        matrix = sample.rho[error.row]
        if abs(matrix.trace()) < _MAX_TRACELESS_TRACE and (matrix == abs(matrix)).all():
            advice = "If it holds errors, leave it out with --select, and bound them with --uncertainty"
        elif abs(matrix.trace()) < _MAX_TRACELESS_TRACE:  # selecting the rest would drop a part of each state
            advice = "An imaginary part must stand beside its real part, or in a file given with --imaginary"
        raise InputError(f"{sample.describe_location(error.row)} {error.cause}. {advice}") from error
