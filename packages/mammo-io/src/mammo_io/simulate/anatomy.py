"""What a simulated breast looks like at rest. Lengths are shares of the frame's height."""

from dataclasses import dataclass

import numpy as np


def _noise(rng: np.random.Generator, shape: tuple[int, int], slope: float) -> np.ndarray:
    """Return noise of unit variance whose amplitude falls with frequency to the power ``slope``."""
    frequency = np.hypot(np.fft.fftfreq(shape[0])[:, None], np.fft.rfftfreq(shape[1])) * shape[0]
    noise = np.fft.irfft2(np.fft.rfft2(rng.normal(size=shape)) / np.hypot(frequency, 6) ** slope, shape)
    return ((noise - noise.mean()) / noise.std()).astype(np.float32)


@dataclass(frozen=True)
class Build:
    """What a woman's breasts share. ``roundness`` is 2 for an ellipse; ``patch_depth`` is 1 at the nipple."""

    size: float
    length: float
    roundness: float
    droop: float
    patch_depth: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Build":
        return cls(*rng.uniform([0.75, 0.7, 1.6, 0.1, 0.3], [0.95, 0.9, 2.3, 0.3, 0.6]))


@dataclass(frozen=True)
class Projection:
    """One view of one breast, chest wall at the left.

    ``overlying`` tissue lies at another depth, and slides over the rest. ``patch`` has a peak of 1, at the
    (row, column) ``patch_centre``.
    """

    thickness: np.ndarray
    tissue: np.ndarray
    overlying: np.ndarray
    patch: np.ndarray
    patch_centre: np.ndarray


def draw_projection(
    rng: np.random.Generator, shape: tuple[int, int], view: str, build: Build, density: float
) -> Projection:
    y, x = np.indices(shape, np.float32) / shape[0]
    half_height, depth = 0.42 * build.size, build.length * build.size * min(shape[1] / shape[0], 0.62)
    sag, forward = build.droop * (view == "MLO"), x / depth
    down = (y - 0.5 - sag * x) / half_height
    inside = 1 - (np.abs(down) ** build.roundness + forward**build.roundness) ** (1 / build.roundness)
    nipple = 0.022 - np.hypot(x - depth, down * half_height)
    inside, muscle = np.maximum(inside, nipple), np.zeros(shape, np.float32)
    if view == "MLO":  # The armpit, joined by a smooth maximum.
        inside = np.logaddexp(14 * inside, 14 * np.minimum(0.55 + 0.2 * y - forward, 0.45 - y)) / 14
        muscle = np.clip((rng.uniform(0.3, 0.42) * (1 - y / rng.uniform(0.5, 0.68)) - forward) * 30, 0, 1)
    gland = np.exp(-2 * (down**2 + (forward - 0.5) ** 2 * 2.5))

    def layer() -> np.ndarray:
        dense = 1 / (1 + np.exp(-(1.3 * _noise(rng, shape, 1.5) + 4 * gland - 2.8 + 0.8 * density)))
        return (0.36 * dense + 0.06 * np.exp(-10 * _noise(rng, shape, 2.0) ** 2)) * (1 - muscle)

    def blob(distance: float) -> tuple[np.ndarray, np.ndarray]:
        centre = np.array(
            [0.5 + sag * distance * depth + half_height * rng.uniform(-0.4, 0.4), distance * depth]
        )
        return np.exp(-((y - centre[0]) ** 2 + (x - centre[1]) ** 2) / (2 * 0.025**2)), centre * shape[0]

    # Any breast may have other patches, which never change.
    others = sum(rng.uniform(0.03, 0.15) * blob(rng.uniform(0.2, 0.7))[0] for _ in range(rng.integers(3)))
    tissue = 0.28 + 0.3 * muscle + 0.7 * layer() + others
    return Projection(np.clip(inside * 7, 0, 1) ** 0.4, tissue, 0.3 * layer(), *blob(build.patch_depth))
