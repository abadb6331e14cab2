"""What the density table says of each image, and how both sides make a row."""

from typing import Any, NamedTuple, Self

import numpy as np

from mammo_features.density.measure import Density
from mammo_features.density.pair import DECIMALS, DENSITY_COLUMNS

UNKNOWN_SIDE = ""


class Reported(NamedTuple):
    """One image's cells. Without a value, the numbers are NaN, the class is empty and ``note`` says why."""

    breast_area_cm2: float
    dense_area_cm2: float
    percent_density: float
    density_class: str
    note: str

    @classmethod
    def of(cls, density: Density) -> Self:
        """Return an image's cells, with the numbers rounded to `DECIMALS` places."""
        return cls(
            breast_area_cm2=float(np.round(density.breast_area_cm2, DECIMALS)),
            dense_area_cm2=float(np.round(density.dense_area_cm2, DECIMALS)),
            percent_density=float(np.round(density.percent, DECIMALS)),
            density_class=density.density_class or "",
            note=density.note,
        )

    @classmethod
    def failure(cls, cause: str) -> Self:
        """Return the cells of an image that gave no value, with ``cause`` as the note."""
        return cls(np.nan, np.nan, np.nan, density_class="", note=cause)


def row_of(sides: dict[str, Reported]) -> dict[str, Any]:
    """Return a row's cells, from its images by side: ``left``, ``right`` or `UNKNOWN_SIDE`.

    An absent side's cells are empty. An unknown side gets further cells, whose names have no side. The keys
    are `DENSITY_COLUMNS`, ``left_density_class``, ``right_density_class`` and ``notes``. An empty number is
    NaN, and empty text is ``""``.
    """
    row: dict[str, Any] = dict.fromkeys(DENSITY_COLUMNS, np.nan)
    row["left_density_class"] = ""
    row["right_density_class"] = ""
    notes = []
    for side, reported in sides.items():
        cells = reported._asdict()
        note = cells.pop("note")
        if side == UNKNOWN_SIDE:
            row |= cells
        else:
            row |= {f"{side}_{name}": value for name, value in cells.items()}
        if note:
            notes.append(note if side == UNKNOWN_SIDE else f"{side}: {note}")
    row["notes"] = ". ".join(notes)
    return row
