"""What the notes on predictions mean for the figures that are made from them."""

import re
from collections import Counter
from collections.abc import Mapping

import pandas as pd

from mammo_risk.predictions import ENRICHED, RANKING, SHORTCUT, SIMULATED, UNDATED, UNSEEN_KIND, UNVERIFIED

_MEANINGS = {
    SIMULATED: "trained or tested on simulated women, which says nothing about clinical accuracy",
    UNVERIFIED: "the model cannot recognise its training images, and some may be among these",
    SHORTCUT: "its training cases were imaged differently from other women, and it may have learned that",
}
CALIBRATION_MEANINGS = {
    RANKING: "these scores rank women, and claim no absolute risk",
    ENRICHED: "the cohort is enriched with cases, so the observed risks are higher than in screening",
}
# Another program's notes may name a woman, so only ours are repeated.
_OF_ROWS = re.compile(rf"unseen (vendor|spacing)|{UNSEEN_KIND}|{UNDATED}|(no|unusual) [a-z_][a-z0-9_]*")


def _notes(table: pd.DataFrame) -> pd.Series:
    if "notes" not in table:
        return pd.Series("", table.index, dtype=object)
    return table.notes.astype(object).fillna("").astype(str)


def has_note(table: pd.DataFrame, note: str) -> pd.Series:
    """Return whether each row has the note."""
    return _notes(table).str.contains(note, regex=False)


def _counted_notes(table: pd.DataFrame) -> list[str]:
    counts: Counter[str] = Counter()
    for notes, rows in _notes(table).value_counts().items():
        counts.update(dict.fromkeys(filter(_OF_ROWS.fullmatch, notes.split("; ")), rows))
    return [f"{note} in {rows:,} of {len(table):,} rows" for note, rows in sorted(counts.items())]


def short_notes(table: pd.DataFrame) -> list[str]:
    """Return the notes that qualify a model's figures, in a few words each."""
    general = [note for note in _MEANINGS | CALIBRATION_MEANINGS if has_note(table, note).any()]
    return general + _counted_notes(table)


def explained(models: Mapping[str, pd.DataFrame], meanings: Mapping[str, str]) -> list[str]:
    """Return a sentence for each of these notes that a model has."""
    sentences = []
    for note, meaning in meanings.items():
        names = [name for name, table in models.items() if has_note(table, note).any()]
        if names:
            who = "All models" if len(names) == len(models) > 2 else ", ".join(names)
            sentences.append(f"{who}: {meaning}.")
    return sentences


def cautions(models: Mapping[str, pd.DataFrame]) -> list[str]:
    """Return what the models' notes mean for their metrics."""
    counted = {name: "; ".join(_counted_notes(table)) for name, table in models.items()}
    return explained(models, _MEANINGS) + [f"{name}: {notes}." for name, notes in counted.items() if notes]
