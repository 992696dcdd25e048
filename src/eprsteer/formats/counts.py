"""Tables of tomography counts, with a row for each count, each shot or each state."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np

from eprsteer.arrays import Floats, Ints
from eprsteer.errors import InputError
from eprsteer.formats.cells import UNCACHED_FORMULA, Row, Sheet
from eprsteer.formats.contents import CountTable
from eprsteer.formats.exposure import (
    CLOCK,
    FREQUENCIES_WITHOUT_SHOTS,
    INTENSITY,
    SHOTS,
    Exposure,
    compute_count_factor,
    describe_quantity,
    is_exposure_name,
    is_rate_name,
    read_exposure,
)
from eprsteer.formats.labels import PRODUCT_BASIS, parse_setting
from eprsteer.formats.limits import MAX_CHECKED_STATES, MAX_PROJECTORS
from eprsteer.formats.options import ReadOptions
from eprsteer.formats.settings import find_direction_columns, find_outcomes, read_directions, read_labels
from eprsteer.formats.table import Column, Table, build_table, list_rows_below, validate_digit_grouping

# Patterns for the stems of column names.
COUNTS = (
    "(avg|average|mean|raw|net|measured|measurement|numberof|num|n)?"
    "(coinc(idence)?s?|cc|pairs?|twofolds?|counts?|events|n)(counts?)?(avg|mean|raw|net)?"
)
_RATES = f"({COUNTS})?rates?|probabilit(y|ies)|prob|percent(age)?|frequency|mean|average"
_ACCIDENTALS = "(acc(idental)?s?|background)(coinc(idence)?s?)?(counts?|rates?)?"
THEORY = ".*(theor|ideal|predict|target|simulat|model).*"
_PARTY = "(a|b|1|2|alice|bob|signal|idler)"
_IRRELEVANT = (  # neither the counts nor their exposure
    f".*single.*|(counts?|(count)?rate){_PARTY}|{_PARTY}(counts?|(count)?rate)|s[1-4ab]|{THEORY}|expected.*"
    f"|{CLOCK}|{INTENSITY}|(shot|trial|event)?(index|idx|id|no|nr|number)|shot|trial|event|row|.*(hwp|qwp|angle).*"
)
_MISTYPED_SETTING = re.compile(r"|(?!ID)(?:[HVDARLPM].|.[HVDARLPM])")
_SIGNS = np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])  # of the four outcomes
_MAX_COUNT = 1e15
_PERCENT_ROUNDING = 0.21  # of the sum of four percentages with one decimal


def _find_count_column(table: Table, others: list[Column]) -> Column:
    """Return the only column that is named as counts, or else the only one that could hold them."""
    candidates = [c for c in others if c in ([c for c in table.columns if c.is_stacked] or table.numeric)]
    named = table.find(COUNTS, candidates) or table.find(_RATES, candidates)
    count_columns = [
        c for c in named if not is_rate_name(c.name)
    ] or named  # beside counts, their rate is redundant
    count_columns = count_columns or [c for c in candidates if not is_exposure_name(c.name)]
    if len(count_columns) != 1:
        raise InputError(
            f"cannot tell which column holds the coincidences; its numbers are in {table.describe() or 'none'}"
            + ". Choose with --variable" * bool(count_columns)
        )
    return count_columns[0]


def _validate_ignorable(table: Table, column: Column, groups: list[str], only_times: bool) -> None:
    """Refuse to ignore a column that varies within a group of counts, since it could be their exposure."""
    name = column.name or str(column.number)
    is_time = is_exposure_name(f"{name} {column.quantities[0].unit}") or bool(table.find(SHOTS, [column]))
    if column.is_numeric:
        is_suspect = is_time or not (only_times or column.quantities[0].samples)
        advice = f"give --exposure '{name}'"
    else:  # text such as 0:30, unless each row has a new time of day
        is_suspect = is_time and len(set(column.texts)) < len(column.texts)
        advice = "write the times as numbers in one unit"
    if is_suspect and UNCACHED_FORMULA in column.texts:
        column.read_complex()  # raises, since its values are unknown
    if is_suspect and column.varies_within(groups):
        raise InputError(
            f"{column.origin} varies by row, and might be the exposure. If it is, {advice}; if all rows had equal "
            "exposure, give --exposure equal. If it holds the coincidences, choose it with --variable. "
            f"The columns are {table.describe()}"
        )


def _list_unassigned(table: Table, assigned: list[Column | None]) -> list[Column]:
    # "counts (1)" is an item of a list, and not the singles of party 1.
    named = [column for column in table.columns if not re.fullmatch(r"counts? \(\d\)", column.name)]
    excluded = [*assigned, *table.find_errors(), *table.find(_IRRELEVANT, named)]
    return [column for column in table.columns if column not in excluded]


def _select_count_column(
    table: Table, exposure: Exposure, assigned: list[Column], groups: list[str], options: ReadOptions
) -> Column:
    others = _list_unassigned(table, [exposure.column, *assigned])
    column = (
        table.select(options.variable, "--variable")
        if options.variable
        else _find_count_column(table, others)
    )
    if column in (exposure.column, *assigned):
        raise InputError(f"{column.origin} has another use, and cannot also be the counts")
    # A rate beside the counts implies their exposure, unless a column states it.
    explained = [
        column,
        table.find_error_of(column),
        *(table.find(f"{_RATES}|{COUNTS}") if exposure.column else []),
    ]
    if exposure.column and exposure.column.stem == INTENSITY:
        explained += table.find("(integration)?time")
    for other in others:
        if not (options.exposure or other in explained or other.is_stacked):
            _validate_ignorable(table, other, groups, only_times=bool(options.variable))
    return column


def _read_errors(
    table: Table, column: Column, values: Floats, exposure: Exposure
) -> tuple[Floats | None, str]:
    """Return the standard errors of `values`, if the table gives them, and a note."""
    source = table.find_error_of(column, exposure.column)
    errors = source.read_reals("an error", 0) if source else column.read_inline_errors()
    if errors is None:
        return None, ""
    if not (values.max() > 0 and np.median(errors[values > 0]) > 0):
        raise InputError(f"most errors of {column.origin} are 0; correct or remove them")
    return errors, f"Their standard errors are {source.origin if source else 'as written'}."


def _sum_samples(counts: CountTable, column: Column, factor: Floats) -> CountTable:
    """Convert the means of listed samples to sums. A scatter above the Poisson one widens their errors."""
    samples = [
        np.array(x.samples or [x.value]).real * f for x, f in zip(column.quantities, factor, strict=True)
    ]
    sizes = np.array(list(map(len, samples)))
    if (sizes > 1).sum() * 2 < len(sizes):
        row = column.rows[sizes.argmax()]
        raise row.make_error(f"{column.origin} holds a list here, and single numbers in most rows")
    sums, errors = counts.counts * sizes, None if counts.errors is None else counts.errors * sizes
    dispersion = np.mean([x.var(ddof=1) / x.mean() for x in samples if len(x) > 1 and x.any()] or [0])
    if errors is None and dispersion > 1:
        errors = np.sqrt(dispersion * sums[0])
    exposure, accidentals = counts.exposure * sizes, counts.accidentals * sizes
    return replace(counts, counts=sums, exposure=exposure, errors=errors, accidentals=accidentals).add_notes(
        f"Each cell's samples are summed. Their variance is {dispersion:.2f} times their mean."
    )


def _read_values(
    counts: CountTable, table: Table, assigned: list[Column], groups: list[str], options: ReadOptions
) -> CountTable:
    """Add the counts with their exposures and errors. `assigned` are the columns that say what was measured."""
    exposure, accidentals = read_exposure(table, options.exposure, groups), table.find(_ACCIDENTALS)[:1]
    column = _select_count_column(table, exposure, assigned + accidentals, groups, options)
    values = column.read_reals("a count", -_MAX_COUNT if accidentals else 0, _MAX_COUNT, allows_lists=True)
    validate_digit_grouping([column])
    if len(units := {quantity.unit for quantity in column.quantities}) > 1:
        raise InputError(f"{column.origin} mixes the units {sorted(units)}; write all its cells in one unit")
    errors, error_note = _read_errors(table, column, values, exposure)
    try:
        factor = compute_count_factor(describe_quantity(table, column), values, exposure)
    except InputError:
        if errors is None:
            raise
        exposure = Exposure(factor := np.ones(len(values)))  # rates with errors need no exposure
    errors = None if errors is None else errors * factor
    counts = replace(
        counts, counts=(values * factor)[None], exposure=exposure.values, errors=errors
    ).add_notes(
        f"The counts are {column.origin}{', times the exposure' * bool((factor != 1).any())}.",
        f"The exposure is {exposure.origin or 'taken to be equal' + ' within each basis' * any(groups)}.",
        error_note,
    )
    for source in accidentals:
        background = source.read_reals("a number of accidentals", 0)
        is_rate = is_rate_name(source.name) and exposure.origin
        scale = compute_count_factor(source.name, background, exposure) if is_rate else factor
        counts = replace(counts, accidentals=background * scale).add_notes(
            f"The accidentals, {source.origin}, add to the errors and are not subtracted."
        )
    return _sum_samples(counts, column, factor) if any(x.samples for x in column.quantities) else counts


def _add_missing_outcomes(counts: CountTable, keys: list[str], outcomes: Ints) -> CountTable:
    """Add a count of 0 for each outcome that is not listed, as Qiskit omits those that never occurred."""
    present = set(zip(keys, outcomes.tolist(), strict=True))
    missing = [
        (keys.index(key), k) for key in dict.fromkeys(keys) for k in range(4) if (key, k) not in present
    ]
    rows, absent = np.array(missing, int).reshape(-1, 2).T
    order, is_listed = np.append(np.arange(len(keys)), rows), np.arange(len(keys) + len(rows)) < len(keys)
    return replace(
        counts,
        settings=counts.settings[order],
        outcomes=_SIGNS[np.append(outcomes, absent)],
        counts=counts.counts[:, order] * is_listed,
        exposure=np.broadcast_to(counts.exposure, len(keys))[order],
        errors=None if counts.errors is None else counts.errors[order] * is_listed,
        accidentals=np.broadcast_to(counts.accidentals, len(keys))[order],
    ).add_notes(f"{len(rows)} outcomes are not listed, and count as 0." * bool(missing))


def _read_settings(table: Table, outcome_columns: list[Column]) -> tuple[CountTable, list[str], list[Column]]:
    """Return a table without counts, a key for each row's settings, and the columns that give them."""
    labels, columns = read_labels(table, outcome_columns)
    notation, indexes = find_direction_columns(table.names) or (None, [])
    directions = [table.columns[k] for k in indexes]
    if labels:  # angles or vectors beside the labels are redundant
        return (
            CountTable("letters", np.array(labels), np.empty(0)),
            list(map("".join, labels)),
            columns + directions,
        )
    if not notation:
        raise InputError("it names outcomes, but not the bases in which they were measured")
    keys = [f"the setting ({' '.join(texts)})" for texts in zip(*(c.texts for c in directions), strict=True)]
    return CountTable(notation, read_directions(notation, directions), np.empty(0)), keys, directions


