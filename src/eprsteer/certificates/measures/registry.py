"""The measures of steering that `quantify` and `verify` know by name."""

from importlib.metadata import entry_points

from eprsteer.certificates.measures import robustness, visibility, weight
from eprsteer.certificates.measures.interface import Measure
from eprsteer.errors import InputError

_MEASURES: dict[str, Measure] = {}


def register_measure(name: str, measure: Measure) -> None:
    """Make `measure` available to `quantify` and `verify` in this process. A name cannot be redefined.

    An installed package can instead declare an entry point in the group "eprsteer.measures", which the command
    `eprsteer verify` finds too.
    """
    if missing := [key for key in vars(Measure) if not key.startswith("_") and not hasattr(measure, key)]:
        raise InputError(f"measure {name!r} lacks {', '.join(missing)}")
    if _MEASURES.setdefault(name, measure) is not measure:
        raise InputError(f"measure {name!r} is already registered")


def get_measure(name: object) -> Measure:
    if not (isinstance(name, str) and name in _MEASURES):
        installed = entry_points(group="eprsteer.measures")
        if not (isinstance(name, str) and name in installed.names):
            names = ", ".join(dict.fromkeys([*_MEASURES, *installed.names]))
            raise InputError(f"measure must be one of {names}, not {name!r}; `register_measure` adds others")
        register_measure(name, installed[name].load())
    return _MEASURES[name]


register_measure("visibility", visibility)
register_measure("weight", weight)
register_measure("robustness", robustness)
