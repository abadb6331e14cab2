"""Reading any program's predictions."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY, OUTCOME_COLUMNS, read_labels
from mammo_io.tables import Aliases, Table, check_aliases, letters, read_table
from mammo_risk.predictions import RISK_COLUMNS, VIEW_KEY, has_times, score_columns

_SCORES = ["score", *RISK_COLUMNS]
_OTHER_UNIT = re.compile(r"month|week|days|(?<![a-z])(mos?|mths?|wks?|day)(?![a-z])", re.IGNORECASE)


def _add_outcomes(frame: pd.DataFrame, table: Table, prefer_label: bool) -> None:
    if has_times(table) and not prefer_label:
        frame["years_to_event"] = table.numbers("years_to_event")
        frame["event"] = table.flags("event")
        table.refuse(frame.years_to_event < 0, "years_to_event", "is negative; drop exams after a diagnosis")
        table.refuse(
            frame.event.isna() != frame.years_to_event.isna(), "event", "and years_to_event go together"
        )
        if "died" in table:
            frame["died"] = table.flags("died")
    elif "label" in table:
        frame["label"] = read_labels(table)
    else:
        raise InputError("it has no outcomes: years_to_event with event, or label, is needed", table.path)


def _predictions(table: Table, by: Sequence[str], columns: Aliases) -> pd.DataFrame:
    """A score or a label that the user has named comes first of all."""
    named = {ours for ours, theirs in columns if table.has_header(theirs)}
    frame = pd.DataFrame({"patient_id": table.filled("patient_id"), "notes": table.text("notes")})
    for column in (column for column in VIEW_KEY[1:] if table.text(column).any()):
        frame[column] = table.text(column) if column == "exam_id" else table.text(column).str.upper()
    for column in frame.columns.intersection(EXAM_KEY):  # A program that read 7 as a number writes 7.0.
        if frame[column].str.fullmatch(r"\d+\.0").all():
            frame[column] = frame[column].str.removesuffix(".0")
    for column in (column for column in by if column in table and column not in frame):
        # "None" is an answer, as to a question on hormones.
        missing = (table.stated(column) == "") & (table.text(column).str.lower() != "none")
        frame[column] = table.covariate(column).mask(missing, "")
    scores = ["score"] if "score" in named else score_columns(table)
    if scores[0] not in table:
        raise InputError("it needs the columns risk_1 to risk_5, or score", table.path)
    for column in scores:
        frame[column] = table.numbers(column)
        table.refuse(frame[column].isna(), column, "is empty; fill it in or delete the row")
    _add_outcomes(frame, table, prefer_label="label" in named)
    return frame.reset_index(drop=True)


def _has_own_scores(table: Table) -> bool:
    return table.has_header("score") or all(map(table.has_header, RISK_COLUMNS))


def _named_scores(table: Table, columns: Aliases) -> list[str]:
    """Return the user's columns that this table would take its scores from."""
    renamed = [(ours, theirs) for ours, theirs in columns if letters(ours) != letters(theirs)]
    return [theirs for ours, theirs in renamed if ours in _SCORES and table.has_header(theirs)]


def _check_options(by: Sequence[str], columns: Aliases) -> None:
    if taken := [column for column in by if column in (*_SCORES, *OUTCOME_COLUMNS, "notes")]:
        raise InputError(f"--by {taken[0]}: subgroups cannot be made from a score or an outcome")
    for ours, theirs in columns:
        if ours == "years_to_event" and _OTHER_UNIT.search(theirs):
            raise InputError(f"--column {ours}={theirs}: by its name this is not in years; convert it first")


def read_models(
    paths: Sequence[Path], by: Sequence[str] = (), columns: Aliases = ()
) -> dict[str, pd.DataFrame]:
    """Read any models' predictions: identifiers, scores, outcomes (NaN if unknown), notes and ``by``.

    They are named by their stems, or by as much of the path as tells them apart. A score that ``columns``
    names is for the files that have none of their own. If no such file has it, it displaces a file's own
    scores, and is added to that model's name.
    """
    _check_options(by, columns)
    known = [*VIEW_KEY[1:], *_SCORES, *OUTCOME_COLUMNS, "notes", *by]
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = [os.path.relpath(path, os.path.commonpath(paths)) for path in paths]
    tables = [read_table(path, ["patient_id"], known, aliases=columns) for path in paths]
    check_aliases(columns, tables)
    for column in by:
        if not any(column in table for table in tables):
            raise InputError(f"--by {column}: no table has this column (found {', '.join(tables[0].cells)})")

    is_needed = any(_named_scores(table, columns) and not _has_own_scores(table) for table in tables)
    other_columns = [(ours, theirs) for ours, theirs in columns if ours not in _SCORES]
    models = {}
    for name, table in zip(names, tables, strict=True):
        displacing = _named_scores(table, columns) if _has_own_scores(table) else []
        if not displacing:
            models[name] = _predictions(table, by, columns)
        elif is_needed:
            own = read_table(table.path, ["patient_id"], known, aliases=other_columns)
            models[name] = _predictions(own, by, other_columns)
        else:
            models[f"{name} ({displacing[-1]})"] = _predictions(table, by, columns)
    return models
