"""Finding the table in a CSV, TSV or xlsx file, and writing CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from textwrap import shorten

import pandas as pd
from bs4.dammit import UnicodeDammit

from mammo_io.errors import InputError, require_file
from mammo_io.outputs import new_file
from mammo_io.tables.table import Table, letters

Row = tuple[int, list[str]]  # The line number and the cells.
Aliases = Sequence[tuple[str, str]]  # Our name for a column, and a user's.

MAX_BYTES = 1 << 30
HEADER_WITHIN = 50  # Rows that are not empty.

# Text that a spreadsheet would run is written behind an apostrophe, which reading removes.
_FORMULA = r"'*(?![-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?$)[=+\-@\t\n]"
_NEEDS_GUARD, _GUARDED = re.compile(_FORMULA), re.compile("'" + _FORMULA)


def _text_rows(text: str, separator: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=True
    )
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

    try:
        with closing(load_workbook(path, read_only=True, data_only=True)) as book:
            for sheet in book:
                sheet.reset_dimensions()  # Some programs record a wrong size.
            return [
                [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
                for sheet in book
            ]
    except Exception as error:  # Damage raises errors of many types.
        raise InputError("not a readable workbook; save it again as xlsx or CSV", path) from error


def _readings(path: Path) -> Iterator[Iterator[Row]]:
    """Yield the rows of each sheet, or of the text under each separator."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        yield from (enumerate(sheet, 1) for sheet in _sheets(path))
        return
    text = UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252"]).unicode_markup
    for separator in ",;\t|":
        yield _text_rows(text or "", separator, path)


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


def _table(path: Path, header: list[str], rows: Iterator[Row], names: list[str]) -> Table:
    kept = [position for position, name in enumerate(names) if name]
    if repeated := [name for name, count in Counter(filter(None, names)).items() if count > 1]:
        raise InputError(f"two columns are called {min(repeated)}; rename one", path)
    body = {}
    for line, cells in rows:
        if any(cell.strip() for cell in cells[len(names) :]):
            raise InputError(f"line {line} has more cells than the header; quote text with separators", path)
        if cells != header:
            body[line] = [_plain(cells[position]) if position < len(cells) else "" for position in kept]
    frame = pd.DataFrame(list(body.values()), index=list(body), columns=[names[i] for i in kept], dtype=str)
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
        raise InputError(f"a table may be at most {MAX_BYTES >> 30} GiB", path)
    missing, known, likeliest = list(required), [*required, *optional], [""]
    for reading in _readings(path):
        rows = (row for row in reading if any(cell.strip() for cell in row[1]))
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
            table = _table(path, header, rows, [name * (others or name in known) for name in names])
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
