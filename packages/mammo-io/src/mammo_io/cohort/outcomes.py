"""What happened to each woman after each exam."""

import logging
import re
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.errors import InputError
from mammo_io.tables import DateOrder, Table, parse_dates, read_table

EXAM_KEY = ["patient_id", "exam_id"]
OUTCOME_COLUMNS = ["years_to_event", "event", "label"]
DAYS_PER_YEAR = 365.25

_DATES = ["diagnosis_date", "last_followup_date"]
_RESERVED = r"^(exam_id|exam_date|split|years_to_event|event|label|score|risk_\d|notes|laterality|view)$"

log = logging.getLogger(__name__)


def year_status(years_to_event: np.ndarray, event: np.ndarray, year: float) -> np.ndarray:
    """Return 1 for a diagnosis within ``year`` years, 0 if follow-up got that far without one, else NaN.

    Example:
        >>> year_status(np.array([1.9, 2.1, 2.0, 1.9]), np.array([1, 1, 0, 0]), 2)
        array([ 1.,  0.,  0., nan])
    """
    return np.select([(event == 1) & (years_to_event <= year), years_to_event >= year], [1.0, 0.0], np.nan)


def _report_unmatched(table: Table, women: pd.Series) -> None:
    listed, imaged = set(table.text("patient_id")), set(women)
    strangers, unlisted = sorted(listed - imaged), sorted(imaged - listed)
    unpadded = {woman.lstrip("0").lower(): woman for woman in unlisted}
    for stranger in strangers:
        if twin := unpadded.get(stranger.lstrip("0").lower()):
            raise InputError(
                f"patient_id {stranger!r} matches no image, but {twin!r} would. Identifiers are text, "
                "so leading zeros and letter case count: write them as the images have them",
                table.path,
            )
    if listed.isdisjoint(imaged):
        raise InputError(
            f"no patient_id matches an image: {strangers[0]!r} here, {unlisted[0]!r} there", table.path
        )
    if strangers:
        log.warning(
            "%d women in %s have no usable image, such as %r", len(strangers), table.path, strangers[0]
        )
    if unlisted:
        log.warning("%d women have no row in %s, such as %r", len(unlisted), table.path, unlisted[0])


def _dated(table: Table, date_order: DateOrder | None) -> pd.DataFrame:
    if absent := [column for column in _DATES if column not in table]:
        raise InputError(f"no column called {absent[0]}; give {' and '.join(_DATES)}, or label", table.path)
    dates = parse_dates(table, _DATES, date_order)
    table.refuse(
        dates.isna().all(axis=1), "last_followup_date", "is needed for a woman with no diagnosis_date"
    )
    return dates


class Outcomes:
    """A checked outcomes table: dates for each woman, or a label for each woman or exam."""

    def __init__(self, path: Path, date_order: DateOrder | None) -> None:
        self.table = table = read_table(path, ["patient_id"], ["exam_id", "label", *_DATES])
        self.dated = "label" not in table or all(column in table for column in _DATES)
        self.key = EXAM_KEY if "exam_id" in table and not self.dated else ["patient_id"]
        outcomes = _dated(table, date_order) if self.dated else table.flags("label").to_frame("label")
        covariates = table.cells.drop(columns=[*self.key, *outcomes])
        covariates = covariates.rename(columns=lambda name: re.sub(_RESERVED, r"outcomes_\g<0>", name))
        self.covariates = list(covariates)
        self.rows = pd.concat([*map(table.filled, self.key), outcomes, covariates], axis=1).drop_duplicates()
        table.refuse(self.rows.duplicated(self.key), self.key[-1], "already has a different row; keep one")

    def added_to(self, exams: pd.DataFrame) -> pd.DataFrame:
        """Add ``label``, or ``years_to_event`` and ``event``, and the covariates. What is unknown is NaN.

        ``years_to_event`` is negative for an exam after the diagnosis.
        """
        _report_unmatched(self.table, exams.patient_id)
        joined = exams.merge(self.rows, how="left", on=self.key).fillna(dict.fromkeys(self.covariates, ""))
        if not self.dated:
            self._check_labels(joined)
            return joined
        if exams.exam_date.isna().all():
            raise InputError(
                "it gives dates, but no image has one; add exam_date to a manifest", self.table.path
            )
        diagnosed = joined.diagnosis_date.notna()
        end = joined.diagnosis_date.fillna(joined.last_followup_date)
        years = (end - joined.exam_date).dt.days / DAYS_PER_YEAR
        joined["years_to_event"] = years.where(diagnosed, years.clip(lower=0))
        joined["event"] = diagnosed.astype(float).where(years.notna())
        return joined[[*exams, "years_to_event", "event", *self.covariates]]

    def _check_labels(self, exams: pd.DataFrame) -> None:
        path, labelled = self.table.path, exams[exams.label.notna()]
        if labelled.empty:
            raise InputError(
                f"no label belongs to an exam; an exam_id is like {exams.exam_id.iloc[0]!r}", path
            )
        if (repeats := labelled.duplicated(self.key)).any():
            woman = labelled.patient_id[repeats].iloc[0]
            raise InputError(
                f"{woman!r} has several exams; add an exam_id column to say which is meant", path
            )
