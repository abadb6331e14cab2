"""Which split each woman of a new cohort goes to, given what the tables and an earlier cohort say."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mammo_io.cohort.outcomes import event_or_label
from mammo_io.cohort.outcomes_table import OutcomesTable
from mammo_io.cohort.splits import ANY_SPLIT, SplitChoices, assign_splits, choices_for, in_words, is_decided
from mammo_io.cohort.twins import settled_together, twins_of
from mammo_io.errors import InputError


class StatedSplits(NamedTuple):
    """Where the tables allow some women to go, and the file to name if that cannot be."""

    choices: dict[str, SplitChoices]
    path: Path


def stated_splits(
    files: pd.DataFrame, source: Path, table: OutcomesTable | None, women: pd.Series
) -> StatedSplits:
    """Return the splits that the source and the table of outcomes state, which must agree.

    Args:
        files: ``patient_id`` and ``split``, which may be empty, for each file of the source.
        source: The manifest or the data set.
        table: The user's outcomes.
        women: The identifiers in the cohort. What ``table`` says of others is ignored.
    """
    rows = files.loc[files.split != "", ["patient_id", "split"]]
    stated = {woman: choices_for(split) for woman, split in rows.to_numpy()}
    if table is None or not table.splits:
        return StatedSplits(stated, source)
    for woman in sorted(table.splits.keys() & set(women)):
        split = table.splits[woman]
        if woman in stated and split not in stated[woman]:
            raise InputError(
                f"it puts {woman!r} in {split}, but the manifest has her in {in_words(stated[woman])}; "
                "keep one of the two split columns",
                table.table.path,
            )
        stated[woman] = (split,)
    return StatedSplits(stated, table.table.path)


def _with_earlier(stated: StatedSplits, earlier: Mapping[str, str]) -> dict[str, SplitChoices]:
    """Add the splits of an earlier cohort, from which no woman may move.

    ``earlier`` and the result are by woman. Raises `InputError` if ``stated`` would move one.
    """
    for woman, choices in stated.choices.items():
        if woman in earlier and earlier[woman] not in choices:
            raise InputError(
                f"it puts {woman!r} in {in_words(choices)}, but the cohort has her in {earlier[woman]}; "
                "use a new folder",
                stated.path,
            )
    return stated.choices | {woman: (split,) for woman, split in earlier.items()}


def _strata(exams: pd.DataFrame, twins: Mapping[str, str]) -> dict[str, str]:
    """Return a name for each woman's outcome. Of her `twins_of`, the first identifier stands for all.

    ``exams`` has ``patient_id`` and any outcomes. Her outcome is the highest `event_or_label` of her exams.
    With no outcomes, all women get one name.
    """
    outcome = event_or_label(exams)
    if outcome is None:
        outcome = pd.Series(0, exams.index)
    women = exams.patient_id.map(lambda woman: twins.get(woman, woman))
    return outcome.groupby(women).max().map(str).to_dict()


def place_women(
    exams: pd.DataFrame, files: pd.DataFrame, stated: StatedSplits, earlier: Mapping[str, str], seed: int
) -> dict[str, str]:
    """Return a split for each woman of ``exams``, and for each other woman whose split is decided.

    Args:
        exams: ``patient_id`` for each exam, with ``event`` or ``label`` if there are outcomes.
        files: ``patient_id``, and ``pixel_digest`` for those that were decoded.
        stated: What the tables say.
        earlier: Each woman's split in the cohort that is being updated.
        seed: Decides the rest.

    Raises:
        InputError: ``stated`` contradicts ``earlier``, or one woman's identifiers are in different splits.
    """
    digests = files.loc[files.patient_id.isin(exams.patient_id), ["patient_id", "pixel_digest"]].dropna()
    settled = settled_together(_with_earlier(stated, earlier), digests, stated.path)
    twins = twins_of(digests)
    splits = assign_splits(_strata(exams, twins), settled, seed)
    for woman, first in twins.items():
        if not is_decided(settled.get(woman, ANY_SPLIT)):
            splits[woman] = splits[first]
    return splits
