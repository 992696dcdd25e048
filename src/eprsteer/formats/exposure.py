"""The exposure of each row of a table of counts, and the conversion of rates and frequencies to counts."""

import re
from typing import NamedTuple

import numpy as np

from eprsteer.arrays import Floats
from eprsteer.errors import InputError
from eprsteer.formats.labels import normalize_name
from eprsteer.formats.numbers import HERTZ, SECONDS, parse_quantity
from eprsteer.formats.table import Column, Table, validate_digit_grouping

# Patterns for the stems of column names.
_TIME = (
    "(integration|int|acquisition|acq|exposure|exp|measurement|meas|counting|count|dwell|collection|live)times?"
    "|t(int|acq|exp|meas)|integration|acquisition|acq|exposures?|dwell|durations?|seconds"
)
_TIME_OR_CLOCK = "times?|t|elapsed(time)?|timeelapsed"
SHOTS = "(n|num|numberof|total)?(shots|trials|repetitions|pulses)"
CLOCK = "(start|begin|clock|unix|wall)(ed)?(time)?|(time|t)(stamp|start|0)|date(time)?"
_ABOUT_TIME = re.compile(r"time|zeit|dur|expos|dwell|integr|acq|unit|^t\b|\b(m?s|secs?|seconds|min)$")
_PER_TIME = re.compile(rf"(?:/|per) ?({'|'.join(SECONDS)})\b|\b(s) 1$")
_RATE = re.compile(rf"rates?\b|\b({'|'.join(HERTZ)})\b")
_FREQUENCY = re.compile(r"\bprob|\bfraction|\bnorm")
# Matches in a title, but not in "pump rate 80 MHz" or "singles rates".
_IN_TITLE = re.compile(
    r"(?<!\d )(?<!singles )\b(?:rates?|k?cps|k?hz|per s\w*|s ?/ s|probabilit\w+|percent\w*)\b(?!.*\d)"
)
INTENSITY = "relativeintensity"
FREQUENCIES_WITHOUT_SHOTS = (
    "these are probabilities, percentages or normalised counts, and their errors depend on the underlying "
    "counts. Give the counts, or add a column named shots"
)


class Exposure(NamedTuple):
    values: Floats  # (rows,)
    unit: str = ""  # "s", "shots", or "" if it is unknown
    origin: str = ""  # its description in messages; "" if the file gives none
    column: Column | None = None


def is_exposure_name(name: str) -> bool:
    return bool(_ABOUT_TIME.search(normalize_name(name)) and not _PER_TIME.search(normalize_name(name)))


def is_rate_name(name: str) -> bool:
    return bool(_PER_TIME.search(normalize_name(name)) or _RATE.search(normalize_name(name)))


def _is_clock(column: Column) -> bool:
    """Whether a column named just "time" could hold timestamps rather than durations."""
    times = np.array([np.nan if x.value is None else x.value.real for x in column.quantities])
    distinct_count = len(np.unique(times))
    is_rising = distinct_count > 3 and (np.diff(times) >= 0).all()
    return bool(is_rising or (distinct_count > 0.75 * len(times) and times.max() > 2 * times.min()))


def _read_column(column: Column) -> Exposure:
    values, units = column.read_reals("an exposure", low=1e-15), column.units
    if any(map(str.isdigit, column.texts)):
        validate_digit_grouping([column])
    if all(unit in SECONDS for unit in units):
        return Exposure(values * [SECONDS[unit] for unit in units], "s", column.origin, column)
    if len(set(units)) > 1:
        raise column.rows[[unit in SECONDS for unit in units].index(False)].make_error(
            "this time has no unit"
        )
    is_shots = not _ABOUT_TIME.search(normalize_name(column.name)) and column.stem != INTENSITY
    return Exposure(values, "shots" * is_shots, column.origin, column)


