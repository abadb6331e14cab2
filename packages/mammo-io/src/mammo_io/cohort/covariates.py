"""The other columns of a table of women, with codes for "unknown" made empty."""

import logging
import re

import numpy as np
import pandas as pd

from mammo_io.image.dicom.patient import OLDEST, YOUNGEST
from mammo_io.tables import Table
from mammo_io.tables.table import plain_numbers

AGE_AT_EXAM = re.compile(
    r"(patient_?)?age(_?\(?(in_)?(years|yrs|y)\)?|_at_(exam|study|screen|screening|mammogram))?"
)
UNKNOWN_CODES = (-9999, -999, -99, -9, -1, 777, 888, 998, 999, 9999, 99999)

_AGE_THEN = re.compile(r"age_at_(entry|baseline|enroll?ment|recruitment)|(baseline|entry)_age")
_MEASUREMENT = re.compile(r"(.*_)?(age|bmi|weight|height|parity|births|density|birads)(_.*)?")

log = logging.getLogger(__name__)


def as_numbers(text: pd.Series) -> pd.Series:
    """Return a covariate as floats, with NaN for what is no number."""
    return pd.to_numeric(plain_numbers(text), errors="coerce").astype(float)


def read_covariate(table: Table, column: str) -> pd.Series:
    """Return a column as text. An age that nobody has at a mammogram is refused."""
    text = table.covariate(column)
    is_age = bool(AGE_AT_EXAM.fullmatch(column) or _AGE_THEN.fullmatch(column))
    if not (is_age or _MEASUREMENT.fullmatch(column)):
        return text
    numbers = as_numbers(text)
    others = numbers[~numbers.isin(UNKNOWN_CODES)]
    # A code lies far from the real values. Among z-scores or birth weights, it may be one of them.
    is_far = (numbers > 2 * others.max()) | ((numbers < 0) & (others.min() >= 0)) | others.isna().all()
    is_code = numbers.isin(UNKNOWN_CODES) & is_far
    is_in_years = is_age and (others >= YOUNGEST).any()  # Otherwise it may number age groups.
    if is_in_years:
        is_code = numbers.isin([0, *UNKNOWN_CODES])
        impossible = np.isfinite(numbers) & ~is_code & ~numbers.between(YOUNGEST, OLDEST)
        table.refuse(impossible, column, "is not an age in years; leave it empty if it is unknown")
    if is_code.any():
        code = text[is_code].iloc[0]
        log.warning("%s: %s %s is taken as unknown, in %d rows", table.path, column, code, is_code.sum())
    return text.mask(is_code, "")
