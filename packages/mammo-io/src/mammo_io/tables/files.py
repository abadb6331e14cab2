"""Finding the table in a CSV, TSV or xlsx file, and writing CSV."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from textwrap import shorten
from typing import Any
from zipfile import ZipFile

import pandas as pd
from bs4.dammit import UnicodeDammit

from mammo_io.errors import InputError, require_file
from mammo_io.outputs import new_file
from mammo_io.tables.table import Table, letters

Row = tuple[int, list[str]]  # The line number and the cells.
Aliases = Sequence[tuple[str, str]]  # Our name for a column, and a user's.

MAX_BYTES, MAX_CELLS = 1 << 30, 200_000_000
_TOO_LARGE = f"a table may have at most {MAX_BYTES >> 30} GiB, unpacked, and {MAX_CELLS:,} cells"
_SHEET_ROWS = 1 << 20
HEADER_WITHIN = 50  # Rows that are not empty.

# Text that a spreadsheet would run is written behind an apostrophe, which reading removes.
_FORMULA = r"'*(?![-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?$)[=+\-@\t\n]"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_FILLED_LINE = re.compile(r"[^\s,;|][^\r\n]*")
_NEEDS_GUARD, _GUARDED = re.compile(_FORMULA), re.compile("'" + _FORMULA)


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


def _sheets(path: Path) -> list[list[list[str]]]:
    """Return every sheet's cells as text, among them errors such as #N/A."""
    from openpyxl import load_workbook  # Slow to import.

    def rows_of(sheet: Any) -> Iterator[list[str]]:
        sheet.reset_dimensions()  # Some programs record a wrong size.
        cells = 0
        for number, row in enumerate(sheet.values):
            if (cells := cells + len(row)) > MAX_CELLS or number > _SHEET_ROWS:
                raise InputError(_TOO_LARGE, path)
            yield ["" if cell is None else str(cell) for cell in row]

    try:
        with ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise InputError(_TOO_LARGE, path)
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            return [list(rows_of(sheet)) for sheet in book]
    except InputError:
        raise
    except Exception as error:  # Damage raises errors of many types.
        raise InputError("not a readable workbook; save it again as xlsx or CSV", path) from error


def _readings(path: Path) -> Iterator[tuple[Iterator[Row], int]]:
    """Yield the rows of each sheet, or of the text under each separator, and the most that there can be."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from ((enumerate(sheet, 1), sum(map(any, sheet))) for sheet in _sheets(path))
        return
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    lines = sum(1 for _ in _FILLED_LINE.finditer(text or ""))
    for separator in ",;\t|":
        yield _text_rows(text or "", separator, path), lines


def _names(header: list[str], known: Sequence[str], aliases: Aliases) -> list[str]:
    """Return what we call each column. One that a user's alias stands for displaces one with our name."""
    found = [letters(cell) for cell in header]
    meant = {letters(theirs): ours for ours, theirs in aliases if ours in known and letters(theirs) in found}
    spelling = {
        letters(name): f"original_{name}" if name in meant.values() else name for name in known
    } | meant
    return [
        spelling.get(key, "_".join(_plain(cell).lower().split()))
        for key, cell in zip(found, header, strict=True)
    ]


def _table(path: Path, header: list[str], rows: Iterator[Row], most_rows: int, names: list[str]) -> Table:
    kept = [position for position, name in enumerate(names) if name]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise InputError(f"two columns are called {min(repeated)}; rename one", path)
    # Short rows under a long header would be filled up, so a small file can make a huge table.
    if len(kept) * most_rows > MAX_CELLS:
        raise InputError(_TOO_LARGE, path)
    lines, columns, plain = [], [list[str]() for _ in kept], lru_cache(1 << 16)(_plain)  # Shares equal texts.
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


def check_aliases(aliases: Aliases, tables: Sequence[Table]) -> None:
    """Refuse an alias that did nothing, since it was mistyped."""
    for ours, theirs in aliases:
        if not any(ours in table and table.has_header(theirs) for table in tables):
            raise InputError(
                f"--column {ours}={theirs}: no table that can have {ours} has a column {theirs!r}"
            )


def _plain(cell: str) -> str:
    cell = cell.rstrip("\0").strip()
    return cell[1:] if cell.startswith("'") and _GUARDED.match(cell) else cell


def read_table(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    aliases: Aliases | None = None,
    allow_empty: bool = False,
    others: bool = True,
) -> Table:
    """Read the table whose header has the ``required`` columns, skipping titles and empty rows.

    These and the ``optional`` columns are found whatever their case, spaces or punctuation. Other names
    are put in lower case, with underscores for spaces; without ``others`` those columns are dropped.
    A command that has the ``--column`` option passes ``aliases``, even if there are none.
    """
    require_file(path)
    if path.stat().st_size > MAX_BYTES:
        raise InputError(_TOO_LARGE, path)
    missing, known, likeliest = list(required), [*required, *optional], [""]
    for reading, most_rows in _readings(path):
        rows = (row for row in reading if any(map(str.strip, row[1])))
        absent = missing
        with suppress(InputError):  # Under the wrong separator, quotes look misplaced.
            for _, header in islice(rows, HEADER_WITHIN):
                names = _names(header, known, aliases or ())
                absent = [name for name in required if name not in names]
                if (len(absent), -len(header)) < (len(missing), -len(likeliest)):
                    missing, likeliest = absent, header
                if not absent:
                    break
        if not absent:
            table = _table(
                path, header, rows, most_rows, [name * (others or name in known) for name in names]
            )
            if table.cells.empty and not allow_empty:
                raise InputError("it has a header but no rows", path)
            return table
    seen = shorten(", ".join(filter(None, likeliest)), 200) or "none; it must be CSV, TSV or xlsx"
    fix = "" if aliases is None else f"; if it has another name, pass --column {missing[0]}=YOURS"
    raise InputError(f"no column called {' or '.join(missing)} (found {seen}){fix}", path)


def write_table(frame: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV in which text stays text when a spreadsheet opens it."""

    def guarded(cell: object) -> object:
        if not isinstance(cell, str):
            return cell
        cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # The writer would not quote a lone return.
        return f"'{cell}" if _NEEDS_GUARD.match(cell) else cell

    text = frame.select_dtypes(exclude=["number", "bool", "datetime"]).map(guarded)
    safe = frame.copy()
    safe[text.columns] = text
    with new_file(path) as draft:
        safe.rename(columns=guarded).to_csv(
            draft, index=False, lineterminator="\n", date_format="%Y-%m-%d", errors="backslashreplace"
        )
