"""Whether an image is a negative, with white air around a dark breast.

Air is even, lies at one end of the grey range, and takes up much of the frame's rim. So do padding and the
clear edge of a film, but those end at a straight line.

A ``sample`` is ``(h, w)`` uint16: the image at every few pixels. A ``region`` is booleans on that grid.
"""

from typing import NamedTuple

import cv2
import numpy as np

SAMPLES = 128  # About this many along the longer side.
FEWEST_SAMPLES = 16
END_OF_RANGE = 0.15  # Air lies within this share of the grey range from its end.
DARK = 0.35  # A film's air may lie this far above a patch that was blacked out.
EVENNESS = 0.015  # Neighbouring samples of air differ by less than this share.
RIM = 0.1  # As a share of the shorter side.
LEAST_AIR = 0.06  # As a share of the rim.
LEAST_CURVE = 0.15  # The skin is curved, so the share of air varies among rows and among columns.
MAJORITY = 2  # White must take this many times as much of the rim as black.
EDGE_SAMPLES = 3  # A straight edge may be blurred or askew by this much.
FULL_COLUMN = 0.85  # A band fills more than this share of each of its columns.
EMPTY_COLUMN = 0.3  # Beside a band, less than this share of a column is as white or as black.


class _Greys(NamedTuple):
    """Each sample's ``level`` from the 1st percentile (0) to the 99th (1), and the ``span`` between those."""

    level: np.ndarray
    span: int

    @classmethod
    def of(cls, sample: np.ndarray) -> "_Greys":
        """Return levels that are float32 in the shape of ``sample``, and not clipped."""
        ordered = np.sort(sample, axis=None, kind="stable")  # A radix sort, four times as quick here.
        one_percent = len(ordered) // 100
        darkest = int(ordered[one_percent])
        brightest = int(ordered[-1 - one_percent])
        span = max(brightest - darkest, 1)
        return cls((sample.astype(np.float32) - darkest) / span, span)


def _column_shares(region: np.ndarray) -> np.ndarray:
    """Return the share of each column that a boolean region fills."""
    return region.view(np.uint8).sum(axis=0, dtype=np.uint16) / len(region)


def _band_columns(region: np.ndarray) -> np.ndarray:
    """Return, as ``(w,)`` booleans, which columns of a region form bands that end abruptly."""
    share = _column_shares(region)
    is_full = np.concatenate([[False], share > FULL_COLUMN, [False]])
    starts_and_stops = np.flatnonzero(np.diff(is_full)).reshape(-1, 2)
    in_band = np.zeros(len(share), bool)
    for start, stop in starts_and_stops:
        nearby = share[max(0, start - EDGE_SAMPLES) : stop + EDGE_SAMPLES]
        in_band[start:stop] = nearby.min() < EMPTY_COLUMN
    return in_band


def _without_bands(sample: np.ndarray) -> np.ndarray:
    """Return a sampled image without the rows and columns of straight white or black bands."""
    level = _Greys.of(sample).level
    white = level > 1 - END_OF_RANGE
    black = level < END_OF_RANGE
    for _ in range(4):  # Each way twice, since a band across hides one that runs down.
        kept = ~(_band_columns(white) | _band_columns(black))
        if FEWEST_SAMPLES <= np.count_nonzero(kept) < len(kept):
            sample = sample[:, kept]
            white = white[:, kept]
            black = black[:, kept]
        sample = sample.T
        white = white.T
        black = black.T
    return np.ascontiguousarray(sample)


def _has_curved_edge(region: np.ndarray) -> bool:
    """Return whether a boolean region's share varies both among the columns and among the rows."""
    among_columns = np.ptp(_column_shares(region))
    among_rows = np.ptp(_column_shares(region.T))
    return min(among_columns, among_rows) >= LEAST_CURVE


def _rim(shape: tuple[int, ...]) -> np.ndarray:
    """Return booleans that are true along the frame's four sides.

    The rim is `RIM` of the shorter side wide, which must round to at least one sample.
    """
    width = round(RIM * min(shape))
    rim = np.ones(shape, bool)
    rim[width:-width, width:-width] = False
    return rim


def has_white_background(pixels: np.ndarray) -> bool:
    """Return whether the air around a breast is plainly white. In any doubt it is not.

    Args:
        pixels: ``(H, W)`` uint16.
    """
    step = max(1, max(pixels.shape) // SAMPLES)
    sample = np.ascontiguousarray(pixels[step // 2 :: step, step // 2 :: step])
    if min(sample.shape) < FEWEST_SAMPLES:
        return False
    sample = _without_bands(cv2.medianBlur(sample, 3))
    greys = _Greys.of(sample)
    if not _has_curved_edge(greys.level > 1 - END_OF_RANGE):
        return False

    local_range = cv2.morphologyEx(sample, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    is_even = local_range < EVENNESS * greys.span
    rim = _rim(sample.shape)
    air = greys.level[rim & is_even]
    white_air = np.count_nonzero(air > 1 - END_OF_RANGE)
    black_air = np.count_nonzero(air < END_OF_RANGE)
    dark_air = np.count_nonzero(air < DARK)
    return bool(white_air > max(LEAST_AIR * np.count_nonzero(rim), MAJORITY * black_air, dark_air))
