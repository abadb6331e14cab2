"""Identifiers that share a picture, and so are one woman's."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from mammo_io.cohort.splits import SPLITS
from mammo_io.errors import InputError

MOST_IDENTIFIERS = 5  # A picture that more women share is a placeholder or a test object.


def _shared(digests: pd.DataFrame) -> pd.DataFrame:
    owners = digests[["patient_id", "pixel_digest"]].astype(object).drop_duplicates()
    sharing = owners.groupby("pixel_digest").patient_id.transform("size")
    return owners[sharing.between(2, MOST_IDENTIFIERS)]


def twins_of(digests: pd.DataFrame) -> dict[str, str]:
    """Return, for each identifier that shares a picture, the first of all those that are linked to it.

    Args:
        digests: ``patient_id`` and ``pixel_digest`` for each image.
    """
    shared = _shared(digests)
    numbers, names = pd.factorize(shared.patient_id, sort=True)
    first = pd.Series(numbers, shared.index)
    while True:
        by_picture = first.groupby(shared.pixel_digest).transform("min")
        linked = by_picture.groupby(shared.patient_id).transform("min")
        if linked.equals(first):
            return dict(zip(shared.patient_id, names[first], strict=True))
        first = linked


def _check_not_parted(settled: Mapping[str, str], digests: pd.DataFrame, source: Path) -> None:
    """A single shared image may be misfiled, and a model that has seen it will know it."""
    shared = _shared(digests)
    shared = shared.assign(split=shared.patient_id.map(settled)).dropna()
    pairs = shared.merge(shared, on="pixel_digest")
    is_parted = [
        set(one.split(" or ")).isdisjoint(other.split(" or "))
        for one, other in zip(pairs.split_x, pairs.split_y, strict=True)
    ]
    pictures = pairs.loc[is_parted].groupby(["patient_id_x", "patient_id_y"]).size()
    if (pictures > 1).any():
        one, other = pictures.idxmax()
        raise InputError(
            f"{one!r} is in {settled[one]} and {other!r} in {settled[other]}, but they have the same "
            "images, so they are one woman. Remove one, or index into a new folder with both in one split",
            source,
        )


def settled_together(settled: Mapping[str, str], digests: pd.DataFrame, source: Path) -> dict[str, str]:
    """Return the splits that are settled, where the first of a woman's identifiers has that of any other."""
    _check_not_parted(settled, digests, source)
    together = dict(settled)
    for woman, first in sorted(twins_of(digests).items()):
        if woman in settled and together.get(first) not in SPLITS:
            together[first] = settled[woman]
    return together
