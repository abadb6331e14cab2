"""Whether an image is a negative, with white air around a dark breast.

Air is even, lies at one end of the grey range, and takes up much of the frame's rim. So do padding and the
clear edge of a film, but those end at a straight line.
"""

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


def _column_shares(region: np.ndarray) -> np.ndarray:
    return region.view(np.uint8).sum(axis=0, dtype=np.uint16) / len(region)


def _band_columns(region: np.ndarray) -> np.ndarray:
    """Return which columns of a boolean region form bands that end abruptly."""
    share = _column_shares(region)
    is_full = np.concatenate([[False], share > 0.85, [False]])
    in_band = np.zeros(len(share), bool)
    for start, stop in np.flatnonzero(np.diff(is_full)).reshape(-1, 2):
        nearby = share[max(0, start - EDGE_SAMPLES) : stop + EDGE_SAMPLES]
        in_band[start:stop] = nearby.min() < 0.3
    return in_band


def _grey_shares(sample: np.ndarray) -> tuple[np.ndarray, int]:
    """Return each sample's place from the 1st percentile (0) to the 99th (1), and the range between them."""
    ordered = np.sort(sample, axis=None, kind="stable")  # A radix sort, which is four times as quick here.
    margin = len(ordered) // 100
    darkest, brightest = int(ordered[margin]), int(ordered[-1 - margin])
    span = max(brightest - darkest, 1)
    return (sample.astype(np.float32) - darkest) / span, span


def _without_bands(sample: np.ndarray) -> np.ndarray:
    grey, _ = _grey_shares(sample)
    white = grey > 1 - END_OF_RANGE
    black = grey < END_OF_RANGE
    for _ in range(4):  # Each way twice, since a band across hides one that runs down.
        kept = ~(_band_columns(white) | _band_columns(black))
        if FEWEST_SAMPLES <= np.count_nonzero(kept) < len(kept):
            sample, white, black = sample[:, kept], white[:, kept], black[:, kept]
        sample, white, black = sample.T, white.T, black.T
    return np.ascontiguousarray(sample)


def has_white_background(pixels: np.ndarray) -> bool:
    """Return whether the air in an ``(H, W)`` uint16 image is plainly white. In any doubt it is not."""
    step = max(1, max(pixels.shape) // SAMPLES)
    sample = np.ascontiguousarray(pixels[step // 2 :: step, step // 2 :: step])
    if min(sample.shape) < FEWEST_SAMPLES:
        return False
    sample = _without_bands(cv2.medianBlur(sample, 3))
    grey, span = _grey_shares(sample)
    white = grey > 1 - END_OF_RANGE
    if min(np.ptp(_column_shares(white)), np.ptp(_column_shares(white.T))) < LEAST_CURVE:
        return False
    is_even = cv2.morphologyEx(sample, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < EVENNESS * span
    width = round(RIM * min(sample.shape))
    rim = np.ones(sample.shape, bool)
    rim[width:-width, width:-width] = False
    air = grey[rim & is_even]
    white_air = np.count_nonzero(air > 1 - END_OF_RANGE)
    black_air = np.count_nonzero(air < END_OF_RANGE)
    dark_air = np.count_nonzero(air < DARK)
    return bool(white_air > max(LEAST_AIR * np.count_nonzero(rim), MAJORITY * black_air, dark_air))
