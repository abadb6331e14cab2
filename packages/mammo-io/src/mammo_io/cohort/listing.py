"""The screening views that a folder or a manifest offers, by their headers alone."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mammo_io.cohort.overrides import no_overrides
from mammo_io.cohort.selection import Selection
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import MANIFEST_COLUMNS, own_source
from mammo_io.storage import Cache


class Listing(NamedTuple):
    """What `list_views` found.

    Attributes:
        views: Rows for `read_row`, by exam, side and view. Of several repeats, the preferred one is first.
        excluded: ``path`` and ``reason`` for each other file.
    """

    views: pd.DataFrame
    excluded: pd.DataFrame


def list_views(source: str | Path, settings: IndexSettings | None = None) -> Listing:
    """List the CC and MLO images of a folder of DICOMs or a manifest. Nothing is decoded or written.

    Args:
        source: The folder or the manifest.
        settings: How to read a manifest, and which ``kind`` of image to use.

    Returns:
        ``views``, with rows for `read_row`, and ``excluded``, with each other file's ``path`` and ``reason``.
    """
    source = Path(source)
    settings = settings or IndexSettings()
    offered = own_source(source, skip=source, outcomes=None, settings=settings)
    selection = Selection(source, offered.files, no_overrides(), settings, Cache(None))
    selection.keep_screening_views()
    return Listing(selection.ranked()[MANIFEST_COLUMNS], selection.excluded)