def read_counts(table: Table, options: ReadOptions) -> CountTable:
    """Read the counts of one state from a table with a row for each count, or for each shot."""
    outcomes, outcome_columns, note = find_outcomes(table)
    counts, keys, assigned = _read_settings(table, outcome_columns)
    assigned += outcome_columns
    for column in outcome_columns:
        column.read_texts()
    events = keys if outcomes is None else list(map("{} {:02b}".format, keys, outcomes.tolist(), strict=True))
    tally: Counter[str] = Counter()
    for event, row in zip(events, table.rows, strict=True):
        tally[event] += row.repeat_count
    if len(tally) > MAX_PROJECTORS:
        raise InputError(f"it holds {len(tally)} counts of one state, and the limit is {MAX_PROJECTORS}")
    is_repeated = tally.total() > 2 * len(tally) and not options.variable
    if outcomes is not None and is_repeated and not table.find(f"{COUNTS}|{_RATES}"):
        for column in _list_unassigned(table, [*assigned]):
            is_flag = column.is_numeric or 2 * len(set(column.texts)) < len(keys)
            if is_flag and not is_exposure_name(column.name) and column.varies_within(keys):
                raise InputError(
                    f"its outcomes repeat as if each row were one shot, but {column.origin} varies and might "
                    "weight or select them. Keep the shots of one state, and remove that column"
                )
        rows = list(dict(zip(events, range(len(events)), strict=True)).values())
        counts = replace(counts, settings=counts.settings[rows], counts=np.array([[*tally.values()]], float))
        counts = counts.add_notes(f"Each of the {tally.total():,} rows is one shot.", note)
        return _add_missing_outcomes(counts, [keys[i] for i in rows], outcomes[rows])
    table.validate_unique(events)
    # Each basis has its own brightness, so only what varies within a basis can matter.
    counts = _read_values(counts, table, assigned, [""] * len(keys) if outcomes is None else keys, options)
    first_basis = counts.counts[0, np.isin(keys, PRODUCT_BASIS)]
    if counts.errors is None and (first_basis % 1).any() and abs(first_basis.sum() - 100) < _PERCENT_ROUNDING:
        raise InputError(FREQUENCIES_WITHOUT_SHOTS)
    return counts if outcomes is None else _add_missing_outcomes(counts.add_notes(note), keys, outcomes)


