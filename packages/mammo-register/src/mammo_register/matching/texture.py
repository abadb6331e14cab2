"""Tissue texture as evidence: how well each patch correlates with the prior at each of many shifts."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mammo_register.matching.plate import Pull

_FINE, _COARSE, _LOCAL = 0.5, 2.5, 3.0  # Gaussian widths in pixels: the band's two ends, and the contrast's.
_FLOOR, _LEAST_COVER = 0.1, 0.85
_PATCH_CELLS = 0.57


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)


def texture(image: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """Return band-pass detail of about unit size, whatever the local contrast. It fades out at every edge."""
    inside = breast.astype(np.float32)
    image, cover = image * inside, _blur(inside, _COARSE) + 1e-6
    detail = _blur(image, _FINE) / (_blur(inside, _FINE) + 1e-6) - _blur(image, _COARSE) / cover
    weight = ((cover - _LEAST_COVER) / (1 - _LEAST_COVER)).clip(0)
    energy = weight * detail**2
    # The floor keeps the noise in bare fat from counting as much as a duct.
    floor = _FLOOR * energy.sum() / (weight.sum() + 1e-6) + 1e-12
    return weight * detail / np.sqrt(_blur(energy, _LOCAL) / (_blur(weight, _LOCAL) + 1e-6) + floor)


def likelihoods(fixed: np.ndarray, moving: np.ndarray, cell: int, reach: int) -> np.ndarray:
    """Return ``(rows, columns, shifts, shifts)``: the odds of a match, for shifts up to ``reach``."""
    (height, width), span = fixed.shape, 2 * reach + 1
    rows, columns = height // cell, width // cell
    shifted = sliding_window_view(np.pad(moving, reach), (height, width)).reshape(
        span, span, rows, cell, width
    )
    by_row = np.einsum("abikw,ikw->abiw", shifted, fixed.reshape(rows, cell, width))
    # One product both sums each cell's columns and blurs across the nodes.
    across, down = (_blur(np.eye(size, dtype=np.float32), _PATCH_CELLS) for size in (columns, rows))
    volume = down @ (by_row @ across.repeat(cell, axis=0))
    correlation = np.ascontiguousarray(volume.transpose(2, 3, 0, 1)) / cell**2
    # A patch of more pixels correlates less by chance, though its pixels are far from independent.
    return np.exp(6.6 * cell**0.3 * correlation.clip(-1, 1))


def texture_pull(likelihood: np.ndarray, moved: np.ndarray, blur: float, pixel: float) -> Pull:
    """Pull each node uphill on the log of its ``likelihood`` of each shift, blurred by ``blur`` shifts.

    A wide blur lets neighbours agree on one of several peaks before any node settles. ``moved`` is how far
    the nodes have gone since the correlations were taken, and ``pixel`` the length of one shift.
    """
    reach = likelihood.shape[2] // 2
    apart = (np.arange(-reach, reach + 1) - (moved / pixel).clip(-reach, reach)[..., None]).astype(
        np.float32
    ) / blur
    kernel = np.exp(-0.5 * np.minimum(apart**2, 60))
    powers = np.stack([kernel, kernel * apart, kernel * apart**2], 3)
    # The shifts beyond the reach are as likely as a chance match, whose likelihood is 1.
    moments = powers[:, :, 0] @ (likelihood - 1) @ powers[:, :, 1].swapaxes(2, 3) / (2 * np.pi * blur**2)
    moments = moments + np.outer([1, 0, 1], [1, 0, 1])
    moments /= moments[..., :1, :1].clip(1e-3)
    y, x = moments[..., 1, 0], moments[..., 0, 1]
    yy, yx, xx = 1 - moments[..., 2, 0] + y * y, y * x - moments[..., 1, 1], 1 - moments[..., 0, 2] + x * x
    # Between peaks the curvature is negative, which would send a Newton step downhill.
    lift = (np.hypot((yy - xx) / 2, yx) - (yy + xx) / 2).clip(0) + 0.3 * np.hypot(y, x).clip(0, 1)
    stiffness = np.stack([yy + lift, yx, yx, xx + lift], 2).reshape(*y.shape, 2, 2)
    return Pull(np.stack([y, x], 2) / (blur * pixel), stiffness / (blur * pixel) ** 2)
