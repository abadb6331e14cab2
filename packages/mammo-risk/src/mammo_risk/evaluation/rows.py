"""Which rows the models are judged on: those with an outcome, of new women, that all of them scored.

After `_checked_rows`, a table has only known outcomes, its identifiers are text, and its rows are numbered
from 0. The helpers that take `Models` expect such tables.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY
from mammo_risk.evaluation.notes import has_note
from mammo_risk.evaluation.scored import known_rows
from mammo_risk.predictions import BREAST_KEY, SEEN, VIEW_KEY, has_times, score_columns

SAME_YEARS = 0.051  # Times this close are the same, since one file may round its times to a tenth.
_LONGEST_YEARS = 45
_LONG_YEARS = 20  # No study has followed a quarter of its exams for this long.

Models = dict[str, pd.DataFrame]
"""Predictions tables, by the model's name."""


class ChosenRows(NamedTuple):
    """Each model's rows, and remarks on what was left out and on how its rows differ from the others'."""

    models: Models
    remarks: dict[str, list[str]]


def could_be_years(times: pd.Series) -> bool:
    """Return whether these could be years of follow-up. Months or days would be larger.

    A negative time or a NaN gives False.
    """
    return bool(times.between(0, _LONGEST_YEARS).all() and times.quantile(0.75) <= _LONG_YEARS)


def _check_years(name: str, years: pd.Series) -> None:
    """Refuse the named model's times unless they could be years."""
    if not could_be_years(years):
        raise InputError(
            f"{name}: years_to_event runs from {years.min():g} to {years.max():g}, so it seems to be "
            "in days or months; convert it to years. If it is in years, set longer times to 10, which "
            "changes no result"
        )


def _check_one_outcome(name: str, rows: pd.DataFrame) -> None:
    """Refuse rows that give one exam two outcomes. Each breast may have an outcome of its own.

    ``name`` is the model's, for the message, and ``rows`` are its predictions with a known outcome.
    """
    if "exam_id" not in rows:
        return
    key = [column for column in BREAST_KEY if column in rows]
    repeats = rows[(rows.exam_id != "") & rows.duplicated(key, keep=False)]
    outcome_columns = ["years_to_event", "event"] if has_times(rows) else ["label"]
    by_exam = repeats[outcome_columns].astype(float).groupby([repeats[column] for column in key])
    differs = (by_exam.max() - by_exam.min() > SAME_YEARS).any(axis=1)
    if differs.any():
        woman, exam, *_ = differs.idxmax()
        raise InputError(
            f"{name}: exam {exam!r} of {woman!r} has two outcomes; keep the right one, or add a column "
            "laterality if they are of her two breasts"
        )