def _combine_with_intensity(time: Exposure, intensity: Exposure, groups: list[str]) -> Exposure:
    """KwiatLab weights each row by its intensity alone, so intensities that vary already include the times."""
    if not intensity.column or not intensity.column.varies_within(groups):
        return time
    if np.log(intensity.values / time.values).std() > np.log(intensity.values).std() + 1e-9:
        raise InputError(
            f"both {time.origin} and {intensity.origin} vary by row, and the intensities do not follow the times. "
            f"Choose one with --exposure; the columns are named {time.column and time.column.name!r} and "
            f"{intensity.column.name!r}"
        )
    return intensity


def read_exposure(table: Table, option: str | None, groups: list[str]) -> Exposure:
    """Return the exposure that `option` states or a column's exact name identifies. Otherwise it is equal."""
    equal = Exposure(np.ones(len(groups)))
    time, unit, _ = parse_quantity(option or "")
    if option == "equal":
        return equal
    if time and unit in SECONDS and time.real > 0:
        return Exposure(equal.values * time.real * SECONDS[unit], "s", f"{option}, as stated")
    if option and time is not None and any(table.names):
        raise InputError(f"--exposure {option} needs a unit, as in {option}s, or else a column's name")
    if option:
        return _read_column(table.select(option, "--exposure"))
    # Without a unit, T may be a temperature.
    times = [
        column for column in table.find(_TIME_OR_CLOCK) if not _is_clock(column) and column.units[0] != "t"
    ]
    exposure = equal
    for column in (table.find(_TIME) + times + table.find(SHOTS))[:1]:
        written = [i for i, text in enumerate(column.texts) if text]
        by_basis = {groups[i]: i for i in written}
        is_merged = all(groups) and len(written) == len(by_basis) == len(set(groups))  # once for each basis
        exposure = _read_column(column.take([by_basis[x] for x in groups]) if is_merged else column)
        exposure = exposure._replace(column=column)
    for column in table.find(INTENSITY):
        exposure = _combine_with_intensity(exposure, _read_column(column), groups)
    return exposure


def describe_quantity(table: Table, column: Column) -> str:
    """Return a column's name, with what its units and the titles say about rates and frequencies."""
    titles = (normalize_name(title).replace("1 / s", "per s") for title in table.titles)
    stated = [word for title in titles for word in _IN_TITLE.findall(title)]
    units = {text for other in table.find("units?", table.columns) for text in other.texts}
    return " ".join([column.name, *stated, *sorted(units), column.quantities[0].unit])


def compute_count_factor(name: str, values: Floats, exposure: Exposure) -> Floats:
    """Return the factor (rows,) that converts `values` to counts. Raise `InputError` if it is unknown."""
    name, is_whole = normalize_name(name), np.allclose(values, values.round(), rtol=0, atol=1e-6)
    if is_rate_name(name):
        per_time, hertz = _PER_TIME.search(name), set(name.split()) & set(HERTZ)
        scale = 1 / SECONDS[per_time[1] or per_time[2]] if per_time else HERTZ[min(hertz, default="hz")]
        counts = values * scale * exposure.values
        # A time without a unit has the rate's if that gives whole counts. Milliseconds would give thousands.
        is_consistent = (
            np.allclose(counts, counts.round(), rtol=0, atol=1e-6) and (counts.round() % 1000).any()
        )
        is_known = exposure.unit == "s" or (exposure.column and is_consistent)
        if is_known and not re.search(r"(/|per) \d", name):  # but not "per 10 s"
            return scale * exposure.values
        advice = "Give the counts, add a column such as 'time (s)', or give the time as in --exposure 10s"
        if exposure.column:
            advice = f"End the name of {exposure.origin} in its unit, such as (s)"
        raise InputError(f"these are rates, and their errors depend on the underlying counts. {advice}")
    # Four outcomes that sum to 100 have the mean 25.
    is_percent = bool(re.search("%|percent", name)) or (not is_whole and abs(values.mean() - 25) < 0.02)
    if is_percent or _FREQUENCY.search(name) or (not is_whole and ("freq" in name or values.max() <= 1)):
        total = 100 if is_percent else 1
        if exposure.unit != "shots" or values.max() > total:
            raise InputError(FREQUENCIES_WITHOUT_SHOTS)
        return exposure.values / total
    return np.ones(len(values))
