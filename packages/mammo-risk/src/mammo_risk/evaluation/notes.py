"""Reading the ``notes`` column of predictions, which qualifies every figure that is made from them."""

import re
from collections import Counter

import pandas as pd

from mammo_risk.predictions import (
    ENRICHED,
    NOTE_SEPARATOR,
    RANKING,
    SHORTCUT,
    SIMULATED,
    UNDATED,
    UNSEEN_KIND,
    UNVERIFIED,
)

# If any row has one of these, it holds for the whole model.
_NOTES_ON_MODELS = (SIMULATED, UNVERIFIED, SHORTCUT, RANKING, ENRICHED)
# Another program's notes may name a woman, so only ours are repeated.
_NOTES_ON_ROWS = re.compile(rf"unseen (vendor|spacing)|{UNSEEN_KIND}|{UNDATED}|(no|unusual) [a-z_][a-z0-9_]*")


def _notes_column(table: pd.DataFrame) -> pd.Series:
    """Return each row's notes as text, which is empty if it has none."""
    if "notes" not in table:
        return pd.Series("", table.index, dtype=object)
    return table.notes.astype(object).fillna("").astype(str)


def has_note(table: pd.DataFrame, note: str) -> pd.Series:
    """Return whether each row has the note.

    It may be anywhere in the text of ``notes``. Without that column, no row has it.
    """
    return _notes_column(table).str.contains(note, regex=False)


def counted_notes(table: pd.DataFrame) -> list[str]:
    """Return the notes on single rows in alphabetical order, like "unseen vendor in 7 of 300 rows".

    Only notes of the kinds that our models write are counted.
    """
    rows_with: Counter[str] = Counter()
    for cell, rows in _notes_column(table).value_counts().items():
        for note in set(cell.split(NOTE_SEPARATOR)):
            if _NOTES_ON_ROWS.fullmatch(note):
                rows_with[note] += rows
    return [f"{note} in {rows:,} of {len(table):,} rows" for note, rows in sorted(rows_with.items())]


def short_notes(table: pd.DataFrame) -> list[str]:
    """Return the notes that qualify a model's figures, in a few words each."""
    on_model = [note for note in _NOTES_ON_MODELS if has_note(table, note).any()]
    return on_model + counted_notes(table)
