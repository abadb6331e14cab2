"""Splitting and resampling by woman."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from hashlib import sha256

import numpy as np

SPLITS = {"train": 5, "validation": 2, "test": 3}
UNTESTED = "train or validation"  # Of a data set that sets only its test women aside.
SPLIT_SPELLINGS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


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


def resample_women(
    patient_ids: Sequence[str], resamples: int, seed: int
) -> tuple[np.ndarray, Iterator[np.ndarray]]:
    """Bootstrap whole women, since a woman's exams are correlated.

    Returns:
        Each row's woman as a number, and ``(K, women)`` batches of how often a resample drew each woman.
    """
    women, woman_of_row = np.unique(np.asarray(patient_ids, str), return_inverse=True)
    rng, n, batch = np.random.default_rng(seed), len(women), 100
    batches = (
        np.stack(
            [np.bincount(rng.integers(n, size=n), minlength=n) for _ in range(min(batch, resamples - done))]
        )
        for done in range(0, resamples, batch)
    )
    return woman_of_row, batches
