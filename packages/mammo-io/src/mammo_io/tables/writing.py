"""CSV in which text stays text when a spreadsheet opens it."""

import re
from pathlib import Path

import pandas as pd

from mammo_io.storage.drafts import new_file

# Text that a spreadsheet would run is written behind an apostrophe, which reading removes.
_FORMULA = r"'*(?![-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?$)[=+\-@\t\n]"
_NEEDS_GUARD = re.compile(_FORMULA)
_GUARDED = re.compile("'" + _FORMULA)


def unguarded(cell: str) -> str:
    """Return a cell's text without the spaces around it, or the apostrophe that `write_table` adds."""
    cell = cell.rstrip("\0").strip()
    if cell.startswith("'") and _GUARDED.match(cell):
        return cell[1:]
    return cell


def _guarded(cell: object) -> object:
    """Return text so that a spreadsheet will not run it, and anything else as it is."""
    if not isinstance(cell, str):
        return cell
    cell = cell.replace("\r\n", "\n").replace("\r", "\n")  # The writer would not quote a lone return.
    return f"'{cell}" if _NEEDS_GUARD.match(cell) else cell


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table as UTF-8 CSV. The write is atomic: the file is either complete or absent.

    Args:
        frame: Its index is left out. Text that a spreadsheet would run as a formula gets an apostrophe in
            front, which `read_table` removes.
        path: The file. Its folder is made if need be.
    """
    text = frame.select_dtypes(exclude=["number", "bool", "datetime"]).map(_guarded)
    safe = frame.copy()
    safe[text.columns] = text
    safe = safe.rename(columns=_guarded)
    with new_file(path) as draft:
        safe.to_csv(
            draft, index=False, lineterminator="\n", date_format="%Y-%m-%d", errors="backslashreplace"
        )
