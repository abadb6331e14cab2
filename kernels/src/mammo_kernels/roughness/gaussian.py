"""The distance of each pixel from the Gaussian mean of the region around it.

The blur runs down one strip of columns at a time, over only the rows that the region needs there. So its
input stays in the nearest cache, and its sums in registers.
"""

import numpy as np
from numpy import float32

from mammo_kernels.roughness.layout import RADII, REACH, Layout
from mammo_kernels.simd import STRIP, aligned_zeros, compiled, filter_strip, looped

_LEAST_WEIGHT = float32(1e-30)  # Far outside the region the blurred mask is 0, and is divided by.


def _half_kernel(sigma: int) -> np.ndarray:
    """Return the float32 weights from the centre outwards. Both sides together sum to 1.

    ``sigma`` is in pixels, and there are ``REACH * sigma + 1`` weights.
    """
    weights = np.exp(-0.5 * (np.arange(REACH * sigma + 1) / sigma) ** 2)
    return (weights / (2 * weights.sum() - 1)).astype(float32)


_KERNELS = tuple(_half_kernel(radius) for radius in RADII)


@compiled
def _strip_residual(
    values: np.ndarray, inside: np.ndarray, blurred: np.ndarray, blurred_inside: np.ndarray
) -> float:
    """Sum the distances from the local mean over the first `STRIP` values. ``inside`` is 1.0 or 0.0.

    All four are flat float32 that start at the same pixel. The local mean is ``blurred / blurred_inside``.
    """
    total = float32(0)
    for x in range(STRIP):
        # One expression: the compiler orders the sum by the order of the loads, and the last bits follow.
        total += inside[x] * abs(values[x] - blurred[x] / max(blurred_inside[x], _LEAST_WEIGHT))
    return float(total)


@looped
def _add_residuals(
    planes: np.ndarray,
    width: int,
    occupied: np.ndarray,
    kernels: tuple[np.ndarray, ...],
    row_blurs: np.ndarray,
    blurred: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add up the residuals over the region.

    Args:
        planes: See `mean_residuals`.
        width: That of the `Layout`.
        occupied: That of the `Layout`.
        kernels: One `_half_kernel` for each scale.
        row_blurs: ``(scales * planes, rows * STRIP)`` room for one strip, blurred along its rows.
        blurred: ``(planes, STRIP)`` room for one row of a strip, blurred both ways.
        sums: ``(planes - 1, scales)``, added to.
    """
    n_strips, n_rows = occupied.shape
    for strip in range(n_strips):
        left = strip * STRIP
        previous_row = -n_rows  # So far up that none of its work is reused.
        for row in range(n_rows):
            if not occupied[strip, row]:
                continue
            start = row * width + left
            for scale, kernel in enumerate(kernels):
                reach = len(kernel) - 1
                first_new_row = max(previous_row + reach + 1, row - reach)
                for plane in range(len(planes)):
                    row_blur = row_blurs[scale * len(planes) + plane]
                    for new_row in range(first_new_row, row + reach + 1):
                        read_at = new_row * width + left
                        filter_strip(planes[plane], read_at, 1, kernel, row_blur, new_row * STRIP)
                    filter_strip(row_blur, row * STRIP, STRIP, kernel, blurred[plane], 0)
                for plane in range(1, len(planes)):
                    sums[plane - 1, scale] += _strip_residual(
                        planes[plane, start:], planes[0, start:], blurred[plane], blurred[0]
                    )
            previous_row = row


def mean_residuals(layout: Layout, planes: np.ndarray) -> np.ndarray:
    """Return `Roughness.residual`, ``(K, radii)``.

    ``planes`` is ``(1 + K, pixels)`` float32 on the layout's grid: the mask, then images that are 0 outside.
    """
    row_blurs = aligned_zeros(len(RADII) * len(planes), layout.rows * STRIP)
    blurred = aligned_zeros(len(planes), STRIP)
    sums = np.zeros((len(planes) - 1, len(RADII)))
    _add_residuals(planes, layout.width, layout.occupied, _KERNELS, row_blurs, blurred, sums)
    return sums / len(layout.places)
