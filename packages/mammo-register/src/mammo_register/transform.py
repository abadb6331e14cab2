"""The map from the current file's pixels to the prior file's."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from mammo_io import InputError

FORMAT_VERSION = 1


def _interpolation(positions: np.ndarray, size: int) -> np.ndarray:
    """Return ``(N, size)`` linear weights. Beyond the ends, the end's value holds."""
    return (1 - np.abs(positions.clip(0, size - 1)[:, None] - np.arange(size))).clip(0)


@dataclass(frozen=True, eq=False)
class Transform:
    """A displacement on the canvas, between the two images' places on it.

    Attributes:
        displacement: ``(2, H, W)`` in canvas pixels, channel 0 along rows.
        current: ``(2, 2)``: the scale and the shift of `Geometry.scale_and_shift`.
        prior: The same for the prior.
    """

    displacement: np.ndarray
    current: np.ndarray
    prior: np.ndarray

    def map_points(self, points: np.ndarray) -> np.ndarray:
        """Return where ``(N, 2)`` (row, column) points of the current file lie in the prior file."""
        points = np.asarray(points, float)
        if points.ndim != 2 or points.shape[1] != 2:
            raise ValueError(f"points must be (N, 2), got {points.shape}")
        on_canvas = points * self.current[0] + self.current[1]
        by_row, by_column = map(_interpolation, on_canvas.T, self.displacement.shape[1:])
        moved = on_canvas + (by_row @ self.displacement * by_column).sum(axis=2).T
        return (moved - self.prior[1]) / self.prior[0]

    def warp(self, prior: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        """Return an array on the prior's grid, resampled to the current file's grid of ``shape``."""
        axes = [
            np.arange(size) * scale + shift for size, scale, shift in zip(shape, *self.current, strict=True)
        ]
        by_row, by_column = (
            weights.astype(np.float32) for weights in map(_interpolation, axes, self.displacement.shape[1:])
        )
        moved = by_row @ self.displacement @ by_column.T
        for plane, axis, scale, shift in zip(moved, np.ix_(*axes), *self.prior, strict=True):
            plane += axis - shift
            plane /= scale
        return cv2.remap(prior, moved[1], moved[0], cv2.INTER_LINEAR)

    def save(self, path: Path) -> None:
        np.savez(path, format_version=FORMAT_VERSION, **vars(self))

    @classmethod
    def load(cls, path: Path) -> "Transform":
        with np.load(path) as stored:
            if stored["format_version"] > FORMAT_VERSION:
                raise InputError("its format is newer than this release reads; upgrade", path)
            return cls(stored["displacement"], stored["current"], stored["prior"])
