"""Picking the one exam that a picture or an explanation shows."""

from typing import Literal

import pandas as pd

from mammo_io.errors import InputError


def _rows_with(rows: pd.DataFrame, column: str, wanted: str) -> pd.DataFrame:
    """Return the rows with ``wanted`` in this column, or raise `InputError`. ``rows`` must not be empty."""
    matching = rows[rows[column] == wanted]
    if matching.empty:
        raise InputError(f"no exam has the {column} {wanted!r}; one is {rows[column].iloc[0]!r}")
    return matching


def choose_exam(
    rows: pd.DataFrame,
    patient_id: str | None = None,
    exam_id: str | None = None,
    *,
    tie: Literal["first", "last"] = "last",
) -> pd.DataFrame:
    """Return the rows of one exam, in their order: by default the first woman's latest.

    Args:
        rows: A table with ``patient_id``, ``exam_id`` and ``exam_date``, such as ``Cohort.images``.
        patient_id: The woman. By default, of those who have the exam, the one whose identifier sorts first.
        exam_id: The exam. By default her latest. An undated exam counts as earlier than any dated one.
        tie: Of exams on one day, or all undated, take the one whose ``exam_id`` sorts first, or last.

    Raises:
        InputError: No row has that identifier, or there are no rows.

    Examples:
        >>> dates = pd.to_datetime(["2020-03-01", "2015-03-01", "2017-03-01"])
        >>> rows = pd.DataFrame({"patient_id": list("BAA"), "exam_id": list("xyz"), "exam_date": dates})
        >>> choose_exam(rows).exam_id.tolist()
        ['z']
    """
    if rows.empty:
        raise InputError("there is no exam to choose from")
    if patient_id:
        rows = _rows_with(rows, "patient_id", patient_id)
    if exam_id:
        rows = _rows_with(rows, "exam_id", exam_id)
    hers = rows[rows.patient_id == rows.patient_id.min()]
    latest_first = hers.sort_values(["exam_date", "exam_id"], ascending=[False, tie == "first"])
    return hers[hers.exam_id == latest_first.exam_id.iloc[0]]
