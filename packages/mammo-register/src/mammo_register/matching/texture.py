"""Tissue texture as evidence: how well each patch correlates with the prior at each of many shifts."""

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mammo_register.matching.plate import Pull

# Gaussian widths in the image's pixels. Texture is the detail between the first two.
_FINE_SIGMA = 0.5
_COARSE_SIGMA = 2.5
_CONTRAST_SIGMA = 3.0

_LEAST_COVER = 0.85  # Texture is zero where less of the surroundings is breast.
_ENERGY_FLOOR = 0.1  # Of the mean. It keeps the noise in bare fat from counting as much as a duct.
_PATCH_SIGMA_CELLS = 0.57
# A patch of more pixels correlates less by chance, though its pixels are far from independent. So the log
# odds of a match are the correlation, times this factor, times the cell's side to this power.
_ODDS_FACTOR = 6.6
_ODDS_POWER = 0.3
_DAMPING = 0.3  # Stiffness that is added on a slope, where a Newton step would overshoot.
_NORMAL_MOMENTS = np.outer([1, 0, 1], [1, 0, 1])  # Those of `_moments`, if all shifts are as likely.


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    """Return a Gaussian blur of ``sigma`` pixels, with zeros beyond the edges."""
    return cv2.GaussianBlur(image, (0, 0), sigma, borderType=cv2.BORDER_CONSTANT)


def texture(image: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """Return band-pass detail of about unit size, whatever the local contrast. It fades out at every edge.

    Args:
        image: ``(h, w)`` float32, in 0..1. The result has its shape, and is 0 away from the breast.
        breast: An ``(h, w)`` boolean mask of the pixels to use.
    """
    inside = breast.astype(np.float32)
    image = image * inside
    cover = _blur(inside, _COARSE_SIGMA) + 1e-6
    fine = _blur(image, _FINE_SIGMA) / (_blur(inside, _FINE_SIGMA) + 1e-6)
    coarse = _blur(image, _COARSE_SIGMA) / cover
    detail = fine - coarse

    weight = ((cover - _LEAST_COVER) / (1 - _LEAST_COVER)).clip(0)
    energy = weight * detail**2
    local_energy = _blur(energy, _CONTRAST_SIGMA) / (_blur(weight, _CONTRAST_SIGMA) + 1e-6)
    floor = _ENERGY_FLOOR * energy.sum() / (weight.sum() + 1e-6) + 1e-12
    return weight * detail / np.sqrt(local_energy + floor)


def likelihoods(current: np.ndarray, prior: np.ndarray, cell: int, reach: int) -> np.ndarray:
    """Return the odds that each node's patch matches the prior at each shift. Chance is 1.

    Args:
        current: An ``(h, w)`` texture, whose sides are multiples of ``cell``.
        prior: The same for the prior, aligned as well as is known so far.
        cell: The pixels from one node to the next.
        reach: The largest shift, in pixels.

    Returns:
        ``(rows, columns, shifts down, shifts across)``, with shifts from ``-reach`` to ``reach``.
    """
    height, width = current.shape
    rows = height // cell
    columns = width // cell
    shifts = 2 * reach + 1
    shifted = sliding_window_view(np.pad(prior, reach), (height, width))

    # The axes are the shifts down and across, the row of cells, the line within it, and the pixel's column.
    row_sums = np.einsum(
        "darlw,rlw->darw",
        shifted.reshape(shifts, shifts, rows, cell, width),
        current.reshape(rows, cell, width),
    )
    blur_down = _blur(np.eye(rows, dtype=np.float32), _PATCH_SIGMA_CELLS)
    blur_across = _blur(np.eye(columns, dtype=np.float32), _PATCH_SIGMA_CELLS)
    # One product both sums each cell's columns and blurs across the nodes.
    patch_sums = blur_down @ (row_sums @ blur_across.repeat(cell, axis=0))
    correlation = np.ascontiguousarray(patch_sums.transpose(2, 3, 0, 1)) / cell**2
    return np.exp(_ODDS_FACTOR * cell**_ODDS_POWER * correlation.clip(-1, 1))


def _moments(likelihood: np.ndarray, centres: np.ndarray, blur: float) -> np.ndarray:
    """Return the moments of each node's ``likelihood`` of the shifts, under a Gaussian window.

    Args:
        likelihood: As `likelihoods` returns it.
        centres: ``(rows, columns, 2)``: the middle of each window, in shifts.
        blur: The window's standard deviation, in shifts.

    Returns:
        ``(rows, columns, 3, 3)``. Entry ``[i, j]`` is the mean of ``y**i * x**j``, where y and x are the
            distances down and across from the centre, in blurs.
    """
    reach = likelihood.shape[2] // 2
    shifts = np.arange(-reach, reach + 1)
    distances = (shifts - centres.clip(-reach, reach)[..., None]).astype(np.float32) / blur
    window = np.exp(-0.5 * np.minimum(distances**2, 60))  # Subnormal numbers are slow.
    powers = np.stack([window, window * distances, window * distances**2], 3)
    down = powers[:, :, 0]
    across = powers[:, :, 1].swapaxes(2, 3)

    # The shifts beyond the reach are as likely as a chance match, so only the excess over chance is summed.
    excess = down @ (likelihood - 1) @ across / (2 * np.pi * blur**2)
    moments = excess + _NORMAL_MOMENTS
    total = moments[..., :1, :1].clip(1e-3)
    return moments / total


def texture_pull(likelihood: np.ndarray, moved: np.ndarray, blur: float, pixel: float) -> Pull:
    """Return the pull on each node uphill, on the log of its blurred likelihood of each shift.

    Args:
        likelihood: As `likelihoods` returns it.
        moved: ``(rows, columns, 2)``: how far the nodes have gone since, in the search's pixels.
        blur: In shifts. A wide blur lets neighbours agree on one of several peaks before any node settles.
        pixel: The length of one shift, in the search's pixels.
    """
    moments = _moments(likelihood, moved / pixel, blur)
    # Under a Gaussian blur, the log's slope is the mean, and minus its curvature is 1 less the covariance.
    slope_y = moments[..., 1, 0]
    slope_x = moments[..., 0, 1]
    stiff_yy = 1 - moments[..., 2, 0] + slope_y * slope_y
    stiff_xx = 1 - moments[..., 0, 2] + slope_x * slope_x
    stiff_yx = slope_y * slope_x - moments[..., 1, 1]

    # Between peaks the stiffness is negative, which would send a Newton step downhill.
    least_eigenvalue = (stiff_yy + stiff_xx) / 2 - np.hypot((stiff_yy - stiff_xx) / 2, stiff_yx)
    steepness = np.hypot(slope_y, slope_x).clip(0, 1)
    lift = (-least_eigenvalue).clip(0) + _DAMPING * steepness
    entries = np.stack([stiff_yy + lift, stiff_yx, stiff_yx, stiff_xx + lift], 2)
    stiffness = entries.reshape(*slope_y.shape, 2, 2)

    blur_length = blur * pixel
    return Pull(np.stack([slope_y, slope_x], 2) / blur_length, stiffness / blur_length**2)
