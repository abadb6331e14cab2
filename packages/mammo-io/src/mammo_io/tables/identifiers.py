"""Rows that are no woman's, and identifiers that a spreadsheet has spoilt."""

import re
from dataclasses import replace

import pandas as pd

from mammo_io.tables.table import MISSING, Table

EXACT_DIGITS = 15  # A spreadsheet turns the later digits of a number into zeros.

_FEWEST_ROUNDED = 4  # Fewer identifiers may all end in zeros by chance.

_TOTAL = (
    r"(.* )?(grand|sub)?-?(totals?|totale|totales|totaal|totalt|gesamt(summe|ergebnis)?|insgesamt)([ :(].*)?"
)
_STATISTIC = r"(sum|summe|summa|somme|suma|mean|average|median|count|all|overall|合计|总计|合計):?|n ?= ?\d+"
_ROUNDED = r"\d([.,]\d+)?e\+\d+"
_ABSENT = {*MISSING, "unknown", "?"} - {""}
_SPOILT = re.compile(rf"{_ROUNDED}|#+|#[a-z/0 ]+[!?]")
_AS_TEXT = "export the table again with this column formatted as text"


def _matching(cells: pd.Series, pattern: str | re.Pattern[str]) -> pd.Series:
    """Return which cells wholly match a pattern in lower case. Each distinct text is tried once."""
    matches = re.compile(pattern).fullmatch
    return cells.isin([text for text in cells.unique().tolist() if matches(text.lower())])


def without_totals(table: Table) -> Table:
    """Drop the rows that sum up the others. One is named in the first column, or in place of a woman.

    A table with no ``patient_id`` is returned as it is. The other rows keep their line numbers.
    """
    if "patient_id" not in table:
        return table
    is_total = _matching(table.text("patient_id"), f"{_TOTAL}|{_STATISTIC}")
    starts_with_total = _matching(table.cells.iloc[:, 0], _TOTAL)
    # A word in every other row is a category, not a heading.
    if starts_with_total.mean() < 0.5:
        is_total |= starts_with_total
    if not is_total.any():
        return table
    return replace(table, cells=table.cells[~is_total])


def identifiers_in(table: Table, column: str) -> pd.Series:
    """Return a column's text by line number. An empty or spoilt identifier raises an `InputError`."""
    check_identifiers(table, column)
    return table.filled(column)


def check_identifiers(table: Table, column: str) -> None:
    """Refuse identifiers under which different women, or exams, would become one.

    Empty cells pass, and so does an absent column.
    """
    distinct = table.text(column).drop_duplicates()
    table.refuse(_matching(distinct, _SPOILT), column, f"was spoilt by a spreadsheet; {_AS_TEXT}")
    long_numbers = distinct[(distinct.str.len() > EXACT_DIGITS) & distinct.str.isdigit()]
    ends_in_zeros = long_numbers.str[EXACT_DIGITS:].str.strip("0") == ""
    if len(long_numbers) >= _FEWEST_ROUNDED and ends_in_zeros.all():
        problem = f"ends in zeros like all the others, as a spreadsheet keeps only {EXACT_DIGITS} digits"
        table.refuse(ends_in_zeros, column, f"{problem}; {_AS_TEXT}")
    if column == "patient_id":
        table.refuse(distinct.str.lower().isin(_ABSENT), column, "names nobody; fill it in or delete the row")
