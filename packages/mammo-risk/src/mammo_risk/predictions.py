"""The predictions table, which every model writes and evaluation reads."""

from collections.abc import Callable, Container

import pandas as pd

from mammo_io.cohort import EXAM_KEY, OUTCOME_COLUMNS, Cohort
from mammo_io.models import TrainedOn
from mammo_risk.years import YEARS

RISK_COLUMNS = [f"risk_{year}" for year in YEARS]
BREAST_KEY = [*EXAM_KEY, "laterality"]
VIEW_KEY = [*BREAST_KEY, "view"]

NOTE_SEPARATOR = "; "

# The notes that a report warns about.
SIMULATED = "simulated"
RANKING = "ranking only"
SEEN = "seen during training"
UNVERIFIED = "independence from training unverified"
ENRICHED = "enriched cohort"
SHORTCUT = "trained despite a shortcut"
UNSEEN_KIND = "unseen kind of image"
UNDATED = "undated, so no prior"


def has_yearly_risks(table: Container[str]) -> bool:
    """Return whether a table has all the columns ``risk_1`` … ``risk_5``."""
    return all(column in table for column in RISK_COLUMNS)


def score_columns(table: Container[str]) -> list[str]:
    """Return the columns that a table is judged by: the five risks if it has them, else ``score``."""
    return RISK_COLUMNS if has_yearly_risks(table) else ["score"]


def has_times(table: Container[str]) -> bool:
    """Return whether a table's outcomes are times to a diagnosis. If so, any ``label`` is not used."""
    return "years_to_event" in table and "event" in table


def outcomes_of(rows: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Return the row of ``cohort.exams`` for each of these exams or views, in their order.

    If ``rows`` has a ``laterality``, a breast's outcome is unknown where only the other one got cancer.

    ``rows`` has ``patient_id`` and ``exam_id``. The result is numbered from 0, whatever the index of
    ``rows``.
    """
    exams = rows[EXAM_KEY].merge(cohort.exams, how="left")
    if "laterality" in rows and "cancer_side" in exams:
        is_one_sided = exams.cancer_side.isin(["L", "R"])
        is_other_breast = is_one_sided & (exams.cancer_side != rows.laterality.to_numpy())
        exams.loc[is_other_breast, exams.columns.intersection(OUTCOME_COLUMNS)] = float("nan")
    return exams


def _vendors(keys: pd.DataFrame, images: pd.DataFrame) -> pd.Series:
    """Return the vendor of the images of each row of ``keys``. Several are joined in alphabetical order.

    ``keys`` has only the identifiers of exams or views. ``images`` has those columns and ``manufacturer``.
    The result is numbered from 0.
    """
    key = list(keys)
    distinct = images[[*key, "manufacturer"]].drop_duplicates().sort_values("manufacturer")
    # Summing text joins it, without a Python call for each group.
    joined = (distinct.manufacturer + "; ").groupby([distinct[column] for column in key]).sum()
    vendors = joined.str.removesuffix("; ")
    return keys.join(vendors, on=key).manufacturer.reset_index(drop=True)


def _files_read(keys: pd.DataFrame, used: pd.DataFrame, unseen: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each row of ``keys``: its files, joined in ``file``, and the columns of ``unseen``.

    ``keys`` has only the identifiers of exams or views. ``used`` has those columns, ``path`` and perhaps
    ``prior_path``. ``unseen`` has booleans by path, and a row gets true where any of its files has. The
    result keeps the identifiers, and is numbered from 0.
    """
    key = list(keys)
    path_columns = [column for column in ("path", "prior_path") if column in used]
    files = used[key + path_columns].melt(key, value_name="file").drop_duplicates([*key, "file"])
    how_to_combine = {"file": "; ".join} | dict.fromkeys(unseen, "any")
    combined = files.join(unseen, on="file").groupby(key).agg(how_to_combine)
    return keys.join(combined, on=key).reset_index(drop=True)


def _undated_among_several(exams: pd.DataFrame, images: pd.DataFrame) -> pd.Series:
    """Return whether each exam has no date, though its woman has other exams that could be priors.

    ``exams`` has ``patient_id`` and ``exam_date``. ``images`` has ``patient_id`` and ``exam_id`` for all of
    those women's images.
    """
    exam_counts = images.groupby("patient_id").exam_id.nunique()
    return exams.exam_date.isna() & (exams.patient_id.map(exam_counts) > 1)


def _joined_notes(applies: dict[str, pd.Series | bool], index: pd.Index) -> pd.Series:
    """Return the ``notes`` column, from whether each note applies to each row, or to all of them.

    ``applies`` is by the note's text, and its series have this ``index``. The result is numbered from 0.
    """
    table = pd.DataFrame(applies, index)
    return pd.Series([NOTE_SEPARATOR.join(table.columns[row]) for row in table.to_numpy()], name="notes")


def _outcome_columns(exams: pd.DataFrame) -> pd.DataFrame:
    """Return the outcomes that the exams have. Flags become integers that may be missing."""
    columns = [column for column in OUTCOME_COLUMNS if column in exams]
    flags = [column for column in columns if column != "years_to_event"]
    return exams[columns].astype(dict.fromkeys(flags, "Int64"))


def prediction_table(
    scores: pd.DataFrame,
    cohort: Cohort,
    trained_on: TrainedOn,
    used: pd.DataFrame,
    *,
    absolute: bool = False,
    remarks: Callable[[pd.DataFrame], dict[str, pd.Series]] | None = None,
) -> pd.DataFrame:
    """Return a model's scores with their outcomes, notes, covariates and files.

    Args:
        scores: A row for each exam or each view, with its identifiers and its scores.
        cohort: The cohort that was scored.
        trained_on: What the model was trained on.
        used: The rows of ``cohort.images`` that were scored, with a ``prior_path`` if priors were.
        absolute: Whether the scores are absolute risks.
        remarks: Takes rows of ``cohort.exams``, and returns further notes with the rows that each is for.
    """
    keys = scores[[column for column in VIEW_KEY if column in scores]]
    exams = outcomes_of(scores, cohort)
    images = cohort.images_of_women
    seen_women = trained_on.seen_women(cohort)
    unseen_by_path = trained_on.unseen(images).set_axis(images.path).groupby(level=0).any()
    files = _files_read(keys, used, unseen_by_path)

    applies: dict[str, pd.Series | bool] = {
        SIMULATED: trained_on.simulated or cohort.info.simulated,
        RANKING: not absolute,
        UNVERIFIED: seen_women is None,
        ENRICHED: cohort.info.sampling == "enriched",
        SHORTCUT: bool(trained_on.shortcuts),
        UNSEEN_KIND: trained_on.image_kind != cohort.info.settings.kind,
    }
    for note in unseen_by_path.columns:
        applies[note] = files[note]
    if "prior_path" in used:
        applies[UNDATED] = _undated_among_several(exams, images)
    if remarks:
        applies |= remarks(exams)
    applies[SEEN] = exams.patient_id.isin(seen_women or ())

    outcomes = _outcome_columns(exams)
    table = pd.concat([scores.reset_index(drop=True), outcomes, _joined_notes(applies, exams.index)], axis=1)

    covariates = exams.drop(columns=[*EXAM_KEY, "exam_date", "split", *outcomes.columns])
    taken_names = [*table.columns, "files"]
    covariates = covariates.rename(columns={name: f"{name}_covariate" for name in taken_names})
    if "manufacturer" not in covariates:
        covariates["manufacturer"] = _vendors(keys, used)
    return table.join(covariates).assign(files=files.file)
