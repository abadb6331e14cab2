"""Which earlier images an image is compared with."""

import pandas as pd

from mammo_io.cohort.outcomes import DAYS_PER_YEAR

_SERIES = ["patient_id", "laterality", "view"]


def _latest_priors(images: pd.DataFrame) -> pd.Series:
    """Return the label of the latest prior, under the label of each image that has one.

    ``images`` is as for `with_priors`. A prior is of the same woman, side and view, and of an earlier date.
    An undated image neither has nor is one.
    """
    dated = images.dropna(subset="exam_date").sort_values(["exam_date", "exam_id"])
    dated = dated[[*_SERIES, "exam_date"]]
    candidates = dated.assign(prior=dated.index)
    found = pd.merge_asof(dated, candidates, on="exam_date", by=_SERIES, allow_exact_matches=False)
    return found.prior.set_axis(dated.index).dropna().astype(int)


def with_priors(images: pd.DataFrame, most: int = 1) -> pd.DataFrame:
    """Give each image a row for each of its latest priors: earlier images of that side and view.

    Args:
        images: Rows of ``Cohort.images``, with distinct whole numbers as labels.
        most: How many priors an image may have.

    Returns:
        The rows with ``prior``, the label of that image; ``lag``, which is 1 for the latest; and
        ``gap_years``, the time since. An image that has none is its own prior, at a gap of 0. An image's rows
        follow each other under its label.
    """
    latest = _latest_priors(images)
    itself = images.index.to_series()
    rows_by_lag = [images.assign(prior=latest.reindex(images.index).fillna(itself), lag=1)]
    priors = latest
    for lag in range(2, most + 1):
        priors = priors.map(latest).dropna().astype(int)
        rows_by_lag.append(images.loc[priors.index].assign(prior=priors, lag=lag))
    rows = pd.concat(rows_by_lag).sort_index(kind="stable").astype({"prior": int})
    gap = rows.exam_date - images.exam_date[rows.prior].to_numpy()
    return rows.assign(gap_years=gap.dt.days.fillna(0).to_numpy() / DAYS_PER_YEAR)
