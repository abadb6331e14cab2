"""One image and what is known about it."""

from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Literal

import numpy as np

WHITE = 65535
"""The brightest value of `Mammogram.pixels`."""

MAX_PIXELS = 150_000_000
"""The most pixels that a file may have."""

Side = Literal["left", "right"]  # Of the image, not of the woman.
OPPOSITE: dict[Side, Side] = {"left": "right", "right": "left"}


@dataclass(frozen=True, eq=False)
class Mammogram:
    """A mammogram as it is meant to be seen. What the file does not say is ``None``.

    Attributes:
        pixels: ``(H, W)`` uint16 over 0..65535, windowed, dense tissue bright, on the source grid
            unless it was ``sideways``.
        laterality: ``"L"`` or ``"R"``.
        view: Such as ``"CC"`` or ``"MLO"``.
        spacing_mm: Distance between rows, then between columns, in mm.
        path: The file that it was read from.
        upside_down: Whether the head's side, or in a CC view the armpit's, is at the bottom.
        chest_wall: Its side in the image, ``"left"`` or ``"right"``, if that is settled.
            Otherwise the breast's outline decides.
        inverted: Whether black and white were swapped, because the file shows a white background.
        sideways: Whether rows and columns were swapped, because the file has the chest wall at its top or
            bottom. All else here describes the image after that.
        display: How stored values became ``pixels``, in words.
        patient_id: The woman's identifier, from PatientID.
        exam_id: What the images of one exam share, from StudyInstanceUID.
        exam_date: The day of the exam. A placeholder, such as 1 January 1970, counts as none.
        manufacturer: The maker of the machine.
    """

    pixels: np.ndarray
    laterality: str | None = None
    view: str | None = None
    spacing_mm: tuple[float, float] | None = None
    path: Path | None = None
    upside_down: bool = False
    chest_wall: Side | None = None
    display: str = ""
    inverted: bool = False
    sideways: bool = False
    # Kept out of the repr, so that printing an image does not identify the woman.
    patient_id: str | None = field(default=None, repr=False)
    exam_id: str | None = field(default=None, repr=False)
    exam_date: date | None = field(default=None, repr=False)
    manufacturer: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.pixels.ndim != 2 or self.pixels.dtype != np.uint16 or not self.pixels.size:
            raise ValueError(f"pixels must be (H, W) uint16, got {self.pixels.shape} {self.pixels.dtype}")
        if self.spacing_mm and not all(0 < side < np.inf for side in self.spacing_mm):
            raise ValueError(f"spacing_mm must be positive, got {self.spacing_mm}")
