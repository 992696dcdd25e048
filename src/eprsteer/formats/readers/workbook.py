"""The reader of Excel workbooks. openpyxl streams the cells, and tells an uncached formula from a blank."""

import warnings
import zipfile
from contextlib import closing
from pathlib import Path
from typing import Any

from eprsteer.errors import InputError
from eprsteer.formats.cells import UNCACHED_FORMULA, Sheet, make_row
from eprsteer.formats.limits import MAX_COLUMNS, MAX_LINES, MAX_TEXT_BYTES, MAX_WORKBOOK_CELLS, validate_size
from eprsteer.formats.registry import register_reader


def _load_cells(path: Path, data_only: bool) -> dict[tuple[str, str], dict[int, dict[int, Any]]]:
    """Load the non-blank cells by sheet (title, visibility), row and column. A formula is `UNCACHED_FORMULA`."""
    import openpyxl

    sheets: dict[tuple[str, str], dict[int, dict[int, Any]]] = {}
    cell_count = 0
    with (
        warnings.catch_warnings(action="ignore"),  # about unknown styles
        closing(openpyxl.load_workbook(path, read_only=True, data_only=data_only)) as workbook,
    ):
        for sheet in workbook.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            rows = sheets[sheet.title, sheet.sheet_state] = {}
            for line, row in enumerate(sheet.rows, start=1):
                cells = {
                    k: UNCACHED_FORMULA if cell.data_type == "f" else cell.value
                    for k, cell in enumerate(row)
                    if cell.value is not None or cell.data_type == "str"  # a formula whose value is ""
                }
                if cells:
                    rows[line] = cells
                cell_count += len(row)
                if (
                    line > MAX_LINES
                    or cell_count > MAX_WORKBOOK_CELLS
                    or max(cells, default=0) >= MAX_COLUMNS
                ):
                    raise InputError(
                        f"sheet {sheet.title} extends to row {line}, column {len(row)}; the limit is {MAX_COLUMNS} "
                        f"columns and {MAX_WORKBOOK_CELLS:,} cells. Delete the cells outside the table"
                    )
    return {key: rows for key, rows in sheets.items() if rows}


@register_reader(".xlsx", ".xlsm", max_bytes=MAX_TEXT_BYTES)
def read_workbook(path: Path) -> dict[str, Sheet]:
    with zipfile.ZipFile(path) as archive:
        validate_size(sum(member.file_size for member in archive.infolist()), MAX_TEXT_BYTES)
    stored = _load_cells(path, data_only=False)
    has_formulas = any(
        UNCACHED_FORMULA in cells.values() for rows in stored.values() for cells in rows.values()
    )
    cached = _load_cells(path, data_only=True) if has_formulas else {}
    sheets = {}
    for (title, visibility), rows in stored.items():
        margin, values = min(map(min, rows.values()), default=0), cached.get((title, visibility), {})
        sheet = sheets[title] = Sheet([], is_hidden=visibility != "visible")
        for line, cells in rows.items():
            cells |= values.get(line, {})
            if (row := make_row(line, map(cells.get, range(margin, max(cells) + 1)), "row")).width:
                sheet.rows.append(row)
    return sheets
