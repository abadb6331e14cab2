"""The bootstrap by woman, since one woman's exams are correlated."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

_RESAMPLES_IN_BATCH = 64
_INTERVAL_PERCENTILES = [2.5, 97.5]


def resample_women(women: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Draw as many women as there are, with replacement, again and again.

    Args:
        women: How many there are.
        resamples: How often to draw them.
        seed: Decides the draws.

    Yields:
        ``(women, K)`` floats: how often each of K resamples drew each woman. The Ks add up to ``resamples``.

    Examples:
        >>> [times.shape for times in resample_women(3, resamples=100, seed=0)]
        [(3, 64), (3, 36)]
    """
    rng = np.random.default_rng(seed)
    for done in range(0, resamples, _RESAMPLES_IN_BATCH):
        count = min(_RESAMPLES_IN_BATCH, resamples - done)
        drawn = rng.integers(women, size=(count, women))
        drawn += women * np.arange(count)[:, None]  # Each resample gets its own bins.
        times = np.bincount(drawn.ravel(), minlength=count * women).reshape(count, women)
        yield times.T.astype(float, order="C")


def mean_by_woman(rows: pd.DataFrame, resamples: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Return the mean of each column over the rows, with a 95% interval from resampling women.

    Args:
        rows: ``patient_id``, and columns of numbers. NaN is left out.
        resamples: How often to draw the women.
        seed: Decides the draws.

    Returns:
        A row for each column: ``mean``, ``low``, ``high``, the number of values as ``pairs``, and the number
            of ``women``. With one woman, the interval is NaN.
    """
    values = rows.drop(columns="patient_id")
    sums = values.groupby(rows.patient_id).sum().to_numpy()
    counts = values.notna().groupby(rows.patient_id).sum().to_numpy()
    women = len(sums)
    means = [times.T @ sums / (times.T @ counts) for times in resample_women(women, resamples, seed)]
    if women > 1:
        low, high = np.nanpercentile(np.vstack(means), _INTERVAL_PERCENTILES, axis=0)
    else:
        low = high = np.nan
    return pd.DataFrame(
        {"mean": values.mean(), "low": low, "high": high, "pairs": values.count(), "women": women}
    )
