"""Dates in the usual spellings, without guessing whether the day or the month comes first."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Literal

import pandas as pd
from dateutil import parser

from mammo_io.tables.table import Table

DateOrder = Literal["day-first", "month-first"]

_YEAR_LAST = re.compile(r"(\d\d?)[-/. ]+(\d\d?)[-/. ]+\d\d(\d\d)?\b")
_NO_DATE = r"\b(?:0000|0001|1753|1899|2999|9999)"  # The years of databases' first and last days.
_YEAR_FIRST = re.compile(r"\d{4}[-/. ]+\d\d?[-/. ]+\d\d?(?!\d)|\d{8}\b")


def _day(text: str, order: DateOrder) -> datetime | None:
    """Return the date, or ``None`` if the text is not a whole date in that order."""
    with suppress(ValueError):  # Most dates are ISO, and this is much faster.
        if len(text) == 10 and text[7] == "-" and "1900" <= text < "2201":
            return datetime.fromisoformat(text)
    year_last, year_first = _YEAR_LAST.match(text), _YEAR_FIRST.match(text)
    if year_last:
        if int(year_last[2 if order == "day-first" else 1]) > 12 or (
            "-" in year_last[0] and not year_last[3]
        ):
            return None
    elif not year_first and not re.search("[A-Za-z]{3}", text):
        return None
    numeric = year_last or year_first
    text = re.sub(r"[-/. ]+", "/", numeric[0]) if numeric else text
    try:
        # A part that the text leaves out would be taken from the default, and so differ.
        one, other = (
            parser.parse(text, default=default, dayfirst=bool(year_last) and order == "day-first").date()
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
    except (ValueError, OverflowError):
        return None
    # A year of two digits lies in the past.
    year = one.year - 100 * (one.year > datetime.now().year and str(one.year) not in text)
    return datetime(year, one.month, one.day) if one == other and 1900 <= year <= 2200 else None


def _check_half_converted(table: Table, text: pd.DataFrame) -> None:
    """A spreadsheet that expects the other order swaps days up to the 12th, and leaves the rest as text."""
    spellings = text.stack().drop_duplicates().astype(str)
    typed = spellings.str.extract(rf"^{_YEAR_LAST.pattern}")[[0, 1]].dropna().astype(int)
    if typed.empty or (typed.max(axis=1) <= 12).any():
        return
    converted = spellings.str.extract(r"^\d{4}-(\d\d)-(\d\d)").dropna().astype(int)
    if (converted[1] > 12).any():
        return
    swapped = spellings[converted.index[converted[0] != converted[1]]]
    for column in text:
        table.refuse(
            text[column].isin(swapped),
            column,
            f"seems to have day and month swapped: a spreadsheet converted the dates that it could, and left "
            f"others such as {spellings[typed.index[0]]!r} as text. Go back to the original, and write all "
            "dates as 2020-03-15",
        )


def parse_dates(table: Table, columns: Sequence[str], order: DateOrder | None) -> pd.DataFrame:
    """Return the columns as dates, NaT where missing.

    Unless ``order`` is given, it is the one under which all of them are valid.
    """
    text = pd.DataFrame({column: table.stated(column) for column in columns})
    spellings = set(text.to_numpy().ravel()) - {""}
    orders: list[DateOrder] = [order] if order else ["day-first", "month-first"]
    readings = [{spelling: _day(spelling, candidate) for spelling in spellings} for candidate in orders]
    readings.sort(key=lambda reading: list(reading.values()).count(None))
    best, rival = readings[0], readings[-1]
    invalid = [spelling for spelling in spellings if best[spelling] is None]
    ambiguous = [s for s in spellings if best[s] != rival[s]] if all(rival.values()) else []
    for column in columns:
        serial = text[column].str.fullmatch(r"\d{5}([.,]\d+)?")
        table.refuse(
            serial, column, "is not a date but a spreadsheet's day number; format the cells as dates"
        )
        placeholder = text[column].isin(invalid) & text[column].str.contains(_NO_DATE)
        table.refuse(placeholder, column, "is a placeholder; leave the cell empty if there is no such date")
        table.refuse(
            text[column].isin(invalid), column, "is not a date like the others; write it as 2020-03-15"
        )
        table.refuse(
            text[column].isin(ambiguous),
            column,
            "could be day-first or month-first; pass --date-order day-first or --date-order month-first",
        )
    if any(map(_YEAR_LAST.match, spellings)):
        for column in columns:
            _check_half_converted(table, text[[column]])
        if any(spelling.endswith(" 00:00:00") for spelling in spellings):  # As a workbook's date cells read.
            _check_half_converted(table, text)
    return pd.DataFrame({column: pd.to_datetime(text[column].astype(object).map(best)) for column in columns})
