"""A woman's age at each of her exams."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from mammo_io.cohort.covariates import AGE_AT_EXAM, as_numbers
from mammo_io.image.dicom.patient import YOUNGEST


def _as_text(ages: pd.Series) -> pd.Series:
    return ages.round(1).map("{:g}".format, na_action="ignore").astype(object).fillna("")


def _advanced(given: pd.Series, exams: pd.DataFrame, in_header: pd.Series) -> pd.Series:
    """Carry ages to a woman's other exams.

    A single age is that at her first exam, unless it was given for another, or the headers show which.
    """
    woman = exams.patient_id
    year = (exams.exam_date - pd.Timestamp("2000")) / pd.Timedelta(days=365.25)
    rows = pd.DataFrame({"woman": woman, "year": year, "born": year - given}).dropna()
    rows["misfit"] = (given - in_header).abs().where(lambda misfit: misfit <= 1)
    anchors = rows.sort_values(["misfit", "year"]).drop_duplicates("woman")
    estimate = year - woman.map(anchors.set_index("woman").born)
    given_once = given.groupby(woman).transform("nunique") == 1
    return estimate.where(given_once | given.isna()).fillna(given)


def with_ages(
    exams: pd.DataFrame, in_header: pd.Series | None = None, fixed: Collection[str] = ()
) -> pd.DataFrame:
    """Return the exams with their column of ages completed, or with a new column ``age``.

    Args:
        in_header: Each exam's age according to its DICOM files, which fills the gaps.
        fixed: Columns to leave as they are.
    """
    in_header = pd.Series(np.nan, exams.index) if in_header is None else in_header
    columns = [column for column in exams if AGE_AT_EXAM.fullmatch(column)]
    if not columns and in_header.notna().any():
        return exams.assign(age=_as_text(in_header))
    completed = {}
    for column in (column for column in columns if column not in fixed):
        text = exams[column].astype(str)
        given = as_numbers(text)
        unknown = text.str.lower().isin(["", "unknown", "?", "na", "n/a"])
        if (given[~unknown] >= YOUNGEST).all():  # Otherwise these are groups, such as 50-54.
            ages = _advanced(given, exams, in_header).fillna(in_header)
            completed[column] = exams[column].mask(ages.round(1) != given.round(1), _as_text(ages))
    return exams.assign(**completed)
