"""The public call for verdicts, on matrices, kets, files or samples."""

from typing import Any

import xarray as xr

from eprsteer.lab.arguments import prepare_estimate
from eprsteer.lab.qudit_input import parse_any_input
from eprsteer.states.batch import validate_steerer
from eprsteer.states.qudit_estimate import QuditEstimate
from eprsteer.verdicts.classify import classify_estimate
from eprsteer.verdicts.efficiency import parse_efficiency


def classify(
    rho: Any,
    uncertainty: Any = None,
    *,
    steerer: str = "alice",
    efficiency: float = 1,
    dims: tuple[int, int] | None = None,
) -> xr.Dataset:
    """Decide whether each state is steerable with projective measurements, with a certificate for `verify`.

    `rho` holds matrices (..., 4, 4) or kets (..., 4). It may also be the path of a file, or what `read_sample`
    returns: then the file's errors count, such as the shot noise of counts. A matrix from a file that states none is
    taken as a fit, with an error of at least 0.01 per entry. A nearly valid matrix is first moved to the nearest state.

    `uncertainty` bounds the error of each entry's real and imaginary part: a number, or one per state. It may
    also be a `verdicts.uncertainty.Statistical`. It adds to a file's statistical errors, and replaces the
    error of a fit and the rounding that is inferred from the decimals; so 0 means that the digits are exact.

    `efficiency` is the probability that the steering party reports an outcome, given that the other detects a particle.
    Below 1, no click is a third outcome, so that the verdict does not assume fair sampling (docs/loss.md).

    `dims` are Alice's and Bob's dimensions, up to 8 each. By default a 4×4 matrix is two qubits and a 9×9 one two
    qutrits, and a size that does not determine them is refused. docs/qudits.md describes the result for qudits.

    Returns, per state: `verdict` ("steerable", "unsteerable" or "undecided"), which holds for all states within
    the errors; `settings`, the fewest found to steer them, else 0; `margin`, the Frobenius distance from `rho`
    within which it holds; `evidence`; `reason`, if undecided; `tolerated_error`, the error per entry up to which
    the evidence holds, and `counts_needed`, the counts a basis that this takes; `measured`, the matrix given,
    with its errors; `rho`, the state at the distance `repair` from it; and the bounds `lower` and `upper` on
    its critical radius, with their certificates.

    >>> import numpy as np
    >>> singlet = np.outer([0, 1, -1, 0], [0, 1, -1, 0]) / 2
    >>> result = classify([p * singlet + (1 - p) * np.eye(4) / 4 for p in (0.4, 0.6)])
    >>> result.verdict.values.tolist(), result.settings.values.tolist()
    (['unsteerable', 'steerable'], [0, 3])
    >>> lossy = classify(0.9 * singlet + 0.1 * np.eye(4) / 4, efficiency=0.05)
    >>> lossy.verdict.item(), lossy.all_povms.item()
    ('unsteerable', True)
    """
    steerer, efficiency = validate_steerer(steerer), parse_efficiency(efficiency)
    if isinstance(rho := parse_any_input(rho, uncertainty, dims), QuditEstimate):
        from eprsteer.verdicts.qudits import classify_qudit_estimate  # it imports SciPy

        return classify_qudit_estimate(rho, steerer, efficiency)
    return classify_estimate(prepare_estimate(rho, uncertainty), steerer, efficiency)
