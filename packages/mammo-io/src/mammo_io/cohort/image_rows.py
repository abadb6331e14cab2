"""Reading the image that a row of a cohort names."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from mammo_io.errors import InputError
from mammo_io.image.digests import pixel_digest
from mammo_io.image.mammogram import Mammogram
from mammo_io.image.reading import read


def read_row(row: Any) -> Mammogram:
    """Read the image of one row of ``Cohort.images``, whose filled columns override the file's tags.

    Args:
        row: Anything with the columns as attributes, such as an item of ``images.itertuples()``.

    Raises:
        InputError: The file holds another picture than when it was indexed.
    """
    bits = None if pd.isna(row.bits) else int(row.bits)
    inverted = None if pd.isna(row.inverted) else bool(row.inverted)
    sideways = None if pd.isna(row.sideways) else bool(row.sideways)
    image = read(row.path, bits=bits, inverted=inverted, sideways=sideways)
    expected = getattr(row, "pixel_digest", "")  # A file that was never decoded has none.
    if expected and pixel_digest(image.pixels) != expected:
        raise InputError("it holds another picture than when it was indexed; index again", Path(row.path))
    return replace(
        image,
        laterality=row.laterality,
        view=row.view,
        spacing_mm=image.spacing_mm if pd.isna(row.spacing_mm) else (row.spacing_mm, row.spacing_mm),
        upside_down=image.upside_down if pd.isna(row.upside_down) else bool(row.upside_down),
        chest_wall=row.chest_wall or None,
    )
