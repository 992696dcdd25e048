"""Delimited text. `split_row` defines the cells; pyarrow parses the uniform remainder of a long table."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from eprsteer.formats.cells import Block, Row, Sheet, is_total, make_comment, make_row
from eprsteer.formats.labels import parse_label
from eprsteer.formats.limits import MAX_COLUMNS
from eprsteer.formats.numbers import parse_quantity, split_at_spaces

_COMMENT = re.compile(r"\s*(?:%|//|#(?!N/A|[A-Z/0]+[!?]|\d+[,;\t]))[#%/\s]*")  # #DIV/0! and #1 are cells
_PLUS_MINUS = re.compile(r" *(?:±|\+/-) *| \+- (?![\d.e+-]*[ijI])")
_BEFORE_UNIT = re.compile(r"(?<=[^\W\d]) +(?=[(\[][^ ]{1,8}[)\]](?: |$))")  # "time (s)" is one cell
_DELIMITERS = (";", "\t", ",", " ")  # in order of preference
_CONTENT = re.compile(r'[^\s,;"]')
_SAMPLE_LINES = 50
_HEAD_LINES = 200  # of a long table; they determine its layout
_BULK_LINES = 2100  # shorter tables are split in less time than pyarrow's import takes


def decode_text(data: bytes) -> str:
    """Decode UTF-8. An invalid byte is harmless in a title, and makes a number or a label fail to parse."""
    text = data.decode("utf-8-sig", "replace").replace("−", "-").replace("–", "-")
    if "\x1b" in text:  # terminal colors
        text = re.sub(r"\x1b\[[\d;]*m", "", text)
    # With the runs of spaces bounded, every pattern takes linear time.
    return re.sub(" {32} *", " ", text) if " " * 32 in text else text


def split_row(line: int, text: str, delimiter: str) -> Row:
    cells = text.split(delimiter.strip(" ") or None, MAX_COLUMNS)
    if "_" not in text and 0 < len(cells) <= MAX_COLUMNS:
        with suppress(ValueError):  # fast path for a row of Python literals
            values: list[Any] = list(map(complex if text.count("j") == len(cells) else float, cells))
            return Row(line, list(map(str.strip, cells)) if " " in text else cells, values)
    if comment := _COMMENT.match(text):
        text = text[comment.end() :]
    if "±" in text or "+" in text:
        text = _PLUS_MINUS.sub("±", text)
    if delimiter == " ":
        cells = split_at_spaces(_BEFORE_UNIT.sub("", text))
    elif '"' in text and text.count('"') % 2 == 0 and len(text) < csv.field_size_limit():
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = text.split(delimiter, MAX_COLUMNS)
    cells = [cell.strip().strip("\"',;") for cell in cells[: MAX_COLUMNS + 1]] or [""]
    return make_comment(line, cells) if comment else make_row(line, cells)


def _number_lines(data: bytes, first_line: int) -> dict[int, str]:
    """Return the non-blank lines by their numbers."""
    lines = enumerate(decode_text(data).split("\n"), start=first_line)
    return {line: text for line, text in lines if text[-1:].isdigit() or _CONTENT.search(text)}


def detect_delimiter(texts: list[str]) -> str:
    """Return the delimiter that yields the most numbers and labels.

    One that yields rows of labels and numbers takes precedence, since a cell may hold a list with another.
    """

    def compute_score(delimiter: str) -> tuple[bool, int]:
        sample = texts[:: len(texts) // _SAMPLE_LINES + 1]
        rows = [split_row(0, text[: MAX_COLUMNS - 1], delimiter) for text in sample]
        has_label = [any(map(parse_label, row.cells)) for row in rows]
        counts = [sum(parse_quantity(cell).value is not None for cell in row.cells) for row in rows]
        labelled_count = sum(bool(count) for count, label in zip(counts, has_label, strict=True) if label)
        is_labelled = delimiter != " " and 2 * labelled_count > max(len(rows), 8)
        return is_labelled, sum(counts) + sum(has_label)

    return max((d for d in _DELIMITERS if d == " " or any(d in text for text in texts)), key=compute_score)


@dataclass(frozen=True)
class _TextTail:
    data: bytes
    offset: int  # of the tail in `data`
    lines: range
    delimiter: str

    def split_rows(self) -> list[Row]:
        texts = _number_lines(self.data[self.offset :], self.lines[0])
        return [split_row(line, text, self.delimiter) for line, text in texts.items()]

    def _iterate_buffers(self, has_text: bool) -> Iterator[tuple[Any, NDArray[Any], list[Row]]]:
        """Yield the tail with all its lines, then without blank lines, comments and a last row of totals."""
        last_line = decode_text(self.data[-8192:].rstrip().rpartition(b"\n")[2][:999])
        has_total = is_total(split_row(0, last_line, self.delimiter))
        # In a column of text, a comment or a total would pass for a name.
        if not has_text or not (has_total or any(self.data.find(x, self.offset) >= 0 for x in b"#%/")):
            buffer = np.frombuffer(self.data, np.uint8)[self.offset - 1 :]  # from the preceding newline
            if self.delimiter == " " and (b"  " in (start := buffer[:1000].tobytes()) or b"\n " in start):
                is_padding = (buffer[1:] == ord(" ")) & (buffer[:-1] <= ord(" "))
                buffer = buffer[np.append(True, ~is_padding)]
            yield memoryview(buffer[1:]), np.arange(self.lines.start, self.lines.stop), []
        texts = _number_lines(self.data[self.offset :], self.lines[0])
        lines = [line for line, text in texts.items() if text.lstrip()[0] in "#%/" and _COMMENT.match(text)]
        lines += [line for line in list(texts)[-1:] if has_total and line not in lines[-1:]]
        skipped = [split_row(line, texts.pop(line), self.delimiter) for line in lines]
        kept = map(" ".join, map(str.split, texts.values())) if self.delimiter == " " else texts.values()
        yield "\n".join(kept).encode(), np.array(list(texts), int), skipped

    def _iterate_tables(self, types: list[Any]) -> Iterator[tuple[Any, NDArray[Any], list[Row]]]:
        """Yield each pyarrow table with columns of `types` that the tail parses as, its lines and the other rows."""
        import pyarrow as pa
        from pyarrow import csv as arrow_csv

        schema = pa.schema([(str(k), column_type) for k, column_type in enumerate(types)])
        options = (
            arrow_csv.ReadOptions(column_names=schema.names),
            arrow_csv.ParseOptions(delimiter=self.delimiter, ignore_empty_lines=False),
            arrow_csv.ConvertOptions(column_types=schema, null_values=[""]),
        )
        for buffer, lines, skipped in self._iterate_buffers("string" in types):
            with suppress(ValueError):
                if len(table := arrow_csv.read_csv(pa.BufferReader(buffer), *options)) == len(lines):
                    yield table, lines, skipped

    def parse_block(
        self, head: NDArray[Any], template: Row, numbers: Sequence[int], name: int | None
    ) -> Block | None:
        is_complex = any(isinstance(value, complex) for value in template.values)
        types = ["string" if cell or k == name else "null" for k, cell in enumerate(template.cells)]
        for k in () if is_complex else numbers:
            types[k] = "uint64" if head.dtype.kind == "u" else "float64"
        for table, lines, skipped in self._iterate_tables(types):
            shape = len(head) + len(table), len(numbers)
            values = np.empty(shape, complex if is_complex or head.dtype.kind == "c" else float)
            values[: (end := len(head))] = head
            with suppress(ValueError):
                for batch in table.select(list(numbers)).to_batches():
                    chunk = values[end : (end := end + len(batch))]
                    if is_complex:
                        chunk.T[:] = [
                            np.fromiter(map(complex, x.to_pylist()), complex) for x in batch.columns
                        ]
                    else:
                        chunk[:] = np.asarray(batch.to_tensor(null_to_nan=True, row_major=True))
                    if not np.isfinite(chunk).all():
                        break
                else:
                    names = [] if name is None else list(map(str.strip, table[name].to_pylist()))
                    return Block(lines, values, names, skipped)
        return None

    def merge_repeats(self, head: list[Row]) -> list[Row]:
        head = [row for row in head if not row.is_comment][-_SAMPLE_LINES:]
        width = max((len(row.cells) for row in head), default=1)
        keys = [str(k) for k in range(width) if len({row.get_cell(k) for row in head}) < 0.9 * len(head)]
        for table, lines, skipped in self._iterate_tables(["string"] * width) if keys else ():
            indexed = table.append_column("index", [np.arange(len(table))])
            groups = indexed.group_by(keys).aggregate([("index", "min"), ("index", "count")])
            first, counts = np.array(groups.sort_by("index_min").select(["index_min", "index_count"])).T
            rows = [
                replace(
                    make_row(int(line), (x.strip(" \"',;") for x in cells.values())), repeat_count=int(count)
                )
                for line, cells, count in zip(
                    lines[first], table.take(first).to_pylist(), counts, strict=True
                )
            ]
            # A blank cell may stand for the label above it, so such rows must keep their order.
            if len({tuple(map(bool, row.cells)) for row in head + rows}) == 1:
                return rows + skipped
        return self.split_rows()


def split_table(data: bytes, line_count: int) -> Sheet:
    """Split text into rows. Of a long table only the head is split, and the remainder is its `tail`."""
    head = b"".join(islice(io.BytesIO(data), _HEAD_LINES)) if line_count > _BULK_LINES else data
    lines = list(_number_lines(head, 1).items())
    if len(lines) < _SAMPLE_LINES or 2 * sum(bool(_COMMENT.match(text)) for _, text in lines) > len(lines):
        head, lines = data, list(_number_lines(data, 1).items())
    delimiter = detect_delimiter([text for _, text in lines])
    tail = _TextTail(data, len(head), range(_HEAD_LINES + 1, line_count + 1), delimiter)
    return Sheet([split_row(line, text, delimiter) for line, text in lines], None if head is data else tail)
