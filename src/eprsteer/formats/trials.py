"""Tally a table with one row for each trial, in blocks of consecutive trials. A long one is streamed."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from eprsteer.arrays import Ints
from eprsteer.errors import InputError
from eprsteer.formats.cells import Row, Sheet, make_row
from eprsteer.formats.readers.delimited import decode_text, detect_delimiter, split_row

# These are fixed before the data, so a block's scores can be chosen from the blocks before it.
BLOCK_STARTS = np.append(0, 50 * 3 ** np.arange(24))
_HEAD_BYTES, _BATCH_BYTES, _BATCH_ROWS = 2**15, 2**22, 2**19
_MAX_SEQUENCE = 100_000
_MAX_DISTINCT_ROWS = 20_000

type FindColumns = Callable[[Sheet], tuple[Row, list[int]] | None]


class Tally(NamedTuple):
    """Row `row[i]` occurs `trial_count[i]` times in block `block[i]`."""

    row: Ints
    block: Ints
    trial_count: Ints
    sequence: Ints  # the rows of the first trials, in order

    @classmethod
    def from_row_count(cls, row_count: int) -> Tally:
        """For a table that lists every trial."""
        rows = np.arange(row_count)
        blocks = np.searchsorted(BLOCK_STARTS, rows, side="right") - 1
        return cls(rows, blocks, np.ones_like(rows), rows[:_MAX_SEQUENCE])


def _index_distinct_rows(columns: list[Any]) -> tuple[Ints, Ints]:
    """Return each row's index among the distinct rows of pandas columns, and the first occurrence of each."""
    from pandas import factorize

    indexes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, values = factorize(column, use_na_sentinel=False)
        indexes = factorize(indexes * len(values) + codes)[0]
    return indexes, np.flatnonzero(np.diff(np.maximum.accumulate(indexes), prepend=-1))


def _tally_batches(batches: Iterator[Any], head: list[Row], keys: list[int]) -> tuple[Sheet, Tally]:
    """`batches` are DataFrames of the columns `keys`. The sheet has `head`, and then each distinct row once."""
    rows: dict[tuple[str, ...], tuple[int, Row]] = {}
    entries, sequence, start = [], np.empty(0, np.int64), 0
    for batch in filter(len, batches):
        indexes, first = _index_distinct_rows([column for _, column in batch.items()])
        if len(first) + len(rows) > 2 * _MAX_DISTINCT_ROWS:
            raise InputError(f"its settings and outcomes have over {_MAX_DISTINCT_ROWS} combinations")
        distinct, numbers = batch.iloc[first].astype(object), []
        for index, values in zip(first, distinct.where(distinct.notna(), None).to_numpy(), strict=True):
            cells = map(dict(zip(keys, values, strict=True)).get, range(len(head[-1].cells)))
            row = make_row(int(start + index + 1), cells, "trial")
            numbers.append(rows.setdefault(tuple(row.cells), (len(rows), row))[0] if row.text else -1)
        row_indexes = np.array(numbers)
        for block, part in enumerate(np.split(indexes, (BLOCK_STARTS[1:] - start).clip(0))):
            if len(part):
                counts = np.bincount(part, minlength=len(first))
                entries.append(np.stack([row_indexes, 0 * counts + block, counts])[:, row_indexes >= 0])
        sequence = np.append(sequence, row_indexes[indexes[: _MAX_SEQUENCE - len(sequence)]])
        start += len(batch)
    row_index, block_index, counts = np.hstack(entries)
    sheet = Sheet([*head, *(row for _, row in rows.values())])
    return sheet, Tally(row_index, block_index, counts, sequence[sequence >= 0])


def tally_frame(frame: Any, head: Sheet, find_columns: FindColumns) -> tuple[Sheet, Tally] | None:
    """Return None unless the DataFrame, which starts as `head`, has a row for each trial."""
    if not (found := find_columns(head)):
        return None
    batches = (frame.iloc[k : k + _BATCH_ROWS, found[1]] for k in range(0, len(frame), _BATCH_ROWS))
    return _tally_batches(batches, head.rows[:1], found[1])


def tally_text(path: Path, find_columns: FindColumns) -> tuple[Sheet, Tally] | None:
    """Return None unless the file is long delimited text with a row for each trial. Irregular rows raise ValueError."""
    with path.open("rb") as file:
        data = file.read(_HEAD_BYTES)
    if len(data) < _HEAD_BYTES or b"\0" in data:
        return None
    texts = decode_text(data).splitlines()[:-1][:200]
    delimiter = detect_delimiter(texts) if texts else ","
    rows = [split_row(line, text, delimiter) for line, text in enumerate(texts, start=1) if text.strip()]
    if not (found := find_columns(Sheet(rows).copy())):
        return None
    import pyarrow as pa
    from pyarrow import csv

    header, keys = found
    names, text = [str(k) for k in range(len(header.cells))], pa.dictionary(pa.int32(), pa.string())
    options = (
        csv.ReadOptions(block_size=_BATCH_BYTES, skip_rows=header.line, column_names=names),
        csv.ParseOptions(delimiter=delimiter, invalid_row_handler=_skip_comment),
        csv.ConvertOptions(column_types=dict.fromkeys(names, text), include_columns=[names[k] for k in keys]),
    )
    with csv.open_csv(path, *options) as reader:
        head = [row for row in rows if row.line <= header.line]
        return _tally_batches((batch.to_pandas() for batch in reader), head, keys)


def _skip_comment(row: Any) -> str:
    return "skip" if row.text.lstrip()[:1] in "#%" else "error"
