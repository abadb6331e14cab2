"""Straight things in the frame, which are never anatomy: padding, film borders and bright stripes."""

from itertools import pairwise

import numpy as np

LINES_SAMPLED = 49
STEP = 0.12  # The least jump across a stripe's edge, as a share of the image's range.
WIDEST_STRIPE = 0.6  # As a share of the frame.


def _unpadded(pixels: np.ndarray) -> tuple[slice, slice]:
    """Return the rows and columns between the first and the last that are not of one value."""

    def span(axis: int) -> slice:
        varied = np.flatnonzero(np.ptp(pixels, axis=axis))
        return slice(varied[0], varied[-1] + 1) if len(varied) else slice(None)

    return span(1), span(0)


def _striped_columns(pixels: np.ndarray, darkest: int, brightest: int) -> np.ndarray:
    """A stripe is bright from top to bottom, and darkens along a straight edge wherever it ends.

    The columns at the chest wall may be as bright, but they fade on the nipple's side.
    """
    columns, reach = pixels.shape[1], 2
    rows = np.linspace(0, len(pixels) - 1, LINES_SAMPLED).round().astype(int)
    lines = (pixels[rows].T.astype(np.float32) - darkest) / (brightest - darkest)
    padded = np.pad(lines, ((reach, reach), (0, 0)), mode="edge")
    jump = np.sort(padded[2 * reach :] - padded[: -2 * reach])[:, LINES_SAMPLED // 2]
    edge = np.sign(jump) * (np.abs(jump) > STEP)
    bright = np.sort(lines)[:, LINES_SAMPLED // 16] > 0.3
    cuts = [0, *np.flatnonzero(np.diff(edge)) + 1, columns]
    runs = [slice(*ends) for ends in pairwise(cuts)]
    rises = [run.start for run in runs if edge[run.start] > 0]
    falls = [run.stop for run in runs if edge[run.start] < 0]
    striped = np.zeros(columns, bool)
    for start in (0, *rises):
        stop = next((fall for fall in falls if fall > start), columns)
        level = bright[start:stop][edge[start:stop] == 0]
        if stop - start <= WIDEST_STRIPE * columns and (
            level.mean() > 0.9 if len(level) else bright[start:stop].any()
        ):
            striped[start:stop] = True
    return striped


def exposed_area(pixels: np.ndarray) -> np.ndarray:
    """Return, as booleans, what lies inside the padding and off the bright bands that cross it."""
    exposed, box = np.zeros(pixels.shape, bool), _unpadded(pixels)
    film = pixels[box]
    darkest, brightest = int(pixels.min()), int(film.max())
    if darkest < brightest:
        across, down = (_striped_columns(lines, darkest, brightest) for lines in (film.T, film))
        exposed[box] = ~(across[:, None] | down)
    return exposed
