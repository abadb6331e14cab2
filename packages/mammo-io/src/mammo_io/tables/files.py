"""Finding the table in a CSV, TSV or xlsx file."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

from bs4.dammit import UnicodeDammit

from mammo_io.errors import InputError, argument, require_file
from mammo_io.tables import limits
from mammo_io.tables.headers import Aliases, NumberedRows, TableSearch
from mammo_io.tables.identifiers import check_identifiers, without_totals
from mammo_io.tables.table import Table
from mammo_io.tables.workbooks import UNCALCULATED, Sheet, read_sheets

_SEPARATORS = (",", ";", "\t", "|")
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FILLED_LINE = re.compile(r"[^\s,;|][^\r\n]*")


def _text_rows(text: str, separator: str, path: Path) -> NumberedRows:
    """Yield the line on which each row starts, and its cells. ``path`` is for messages."""
    lines = (match[0] for match in _LINE.finditer(text))  # StringIO would take four bytes a character.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} has a misplaced or unclosed quote ({error})", path) from error


def _text_table(search: TableSearch) -> Table:
    """Return the table in a text file, under the first separator that reveals its header.

    If none does, it raises an `InputError`.
    """
    decoded = UnicodeDammit(search.path.read_bytes(), user_encodings=["utf-8", "cp1252"])
    text = decoded.unicode_markup or ""
    filled_lines = sum(1 for _ in _FILLED_LINE.finditer(text))
    for separator in _SEPARATORS:
        table = search.table_in(_text_rows(text, separator, search.path), most_rows=filled_lines)
        if table is not None:
            return table
    raise search.failure()


def _table_on(sheet: Sheet, search: TableSearch) -> Table | None:
    """Return the sheet's table, or ``None`` if it lacks the header."""
    filled_rows = sum(1 for cells in sheet.rows if any(cells))
    return search.table_in(enumerate(sheet.rows, start=1), most_rows=filled_rows)


def _visible_tables(search: TableSearch) -> dict[str, Table]:
    """Return the table of each visible sheet that has one, by the sheet's name. There is at least one."""
    sheets = read_sheets(search.path)
    tables = {}
    for sheet in sheets:
        table = _table_on(sheet, search) if sheet.is_visible else None
        if table is not None:
            tables[sheet.name] = table
    if tables:
        return tables
    hidden = [sheet.name for sheet in sheets if not sheet.is_visible and _table_on(sheet, search)]
    if hidden:
        raise InputError(f"only the hidden sheet {hidden[0]!r} has the columns; unhide it", search.path)
    raise search.failure()


def _has_optional_data(table: Table, search: TableSearch) -> bool:
    """Return whether a table has an optional column that does more than identify the row."""
    return any(column in table for column in search.optional if column != "exam_id")


def _required_values(table: Table, search: TableSearch) -> set[tuple[str, ...]]:
    """Return the distinct rows of the required columns, with cells in the order of ``search.required``."""
    return set(table.cells[list(search.required)].itertuples(index=False))


def _adds_nothing(other: Table, main: Table, search: TableSearch) -> bool:
    """Return whether a sheet is empty, a copy, or only has notes on rows of the main one."""
    if other.cells.empty or other.cells.to_dict("list") == main.cells.to_dict("list"):
        return True
    if _has_optional_data(other, search) or not _has_optional_data(main, search):
        return False
    return _required_values(other, search) <= _required_values(main, search)


def _main_table(tables: dict[str, Table], search: TableSearch) -> Table:
    """Return the sheet with the most optional columns, provided that the other sheets add nothing to it.

    ``tables`` is from `_visible_tables`. Sheets with rows come first. A rival raises an `InputError`.
    """
    with_rows = [name for name, table in tables.items() if not table.cells.empty]
    candidates = with_rows or list(tables)
    main_name = max(candidates, key=lambda name: sum(column in tables[name] for column in search.optional))
    main = tables[main_name]
    rivals = [
        name for name, table in tables.items() if name == main_name or not _adds_nothing(table, main, search)
    ]
    if len(rivals) > 1:
        raise InputError(
            f"the sheets {' and '.join(map(repr, rivals))} each hold such a table; put all rows on one "
            "sheet, and hide or delete the others",
            search.path,
        )
    return main


def _workbook_table(search: TableSearch) -> Table:
    """Return the one table of a workbook, without its totals.

    A formula with no stored value raises an `InputError`, as does no such table, or several.
    """
    table = without_totals(_main_table(_visible_tables(search), search))
    for column in table.cells:
        table.refuse(
            table.text(column) == UNCALCULATED,
            column,
            "is a formula with no stored value; open the workbook in a spreadsheet and save it",
        )
    return table


def read_table(
    path: str | Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Aliases | None = None,
    allow_empty: bool = False,
    others: bool = True,
    ours: bool = False,
) -> Table:
    """Read the table whose header has the required columns, skipping titles, totals and empty rows.

    Args:
        path: A CSV, TSV or xlsx file.
        required: The columns that it must have. They are found whatever their case, spaces or punctuation.
        optional: Columns that it may have, which are found in the same way.
        aliases: The file's own names for these columns. A caller that takes a ``columns`` argument passes
            them even if there are none, so that the message about a missing column suggests that argument.
        allow_empty: Whether a header with no rows will do.
        others: Whether to keep the other columns. Their names are put in lower case, with underscores for
            spaces.
        ours: Whether `write_table` wrote the file, so that every row and identifier is taken as it stands.

    Raises:
        InputError: There is no such table, or a spreadsheet has spoilt its identifiers.
    """
    path = Path(path)
    require_file(path)
    if path.stat().st_size > limits.MAX_BYTES:
        raise InputError(limits.TOO_LARGE, path)
    search = TableSearch(path, required, optional, aliases, others)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        table = _workbook_table(search)
    elif ours:
        table = _text_table(search)
    else:
        table = without_totals(_text_table(search))
    if table.cells.empty and not allow_empty:
        raise InputError("it has a header but no rows", path)
    if not ours:
        check_identifiers(table, "patient_id")
        check_identifiers(table, "exam_id")
    return table


def check_aliases(aliases: Aliases, tables: Sequence[Table]) -> None:
    """Raise an `InputError` for an alias that did nothing, since it must have been mistyped.

    Args:
        aliases: What was passed to `read_table`.
        tables: All the tables that were read with them.
    """
    for ours, theirs in aliases:
        if not any(ours in table and table.has_header(theirs) for table in tables):
            alias = argument("columns", {ours: theirs})
            raise InputError(f"{alias}: no table that can have {ours} has a column {theirs!r}")