def _checked_rows(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with a known outcome, numbered from 0, with identifiers as text.

    Args:
        name: The model's, for messages.
        table: Its predictions: ``patient_id``; yearly risks or a ``score``; and ``years_to_event`` with
            ``event``, or a ``label``.

    Raises:
        InputError: A column is missing, no outcome is known, or the rows with one have a mistake.
    """
    scores = score_columns(table)
    outcome = "event" if has_times(table) else "label"
    for column in ("patient_id", *scores, outcome):
        if column not in table:
            raise InputError(f"{name}: it has no column {column}")

    rows = known_rows(table).reset_index(drop=True)
    if rows.empty:
        raise InputError(f"{name}: no row has a known outcome")
    if rows.patient_id.isna().any():
        raise InputError(f"{name}: a patient_id is missing")
    if not rows[outcome].isin([0, 1]).all():
        raise InputError(f"{name}: {outcome} must be 0 or 1")
    if not np.isfinite(rows[scores].to_numpy(float)).all():
        raise InputError(f"{name}: a score is not a finite number")
    if has_times(rows):
        _check_years(name, rows.years_to_event.astype(float))

    identifiers = rows.columns.intersection(VIEW_KEY)
    rows = rows.astype(dict.fromkeys(identifiers, str))
    _check_one_outcome(name, rows)
    return rows


def _usable_rows(given: Mapping[str, pd.DataFrame]) -> ChosenRows:
    """Keep each model's rows that have an outcome, and are of women whom it was not trained on.

    The tables are checked by `_checked_rows`. A model that has no row left raises `InputError`.
    """
    usable = ChosenRows(models={}, remarks={})
    for name, table in given.items():
        rows = _checked_rows(name, table)
        training_women = table.patient_id[has_note(table, SEEN)].astype(str)
        is_seen = rows.patient_id.isin(training_women)
        if is_seen.all():
            raise InputError(f"{name}: all of these women were used in training; predict for others")

        remarks = []
        if unknown := len(table) - len(rows):
            remarks.append(f"{unknown:,} rows with no known outcome are left out")
        if women := rows.patient_id[is_seen].nunique():
            remarks.append(f"{women:,} women who were used in training are left out")
        usable.models[name] = rows[~is_seen].reset_index(drop=True)
        usable.remarks[name] = remarks
    return usable


def _common_key(models: Models, key: Sequence[str] = VIEW_KEY) -> list[str]:
    """Return those columns of the key that every table has."""
    return [column for column in key if all(column in table for table in models.values())]


def _row_numbers(models: Models) -> dict[str, np.ndarray]:
    """Return a number for each row, which is the same wherever the models have that exam or view.

    Each model gets an array in the order of its rows. Only the identifiers that all tables have are compared,
    so a number may repeat within a table.
    """
    key = _common_key(models)
    together = pd.concat([table[key] for table in models.values()])
    numbers = together.groupby(key, sort=False, dropna=False).ngroup().to_numpy()
    ends = np.cumsum([len(table) for table in models.values()])
    return dict(zip(models, np.split(numbers, ends[:-1]), strict=True))


def _shared_by_all(models: Models) -> Models:
    """Keep the rows that all have. If there are none, as with two cohorts, keep all."""
    numbers = _row_numbers(models)
    distinct = [np.unique(of_model) for of_model in numbers.values()]
    is_shared = np.bincount(np.concatenate(distinct)) == len(models)
    if not is_shared.any():
        return models
    return {name: table[is_shared[numbers[name]]].reset_index(drop=True) for name, table in models.items()}


def _count_exams(table: pd.DataFrame) -> int:
    """Return how many exams a table has. Without an ``exam_id``, each row is one."""
    if "exam_id" in table:
        return len(table.drop_duplicates(EXAM_KEY))
    return len(table)


def _have_same_exams(models: Models) -> bool:
    """Return whether all tables are of the same exams, as far as their identifiers can tell."""
    distinct = [np.unique(of_model) for of_model in _row_numbers(models).values()]
    if not all(np.array_equal(distinct[0], other) for other in distinct[1:]):
        return False
    if "exam_id" in _common_key(models):
        return True
    exam_counts = {_count_exams(table) for table in models.values()}
    return len(exam_counts) == 1


def _with_deaths(models: Models) -> Models:
    """Return the tables, in which one that does not say who died takes that from the first that does.

    Only tables with times give or take ``died``. It is NaN for a row that the giver lacks.
    """
    lenders = [table for table in models.values() if "died" in table and has_times(table)]
    if not lenders:
        return models
    lender = lenders[0]
    completed = dict(models)
    for name, table in models.items():
        if "died" not in table and has_times(table):
            key = [column for column in EXAM_KEY if column in table and column in lender]
            completed[name] = table.join(lender.groupby(key).died.max(), on=key)
    return completed


def chosen_rows(given: Mapping[str, pd.DataFrame], *, own_rows: bool) -> ChosenRows:
    """Check the tables and choose their rows. With ``own_rows``, each keeps those that the others lack.

    Otherwise only the rows that all have are kept, if there are any. ``given`` is predictions by the model's
    name, and `_checked_rows` says what each needs and what raises `InputError`.
    """
    usable = _usable_rows(given)
    if len(given) == 1:
        return usable

    kept = usable.models if own_rows else _shared_by_all(usable.models)
    have_same_exams = _have_same_exams(kept)
    for name, rows in kept.items():
        remarks = usable.remarks[name]
        if unshared := len(usable.models[name]) - len(rows):
            remarks.append(f"{unshared:,} rows that are not shared by all models are left out")
        if not have_same_exams:
            remarks.append("its rows are not those of all other models, so compare only paired differences")
    return ChosenRows(_with_deaths(kept), usable.remarks)


def judged_exams(given: Mapping[str, pd.DataFrame], *, own_rows: bool) -> pd.DataFrame:
    """Return ``patient_id``, and ``exam_id`` if all models have it, for the rows that will count.

    The arguments are as for `chosen_rows`. The models' rows are stacked, so exams may repeat.
    """
    models = chosen_rows(given, own_rows=own_rows).models
    key = _common_key(models, EXAM_KEY)
    return pd.concat(table[key] for table in models.values())
