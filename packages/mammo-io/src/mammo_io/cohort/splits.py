"""Splitting and resampling by woman."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from hashlib import sha256

import numpy as np
import pandas as pd

from mammo_io.tables import Table

SPLITS = {"train": 5, "validation": 2, "test": 3}
UNTESTED = "train or validation"  # Of a data set that sets only its test women aside.
SPLIT_SPELLINGS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "holdout", "hold-out"], "test"),
}


def read_splits(table: Table) -> pd.Series:
    """Return each row's ``split``, NaN if it states none. A woman's rows must agree."""
    splits = table.choices("split", SPLIT_SPELLINGS, "train, validation or test")
    first = splits.groupby(table.text("patient_id")).transform("first")
    table.refuse(splits.notna() & (splits != first), "split", "differs from this woman's other rows")
    return splits


def assign_splits(strata: Mapping[str, str], settled: Mapping[str, str], seed: int) -> dict[str, str]:
    """Return ``settled`` plus a split for each other woman, which keeps her stratum nearest to 5:2:3.

    A woman who is settled as `UNTESTED` goes to train or validation.
    """
    splits = {woman: split for woman, split in settled.items() if split != UNTESTED}
    counts = Counter((stratum, splits[woman]) for woman, stratum in strata.items() if woman in splits)
    for woman in sorted(
        strata.keys() - splits.keys(), key=lambda name: sha256(f"{seed} {name}".encode()).digest()
    ):
        _, splits[woman] = min(
            ((counts[strata[woman], name] + 0.5) / share, name)
            for name, share in SPLITS.items()
            if name in settled.get(woman, name).split(" or ")
        )
        counts[strata[woman], splits[woman]] += 1
    return splits


def fingerprint(splits: Mapping[str, str]) -> str:
    """Return a digest of who is in which split."""
    return sha256(json.dumps(sorted(splits.items())).encode()).hexdigest()[:16]


def resample_women(women: int, resamples: int, seed: int) -> Iterator[np.ndarray]:
    """Yield ``(women, K)`` batches of how often each resample drew each woman, whose exams are correlated."""
    rng, batch = np.random.default_rng(seed), 64
    for done in range(0, resamples, batch):
        count = min(batch, resamples - done)
        drawn = rng.integers(women, size=(count, women)) + women * np.arange(count)[:, None]
        yield (
            np.bincount(drawn.ravel(), minlength=count * women)
            .reshape(count, women)
            .T.astype(float, order="C")
        )


def mean_by_woman(rows: pd.DataFrame, resamples: int = 1000, seed: int = 0) -> pd.DataFrame:
    """Return the mean of each column but ``patient_id``, with a 95% interval from resampling women."""
    values = rows.drop(columns="patient_id")
    sums, counts = (table.groupby(rows.patient_id).sum().to_numpy() for table in (values, values.notna()))
    means = [drawn.T @ sums / (drawn.T @ counts) for drawn in resample_women(len(sums), resamples, seed)]
    low, high = np.nanpercentile(np.vstack(means), [2.5, 97.5], 0) if len(sums) > 1 else (np.nan, np.nan)
    return pd.DataFrame(
        {"mean": values.mean(), "low": low, "high": high, "pairs": values.count(), "women": len(sums)}
    )
