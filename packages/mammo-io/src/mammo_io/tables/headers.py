"""Finding the header among a file's rows, and making a `Table` of the rows below it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from textwrap import shorten
from typing import NamedTuple

import pandas as pd

from mammo_io.errors import InputError, argument
from mammo_io.tables import limits
from mammo_io.tables.table import Table, letters
from mammo_io.tables.writing import unguarded

Aliases = Sequence[tuple[str, str]]
"""Pairs of mammo's name for a column and a file's name for it, such as ``[("patient_id", "MRN")]``."""

NumberedRows = Iterator[tuple[int, list[str]]]  # Each row's line number and its cells.

HEADER_WITHIN = 50  # Rows that are not empty.
_SHARED_TEXTS = 1 << 16


class _Header(NamedTuple):
    """A header's ``cells`` as typed, and our ``names`` for them. A column with an empty name is dropped."""

    cells: list[str]
    names: list[str]


def _our_names(header: list[str], known: Sequence[str], aliases: Aliases) -> list[str]:
    """Return what we call each column. One that a user's alias stands for displaces one with our name.

    There is a name for each cell of ``header``. ``known`` are our names, which match by their `letters`. A
    displaced column becomes ``original_<name>``, and any other is put in lower case with underscores.
    """
    keys = [letters(cell) for cell in header]
    aliased = {letters(theirs): ours for ours, theirs in aliases if ours in known and letters(theirs) in keys}
    name_of = {}
    for name in known:
        is_displaced = name in aliased.values()
        name_of[letters(name)] = f"original_{name}" if is_displaced else name
    name_of.update(aliased)

    names = []
    for key, cell in zip(keys, header, strict=True):
        with_underscores = "_".join(unguarded(cell).lower().split())
        names.append(name_of.get(key, with_underscores))
    return names


def _check_header(header: _Header, most_rows: int, path: Path) -> None:
    """Refuse a name that is there twice, or too many columns for this many rows."""
    kept = [name for name in header.names if name]
    repeated = [name for name, count in Counter(kept).items() if count > 1]
    if repeated:
        raise InputError(f"two columns are called {min(repeated)}; rename one", path)
    # Short rows under a long header would be filled up, so a small file can make a huge table.
    if len(kept) * most_rows > limits.MAX_CELLS:
        raise InputError(limits.TOO_LARGE, path)


def _table_below(header: _Header, rows: NumberedRows, path: Path) -> Table:
    """Return the table that the remaining rows make. Repeats of the header are skipped.

    A short row is padded in place with empty cells. Text beyond the header's width raises an `InputError`.
    ``path`` is the file that the rows are from.
    """
    width = len(header.names)
    columns: dict[int, list[str]] = {position: [] for position, name in enumerate(header.names) if name}
    lines = []
    cleaned = lru_cache(_SHARED_TEXTS)(unguarded)  # Equal texts then share their memory.
    for line, cells in rows:
        if len(cells) > width and any(cell.strip() for cell in cells[width:]):
            raise InputError(f"line {line} has more cells than the header; quote text with separators", path)
        if cells == header.cells:
            continue
        lines.append(line)
        cells += [""] * (width - len(cells))
        for position, column in columns.items():
            column.append(cleaned(cells[position]))

    named_columns = {header.names[position]: column for position, column in columns.items()}
    frame = pd.DataFrame(named_columns, index=lines, dtype=str)
    if "patient_id" in frame:  # A Mac may save ü as two characters.
        frame["patient_id"] = frame.patient_id.str.normalize("NFC")
    return Table(path, frame, frozenset(map(letters, header.cells)))


class TableSearch:
    """The search for a table in one file, which may be tried with several separators or on several sheets.

    It remembers the row that came nearest to a header, for the message if none fits. The arguments are
    those of `read_table`.
    """

    def __init__(
        self,
        path: Path,
        required: Sequence[str],
        optional: Sequence[str],
        aliases: Aliases | None,
        others: bool,
    ) -> None:
        self.path = path
        self.required = required
        self.optional = optional
        self._aliases = aliases
        self._keeps_others = others
        self._nearest_row: list[str] = []
        self._missing_there = list(required)

    def table_in(self, rows: NumberedRows, most_rows: int) -> Table | None:
        """Return the table, if the rows have the header. At most ``most_rows`` of them are not empty.

        It consumes ``rows``. The table is indexed by their line numbers, and leaves out the empty ones.
        """
        filled_rows = ((line, cells) for line, cells in rows if any(map(str.strip, cells)))
        header = self._find_header(filled_rows)
        if header is None:
            return None
        _check_header(header, most_rows, self.path)
        return _table_below(header, filled_rows, self.path)

    def _find_header(self, rows: NumberedRows) -> _Header | None:
        """Return the first row that has the required columns, and leave ``rows`` at the line below.

        It is ``None`` if that is not among the first `HEADER_WITHIN` rows, or if a misplaced quote comes
        first.
        """
        known = [*self.required, *self.optional]
        with suppress(InputError):  # Under the wrong separator, quotes look misplaced.
            for _, cells in islice(rows, HEADER_WITHIN):
                names = _our_names(cells, known, self._aliases or ())
                missing = [name for name in self.required if name not in names]
                if missing:
                    self._remember_if_nearest(cells, missing)
                    continue
                if not self._keeps_others:
                    names = [name if name in known else "" for name in names]
                return _Header(cells, names)
        return None

    def _remember_if_nearest(self, cells: list[str], missing: list[str]) -> None:
        """Keep a row and the required columns that it is ``missing`` for `failure`, if none was nearer.

        The nearest row lacks the fewest columns. Among equals it is the widest, and more than one cell.
        """
        lacks_fewer = len(missing) < len(self._missing_there)
        lacks_as_many = len(missing) == len(self._missing_there)
        is_wider = len(cells) > max(len(self._nearest_row), 1)
        if lacks_fewer or (lacks_as_many and is_wider):
            self._nearest_row = cells
            self._missing_there = missing

    def failure(self) -> InputError:
        """Return the error to raise once no attempt has found the table."""
        found = shorten(", ".join(filter(None, self._nearest_row)), width=200)
        if not found:
            found = "none; it must be CSV, TSV or xlsx"
        cause = f"no column called {' or '.join(self._missing_there)} (found {found})"
        if self._aliases is not None:
            cause += (
                f"; if it has another name, pass {argument('columns', {self._missing_there[0]: 'YOURS'})}"
            )
        return InputError(cause, self.path)
