"""The cells of an xlsx workbook, as text."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from mammo_io.errors import InputError
from mammo_io.tables import limits

UNCALCULATED = "#UNCALCULATED"  # Stands for a formula whose value the file does not hold.

_SHEET_ROWS = 1 << 20
_EXACT_BELOW = 10**15  # A spreadsheet keeps fifteen digits of a number.
_FORMULA_TAG = re.compile(rb"<(\w+:)?f[ >/]")


class Sheet(NamedTuple):
    name: str
    is_visible: bool
    rows: list[list[str]]


def _text(value: Any) -> str:
    if value is None:
        return ""
    return f"{value:.14E}" if type(value) is int and value >= _EXACT_BELOW else str(value)


def _cell_rows(sheet: Any, values_only: bool) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs record a wrong size.
    cells = 0
    for number, row in enumerate(sheet.iter_rows(values_only=values_only)):
        cells += len(row)
        if cells > limits.MAX_CELLS or number > _SHEET_ROWS:
            raise InputError(limits.TOO_LARGE)
        yield row


def _plain_rows(sheet: Any) -> list[list[str]]:
    return [[_text(value) for value in row] for row in _cell_rows(sheet, values_only=True)]


def _calculated_rows(sheet: Any, formulas: Any, is_stale: bool) -> list[list[str]]:
    """``formulas`` is the same sheet, opened for its formulas. If ``is_stale``, a value of 0 is a filler."""
    rows, results = [], {}
    for line, (cells, sources) in enumerate(
        zip(_cell_rows(sheet, False), _cell_rows(formulas, False), strict=True)
    ):
        rows.append([_text(cell.value) for cell in cells])
        for column, (cell, source) in enumerate(zip(cells, sources, strict=True)):
            if source.data_type == "f":
                is_empty_text = cell.value is None and cell.data_type == "str"
                results[line, column] = "" if is_empty_text else cell.value
    only_fillers = is_stale and all(result in (0, None) for result in results.values())
    for (line, column), result in results.items():
        if result is None or only_fillers:
            rows[line][column] = UNCALCULATED
    return rows


def _sheets(path: Path) -> list[Sheet]:
    from openpyxl import load_workbook  # Slow to import.

    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_BYTES:
            raise InputError(limits.TOO_LARGE)
        names = archive.namelist()
        has_formulas = any(_FORMULA_TAG.search(archive.read(name)) for name in names if "worksheets/" in name)
        is_stale = "xl/workbook.xml" in names and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml")
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        if has_formulas:
            with closing(load_workbook(path, read_only=True)) as formulas:
                contents = [_calculated_rows(sheet, formulas[sheet.title], is_stale) for sheet in book]
        else:
            contents = [_plain_rows(sheet) for sheet in book]
        return [
            Sheet(sheet.title, sheet.sheet_state == "visible", rows)
            for sheet, rows in zip(book, contents, strict=True)
        ]


def read_sheets(path: Path) -> list[Sheet]:
    """Return every sheet. Errors such as #N/A stay text."""
    try:
        return _sheets(path)
    except InputError as error:
        raise InputError(error.cause, path) from error
    except Exception as error:  # Damage raises errors of many types.
        raise InputError("not a readable workbook; save it again as xlsx or CSV", path) from error
