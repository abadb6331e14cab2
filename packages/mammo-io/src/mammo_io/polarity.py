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


def _band_columns(region: np.ndarray) -> np.ndarray:
    """Return which columns of a boolean region form bands that end abruptly."""
    share = region.mean(axis=0)
    is_full = np.r_[False, share > 0.85, False]
    in_band = np.zeros(len(share), bool)
    for start, stop in np.flatnonzero(np.diff(is_full)).reshape(-1, 2):
        nearby = share[max(0, start - EDGE_SAMPLES) : stop + EDGE_SAMPLES]
        in_band[start:stop] = nearby.min() < 0.3
    return in_band


def _ends_of_range(sample: np.ndarray, width: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Return what is white, what is black, and the grey range between them."""
    darkest, brightest = np.percentile(sample, [1, 99])
    span = brightest - darkest
    return sample > brightest - width * span, sample < darkest + width * span, span


def _without_bands(sample: np.ndarray) -> np.ndarray:
    white, black, _ = _ends_of_range(sample, END_OF_RANGE)
    layers = np.stack([sample, white, black])
    for _ in range(4):  # Each way twice, since a band across hides one that runs down.
        kept = ~(_band_columns(layers[1]) | _band_columns(layers[2]))
        if kept.sum() >= FEWEST_SAMPLES:
            layers = layers[..., kept]
        layers = layers.swapaxes(1, 2)
    return np.ascontiguousarray(layers[0])


def has_white_background(pixels: np.ndarray) -> bool:
    """Return whether the air in an ``(H, W)`` uint16 image is plainly white. In any doubt it is not."""
    step = max(1, max(pixels.shape) // SAMPLES)
    sample = np.ascontiguousarray(pixels[step // 2 :: step, step // 2 :: step])
    if min(sample.shape) < FEWEST_SAMPLES:
        return False
    sample = _without_bands(cv2.medianBlur(sample, 3))
    white, black, span = _ends_of_range(sample, END_OF_RANGE)
    _, dark, _ = _ends_of_range(sample, DARK)
    if min(np.ptp(white.mean(axis=0)), np.ptp(white.mean(axis=1))) < LEAST_CURVE:
        return False
    is_even = cv2.morphologyEx(sample, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) < EVENNESS * span
    width = round(RIM * min(sample.shape))
    rim = np.ones(sample.shape, bool)
    rim[width:-width, width:-width] = False
    white_air = (white & is_even)[rim].mean()
    black_air = (black & is_even)[rim].mean()
    dark_air = (dark & is_even)[rim].mean()
    return bool(white_air > max(LEAST_AIR, MAJORITY * black_air, dark_air))
