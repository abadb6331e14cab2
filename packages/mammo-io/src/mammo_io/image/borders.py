"""Straight things in the frame, which are never anatomy: padding, film borders and bright stripes."""

from itertools import pairwise

import numpy as np

LINES_SAMPLED = 49
REACH = 2  # An edge lies between the pixels this far to either side.
STEP = 0.12  # The least jump across a stripe's edge, as a share of the image's range.
WIDEST_STRIPE = 0.6  # As a share of the frame.


def _unpadded(pixels: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns between the first and the last that are not of one value."""

    def span(axis: int) -> slice:
        varied = np.flatnonzero(np.ptp(pixels, axis=axis))
        return slice(varied[0], varied[-1] + 1) if len(varied) else slice(None)

    return span(1), span(0)


def _striped_columns(pixels: np.ndarray, darkest: int, brightest: int) -> np.ndarray:
    """A stripe is bright from top to bottom, and ends at straight edges or at the frame.

    The columns at the chest wall may be as bright, but they fade towards the nipple.
    """
    rows = np.linspace(0, len(pixels) - 1, LINES_SAMPLED).round().astype(int)
    lines = (pixels[rows].T.astype(np.float32) - darkest) / (brightest - darkest or 1)
    padded = lines.take(np.arange(-REACH, len(lines) + REACH), axis=0, mode="clip")
    jumps = np.sort(padded[2 * REACH :] - padded[: -2 * REACH])
    edge = np.abs(jumps[:, LINES_SAMPLED // 2]) > STEP  # The median, several times as fast.
    bright = np.sort(lines)[:, LINES_SAMPLED // 16] > 0.3
    striped = edge & bright
    for start, stop in pairwise([0, *np.flatnonzero(np.diff(edge)) + 1, len(edge)]):
        if not edge[start] and stop - start <= WIDEST_STRIPE * len(edge) and bright[start:stop].mean() > 0.9:
            striped[max(0, start - 2 * REACH) : stop + 2 * REACH] = True
    return striped


def exposed_area(pixels: np.ndarray) -> np.ndarray:
    """Return, as booleans, what lies inside the padding and off the bright bands that cross it."""
    exposed, box = np.zeros(pixels.shape, bool), _unpadded(pixels)
    film = pixels[box]
    across, down = (_striped_columns(lines, int(film.min()), int(film.max())) for lines in (film.T, film))
    exposed[box] = ~(across[:, None] | down)
    return exposed
