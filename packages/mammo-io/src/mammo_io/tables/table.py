"""Typed columns from a table of text, with errors that name the line."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.errors import InputError

MISSING = ("", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "–", "—")
"""The usual spellings of a missing value, in lower case."""

FLAGS = {
    **dict.fromkeys(["1", "1.0", "1,0", "true", "t", "yes", "y"], 1.0),
    **dict.fromkeys(["0", "0.0", "0,0", "false", "f", "no", "n"], 0.0),
}

_NUMBER_CHARACTERS = re.compile(r"[-+0-9.eE]*")
_MAY_BE_THOUSANDS = r"-?[1-9]\d{0,2}[.,]\d{3}"  # Such as 1,234 or 1.234.
_MINUS_SIGN = "−"  # The typographer's, which is no hyphen.


def letters(name: str) -> str:
    """Return a name's letters and digits in lower case, by which names of columns are compared.

    Args:
        name: A column's name in any spelling.

    Examples:
        >>> letters("Patient ID") == letters("patient_id")
        True
    """
    return re.sub(r"[\W_]", "", name).lower()


def plain_numbers(values: pd.Series) -> pd.Series:
    """Return text without what surrounds a whole number: ages come as 90+, or as 045Y from DICOM.

    Args:
        values: Text. What is not such a number is kept as it is.
    """
    return values.str.replace(r"(?i)^[<>≥≤]?\s*(\d+)\s*(\+|y|%|years?)?$", r"\1", regex=True)


def _floats_if_plain(cells: np.ndarray) -> np.ndarray | None:
    """Return texts as floats, or ``None`` unless each is a finite number as Python would write it.

    ``cells`` is a 1-D array of ``str`` objects. An empty cell is no number.
    """
    if not _NUMBER_CHARACTERS.fullmatch("".join(cells)):
        return None
    try:
        floats = cells.astype(float)
    except ValueError:
        return None
    return floats if np.isfinite(floats).all() else None


def _is_ambiguous_number(text: pd.Series) -> pd.Series:
    """Return which cells have a mark that may separate either thousands or decimals.

    1,234 is a decimal only beside a clear decimal comma, and there 1.234 may be thousands.
    """
    may_be_thousands = text.str.fullmatch(_MAY_BE_THOUSANDS)
    has_decimal_comma = (text.str.contains(",") & ~may_be_thousands).any()
    doubtful_mark = "." if has_decimal_comma else ","
    return may_be_thousands & text.str.contains(doubtful_mark, regex=False)


@dataclass(frozen=True)
class Table:
    """A table of text, whose methods return one column each as a series indexed by line number.

    A column that is absent reads as empty. A cell that cannot be read raises an `InputError` with its line.

    Attributes:
        path: The file, for messages.
        cells: Text, indexed by line number.
        header: The `letters` of the column names as the file has them.
    """

    path: Path
    cells: pd.DataFrame
    header: frozenset[str] = frozenset()

    def __contains__(self, column: object) -> bool:
        return column in self.cells

    def has_header(self, name: str) -> bool:
        """Return whether the file itself has this name for a column, before any alias renamed it.

        Args:
            name: In any case, with any spaces or punctuation.
        """
        return letters(name) in self.header

    def refuse(self, bad: pd.Series, column: str, problem: str) -> None:
        """Raise an `InputError` for the first bad row, if there is one.

        Args:
            bad: Booleans, indexed by line number.
            column: The column whose cell the message quotes.
            problem: What follows the quoted cell, such as ``"is not a number"``.
        """
        if bad.any():
            line = bad.idxmax()
            raise InputError(f"line {line}: {column} {self.text(column)[line]!r} {problem}", self.path)

    def text(self, column: str) -> pd.Series:
        """Return text as it was typed.

        Args:
            column: Its name.
        """
        if column in self:
            return self.cells[column]
        return pd.Series("", self.cells.index, dtype=str)

    def filled(self, column: str) -> pd.Series:
        """Return text that every row must have.

        Args:
            column: Its name.
        """
        self.refuse(self.text(column) == "", column, "is empty; fill it in or delete the row")
        return self.text(column)

    def stated(self, column: str) -> pd.Series:
        """Return text, with the spellings in `MISSING` made empty.

        Args:
            column: Its name.
        """
        text = self.text(column)
        return text.mask(text.str.lower().isin(MISSING), "")

    def numbers(self, column: str) -> pd.Series:
        """Return floats, NaN where missing. The decimal mark may be a point or a comma.

        Args:
            column: Its name.
        """
        floats = _floats_if_plain(self.text(column).to_numpy(object))
        if floats is not None:  # Most columns are plain and full, and this is ten times as quick.
            return pd.Series(floats, self.cells.index, name=column)
        text = self.stated(column).str.replace(_MINUS_SIGN, "-")
        self.refuse(
            _is_ambiguous_number(text), column, "is ambiguous; use a decimal point and no thousands separator"
        )
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").astype(float)
        self.refuse((text != "") & ~np.isfinite(values), column, "is not a number")
        return values

    def covariate(self, column: str) -> pd.Series:
        """Return text as typed, except that a column of numbers gets decimal points and empty gaps.

        Args:
            column: Its name.
        """
        try:
            self.numbers(column)
        except InputError:
            return self.text(column)
        return self.stated(column).str.replace(_MINUS_SIGN, "-").str.replace(",", ".")

    def words(self, column: str) -> pd.Series:
        """Return categories in plain lower case with no full stop, and empty where missing.

        Args:
            column: Its name.
        """
        return self.stated(column).str.normalize("NFKC").str.rstrip(".").str.lower()

    def choices(self, column: str, meanings: Mapping[str, object], expected: str) -> pd.Series:
        """Return what each cell means, NaN where missing.

        Args:
            column: Its name.
            meanings: The value for each allowed word, which is in lower case.
            expected: What a message says is allowed, such as ``"L or R"``.
        """
        text = self.words(column)
        self.refuse((text != "") & ~text.isin(meanings), column, f"is not {expected}")
        return text.astype(object).map(meanings)

    def flags(self, column: str) -> pd.Series:
        """Return 1.0 for yes or true, 0.0 for no or false, and NaN where missing.

        Args:
            column: Its name.
        """
        return self.choices(column, FLAGS, "1 or 0, yes or no, true or false").astype(float)
