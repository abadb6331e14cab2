"""Which earlier images an image is compared with."""

import pandas as pd

from mammo_io.cohort.outcomes import DAYS_PER_YEAR


def with_priors(images: pd.DataFrame, most: int = 1) -> pd.DataFrame:
    """Give each image a row for each of its ``most`` latest priors: earlier images of that side and view.

    ``prior`` is the label of that image, ``lag`` is 1 for the latest, and ``gap_years`` is the time since.
    An image that has none is its own prior, at a gap of 0. An image's rows follow each other under its label.
    """
    series = ["patient_id", "laterality", "view"]
    dated = images.dropna(subset="exam_date").sort_values(["exam_date", "exam_id"])
    dated = dated[[*series, "exam_date"]].assign(prior=dated.index)
    found = pd.merge_asof(
        dated.drop(columns="prior"), dated, on="exam_date", by=series, allow_exact_matches=False
    )
    latest = earlier = found.prior.set_axis(dated.index).dropna().astype(int)
    lags = [images.assign(prior=latest.reindex(images.index).fillna(images.index.to_series()), lag=1)]
    for lag in range(2, most + 1):
        earlier = earlier.map(latest).dropna().astype(int)
        lags.append(images.loc[earlier.index].assign(prior=earlier, lag=lag))
    rows = pd.concat(lags).sort_index(kind="stable").astype({"prior": int})
    gap = rows.exam_date - images.exam_date[rows.prior].to_numpy()
    return rows.assign(gap_years=gap.dt.days.fillna(0).to_numpy() / DAYS_PER_YEAR)
