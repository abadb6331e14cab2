"""Twins: identifiers that share a picture, and so are one woman's.

``digests`` is a table with ``patient_id`` and ``pixel_digest`` for each image. ``settled`` says where some
identifiers may go. The first of several identifiers is the one that sorts first.
"""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from mammo_io.cohort.splits import ANY_SPLIT, SplitChoices, in_words, is_decided
from mammo_io.errors import InputError

MOST_IDENTIFIERS = 5  # A picture that more women share is a placeholder or a test object.


def _shared_pictures(digests: pd.DataFrame) -> pd.DataFrame:
    """Return the distinct ``patient_id`` and ``pixel_digest`` where 2 to `MOST_IDENTIFIERS` share one."""
    owners = digests[["patient_id", "pixel_digest"]].astype(object).drop_duplicates()
    sharing = owners.groupby("pixel_digest").patient_id.transform("size")
    return owners[sharing.between(2, MOST_IDENTIFIERS)]


def twins_of(digests: pd.DataFrame) -> dict[str, str]:
    """Return, for each identifier that shares a picture, the first of all those that are linked to it.

    Args:
        digests: ``patient_id`` and ``pixel_digest`` for each image.
    """
    shared = _shared_pictures(digests)
    numbers, identifiers = pd.factorize(shared.patient_id, sort=True)
    first = pd.Series(numbers, shared.index)
    # Each round carries the lowest number one link further, through a picture to its other owners.
    while True:
        by_picture = first.groupby(shared.pixel_digest).transform("min")
        linked = by_picture.groupby(shared.patient_id).transform("min")
        if linked.equals(first):
            return dict(zip(shared.patient_id, identifiers[first], strict=True))
        first = linked


def _check_not_parted(settled: Mapping[str, SplitChoices], digests: pd.DataFrame, source: Path) -> None:
    """Refuse two identifiers that share several pictures, but cannot be in one split.

    The `InputError` names the file ``source``. Only identifiers in ``settled`` are compared. One shared
    picture is allowed: it may be misfiled, and a model that has seen it will know it.
    """
    shared = _shared_pictures(digests)
    shared = shared[shared.patient_id.isin(settled.keys())]
    pairs = shared.merge(shared, on="pixel_digest", suffixes=("_one", "_other"))
    is_parted = [
        set(settled[one]).isdisjoint(settled[other])
        for one, other in zip(pairs.patient_id_one, pairs.patient_id_other, strict=True)
    ]
    picture_counts = pairs.loc[is_parted].groupby(["patient_id_one", "patient_id_other"]).size()
    if (picture_counts > 1).any():
        one, other = picture_counts.idxmax()
        raise InputError(
            f"{one!r} is in {in_words(settled[one])} and {other!r} in {in_words(settled[other])}, but they "
            "have the same images, so they are one woman. Remove one, or index into a new folder with both "
            "in one split",
            source,
        )


def settled_together(
    settled: Mapping[str, SplitChoices], digests: pd.DataFrame, source: Path
) -> dict[str, SplitChoices]:
    """Return ``settled``, where the first of a woman's identifiers, if undecided, has another's choices.

    ``source`` is the file to name if her identifiers are settled in different splits.
    """
    _check_not_parted(settled, digests, source)
    together = dict(settled)
    for woman, first in sorted(twins_of(digests).items()):
        if woman in settled and not is_decided(together.get(first, ANY_SPLIT)):
            together[first] = settled[woman]
    return together
