"""How a breast lies at one exam, and the picture that a machine takes of it."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from mammo_io.simulate.anatomy import Projection
from mammo_io.simulate.vendors import Vendor

WAVE_COUNT = 4
INVERSION_STEPS = 30

# Standard deviations, as shares of the brightness.
EXPOSURE_SPREAD = 0.02
PIXEL_NOISE = 0.015


class Bends(NamedTuple):
    """A smooth displacement that is a sum of sine waves.

    Attributes:
        frequencies: ``(N, 2)`` radians for each pixel, along rows and columns.
        phases: ``(N,)`` radians.
        amplitudes: ``(N, 2)`` pixels, along rows and columns.
    """

    frequencies: np.ndarray
    phases: np.ndarray
    amplitudes: np.ndarray

    @classmethod
    def draw(cls, rng: np.random.Generator, rows: int) -> "Bends":
        """Return bends for an image with this many rows."""
        frequency = 6 / rows
        amplitude = 0.005 * rows
        waves = rng.normal(size=(WAVE_COUNT, 5)) * [frequency, frequency, 10, amplitude, amplitude]
        return cls(frequencies=waves[:, :2], phases=waves[:, 2], amplitudes=waves[:, 3:])

    def at(self, points: np.ndarray) -> np.ndarray:
        """Return the displacement of ``(..., 2)`` points, in that shape. Both are (row, column) in pixels."""
        angles = points @ self.frequencies.T + self.phases
        return np.sin(angles.astype(np.float32)) @ self.amplitudes


@dataclass(frozen=True)
class Positioning:
    """A turn, a shift, compression and smooth bending. Points are ``(..., 2)`` (row, column) in pixels.

    Attributes:
        linear: ``(2, 2)``. With ``shift`` and ``bends``, it takes the image to the breast at rest.
        slide: ``(2,)``: how far the overlying tissue has moved over the rest, in pixels.
        thinning: Under harder compression a breast spreads, and each ray meets less of it.
    """

    linear: np.ndarray
    shift: np.ndarray
    bends: Bends
    slide: np.ndarray
    thinning: float

    @classmethod
    def draw(cls, rng: np.random.Generator, rows: int, vendor: Vendor) -> "Positioning":
        """Return a positioning for an image with this many rows."""
        compression = rng.normal(1, 0.03)
        distortion = rng.normal(size=(2, 2)) * [[0.03, 0.08], [0.02, 0.04]]
        linear = (np.eye(2) + distortion) / compression * vendor.field_of_view

        pivot = np.array([rows / 2, 0])  # The middle of the chest wall.
        along_wall = rng.normal(0, 0.03)
        lost_at_wall = rng.uniform(0.02, 0.06)  # Tissue is never gained there.
        shift = pivot - linear @ pivot + rows * np.array([along_wall, lost_at_wall])

        bends = Bends.draw(rng, rows)
        slide = rng.normal(0, 0.008 * rows, size=2)
        return cls(linear, shift, bends, slide, thinning=compression**-0.5)

    def at_rest(self, points: np.ndarray) -> np.ndarray:
        """Return which place of the breast at rest each point of the image shows."""
        return points @ self.linear.T + self.shift + self.bends.at(points)

    def in_image(self, places: np.ndarray) -> np.ndarray:
        """Return where in the image each place of the breast at rest shows. This undoes `at_rest`."""
        inverse = np.linalg.inv(self.linear)
        points = places
        for _ in range(INVERSION_STEPS):
            points = points + (places - self.at_rest(points)) @ inverse.T
        return points


def _sampled(layer: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Return a layer's float32 values at ``(H, W, 2)`` places, which are (row, column).

    They are in the pixels of the 2-D ``layer``, whose edge continues beyond it. The result is ``(H, W)``.
    """
    rows, columns = places.astype(np.float32).transpose(2, 0, 1)
    return cv2.remap(
        layer.astype(np.float32), columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )


def expose(
    rng: np.random.Generator,
    projection: Projection,
    patch_brightness: float,
    positioning: Positioning,
    vendor: Vendor,
    shape: tuple[int, int],
) -> np.ndarray:
    """Return the brightness from 0 to 1, resized to ``shape``, with its own exposure and noise.

    ``shape`` is rows and columns, and the chest wall is at the left. ``positioning`` is in the pixels of
    ``projection``. ``patch_brightness`` is what the patch adds to the tissue at its peak: 0 for no patch.
    """
    drawn_shape = projection.tissue.shape
    points = np.moveaxis(np.indices(drawn_shape, np.float32), 0, 2)
    places = positioning.at_rest(points)

    tissue = _sampled(projection.tissue + patch_brightness * projection.patch.brightness, places)
    tissue += _sampled(projection.overlying, places + positioning.slide)
    blurred = cv2.GaussianBlur(tissue, (0, 0), drawn_shape[0] / 100)
    tissue += vendor.sharpening * (tissue - blurred)

    rows, columns = shape
    brightness = cv2.resize(_sampled(projection.thickness, places) * tissue, (columns, rows))
    exposure = positioning.thinning * rng.normal(1, EXPOSURE_SPREAD)
    brightness *= exposure * (1 + PIXEL_NOISE * rng.standard_normal(shape, np.float32))
    return brightness.clip(0, 1) ** vendor.gamma
