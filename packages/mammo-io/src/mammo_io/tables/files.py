"""Finding the table in a CSV, TSV or xlsx file."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from pathlib import Path
from textwrap import shorten

import pandas as pd
from bs4.dammit import UnicodeDammit

from mammo_io.errors import InputError, require_file
from mammo_io.tables import limits
from mammo_io.tables.identifiers import check_identifiers, without_totals
from mammo_io.tables.table import Table, letters
from mammo_io.tables.workbooks import UNCALCULATED, Sheet, read_sheets
from mammo_io.tables.writing import unguarded

Row = tuple[int, list[str]]  # The line number and the cells.
Aliases = Sequence[tuple[str, str]]  # Our name for a column, and a user's.

HEADER_WITHIN = 50  # Rows that are not empty.

_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FILLED_LINE = re.compile(r"[^\s,;|][^\r\n]*")


def _text_rows(text: str, separator: str, path: Path) -> Iterator[Row]:
    lines = (match[0] for match in _LINE.finditer(text))  # StringIO would take four bytes a character.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"line {line} has a misplaced or unclosed quote ({error})", path) from error


def _names(header: list[str], known: Sequence[str], aliases: Aliases) -> list[str]:
    """Return what we call each column. One that a user's alias stands for displaces one with our name."""
    found = [letters(cell) for cell in header]
    meant = {letters(theirs): ours for ours, theirs in aliases if ours in known and letters(theirs) in found}
    spelling = {
        letters(name): f"original_{name}" if name in meant.values() else name for name in known
    } | meant
    return [
        spelling.get(key, "_".join(unguarded(cell).lower().split()))
        for key, cell in zip(found, header, strict=True)
    ]


def _table(path: Path, header: list[str], rows: Iterator[Row], most_rows: int, names: list[str]) -> Table:
    kept = [position for position, name in enumerate(names) if name]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise InputError(f"two columns are called {min(repeated)}; rename one", path)
    # Short rows under a long header would be filled up, so a small file can make a huge table.
    if len(kept) * most_rows > limits.MAX_CELLS:
        raise InputError(limits.TOO_LARGE, path)
    lines = []
    columns = [list[str]() for _ in kept]
    plain = lru_cache(1 << 16)(unguarded)  # Shares equal texts.
    for line, cells in rows:
        if len(cells) > len(names) and any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(f"line {line} has more cells than the header; quote text with separators", path)
        if cells != header:
            lines.append(line)
            cells += [""] * (len(names) - len(cells))
            for column, position in zip(columns, kept, strict=True):
                column.append(plain(cells[position]))
    frame = pd.DataFrame(
        {names[i]: column for i, column in zip(kept, columns, strict=True)}, lines, dtype=str
    )
    if "patient_id" in frame:  # A Mac may save ü as two characters.
        frame["patient_id"] = frame.patient_id.str.normalize("NFC")
    return Table(path, frame, frozenset(map(letters, header)))


@dataclass
class _Search:
    """The search for a header. It remembers the row that came nearest, for the message if none fits."""

    path: Path
    required: Sequence[str]
    optional: Sequence[str]
    aliases: Aliases | None
    others: bool
    missing: list[str]
    nearest: list[str] = field(default_factory=list)

    def _header(self, rows: Iterator[Row]) -> tuple[list[str], list[str]] | None:
        """Return the header's cells and our names for them, and leave ``rows`` at the line below."""
        known = [*self.required, *self.optional]
        with suppress(InputError):  # Under the wrong separator, quotes look misplaced.
            for _, header in islice(rows, HEADER_WITHIN):
                names = _names(header, known, self.aliases or ())
                absent = [name for name in self.required if name not in names]
                if not absent:
                    return header, [name if self.others or name in known else "" for name in names]
                if (len(absent), -len(header)) < (len(self.missing), -max(len(self.nearest), 1)):
                    self.missing, self.nearest = absent, header
        return None

    def table_in(self, reading: Iterator[Row], most_rows: int) -> Table | None:
        rows = (row for row in reading if any(map(str.strip, row[1])))
        found = self._header(rows)
        return _table(self.path, found[0], rows, most_rows, found[1]) if found else None

    def table_on(self, sheet: Sheet) -> Table | None:
        return self.table_in(enumerate(sheet.rows, 1), sum(map(any, sheet.rows)))

    def failure(self) -> InputError:
        seen = shorten(", ".join(filter(None, self.nearest)), 200) or "none; it must be CSV, TSV or xlsx"
        fix = (
            "" if self.aliases is None else f"; if it has another name, pass --column {self.missing[0]}=YOURS"
        )
        return InputError(f"no column called {' or '.join(self.missing)} (found {seen}){fix}", self.path)


