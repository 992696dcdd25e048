"""`eprsteer verify`."""

from pathlib import Path
from typing import Annotated

import typer

from eprsteer.errors import InputError

_MAX_LISTED_FAILURES = 20


def verify(file: Annotated[Path, typer.Argument(help="A netCDF result with certificates.")]) -> None:
    """Re-check a result's certificates, verdicts and recipes, trusting no solver.

    The exit code is 1 if one fails.
    """
    import numpy as np

    from eprsteer.lab.verify import find_failed_claims
    from eprsteer.results import kinds
    from eprsteer.results.migration import load

    result = load(file)
    try:
        failed = find_failed_claims(result)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error

    failed_indices = np.flatnonzero(np.any(list(failed.values()), axis=0))
    state_count = len(next(iter(failed.values())))
    states = np.atleast_1d(result["state"].values) if "state" in result.coords else np.arange(state_count)
    for index in failed_indices[:_MAX_LISTED_FAILURES]:
        failures = (key for key, fails in failed.items() if fails[index])
        claims = (claim + f" ({party.title()} steering)" * bool(party) for party, claim in failures)
        print(
            "FAILED:",
            *[f"state {states[index]}:"] * ("state" in result.dims or state_count > 1),
            ", ".join(claims),
        )
    suffix = ", in both directions" * (result.sizes.get("steerer") == 2)
    if kinds.STEERING_TEST.is_kind_of(result):
        print(
            f"{file}: the p-value and the verdict {'do not ' * len(failed_indices)}follow "
            "from the counts and the scores."
        )
    else:
        print(
            f"{file}: the certificates hold for {state_count - len(failed_indices)} of {state_count} states{suffix}."
        )
    if "verdict" in result and (undecided := int((result["verdict"] == "undecided").sum())):
        print(f"Undecided verdicts, which claim nothing: {undecided}.")
    if len(failed_indices):
        raise typer.Exit(1)
