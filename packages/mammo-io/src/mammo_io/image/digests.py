"""A short digest by which a mammogram is recognised in any file."""

from hashlib import sha256

import numpy as np

DIGEST_BYTES = 8
_SAMPLES = 64  # Along each side.


def _places(size: int) -> np.ndarray:
    """Return evenly spread positions along a side of ``size`` pixels, which a mirror maps onto each other.

    They are `_SAMPLES` indices, from low to high. On a short side some repeat.
    """
    first_half = (2 * np.arange(_SAMPLES // 2) + 1) * size // (2 * _SAMPLES)
    return np.concatenate([first_half, size - 1 - first_half[::-1]])


def pixel_digest(pixels: np.ndarray) -> str:
    """Return 16 hexadecimal digits for an ``(H, W)`` image of integers.

    They depend on which of two neighbouring samples is the brighter. So they survive mirroring, turning,
    inversion and any change of brightness that keeps the order, but not resizing or lossy compression.
    Models store these digests, so the recipe must never change.

    Examples:
        >>> image = np.random.default_rng(0).integers(4096, size=(90, 70))
        >>> pixel_digest(image) == pixel_digest(65535 - 16 * image[:, ::-1])
        True
    """
    rows, columns = pixels.shape
    sample = pixels[np.ix_(_places(rows), _places(columns))].astype(np.int32)
    # The pattern of every way to turn, mirror and invert the image. The least is the same for them all.
    patterns = []
    for turned in (sample, sample.T):
        steps = np.sign(np.diff(turned)).astype(np.int8)
        for mirrored in (steps, steps[::-1], steps[:, ::-1], steps[::-1, ::-1]):
            patterns.append(mirrored.tobytes())
            patterns.append((-mirrored).tobytes())
    return sha256(min(patterns)).digest()[:DIGEST_BYTES].hex()
