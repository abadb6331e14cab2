"""The predictions table, which every model writes and evaluation reads."""

import os
from collections.abc import Callable, Container, Sequence
from pathlib import Path

import pandas as pd

from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY, OUTCOME_COLUMNS, Cohort
from mammo_io.cohort.labels import read_labels
from mammo_io.models import TrainedOn
from mammo_io.tables import Aliases, Table, check_aliases, read_table
from mammo_risk import YEARS

RISK_COLUMNS = [f"risk_{year}" for year in YEARS]
VIEW_KEY = [*EXAM_KEY, "laterality", "view"]

# The notes that a report warns about.
SIMULATED = "simulated"
RANKING = "ranking only"
SEEN = "seen during training"
UNVERIFIED = "independence from training unverified"


def outcomes_of(rows: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Return each row's exam. A single breast's outcome is unknown if only the other got cancer."""
    exams = rows[EXAM_KEY].merge(cohort.exams, how="left")
    if "laterality" in rows and "cancer_side" in exams:
        other = exams.cancer_side.isin(["L", "R"]) & (exams.cancer_side != rows.laterality.to_numpy())
        exams.loc[other, exams.columns.intersection(OUTCOME_COLUMNS)] = float("nan")
    return exams


def prediction_table(
    scores: pd.DataFrame,
    cohort: Cohort,
    trained_on: TrainedOn,
    used: pd.DataFrame,
    *,
    absolute: bool = False,
    remarks: Callable[[pd.DataFrame], dict[str, pd.Series]] | None = None,
) -> pd.DataFrame:
    """Add outcomes, notes, files and covariates to one row of scores for each exam, or each view.

    ``used`` is the rows of ``cohort.images`` that were scored, with the ``prior_path`` of any prior that was.
    ``remarks`` gives further notes on rows of ``cohort.exams``.
    """
    key = [column for column in VIEW_KEY if column in scores]
    exams, own_cohort = outcomes_of(scores, cohort), trained_on.fingerprint == cohort.info.fingerprint
    roles = [role for role in ("path", "prior_path") if role in used]
    read = used[key + roles].melt(key, value_name="file").drop_duplicates([*key, "file"])
    unseen = trained_on.unseen(cohort.images).set_axis(cohort.images.path).groupby(level=0).any()
    by_row = read.join(unseen, on="file").groupby(key).agg({"file": "; ".join} | dict.fromkeys(unseen, "any"))
    by_row = scores[key].join(by_row, on=key).reset_index(drop=True)
    notes = {
        SIMULATED: trained_on.simulated or cohort.info.simulated,
        RANKING: not absolute,
        UNVERIFIED: not own_cohort,
        "unseen kind of image": trained_on.image_kind != cohort.info.settings.kind,
        **by_row[unseen.columns],
        "undated, so no prior": ("prior_path" in used)
        & exams.exam_date.isna()
        & (exams.groupby("patient_id").exam_id.transform("nunique") > 1),
        **(remarks(exams) if remarks else {}),
        SEEN: own_cohort & (exams.split != "test"),
    }
    applies = pd.DataFrame(notes, exams.index)
    outcomes = [column for column in OUTCOME_COLUMNS if column in exams]
    ours = pd.concat(
        [
            scores.reset_index(drop=True),
            exams[outcomes].astype({column: "Int64" for column in outcomes if column != "years_to_event"}),
            pd.Series(["; ".join(applies.columns[row]) for row in applies.to_numpy()], name="notes"),
        ],
        axis=1,
    )
    covariates = exams.drop(columns=[*EXAM_KEY, "exam_date", "split", *outcomes])
    covariates = covariates.rename(columns={name: f"{name}_covariate" for name in (*ours, "files")})
    return ours.join(covariates).assign(files=by_row.file)


def score_columns(table: Container[str]) -> list[str]:
    """Five risks come before one score."""
    return RISK_COLUMNS if all(column in table for column in RISK_COLUMNS) else ["score"]


def has_times(table: Container[str]) -> bool:
    """Times come before labels."""
    return "years_to_event" in table and "event" in table


def _predictions(table: Table, by: Sequence[str], columns: Aliases) -> pd.DataFrame:
    """A score or a label that the user has named comes first of all."""
    path, named = table.path, {ours for ours, theirs in columns if table.has_header(theirs)}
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
        raise InputError("it needs the columns risk_1 to risk_5, or score", path)
    for column in scores:
        frame[column] = table.numbers(column)
        table.refuse(frame[column].isna(), column, "is empty; fill it in or delete the row")
    if has_times(table) and "label" not in named:
        frame["years_to_event"], frame["event"] = table.numbers("years_to_event"), table.flags("event")
        table.refuse(frame.years_to_event < 0, "years_to_event", "is negative; drop exams after a diagnosis")
        table.refuse(
            frame.event.isna() != frame.years_to_event.isna(), "event", "and years_to_event go together"
        )
    elif "label" in table:
        frame["label"] = read_labels(table)
    else:
        raise InputError("it has no outcomes: years_to_event with event, or label, is needed", path)
    return frame.reset_index(drop=True)


def read_models(
    paths: Sequence[Path], by: Sequence[str] = (), columns: Aliases = ()
) -> dict[str, pd.DataFrame]:
    """Read any models' predictions: identifiers, scores, outcomes (NaN if unknown), notes and ``by``.

    They are named by their stems, or by as much of the path as tells them apart.
    """
    known = [*VIEW_KEY[1:], "score", *RISK_COLUMNS, *OUTCOME_COLUMNS, "notes"]
    if taken := [column for column in by if column in known[3:]]:
        raise InputError(f"--by {taken[0]}: subgroups cannot be made from a score or an outcome")
    paths = list(dict.fromkeys(path.resolve() for path in paths))
    names = [path.stem for path in paths]
    if len(set(names)) < len(names):
        names = [os.path.relpath(path, os.path.commonpath(paths)) for path in paths]
    tables = [read_table(path, ["patient_id"], [*known, *by], aliases=columns) for path in paths]
    check_aliases(columns, tables)
    for column in by:
        if not any(column in table for table in tables):
            raise InputError(f"--by {column}: no table has this column (found {', '.join(tables[0].cells)})")
    return {name: _predictions(table, by, columns) for name, table in zip(names, tables, strict=True)}
