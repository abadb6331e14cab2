"""Typed columns from a table of text, with errors that name the line."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "–", "—")
_PLAIN = re.compile(r"[-+0-9.eE]*")
FLAGS = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y"], 1.0),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n"], 0.0),
}


def letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def plain_numbers(values: pd.Series) -> pd.Series:
    """Return text without what surrounds a number: ages come as 90+, or as 045Y from DICOM."""
    return values.str.replace(r"(?i)^[<>≥≤]?\s*(\d+)\s*(\+|y|%|years?)?$", r"\1", regex=True)


@dataclass(frozen=True)
class Table:
    """``cells`` holds text and is indexed by line number. A column that is absent reads as empty.

    ``header`` has the letters of the column names in the file.
    """

    path: Path
    cells: pd.DataFrame
    header: frozenset[str] = frozenset()

    def __contains__(self, column: object) -> bool:
        return column in self.cells

    def has_header(self, name: str) -> bool:
        """Return whether the file itself has this name for a column."""
        return letters(name) in self.header

    def refuse(self, bad: pd.Series, column: str, problem: str) -> None:
        """Raise for the first row where ``bad`` is true, if there is one."""
        if bad.any():
            line = bad.idxmax()
            raise InputError(f"line {line}: {column} {self.text(column)[line]!r} {problem}", self.path)

    def text(self, column: str) -> pd.Series:
        return self.cells[column] if column in self else pd.Series("", self.cells.index, dtype=str)

    def filled(self, column: str) -> pd.Series:
        """Return text that every row must have."""
        self.refuse(self.text(column) == "", column, "is empty; fill it in or delete the row")
        return self.text(column)

    def stated(self, column: str) -> pd.Series:
        """Return text, with the usual spellings of "missing" made empty."""
        text = self.text(column)
        return text.mask(text.str.lower().isin(MISSING), "")

    def numbers(self, column: str) -> pd.Series:
        """Return floats, NaN where missing. The decimal mark may be a point or a comma."""
        with suppress(ValueError):  # Most columns are plain and full, and this is ten times as quick.
            cells = self.text(column).to_numpy(object)
            if _PLAIN.fullmatch("".join(cells)) and np.isfinite(plain := cells.astype(float)).all():
                return pd.Series(plain, self.cells.index, name=column)
        text = self.stated(column).str.replace("−", "-")
        # 1,234 is a decimal only beside a clear decimal comma, and there 1.234 may be thousands.
        grouped = text.str.fullmatch(r"-?[1-9]\d{0,2}[.,]\d{3}")
        decimal_comma = (text.str.contains(",") & ~grouped).any()
        doubtful = grouped & text.str.contains("." if decimal_comma else ",", regex=False)
        self.refuse(doubtful, column, "is ambiguous; use a decimal point and no thousands separator")
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
        self.refuse((text != "") & ~np.isfinite(values), column, "is not a number")
        return values

    def covariate(self, column: str) -> pd.Series:
        """Return text as typed, except that a column of numbers gets decimal points and empty gaps."""
        try:
            self.numbers(column)
        except InputError:
            return self.text(column)
        return self.stated(column).str.replace("−", "-").str.replace(",", ".")

    def words(self, column: str) -> pd.Series:
        """Return a category as typed, in plain lower case with no full stop."""
        return self.stated(column).str.normalize("NFKC").str.rstrip(".").str.lower()

    def choices(self, column: str, meanings: Mapping[str, object], expected: str) -> pd.Series:
        """Return what each cell means, NaN where missing. The keys of ``meanings`` are in lower case."""
        text = self.words(column)
        self.refuse((text != "") & ~text.isin(meanings), column, f"is not {expected}")
        return text.astype(object).map(meanings)

    def flags(self, column: str) -> pd.Series:
        """Return 1.0, 0.0 or NaN."""
        return self.choices(column, FLAGS, "1 or 0, yes or no, true or false").astype(float)
