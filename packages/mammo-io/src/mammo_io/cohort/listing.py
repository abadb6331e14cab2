"""The screening views that a folder or a manifest offers, by their headers alone."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mammo_io.cohort.overrides import no_overrides
from mammo_io.cohort.selection import Selection
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import MANIFEST_COLUMNS, own_source
from mammo_io.storage.cache import Cache


class Listing(NamedTuple):
    """``views`` has rows for `read_row`, with the preferred repeat first. ``excluded`` is like a cohort's."""

    views: pd.DataFrame
    excluded: pd.DataFrame


def list_views(source: str | Path, settings: IndexSettings | None = None) -> Listing:
    """Return the CC and MLO images of a folder of DICOMs or a manifest. Nothing is decoded or written."""
    source = Path(source)
    settings = settings or IndexSettings()
    offered = own_source(source, source, None, settings)
    selection = Selection(source, offered.files, no_overrides(), settings, Cache(None))
    selection.keep_screening_views()
    files = selection.files
    return Listing(selection.ranked()[MANIFEST_COLUMNS], files.loc[files.reason != "", ["path", "reason"]])
