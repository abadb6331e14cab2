"""The distance of each pixel from the Gaussian mean of the region around it.

The blur runs down one strip of columns at a time, over only the rows that the region needs there. So its
input stays in the nearest cache, and its sums in registers.
"""

import numpy as np
from numpy import float32

from mammo_kernels.simd import STRIP, compiled, filter_strip, looped

REACH = 4  # In standard deviations.


def half_kernel(sigma: int) -> np.ndarray:
    """Return the weights from the centre outwards."""
    weights = np.exp(-0.5 * (np.arange(REACH * sigma + 1) / sigma) ** 2)
    return (weights / (2 * weights.sum() - 1)).astype(float32)


@compiled
def _masked_gap(values: np.ndarray, inside: np.ndarray, blurred: np.ndarray, weight: np.ndarray) -> float:
    total = float32(0)
    for x in range(STRIP):
        total += inside[x] * abs(values[x] - blurred[x] / max(weight[x], float32(1e-30)))
    return float(total)


@looped
def add_residuals(
    planes: np.ndarray,
    width: int,
    occupied: np.ndarray,
    kernels: tuple[np.ndarray, ...],
    across: np.ndarray,
    both: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to ``sums[plane - 1, kernel]`` the residuals over the region.

    Args:
        planes: The mask, then images that are 0 outside it, each flattened, with a margin for every kernel.
        occupied: ``[strip, row]``: whether that part of the mask has a pixel.
        across: Room for one strip of each kernel and plane.
        both: Room for one row of a strip of each plane.
    """
    for strip in range(len(occupied)):
        left, previous = strip * STRIP, -occupied.shape[1]
        for row in range(occupied.shape[1]):
            if not occupied[strip, row]:
                continue
            at = row * width + left
            for scale, kernel in enumerate(kernels):
                reach = len(kernel) - 1
                for plane in range(len(planes)):
                    filtered = across[scale * len(planes) + plane]
                    for ahead in range(max(previous + reach + 1, row - reach), row + reach + 1):
                        filter_strip(planes[plane], ahead * width + left, 1, kernel, filtered, ahead * STRIP)
                    filter_strip(filtered, row * STRIP, STRIP, kernel, both[plane], 0)
                for plane in range(1, len(planes)):
                    sums[plane - 1, scale] += _masked_gap(
                        planes[plane, at:], planes[0, at:], both[plane], both[0]
                    )
            previous = row
