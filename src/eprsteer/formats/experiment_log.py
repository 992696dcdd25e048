"""A log whose lines name their values, as in "X = 0 deg, Y = 22.5 deg  counts: 4167"."""

import re
from collections import Counter

from eprsteer.formats.cells import Sheet, make_row
from eprsteer.formats.numbers import UNITS

_FIELD = re.compile(rf"([^\W\d][\w ()/]{{0,40}}?) ?[=:] ?([^\s=:]+(?: (?:{UNITS})\b)?) ?", re.IGNORECASE)
_MIN_LINES = 4


def tabulate_log(sheet: Sheet) -> None:
    """If most lines name the same values, reduce them to those values and insert a header, in place."""
    if sheet.tail:
        return
    texts = {
        row: " ".join(re.sub(r"[,;](?!\d)", " ", row.text[:500]).split())
        for row in sheet.rows
        if not row.is_comment
    }
    fields = {row: _FIELD.findall(text) for row, text in texts.items() if not _FIELD.sub("", text)}
    layouts = Counter(tuple(name for name, _ in pairs) for pairs in fields.values() if len(pairs) > 2)
    for names, count in layouts.most_common(1):
        if count >= max(_MIN_LINES, len(texts) / 2):
            data = [row for row, pairs in fields.items() if tuple(name for name, _ in pairs) == names]
            for row in data:
                values = make_row(row.line, (value for _, value in fields[row]))
                row.cells, row.values = values.cells, values.values
            sheet.rows.insert(sheet.rows.index(data[0]), make_row(data[0].line, names))
