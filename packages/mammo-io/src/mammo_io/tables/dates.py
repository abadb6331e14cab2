"""Dates in the usual spellings, without guessing whether the day or the month comes first."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime
from typing import Literal

import pandas as pd
from dateutil import parser

from mammo_io.errors import argument
from mammo_io.tables.table import Table

DateOrder = Literal["day-first", "month-first"]
"""How to read a date such as 03/04/2020."""

_Reading = dict[str, datetime | None]  # The date that each spelling stands for under one order, if any.

_MONTHS = 12
_PLAUSIBLE_YEARS = range(1900, 2201)
_SEPARATOR = r"[-/. ]+"
_YEAR_LAST = re.compile(
    rf"(?P<first>\d\d?){_SEPARATOR}(?P<second>\d\d?){_SEPARATOR}(?P<year>\d\d(?:\d\d)?)\b"
)
_YEAR_FIRST = re.compile(rf"\d{{4}}{_SEPARATOR}\d\d?{_SEPARATOR}\d\d?(?!\d)|\d{{8}}\b")
_MONTH_NAME = re.compile("[A-Za-z]{3}")
_ISO = r"^\d{4}-(?P<month>\d\d)-(?P<day>\d\d)"
_DAY_NUMBER = r"\d{5}([.,]\d+)?"  # How a spreadsheet holds a date.
_NO_DATE = r"\b(?:0000|0001|1753|1899|2999|9999)"  # The years of databases' first and last days.


def _whole_date(text: str, *, day_first: bool) -> date | None:
    """Return the date, or ``None`` unless the text states a year, a month and a day."""
    try:
        # A part that the text leaves out is taken from the default, and so differs between these.
        one = parser.parse(text, default=datetime(2000, 1, 1), dayfirst=day_first).date()
        other = parser.parse(text, default=datetime(2004, 3, 3), dayfirst=day_first).date()
    except (ValueError, OverflowError):
        return None
    return one if one == other else None


def _plausible_date(text: str, *, day_first: bool) -> datetime | None:
    """Return a whole date in a plausible year, or ``None``. A year of two digits lies in the past."""
    day = _whole_date(text, day_first=day_first)
    if day is None:
        return None
    year = day.year
    if year > datetime.now().year and str(year) not in text:
        year -= 100
    return datetime(year, day.month, day.day) if year in _PLAUSIBLE_YEARS else None


def _with_slashes(numbers: re.Match[str]) -> str:
    """Return the matched date with a slash for each separator, without what follows it in the text."""
    return re.sub(_SEPARATOR, "/", numbers[0])


def _year_last_date(numbers: re.Match[str], order: DateOrder) -> datetime | None:
    """Return the date for a match of `_YEAR_LAST`, or ``None`` if it is none in that order."""
    day_first = order == "day-first"
    month = numbers["second"] if day_first else numbers["first"]
    may_be_year_first = "-" in numbers[0] and len(numbers["year"]) == 2  # Such as 20-03-15.
    if int(month) > _MONTHS or may_be_year_first:
        return None
    return _plausible_date(_with_slashes(numbers), day_first=day_first)


def _date_in(text: str, order: DateOrder) -> datetime | None:
    """Return the date, or ``None`` if the text is not a whole date in that order.

    The time is midnight. ``order`` matters only if the date is all numbers, with the year last.
    """
    looks_iso = len(text) == len("2020-03-15") and text[7] == "-" and "1900" <= text < "2201"
    if looks_iso:  # Most dates are, and this is much faster.
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    if numbers := _YEAR_LAST.match(text):
        return _year_last_date(numbers, order)
    if numbers := _YEAR_FIRST.match(text):
        return _plausible_date(_with_slashes(numbers), day_first=False)
    if _MONTH_NAME.search(text):
        return _plausible_date(text, day_first=False)
    return None


def _best_reading(spellings: set[str], order: DateOrder | None) -> tuple[_Reading, list[str]]:
    """Return the reading with the most valid dates, and the spellings that a valid rival reads otherwise.

    ``spellings`` are the distinct cells that are not empty. With no ``order`` both are tried, and day-first
    wins a tie. The rival is the other order, and is valid if it reads every spelling as a date.
    """
    orders: list[DateOrder] = [order] if order else ["day-first", "month-first"]
    readings = [{spelling: _date_in(spelling, candidate) for spelling in spellings} for candidate in orders]
    readings.sort(key=lambda reading: list(reading.values()).count(None))
    best = readings[0]
    rival = readings[-1]
    if None in rival.values():
        return best, []
    return best, [spelling for spelling in spellings if best[spelling] != rival[spelling]]


def _check_column(
    table: Table, column: str, text: pd.Series, invalid: list[str], ambiguous: list[str]
) -> None:
    """Refuse the first cell of a column's ``text`` that is a day number, or has one of these spellings.

    ``text`` is its `Table.stated`. ``invalid`` spellings are no date, and ``ambiguous`` ones could be two.
    """
    table.refuse(
        text.str.fullmatch(_DAY_NUMBER),
        column,
        "is not a date but a spreadsheet's day number; format the cells as dates",
    )
    is_invalid = text.isin(invalid)
    is_placeholder = is_invalid & text.str.contains(_NO_DATE)
    table.refuse(is_placeholder, column, "is a placeholder; leave the cell empty if there is no such date")
    table.refuse(is_invalid, column, "is not a date like the others; write it as 2020-03-15")
    either_order = f"{argument('date_order', 'day-first')} or {argument('date_order', 'month-first')}"
    table.refuse(text.isin(ambiguous), column, f"could be day-first or month-first; pass {either_order}")


def _check_half_converted(table: Table, text: pd.DataFrame) -> None:
    """Refuse columns of ``text`` that went through a spreadsheet which expected the other order.

    That swaps the day and the month of dates up to the 12th, and leaves later ones as they were typed.

    ``text`` holds the `Table.stated` of columns that are judged together, under their names in ``table``.
    """
    spellings = text.stack().drop_duplicates().astype(str)
    typed = spellings.str.extract(rf"^{_YEAR_LAST.pattern}")[["first", "second"]].dropna().astype(int)
    if typed.empty or (typed.max(axis=1) <= _MONTHS).any():
        return
    converted = spellings.str.extract(_ISO).dropna().astype(int)
    if (converted["day"] > _MONTHS).any():
        return
    swapped = spellings[converted.index[converted["month"] != converted["day"]]]
    example = spellings[typed.index[0]]
    problem = (
        "seems to have day and month swapped: a spreadsheet converted the dates that it could, and left "
        f"others such as {example!r} as text. Go back to the original, and write all dates as 2020-03-15"
    )
    for column in text:
        table.refuse(text[column].isin(swapped), column, problem)


def parse_dates(table: Table, columns: Sequence[str], order: DateOrder | None) -> pd.DataFrame:
    """Return columns as dates, NaT where missing, indexed by line number.

    Args:
        table: The table that has them.
        columns: Their names. They are taken to share one order.
        order: Whether the day or the month comes first. If ``None``, it is the one order under which all the
            dates are valid.

    Raises:
        InputError: A cell is no date, or could be either of two.
    """
    text = pd.DataFrame({column: table.stated(column) for column in columns})
    spellings = set(text.to_numpy().ravel()) - {""}
    dates, ambiguous = _best_reading(spellings, order)
    invalid = [spelling for spelling, day in dates.items() if day is None]
    for column in columns:
        _check_column(table, column, text[column], invalid, ambiguous)
    if any(map(_YEAR_LAST.match, spellings)):
        for column in columns:
            _check_half_converted(table, text[[column]])
        if any(spelling.endswith(" 00:00:00") for spelling in spellings):  # As a workbook's date cells read.
            _check_half_converted(table, text)
    return pd.DataFrame(
        {column: pd.to_datetime(text[column].astype(object).map(dates)) for column in columns}
    )
