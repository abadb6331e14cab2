"""The cells of an xlsx workbook, as text."""

import re
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZipFile

from mammo_io.errors import InputError, failures_reported
from mammo_io.tables import limits

UNCALCULATED = "#UNCALCULATED"  # Stands for a formula whose value the file does not hold.

_MAX_SHEET_ROWS = 1 << 20
_EXACT_BELOW = 10**15  # A spreadsheet keeps fifteen digits of a number.
_FORMULA_TAG = re.compile(rb"<(\w+:)?f[ >/]")
_FORMULA_TYPE = "f"  # openpyxl's `data_type` of a formula.

_Worksheet = Any  # From openpyxl, opened read-only.


class Sheet(NamedTuple):
    """One sheet of a workbook. Its ``rows`` start at the first line, and may differ in length."""

    name: str
    is_visible: bool
    rows: list[list[str]]


class _Formulas(NamedTuple):
    """Whether a workbook has formulas, and whether it asks for them to be calculated when it is opened."""

    are_present: bool
    are_stale: bool


def _text(value: object) -> str:
    """Return a cell's text. A number that lost digits is written with an exponent, as a spreadsheet would."""
    if value is None:
        return ""
    if type(value) is int and value >= _EXACT_BELOW:
        return f"{value:.14E}"
    return str(value)


def _bounded_rows(sheet: _Worksheet, path: Path, *, values_only: bool) -> Iterator[tuple[Any, ...]]:
    """Yield each row's values, or else openpyxl's cells. Too many raise an `InputError` about ``path``."""
    sheet.reset_dimensions()  # Some programs record a wrong size.
    cell_count = 0
    for number, row in enumerate(sheet.iter_rows(values_only=values_only)):
        cell_count += len(row)
        if cell_count > limits.MAX_CELLS or number > _MAX_SHEET_ROWS:
            raise InputError(limits.TOO_LARGE, path)
        yield row


def _plain_rows(sheet: _Worksheet, path: Path) -> list[list[str]]:
    """Return the text of a sheet that has no formulas, as for `Sheet.rows`. ``path`` is for messages."""
    return [[_text(value) for value in row] for row in _bounded_rows(sheet, path, values_only=True)]


def _calculated_rows(sheet: _Worksheet, formulas: _Worksheet, is_stale: bool, path: Path) -> list[list[str]]:
    """Return a sheet's text, with `UNCALCULATED` for each formula that has no stored result.

    Args:
        sheet: Opened for its values.
        formulas: The same sheet, opened for its formulas.
        is_stale: If so, and all results are 0, the program that wrote them calculated nothing.
        path: For messages.
    """
    rows = []
    results = {}
    value_rows = _bounded_rows(sheet, path, values_only=False)
    formula_rows = _bounded_rows(formulas, path, values_only=False)
    for line, (cells, sources) in enumerate(zip(value_rows, formula_rows, strict=True)):
        rows.append([_text(cell.value) for cell in cells])
        for column, (cell, source) in enumerate(zip(cells, sources, strict=True)):
            if source.data_type == _FORMULA_TYPE:
                is_empty_text = cell.value is None and cell.data_type == "str"
                results[line, column] = "" if is_empty_text else cell.value
    only_fillers = is_stale and all(result in (0, None) for result in results.values())
    for (line, column), result in results.items():
        if result is None or only_fillers:
            rows[line][column] = UNCALCULATED
    return rows


def _formulas_in(path: Path) -> _Formulas:
    """Search a workbook's XML, which is far quicker than parsing it. Refuse one that unpacks too large."""
    with ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MAX_BYTES:
            raise InputError(limits.TOO_LARGE, path)
        names = archive.namelist()
        sheet_names = [name for name in names if "worksheets/" in name]
        return _Formulas(
            are_present=any(_FORMULA_TAG.search(archive.read(name)) for name in sheet_names),
            are_stale="xl/workbook.xml" in names and b'fullCalcOnLoad="1"' in archive.read("xl/workbook.xml"),
        )


def _sheets(path: Path) -> list[Sheet]:
    """Do the work of `read_sheets`. Damage raises errors of any type."""
    from openpyxl import load_workbook  # Slow to import, and most tables are CSV.

    formulas = _formulas_in(path)
    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        if formulas.are_present:
            with closing(load_workbook(path, read_only=True)) as formula_book:
                contents = [
                    _calculated_rows(sheet, formula_book[sheet.title], formulas.are_stale, path)
                    for sheet in book
                ]
        else:
            contents = [_plain_rows(sheet, path) for sheet in book]
        return [
            Sheet(sheet.title, sheet.sheet_state == "visible", rows)
            for sheet, rows in zip(book, contents, strict=True)
        ]


def read_sheets(path: Path) -> list[Sheet]:
    """Return every sheet in order, hidden ones too. Errors such as #N/A stay text.

    An empty cell is ``""``, and a formula with no stored result is `UNCALCULATED`. A workbook that is
    unreadable or too large raises an `InputError`.
    """
    with failures_reported(path, "not a readable workbook; save it again as xlsx or CSV"):
        return _sheets(path)
