"""The difference between pixels that lie a radius apart along a row or a column."""

import numpy as np
from numpy import float32

from mammo_kernels.roughness.layout import RADII, Layout
from mammo_kernels.simd import STRIP, compiled


@compiled
def _add_differences(
    plane: np.ndarray,
    inside: np.ndarray,
    width: int,
    occupied: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add to ``sums`` and ``counts``, both ``(radii,)``, the pairs that lie wholly in the region.

    ``plane`` is a flat image and ``inside`` its mask as 1.0 or 0.0. The others are those of their `Layout`.
    """
    for row in range(occupied.shape[1]):
        strips = occupied[:, row].nonzero()[0]
        if not len(strips):
            continue
        start = row * width + strips[0] * STRIP
        stop = row * width + (strips[-1] + 1) * STRIP
        here = plane[start:stop]
        inside_here = inside[start:stop]
        for scale, radius in enumerate(RADII):
            for offset in (radius, radius * width):
                there = plane[start + offset :]
                inside_there = inside[start + offset :]
                total = pairs = float32(0)
                for x in range(len(here)):
                    weight = inside_here[x] * inside_there[x]
                    total += weight * abs(here[x] - there[x])
                    pairs += weight
                sums[scale] += total
                counts[scale] += pairs


def mean_differences(layout: Layout, planes: np.ndarray) -> np.ndarray:
    """Return `Roughness.edgeness`, ``(K, radii)``.

    ``planes`` is ``(1 + K, pixels)`` float32 on the layout's grid: the mask, then the images.
    """
    inside = planes[0]
    images = planes[1:]
    sums = np.zeros((len(images), len(RADII)))
    counts = np.zeros_like(sums)
    for index, image in enumerate(images):
        _add_differences(image, inside, layout.width, layout.occupied, sums[index], counts[index])
    return sums / counts.clip(1)
