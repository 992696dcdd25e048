"""The options for reading a file. The commands' options and the workflow's settings are generated from them."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Literal

from eprsteer.errors import InputError

HANDEDNESS = {"H+iV": 1, "H-iV": -1}
RETARDANCE = {"+i": 1, "-i": -1}


def _make_option(default: Any, help: str, metavar: str | None = None) -> Any:
    return field(default=default, metadata={"help": help, "metavar": metavar})


@dataclass(frozen=True)
class ReadOptions:
    """The options of `eprsteer check`; docs/lab.md explains them."""

    variable: str | None = _make_option(
        None, "The array, sheet or field to read, or the column of counts or means."
    )
    exposure: str | None = _make_option(
        None, "The column of each count's time or shots; or one time for all, such as 10s; or 'equal'."
    )
    imaginary: str | Path | None = _make_option(  # noqa: RUF009
        None, "A second file that holds the imaginary parts.", "<path>"
    )
    state_axis: Literal["first", "last"] | None = _make_option(
        None, "The axis that counts the states.", "first|last"
    )
    select: str | int | None = _make_option(None, "States by position from 0, such as 3 or 0:100 or 1,5:")
    reverse_qubits: bool = _make_option(False, "Alice is the file's right factor.")
    handedness: Literal["H+iV", "H-iV"] = _make_option(
        "H+iV", "The polarisation that your lab calls R.", "H+iV|H-iV"
    )
    quarter_wave: Literal["+i", "-i"] | None = _make_option(
        None, "Your quarter-wave plate at 0° is diag(1, +i) or diag(1, -i).", "+i|-i"
    )
    bit_order: Literal["same", "reversed"] | None = _make_option(
        None, "The order of an outcome's two bits, against that of its basis's letters.", "same|reversed"
    )
    drift: float = _make_option(
        0.03,
        "The relative standard error of each setting's brightness, unless whole bases show that there is none.",
        "<float>",
    )
    sweep: str | None = None  # the column or variable of the swept parameter, if it is not to be inferred
    uncertainty: float | None = None  # of every real and imaginary part, besides the file's own errors

    def __post_init__(self) -> None:
        for option in fields(ReadOptions):
            value, choices = getattr(self, option.name), (option.metadata.get("metavar") or "").split("|")
            if len(choices) > 1 and value != option.default and value not in choices:
                allowed = " or ".join(map(repr, choices))
                raise InputError(f"the {option.name.replace('_', ' ')} must be {allowed}, not {value!r}")
        try:  # the command line passes a string
            object.__setattr__(self, "drift", float(self.drift))
        except (TypeError, ValueError) as error:
            raise InputError(f"drift must be a number, got {self.drift!r}") from error
        if not 0 <= self.drift < 1:
            raise InputError(f"drift must be in [0, 1), such as 0.03 for 3%, got {self.drift}")
        if self.uncertainty is not None and not 0 <= self.uncertainty <= 1:
            raise InputError(f"the uncertainty must lie between 0 and 1, not {self.uncertainty}")

    @property
    def retardance(self) -> int:
        """The quarter-wave plate at 0° is diag(1, i·retardance). Unless it is stated, QWP −45° passes R."""
        return RETARDANCE[self.quarter_wave] if self.quarter_wave else -HANDEDNESS[self.handedness]