def parse_header_settings(header: Row) -> list[str]:
    """Return the setting that each cell names, or "". Letters may carry fixed tags, as in H1310V810."""
    tagged = [
        re.fullmatch(r"([HVDARL])(_?\d+\w*?)[_ ]?([HVDARL])(_?\d+[a-z]*)", x[:40]) for x in header.cells
    ]
    if len({(match[2], match[4]) for match in tagged if match}) == 1:
        return [match[1] + match[3] if match else "" for match in tagged]
    return list(map(parse_setting, header.cells))


def read_count_rows(sheet: Sheet, header: Row, options: ReadOptions) -> CountTable:
    """Read the counts of one state from each row, under a header that names the settings."""
    settings = {k: name for k, name in enumerate(parse_header_settings(header)) if name}
    if len(set(settings.values())) < len(settings):
        raise header.make_error("a setting is named twice; give each once, with repeats merged")
    times = [cell for cell in header.cells if is_exposure_name(cell)]
    if len(times) >= len(settings) and not options.exposure:
        raise header.make_error(
            f"columns such as {times[0]!r} may be exposures; give each setting a row and a time"
        )
    if (row_count := sheet.count_rows()) > 2 * MAX_CHECKED_STATES:
        raise InputError(f"it holds {row_count} rows and the limit is {MAX_CHECKED_STATES}: split the file")
    name_index = None if 0 in settings else 0
    data = list_rows_below(sheet, header, 2)
    for row in (row for row in data if any(row.number_mask[len(header.cells) :])):
        raise row.make_error("there are more numbers than the header has names")
    table = build_table(sheet, data, "a row of counts", header.cells, header)
    columns = [table.columns[k] for k in settings]
    for column in table.numeric if len(settings) not in (16, 36) else []:
        if column not in columns and column.number > 1 and _MISTYPED_SETTING.fullmatch(column.name):
            raise header.make_error(
                f"expected a setting such as HV, found {column.name!r} in {column.origin}"
            )
    values = np.column_stack([column.read_reals("a count", 0, _MAX_COUNT) for column in columns])
    validate_digit_grouping(columns)
    sources = (
        [table.find_error_of(column) for column in columns] if len(table.columns) >= 2 * len(columns) else []
    )
    errors = [source.read_reals("an error", 0) for source in sources if source and all(sources)]
    # The counts of a row share their exposure, so it matters only for rates.
    exposure = read_exposure(Table([]), options.exposure, [""])
    factor = compute_count_factor(describe_quantity(table, columns[0]), values[0], exposure)[0]
    lines, names = [row.line for row in data], table.columns[0].read_texts()
    if sheet.tail:
        is_integer = all(text.isdigit() for column in columns for text in column.texts)
        head = values.astype(np.uint64) if is_integer else values
        is_plain = len(header.cells) == len(data[-1].cells) < 2 * len(settings)
        block = sheet.tail.parse_block(head, data[-1], list(settings), name_index) if is_plain else None
        if (
            not block
            or block.values.dtype != float
            or not 0 <= block.values.min() <= block.values.max() <= _MAX_COUNT
        ):
            sheet.expand()
            return read_count_rows(sheet, header, options)
        values, lines, names = block.values, [*lines, *block.lines], names + block.names
        sheet.rows, sheet.tail = sheet.rows + block.skipped, None
    if len(values) > MAX_CHECKED_STATES:
        raise InputError(f"it holds {len(values)} rows and the limit is {MAX_CHECKED_STATES}: split the file")
    return CountTable(
        "letters",
        np.array([tuple(name) for name in settings.values()]),
        values * factor,
        errors=np.column_stack(errors) * factor if errors else None,
        lines=np.array(lines),
        names=None if name_index is None else np.array(names, object),
    ).add_notes("Each row holds the counts of one state, of equal exposure.")
