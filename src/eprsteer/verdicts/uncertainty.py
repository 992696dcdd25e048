"""How a caller states the errors of matrices."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.states.region import Region


@dataclass(frozen=True)
class Statistical:
    """Gaussian errors of a linear estimate.

    `covariance` (n, 15, 15) is that of Θ's entries in row-major order without Θ_00, with Alice on the left.
    """

    covariance: Floats


def _broadcast_to_batch(values: Any, name: str, batch: tuple[int, ...], *shape: int) -> Floats:
    """One value for all states, or one for each: in a row, or in the grid that the states came in."""
    try:
        numbers = np.asarray(values).astype(np.float64, casting="same_kind")
        in_a_row = numbers.shape == (np.prod(batch), *shape)
        numbers = (numbers if in_a_row else np.broadcast_to(numbers, (*batch, *shape))).reshape(-1, *shape)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} must hold real numbers that broadcast to {(*batch, *shape)}: {error}"
        ) from error
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} is not finite: it holds NaN or infinity")
    return numbers


def parse_uncertainty(uncertainty: Any, batch: tuple[int, ...]) -> Region:
    """The region of a batch of this shape, from a bound per entry, a `Statistical` or a sample's `uncertainty`."""
    count = int(np.prod(batch))
    if isinstance(uncertainty, Region):
        if len(uncertainty.stated) != count:
            raise InputError(f"the uncertainty is that of {len(uncertainty.stated)} states, not of {count}")
        return uncertainty
    if isinstance(uncertainty, Statistical):
        region = Region.from_errors(
            count, covariance=_broadcast_to_batch(uncertainty.covariance, "the covariance", batch, 15, 15)
        )
        if not region.is_valid().all():
            raise InputError("the covariance must be symmetric and positive semidefinite")
        return region
    size = _broadcast_to_batch(uncertainty, "uncertainty", batch)
    if (size < 0).any():
        raise InputError(f"uncertainty must not be negative, but is {size.min()}")
    return Region.from_errors(count, size)
