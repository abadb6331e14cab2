"""The other columns of a table of women, with codes for "unknown" made empty."""

import logging
import re

import numpy as np
import pandas as pd

from mammo_io.image.dicom.patient import OLDEST, YOUNGEST
from mammo_io.tables import Table, plain_numbers

UNKNOWN_CODES = (-9999, -999, -99, -9, -1, 777, 888, 998, 999, 9999, 99999)
"""The numbers that registries and questionnaires write for "unknown"."""

# These match a column's name.
AGE_AT_EXAM = re.compile(
    r"(patient_?)?age(_?\(?(in_)?(years|yrs|y)\)?|_at_(exam|study|screen|screening|mammogram))?"
)
_AGE_AT_ENTRY = re.compile(r"age_at_(entry|baseline|enroll?ment|recruitment)|(baseline|entry)_age")
_MEASUREMENT = re.compile(r"(.*_)?(age|bmi|weight|height|parity|births|density|birads)(_.*)?")

log = logging.getLogger(__name__)


def as_numbers(text: pd.Series) -> pd.Series:
    """Return a covariate's text as floats, with NaN for what is no number. 90+ and 045Y count as numbers."""
    return pd.to_numeric(plain_numbers(text), errors="coerce").astype(float)


def _codes_among_measurements(numbers: pd.Series) -> pd.Series:
    """Return which numbers are codes for "unknown".

    A code lies far from the real values. Among z-scores or birth weights, it may be one of them.
    """
    could_be_code = numbers.isin(UNKNOWN_CODES)
    real = numbers[~could_be_code]
    if real.isna().all():
        return could_be_code
    is_far_above = numbers > 2 * real.max()
    is_alone_below_zero = (numbers < 0) & (real.min() >= 0)
    return could_be_code & (is_far_above | is_alone_below_zero)


def _are_years_of_age(numbers: pd.Series) -> bool:
    """Return whether a column of ages is in years. Otherwise it may number age groups."""
    return bool((numbers[~numbers.isin(UNKNOWN_CODES)] >= YOUNGEST).any())


def read_covariate(table: Table, column: str) -> pd.Series:
    """Return a column as text. In ages and other measurements, `UNKNOWN_CODES` are made empty.

    Args:
        table: A table of women or exams.
        column: Its name shows whether it is a measurement. If it is absent, all cells are empty.

    Raises:
        InputError: It has an age that nobody has at a mammogram.
    """
    text = table.covariate(column)
    is_age = AGE_AT_EXAM.fullmatch(column) or _AGE_AT_ENTRY.fullmatch(column)
    if not (is_age or _MEASUREMENT.fullmatch(column)):
        return text
    numbers = as_numbers(text)
    if is_age and _are_years_of_age(numbers):
        is_code = numbers.isin([0, *UNKNOWN_CODES])
        is_impossible = np.isfinite(numbers) & ~is_code & ~numbers.between(YOUNGEST, OLDEST)
        table.refuse(is_impossible, column, "is not an age in years; leave it empty if it is unknown")
    else:
        is_code = _codes_among_measurements(numbers)
    if is_code.any():
        code = text[is_code].iloc[0]
        log.warning("%s: %s %s is taken as unknown, in %d rows", table.path, column, code, is_code.sum())
    return text.mask(is_code, "")
