"""What the readers of all formats share: limits on a file, and the step from stored values to pixels."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from mammo_io.errors import InputError
from mammo_io.image.mammogram import MAX_PIXELS, WHITE


class Displayed(NamedTuple):
    """`Mammogram.pixels`, and in words how the stored values became them."""

    pixels: np.ndarray
    display: str


def check_size(pixel_count: int, frames: int, path: Path) -> None:
    """Refuse, by what a header claims, anything but one frame of a plausible size.

    ``pixel_count`` is that of one frame. The `InputError` names ``path``.
    """
    if frames > 1:
        raise InputError("it holds several frames, as tomosynthesis does; one is needed", path)
    if pixel_count > MAX_PIXELS:
        raise InputError(f"it claims more than {MAX_PIXELS // 10**6} megapixels", path)


def check_bits(brightest: int, bits: int, path: Path) -> None:
    """Refuse a file whose brightest stored value does not fit into ``bits``."""
    if brightest >= 1 << bits:
        raise InputError(f"too bright for the stated {bits} bits: it holds the value {brightest}", path)


def apply_brightness(stored: np.ndarray, brightness: np.ndarray) -> np.ndarray:
    """Return uint16 pixels, by looking up each stored value's brightness.

    Args:
        stored: ``(H, W)`` values of 8 or 16 bits.
        brightness: A table that is clipped to 0..1. Its length is a power of two up to 65,536, and the bits
            of a value above that are ignored.
    """
    table = np.rint(brightness.clip(0, 1) * WHITE).astype(np.uint16)
    full_table = np.tile(table, (WHITE + 1) // len(table))
    return cv2.LUT(stored.astype(np.uint16, copy=False), full_table)
