"""Which rows the models are judged on: those with an outcome, of new women, that all of them scored."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY
from mammo_risk.evaluation.notes import has_note
from mammo_risk.evaluation.scored import known_rows
from mammo_risk.predictions import SEEN, VIEW_KEY, has_times, score_columns

SAME_YEARS = 0.051  # One file may round its times to a tenth.
_LONGEST_YEARS = 45
_LONG_YEARS = 20  # No study has followed a quarter of its exams for this long.

Models = dict[str, pd.DataFrame]


class Rows(NamedTuple):
    """``remarks`` says, for each model, what was left out and how its rows differ from the others'."""

    models: Models
    remarks: dict[str, list[str]]


def _check_years(name: str, years: pd.Series) -> None:
    if not years.between(0, _LONGEST_YEARS).all() or years.quantile(0.75) > _LONG_YEARS:
        raise InputError(
            f"{name}: years_to_event runs from {years.min():g} to {years.max():g}, so it seems to be "
            "in days or months; convert it to years. If it is in years, set longer times to 10, which "
            "changes no result"
        )


def _check_one_outcome(name: str, rows: pd.DataFrame) -> None:
    """A breast may have an outcome of its own."""
    if "exam_id" not in rows:
        return
    key = [column for column in VIEW_KEY[:3] if column in rows]
    repeats = rows[(rows.exam_id != "") & rows.duplicated(key, keep=False)]
    outcomes = repeats[["years_to_event", "event"] if has_times(rows) else ["label"]].astype(float)
    by_exam = outcomes.groupby([repeats[column] for column in key])
    differs = (by_exam.max() - by_exam.min() > SAME_YEARS).any(axis=1)
    if differs.any():
        woman, exam, *_ = differs.idxmax()
        raise InputError(
            f"{name}: exam {exam!r} of {woman!r} has two outcomes; keep the right one, or add a column "
            "laterality if they are of her two breasts"
        )


def _checked(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with a known outcome, and their identifiers as text."""
    scores = score_columns(table)
    outcome = "event" if has_times(table) else "label"
    if missing := [column for column in ("patient_id", *scores, outcome) if column not in table]:
        raise InputError(f"{name}: it has no column {missing[0]}")
    rows = known_rows(table).reset_index(drop=True)
    problems = {
        "no row has a known outcome": rows.empty,
        "a patient_id is missing": rows.patient_id.isna().any(),
        f"{outcome} must be 0 or 1": not rows[outcome].isin([0, 1]).all(),
        "a score is not a finite number": not np.isfinite(rows[scores].to_numpy(float)).all(),
    }
    if problem := next((problem for problem, found in problems.items() if found), None):
        raise InputError(f"{name}: {problem}")
    if outcome == "event":
        _check_years(name, rows.years_to_event.astype(float))
    rows = rows.astype(dict.fromkeys(rows.columns.intersection(VIEW_KEY), str))
    _check_one_outcome(name, rows)
    return rows


def _common_key(models: Models, key: Sequence[str] = VIEW_KEY) -> list[str]:
    return [column for column in key if all(column in table for table in models.values())]


def _row_numbers(models: Models) -> dict[str, np.ndarray]:
    """Return a number for each row, which is the same wherever the models have that exam or view."""
    key = _common_key(models)
    together = pd.concat([table[key] for table in models.values()])
    numbers = together.groupby(key, sort=False, dropna=False).ngroup().to_numpy()
    ends = np.cumsum([len(table) for table in models.values()])
    return dict(zip(models, np.split(numbers, ends[:-1]), strict=True))


def _shared(models: Models) -> Models:
    """Keep the rows that all have. If there are none, as with two cohorts, keep all."""
    numbers = _row_numbers(models)
    counts = np.bincount(np.concatenate([np.unique(each) for each in numbers.values()]))
    is_shared = counts == len(models)
    if not is_shared.any():
        return models
    return {name: table[is_shared[numbers[name]]].reset_index(drop=True) for name, table in models.items()}


def _have_same_exams(models: Models) -> bool:
    first, *others = (np.unique(each) for each in _row_numbers(models).values())
    if not all(np.array_equal(first, other) for other in others):
        return False
    if "exam_id" in _common_key(models):
        return True
    exams = [table.drop_duplicates(EXAM_KEY) if "exam_id" in table else table for table in models.values()]
    return len(set(map(len, exams))) == 1


def _with_deaths(models: Models) -> Models:
    """A model that does not say who died takes that from one that does."""
    lender = next((table for table in models.values() if "died" in table and has_times(table)), None)
    if lender is None:
        return models
    completed = dict(models)
    for name, table in models.items():
        if "died" not in table and has_times(table):
            key = [column for column in EXAM_KEY if column in table and column in lender]
            completed[name] = table.join(lender.groupby(key).died.max(), on=key)
    return completed


def chosen_rows(given: Mapping[str, pd.DataFrame], *, own_rows: bool) -> Rows:
    """Check the tables and choose their rows. With ``own_rows``, each keeps those that the others lack."""
    models: Models = {}
    remarks: dict[str, list[str]] = {name: [] for name in given}
    for name, table in given.items():
        rows = _checked(name, table)
        if unknown := len(table) - len(rows):
            remarks[name].append(f"{unknown:,} rows with no known outcome are left out")
        is_seen = rows.patient_id.isin(table.patient_id[has_note(table, SEEN)].astype(str))
        if is_seen.all():
            raise InputError(f"{name}: all of these women were used in training; predict for others")
        if women := rows.patient_id[is_seen].nunique():
            remarks[name].append(f"{women:,} women who were used in training are left out")
        models[name] = rows[~is_seen].reset_index(drop=True)
    if len(models) == 1:
        return Rows(models, remarks)

    kept = models if own_rows else _shared(models)
    is_alike = _have_same_exams(kept)
    for name, rows in kept.items():
        if lost := len(models[name]) - len(rows):
            remarks[name].append(f"{lost:,} rows that are not shared by all models are left out")
        if not is_alike:
            remarks[name].append(
                "its rows are not those of all other models, so compare only paired differences"
            )
    return Rows(_with_deaths(kept), remarks)


def judged_exams(given: Mapping[str, pd.DataFrame], *, own_rows: bool) -> pd.DataFrame:
    """Return ``patient_id``, and ``exam_id`` if all models have it, for the rows that will count."""
    models = chosen_rows(given, own_rows=own_rows).models
    key = _common_key(models, EXAM_KEY)
    return pd.concat(table[key] for table in models.values())
