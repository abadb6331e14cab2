"""Splitting women into training, validation and test sets."""

import json
from collections import Counter
from collections.abc import Mapping
from hashlib import sha256

import pandas as pd

from mammo_io.tables import Table

SPLITS = {"train": 5, "validation": 2, "test": 3}
"""The splits in order, with how many of every ten women each gets."""

# The splits that a woman may go to. With only one, her split is decided.
SplitChoices = tuple[str, ...]
ANY_SPLIT: SplitChoices = tuple(SPLITS)

# A file's ``split`` in a data set that sets only its test women aside, for all other women.
UNTESTED = "untested"
SPLIT_SPELLINGS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev"], "validation"),
    **dict.fromkeys(["test", "testing", "holdout", "hold-out"], "test"),
}


def choices_for(stated: str) -> SplitChoices:
    """Return where a woman may go whose stated split is one of `SPLITS`, or `UNTESTED`."""
    return ("train", "validation") if stated == UNTESTED else (stated,)


def is_decided(choices: SplitChoices) -> bool:
    return len(choices) == 1


def in_words(choices: SplitChoices) -> str:
    return " or ".join(choices)


def read_splits(table: Table) -> pd.Series:
    """Return each row's ``split``, NaN if it states none. A woman's rows must agree."""
    splits = table.choices("split", SPLIT_SPELLINGS, "train, validation or test")
    first = splits.groupby(table.text("patient_id")).transform("first")
    table.refuse(splits.notna() & (splits != first), "split", "differs from this woman's other rows")
    return splits


def assign_splits(
    strata: Mapping[str, str], settled: Mapping[str, SplitChoices], seed: int
) -> dict[str, str]:
    """Return a split for each woman, which keeps her stratum nearest to the shares in `SPLITS`.

    Args:
        strata: The women to place, each with a name for her outcome.
        settled: Where some women may go. One whose split is decided is returned even if she has no stratum.
        seed: Decides the order in which the women are placed.
    """
    splits = {woman: choices[0] for woman, choices in settled.items() if is_decided(choices)}
    counts = Counter((stratum, splits[woman]) for woman, stratum in strata.items() if woman in splits)

    def lot(woman: str) -> bytes:
        """Return her place in a shuffle, which depends only on the seed and her identifier."""
        return sha256(f"{seed} {woman}".encode()).digest()

    def emptiest(stratum: str, choices: SplitChoices) -> str:
        """Return the one of ``choices`` that has fewest of this stratum so far, for its share."""
        # With the half, this is the Sainte-Laguë method of sharing out seats. Ties go by name.
        fullness = {split: (counts[stratum, split] + 0.5) / SPLITS[split] for split in choices}
        return min(choices, key=lambda split: (fullness[split], split))

    for woman in sorted(strata.keys() - splits.keys(), key=lot):
        stratum = strata[woman]
        split = emptiest(stratum, settled.get(woman, ANY_SPLIT))
        splits[woman] = split
        counts[stratum, split] += 1
    return splits


def fingerprint(splits: Mapping[str, str]) -> str:
    """Return a digest of who is in which split, given each woman's. Their order does not matter."""
    return sha256(json.dumps(sorted(splits.items())).encode()).hexdigest()[:16]
