"""The predictions table, which every model writes and evaluation reads."""

from collections.abc import Callable, Container

import pandas as pd

from mammo_io.cohort import EXAM_KEY, OUTCOME_COLUMNS, Cohort
from mammo_io.models import TrainedOn
from mammo_risk.years import YEARS

RISK_COLUMNS = [f"risk_{year}" for year in YEARS]
VIEW_KEY = [*EXAM_KEY, "laterality", "view"]

# The notes that a report warns about.
SIMULATED = "simulated"
RANKING = "ranking only"
SEEN = "seen during training"
UNVERIFIED = "independence from training unverified"
ENRICHED = "enriched cohort"
SHORTCUT = "trained despite a shortcut"
UNSEEN_KIND = "unseen kind of image"
UNDATED = "undated, so no prior"


def outcomes_of(rows: pd.DataFrame, cohort: Cohort) -> pd.DataFrame:
    """Return each row's exam. A single breast's outcome is unknown if only the other got cancer."""
    exams = rows[EXAM_KEY].merge(cohort.exams, how="left")
    if "laterality" in rows and "cancer_side" in exams:
        other = exams.cancer_side.isin(["L", "R"]) & (exams.cancer_side != rows.laterality.to_numpy())
        exams.loc[other, exams.columns.intersection(OUTCOME_COLUMNS)] = float("nan")
    return exams


def _vendors(rows: pd.DataFrame, images: pd.DataFrame) -> pd.Series:
    """Return the vendor of each row's current images. Several are joined."""
    key = list(rows)
    distinct = images[[*key, "manufacturer"]].drop_duplicates().sort_values("manufacturer")
    joined = (distinct.manufacturer + "; ").groupby([distinct[column] for column in key]).sum()
    return rows.join(joined.str.removesuffix("; "), on=key).manufacturer.reset_index(drop=True)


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
    exams = outcomes_of(scores, cohort)
    seen = trained_on.seen_women(cohort)
    images = cohort.images_of_women
    roles = [role for role in ("path", "prior_path") if role in used]
    read = used[key + roles].melt(key, value_name="file").drop_duplicates([*key, "file"])
    unseen = trained_on.unseen(images).set_axis(images.path).groupby(level=0).any()
    by_row = read.join(unseen, on="file").groupby(key).agg({"file": "; ".join} | dict.fromkeys(unseen, "any"))
    by_row = scores[key].join(by_row, on=key).reset_index(drop=True)
    notes = {
        SIMULATED: trained_on.simulated or cohort.info.simulated,
        RANKING: not absolute,
        UNVERIFIED: seen is None,
        ENRICHED: cohort.info.sampling == "enriched",
        SHORTCUT: bool(trained_on.shortcuts),
        UNSEEN_KIND: trained_on.image_kind != cohort.info.settings.kind,
        **by_row[unseen.columns],
        UNDATED: ("prior_path" in used)
        & exams.exam_date.isna()
        & (exams.patient_id.map(images.groupby("patient_id").exam_id.nunique()) > 1),
        **(remarks(exams) if remarks else {}),
        SEEN: exams.patient_id.isin(seen or ()),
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
    if "manufacturer" not in covariates:
        covariates["manufacturer"] = _vendors(scores[key], used)
    return ours.join(covariates).assign(files=by_row.file)


def score_columns(table: Container[str]) -> list[str]:
    """Five risks come before one score."""
    return RISK_COLUMNS if all(column in table for column in RISK_COLUMNS) else ["score"]


def has_times(table: Container[str]) -> bool:
    """Times come before labels."""
    return "years_to_event" in table and "event" in table
