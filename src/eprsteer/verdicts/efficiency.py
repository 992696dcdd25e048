"""How a caller states a party's detection efficiency."""

from numbers import Real

from eprsteer.errors import InputError


def parse_efficiency(efficiency: object, name: str = "efficiency") -> float:
    """One number in (0, 1]. `name` is the parameter, for the error message."""
    value = (
        efficiency.item()
        if getattr(efficiency, "ndim", None) == 0 and hasattr(efficiency, "item")
        else efficiency
    )
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise InputError(f"{name} must be one number in (0, 1], got {value!r}")
    return float(value)
