"""Which earlier image an image is compared with."""

import pandas as pd

from mammo_io.cohort.outcomes import DAYS_PER_YEAR


def with_priors(images: pd.DataFrame) -> pd.DataFrame:
    """Add ``prior``, the row of the latest earlier image of that woman, side and view, and ``gap_years``.

    An image that has none is its own prior, at a gap of 0.
    """
    series = ["patient_id", "laterality", "view"]
    dated = images.dropna(subset="exam_date").sort_values(["exam_date", "exam_id"])
    dated = dated[[*series, "exam_date"]].assign(prior=dated.index)
    found = pd.merge_asof(
        dated.drop(columns="prior"), dated, on="exam_date", by=series, allow_exact_matches=False
    )
    prior = (
        found.prior.set_axis(dated.index).reindex(images.index).fillna(images.index.to_series()).astype(int)
    )
    gap = images.exam_date - images.exam_date[prior].to_numpy()
    return images.assign(prior=prior, gap_years=gap.dt.days.fillna(0) / DAYS_PER_YEAR)
