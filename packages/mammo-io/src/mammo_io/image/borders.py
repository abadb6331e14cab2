"""Straight things in the frame, which are never anatomy: padding, film borders and bright stripes."""

from itertools import pairwise

import numpy as np

LINES_SAMPLED = 49
REACH = 2  # An edge lies between the pixels this far to either side.
WIDEST_STRIPE = 0.6  # As a share of the frame.
BRIGHT_COLUMNS = 0.9  # More than this share of a stripe's columns are bright.

# As shares of the image's range.
STEP = 0.12  # The least jump across a stripe's edge.
BRIGHT = 0.3  # A bright column is above this in all but a sixteenth of its length.


def _varied_rows(pixels: np.ndarray) -> slice:
    """Return the rows from the first to the last that is not of one value, or all rows if there is none."""
    varied = np.flatnonzero(np.ptp(pixels, axis=1))
    if not len(varied):
        return slice(None)
    return slice(varied[0], varied[-1] + 1)


def _is_straight_edge(columns: np.ndarray) -> np.ndarray:
    """Return at which of the ``(W, LINES_SAMPLED)`` sampled columns most rows jump in brightness.

    ``columns`` is brightness as a share of the image's range. The result is ``(W,)`` booleans.
    """
    padded = columns.take(np.arange(-REACH, len(columns) + REACH), axis=0, mode="clip")
    jumps = padded[2 * REACH :] - padded[: -2 * REACH]
    median_jump = np.sort(jumps)[:, LINES_SAMPLED // 2]  # Several times as fast as `np.median`.
    return np.abs(median_jump) > STEP


def _striped_columns(pixels: np.ndarray, darkest: int, brightest: int) -> np.ndarray:
    """Return, as ``(W,)`` booleans, which columns belong to a stripe.

    A stripe is bright from top to bottom, and ends at straight edges or at the frame. The columns at the
    chest wall may be as bright, but they fade towards the nipple.

    ``pixels`` is the ``(H, W)`` image inside its padding. ``darkest`` and ``brightest`` are its extremes.
    """
    rows = np.linspace(0, len(pixels) - 1, LINES_SAMPLED).round().astype(int)
    columns = (pixels[rows].T.astype(np.float32) - darkest) / max(brightest - darkest, 1)
    is_edge = _is_straight_edge(columns)
    is_bright = np.sort(columns)[:, LINES_SAMPLED // 16] > BRIGHT

    striped = is_edge & is_bright
    changes = np.flatnonzero(np.diff(is_edge)) + 1
    for start, stop in pairwise([0, *changes, len(columns)]):
        if is_edge[start] or stop - start > WIDEST_STRIPE * len(columns):
            continue
        if is_bright[start:stop].mean() > BRIGHT_COLUMNS:
            striped[max(0, start - 2 * REACH) : stop + 2 * REACH] = True
    return striped


def exposed_area(pixels: np.ndarray) -> np.ndarray:
    """Return, as booleans, what of an ``(H, W)`` image lies inside the padding and off any bright stripe."""
    inside_padding = (_varied_rows(pixels), _varied_rows(pixels.T))
    film = pixels[inside_padding]
    darkest = int(film.min())
    brightest = int(film.max())
    striped_rows = _striped_columns(film.T, darkest, brightest)
    striped_columns = _striped_columns(film, darkest, brightest)
    exposed = np.zeros(pixels.shape, bool)
    exposed[inside_padding] = ~(striped_rows[:, None] | striped_columns)
    return exposed
