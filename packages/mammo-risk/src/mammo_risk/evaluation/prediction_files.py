"""Reading any program's predictions.

``by`` is the columns to keep for subgroups. ``aliases`` is pairs of our name for a column and the file's. To
refuse is to raise `InputError`.
"""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mammo_io import InputError, argument
from mammo_io.cohort import EXAM_KEY, OUTCOME_COLUMNS, read_labels
from mammo_io.tables import Aliases, Table, check_aliases, letters, read_table
from mammo_risk.predictions import RISK_COLUMNS, has_times, score_columns

_SCORES = ["score", *RISK_COLUMNS]
_NOT_SUBGROUPS = [*_SCORES, *OUTCOME_COLUMNS, "notes"]
_OPTIONAL_COLUMNS = ["exam_id", "laterality", "view", *_NOT_SUBGROUPS]
_OTHER_UNIT = re.compile(r"month|week|days|(?<![a-z])(mos?|mths?|wks?|day)(?![a-z])", re.IGNORECASE)


class FilePredictions(NamedTuple):
    """A file's predictions. ``score_used`` is the user's column, if that displaced the file's own scores."""

    table: pd.DataFrame
    score_used: str | None = None

    def model_name(self, file_name: str) -> str:
        """Return a name under which another column's scores cannot pass for the file's model."""
        if self.score_used is None:
            return file_name
        return f"{file_name} ({self.score_used})"


def _identifiers(table: Table) -> pd.DataFrame:
    """Return ``patient_id`` and ``notes``, with ``exam_id``, ``laterality`` and ``view`` if filled in.

    All are text, with the side and the view in upper case. An empty ``patient_id`` is refused.
    """
    frame = pd.DataFrame({"patient_id": table.filled("patient_id"), "notes": table.text("notes")})
    if table.text("exam_id").any():
        frame["exam_id"] = table.text("exam_id")
    for column in ("laterality", "view"):
        if table.text(column).any():
            frame[column] = table.text(column).str.upper()
    for column in frame.columns.intersection(EXAM_KEY):
        if frame[column].str.fullmatch(r"\d+\.0").all():  # A program that read 7 as a number writes 7.0.
            frame[column] = frame[column].str.removesuffix(".0")
    return frame


def _subgroup_values(table: Table, column: str) -> pd.Series:
    """Return a column's text, empty where missing. "None" is an answer, as to a question on hormones."""
    is_missing = (table.stated(column) == "") & (table.text(column).str.lower() != "none")
    return table.covariate(column).mask(is_missing, "")


def _scores(table: Table, prefer_score: bool) -> dict[str, pd.Series]:
    """Return the five risks or the one score, by column. None may be missing.

    With ``prefer_score``, it is ``score`` even if the file also has the risks.
    """
    columns = ["score"] if prefer_score else score_columns(table)
    if columns[0] not in table:
        raise InputError("it needs the columns risk_1 to risk_5, or score", table.path)
    scores = {}
    for column in columns:
        scores[column] = table.numbers(column)
        table.refuse(scores[column].isna(), column, "is empty; fill it in or delete the row")
    return scores


def _outcomes(table: Table, prefer_label: bool) -> dict[str, pd.Series]:
    """Return the times with their events and any deaths, or the label, by column. NaN is unknown.

    With ``prefer_label``, it is ``label`` even if the file also has times. A file with neither is refused,
    and so is a negative time, or a time or an event without the other.
    """
    if has_times(table) and not prefer_label:
        years = table.numbers("years_to_event")
        event = table.flags("event")
        table.refuse(years < 0, "years_to_event", "is negative; drop exams after a diagnosis")
        table.refuse(event.isna() != years.isna(), "event", "and years_to_event go together")
        outcomes = {"years_to_event": years, "event": event}
        if "died" in table:
            outcomes["died"] = table.flags("died")
        return outcomes
    if "label" in table:
        return {"label": read_labels(table)}
    raise InputError("it has no outcomes: years_to_event with event, or label, is needed", table.path)


