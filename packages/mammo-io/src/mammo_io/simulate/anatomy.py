"""What a simulated breast looks like, and how it lies differently at each exam."""

from dataclasses import dataclass

import cv2
import numpy as np

FRAME_MM = 240.0  # The detector's height. Lengths below are shares of it.


def _noise(rng: np.random.Generator, shape: tuple[int, int], slope: float) -> np.ndarray:
    """Return noise of unit variance whose amplitude falls with frequency to the power ``slope``."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])) * shape[0]
    noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=shape)) / np.hypot(frequency, 6) ** slope, shape)
    return ((noise - noise.mean()) / noise.std()).astype(np.float32)


@dataclass(frozen=True)
class Projection:
    """One view of one breast at rest, chest wall at the left. ``patch`` has a peak of 1."""

    thickness: np.ndarray
    tissue: np.ndarray
    patch: np.ndarray


def draw_projection(
    rng: np.random.Generator, shape: tuple[int, int], view: str, size: float, density: float
) -> Projection:
    y, x = np.indices(shape, np.float32) / shape[0]
    half_height, depth = 0.40 * size, 0.8 * size * min(shape[1] / shape[0], 0.7)
    oblique = view == "MLO"
    down = (y - 0.5 - oblique * 0.22 * x) / half_height
    radius = (np.abs(down) ** 1.8 + (x / depth) ** 1.8) ** (1 / 1.8)
    inside, muscle = 1 - radius, np.zeros(shape, np.float32)
    if oblique:
        inside = np.maximum(inside, np.minimum(0.5 - x / depth, 0.6 - y))
        muscle = np.clip((0.36 * (1 - y / 0.62) - x / depth) * 30, 0, 1)
    gland = np.exp(-2 * (down**2 + (x / depth - 0.45) ** 2 * 2.5))
    dense = 1 / (1 + np.exp(-(1.3 * _noise(rng, shape, 1.6) + 4 * gland - 2.8 + 0.8 * density)))
    strands = np.exp(-8 * _noise(rng, shape, 2.0) ** 2)
    tissue = 0.3 + 0.36 * np.maximum(dense, 0.8 * muscle) + 0.05 * strands * (1 - muscle)
    row, column = 0.5 + half_height * rng.uniform(-0.35, 0.35), depth * rng.uniform(0.3, 0.6)
    patch = np.exp(-((y - row) ** 2 + (x - column) ** 2) / (2 * 0.03**2))
    return Projection(np.clip(inside * 7, 0, 1) ** 0.4, tissue, patch)


def draw_positioning(rng: np.random.Generator, shape: tuple[int, int]) -> np.ndarray:
    """Return, for each pixel of an exam, the (row, column) at rest that it shows."""
    points = np.moveaxis(np.indices(shape, np.float32), 0, -1)
    centre = np.array([shape[0] / 2, 0])
    linear = np.eye(2) + rng.normal(size=(2, 2)) * [[0.05, 0.08], [0.03, 0.06]]
    shift = rng.normal(size=2) * [0.035, 0.012] * shape[0]
    bending = cv2.resize(rng.normal(size=(5, 4, 2)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    return ((points - centre) @ linear.T + centre + shift + 0.01 * shape[0] * bending).astype(np.float32)


def expose(rng: np.random.Generator, projection: Projection, patch_brightness: float) -> np.ndarray:
    """Return a 12-bit image, with its own positioning, exposure and noise."""
    at_rest = projection.thickness * (projection.tissue + patch_brightness * projection.patch)
    where = draw_positioning(rng, at_rest.shape)
    seen = cv2.remap(
        at_rest.astype(np.float32),
        where[..., 1],
        where[..., 0],
        cv2.INTER_LINEAR,
        borderMode=cv2.BORDER_REPLICATE,
    )
    noisy = seen * rng.normal(1, 0.03) * (1 + 0.015 * rng.standard_normal(seen.shape, np.float32))
    return np.rint(noisy.clip(0, 1) * 4095).astype(np.uint16)
