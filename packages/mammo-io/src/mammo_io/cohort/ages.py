"""A woman's age at each of her exams.

``exams`` has a row for each exam, with ``patient_id`` and ``exam_date``. ``in_header`` is the age by its
DICOM files. Series of ages have the index of ``exams``, and are in years, NaN where unknown.
"""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mammo_io.cohort.covariates import AGE_AT_EXAM, as_numbers
from mammo_io.image.dicom.patient import YOUNGEST

_YEAR = pd.Timedelta(days=365.25)
_ORIGIN = pd.Timestamp("2000")  # Only differences between times matter.
_AGREEING_YEARS = 1  # A table's age and a header's that are this close may be of the same exam.
_UNKNOWN_WORDS = ["", "unknown", "?", "na", "n/a"]


def _as_text(ages: pd.Series) -> pd.Series:
    """Return ages to a tenth of a year, as a covariate: text, which is empty for NaN."""
    return ages.round(1).map("{:g}".format, na_action="ignore").astype(object).fillna("")


def _carried_to_other_exams(given: pd.Series, exams: pd.DataFrame, in_header: pd.Series) -> pd.Series:
    """Return each exam's age in years, reckoned from a woman's ``given`` ages and the dates of her exams.

    A single age is that at her first exam, unless it was given for another, or the headers show which. The
    result is NaN where no age is given and none can be reckoned.
    """
    woman = exams.patient_id
    year = (exams.exam_date - _ORIGIN) / _YEAR
    candidates = pd.DataFrame({"woman": woman, "year": year, "born": year - given}).dropna()
    misfit = (given - in_header).abs()
    candidates["misfit"] = misfit.where(misfit <= _AGREEING_YEARS)
    anchors = candidates.sort_values(["misfit", "year"]).drop_duplicates("woman")
    estimate = year - woman.map(anchors.set_index("woman").born)
    is_given_once = given.groupby(woman).transform("nunique") == 1
    return estimate.where(is_given_once | given.isna()).fillna(given)


def _completed(exams: pd.DataFrame, column: str, in_header: pd.Series) -> pd.Series:
    """Return a column of ages as text, in which a cell that was right stays as it was typed.

    Other cells get `_carried_to_other_exams`, or else ``in_header``. A column of age groups is left as it is.
    """
    text = exams[column].astype(str)
    given = as_numbers(text)
    is_unknown = text.str.lower().isin(_UNKNOWN_WORDS)
    if not (given[~is_unknown] >= YOUNGEST).all():  # These are groups, such as 50-54.
        return exams[column]
    ages = _carried_to_other_exams(given, exams, in_header).fillna(in_header)
    return exams[column].mask(ages.round(1) != given.round(1), _as_text(ages))


def with_ages(
    exams: pd.DataFrame, in_header: pd.Series | None = None, fixed: Collection[str] = ()
) -> pd.DataFrame:
    """Return the exams with their column of ages completed, or with a new column ``age``.

    A column of ages is one whose name matches `AGE_AT_EXAM`. If there is none, ``age`` is added, provided
    that ``in_header`` has any. Ages that are filled in are text, to a tenth of a year, and empty if unknown.

    Args:
        exams: ``patient_id``, ``exam_date``, and the covariates as text.
        in_header: Each exam's age in years according to its DICOM files, which fills the gaps.
        fixed: Columns to leave as they are.
    """
    if in_header is None:
        in_header = pd.Series(np.nan, exams.index)
    columns = [column for column in exams if AGE_AT_EXAM.fullmatch(column)]
    if not columns and in_header.notna().any():
        return exams.assign(age=_as_text(in_header))
    completed = {column: _completed(exams, column, in_header) for column in columns if column not in fixed}
    return exams.assign(**completed)