def _as_predictions(table: Table, by: Sequence[str], aliases: Aliases) -> pd.DataFrame:
    """Return the columns that evaluation uses. A score or a label that the user has named is preferred.

    They are the `_identifiers`, those of ``by`` that the file has, the `_scores` and the `_outcomes`. Rows
    are numbered from 0.
    """
    frame = _identifiers(table)
    for column in by:
        if column in table and column not in frame:
            frame[column] = _subgroup_values(table, column)
    named = {ours for ours, theirs in aliases if table.has_header(theirs)}
    scores = _scores(table, prefer_score="score" in named)
    outcomes = _outcomes(table, prefer_label="label" in named)
    return frame.assign(**scores, **outcomes).reset_index(drop=True)


def _has_own_scores(table: Table) -> bool:
    """Return whether the file has scores under our names, whatever the user has named."""
    return table.has_header("score") or all(table.has_header(column) for column in RISK_COLUMNS)


def _named_scores(table: Table, aliases: Aliases) -> list[str]:
    """Return the user's columns that this table would take its scores from."""
    renamed = [(ours, theirs) for ours, theirs in aliases if letters(ours) != letters(theirs)]
    return [theirs for ours, theirs in renamed if ours in _SCORES and table.has_header(theirs)]


def _check_options(by: Sequence[str], aliases: Aliases) -> None:
    """Refuse subgroups by a score or an outcome, and times from a column that is named for another unit."""
    for column in by:
        if column in _NOT_SUBGROUPS:
            raise InputError(f"{argument('by', column)}: subgroups cannot be made from a score or an outcome")
    for ours, theirs in aliases:
        if ours == "years_to_event" and _OTHER_UNIT.search(theirs):
            raise InputError(
                f"{argument('columns', {ours: theirs})}: by its name this is not in years; convert it first"
            )


def _read(path: Path, by: Sequence[str], aliases: Aliases) -> Table:
    """Read a file's cells, under our names for the columns."""
    return read_table(path, ["patient_id"], [*_OPTIONAL_COLUMNS, *by], aliases=aliases)


def name_files(paths: Sequence[str | Path]) -> dict[str, Path]:
    """Return each distinct file by its stem or, if two share one, by its path from their common folder."""
    files = list(dict.fromkeys(Path(path).resolve() for path in paths))
    by_stem = {file.stem: file for file in files}
    if len(by_stem) == len(files):
        return by_stem
    common_folder = os.path.commonpath(files)
    return {os.path.relpath(file, common_folder): file for file in files}


def read_files(
    files: Mapping[str, Path], by: Sequence[str], aliases: Aliases, *, found_elsewhere: Sequence[str] = ()
) -> dict[str, FilePredictions]:
    """Read each of the named files.

    A score that ``aliases`` names is for the files that have none of their own. If no such file has it, it
    displaces a file's own scores. Each column in ``by`` must be in some file, or be ``found_elsewhere``.
    """
    _check_options(by, aliases)
    tables = {name: _read(path, by, aliases) for name, path in files.items()}
    every_table = list(tables.values())
    check_aliases(aliases, every_table)
    for column in by:
        if column not in found_elsewhere and not any(column in table for table in every_table):
            found = ", ".join(every_table[0].cells)
            raise InputError(f"{argument('by', column)}: no table has this column (found {found})")

    some_file_needs_it = any(
        _named_scores(table, aliases) for table in every_table if not _has_own_scores(table)
    )
    other_aliases = [(ours, theirs) for ours, theirs in aliases if ours not in _SCORES]
    predictions = {}
    for name, table in tables.items():
        named_scores = _named_scores(table, aliases)
        if not (named_scores and _has_own_scores(table)):
            predictions[name] = FilePredictions(_as_predictions(table, by, aliases))
        elif some_file_needs_it:
            with_own_scores = _read(table.path, by, other_aliases)
            predictions[name] = FilePredictions(_as_predictions(with_own_scores, by, other_aliases))
        else:
            predictions[name] = FilePredictions(_as_predictions(table, by, aliases), named_scores[-1])
    return predictions