def _text_table(search: _Search) -> Table:
    text = UnicodeDammit(search.path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup or ""
    lines = sum(1 for _ in _FILLED_LINE.finditer(text))
    for separator in ",;\t|":
        if table := search.table_in(_text_rows(text, separator, search.path), lines):
            return table
    raise search.failure()


def _adds_nothing(other: Table, main: Table, search: _Search) -> bool:
    """Return whether a sheet is empty, a copy, or only has notes on rows of the main one."""
    if other.cells.empty or other.cells.to_dict("list") == main.cells.to_dict("list"):
        return True
    its, mains = ({*filter(table.__contains__, search.optional)} - {"exam_id"} for table in (other, main))
    keys = [set(table.cells[list(search.required)].itertuples(index=False)) for table in (other, main)]
    return bool(mains) and not its and keys[0] <= keys[1]


def _workbook_table(search: _Search) -> Table:
    sheets = read_sheets(search.path)
    fitting = {
        sheet.name: table for sheet in sheets if sheet.is_visible and (table := search.table_on(sheet))
    }
    if not fitting:
        if hidden := [sheet.name for sheet in sheets if not sheet.is_visible and search.table_on(sheet)]:
            raise InputError(f"only the hidden sheet {hidden[0]!r} has the columns; unhide it", search.path)
        raise search.failure()
    main = max(
        fitting.values(), key=lambda one: (not one.cells.empty, sum(c in one for c in search.optional))
    )
    rivals = [name for name, one in fitting.items() if one is main or not _adds_nothing(one, main, search)]
    if len(rivals) > 1:
        raise InputError(
            f"the sheets {' and '.join(map(repr, rivals))} each hold such a table; put all rows on one "
            "sheet, and hide or delete the others",
            search.path,
        )
    table = without_totals(main)
    for column in table.cells:
        table.refuse(
            table.text(column) == UNCALCULATED,
            column,
            "is a formula with no stored value; open the workbook in a spreadsheet and save it",
        )
    return table


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Aliases | None = None,
    allow_empty: bool = False,
    others: bool = True,
    ours: bool = False,
) -> Table:
    """Read the table whose header has the ``required`` columns, skipping titles, totals and empty rows.

    These and the ``optional`` columns are found whatever their case, spaces or punctuation. Other names
    are put in lower case, with underscores for spaces.

    Args:
        aliases: A command that has the ``--column`` option passes these, even if there are none.
        others: Whether to keep the columns that are not named.
        ours: mammo wrote the table, so every row and identifier is taken as it stands.
    """
    require_file(path)
    if path.stat().st_size > limits.MAX_BYTES:
        raise InputError(limits.TOO_LARGE, path)
    search = _Search(path, required, optional, aliases, others, missing=list(required))
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        table = _workbook_table(search)
    else:
        table = _text_table(search) if ours else without_totals(_text_table(search))
    if table.cells.empty and not allow_empty:
        raise InputError("it has a header but no rows", path)
    if not ours:
        check_identifiers(table, "patient_id")
        check_identifiers(table, "exam_id")
    return table


def check_aliases(aliases: Aliases, tables: Sequence[Table]) -> None:
    """Refuse an alias that did nothing, since it was mistyped."""
    for ours, theirs in aliases:
        if not any(ours in table and table.has_header(theirs) for table in tables):
            raise InputError(
                f"--column {ours}={theirs}: no table that can have {ours} has a column {theirs!r}"
            )
