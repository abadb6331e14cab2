"""How a breast lies at one exam, and what each vendor makes of it."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from mammo_io.image.dicom import SIMULATOR
from mammo_io.simulate.anatomy import Projection

FRAME_MM = 240.0  # The height of the frame in which a breast lies at rest.


@dataclass(frozen=True)
class Vendor:
    """``field_of_view`` is its size over `FRAME_MM`. ``inverted`` is MONOCHROME1 with a sigmoid."""

    name: str
    field_of_view: float
    sharpening: float
    gamma: float
    bits: int
    inverted: bool

    def stored(self, brightness: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """Return the stored values and the tags that display them as ``brightness``."""
        levels = 2**self.bits
        if not self.inverted:
            return np.rint(brightness * (levels - 1)), {"WindowCenter": levels // 2, "WindowWidth": levels}
        centre, width = levels // 2, levels // 8
        dark = (1 - brightness).clip(1e-6, 1 - 1e-6)
        window = {"WindowCenter": centre, "WindowWidth": width, "VOILUTFunction": "SIGMOID"}
        return np.rint(centre + width / 4 * np.log(dark / (1 - dark))), window


VENDORS = (Vendor(SIMULATOR, 1.0, 0.0, 1.0, 12, False), Vendor(f"{SIMULATOR} B", 1.1, 0.4, 1.1, 14, True))


@dataclass(frozen=True)
class Positioning:
    """A turn, a shift, compression and smooth bending. Points are ``(..., 2)`` (row, column) in pixels.

    Attributes:
        waves: ``(N, 5)``: the two frequencies, the phase, and the two amplitudes of each bend.
        slide: How far the overlying tissue has moved over the rest.
        thinning: Under harder compression a breast spreads, and each ray meets less of it.
    """

    linear: np.ndarray
    shift: np.ndarray
    waves: np.ndarray
    slide: np.ndarray
    thinning: float

    @classmethod
    def draw(cls, rng: np.random.Generator, rows: int, vendor: Vendor) -> "Positioning":
        compression = rng.normal(1, 0.03)
        linear = (np.eye(2) + rng.normal(size=(2, 2)) * [[0.03, 0.08], [0.02, 0.04]]) / compression
        linear, centre = linear * vendor.field_of_view, np.array([rows / 2, 0])
        # Tissue is lost at the chest wall, and never gained.
        shift = centre - linear @ centre + rows * np.array([rng.normal(0, 0.03), rng.uniform(0.02, 0.06)])
        waves = rng.normal(size=(4, 5)) * [6 / rows, 6 / rows, 10, 0.005 * rows, 0.005 * rows]
        return cls(linear, shift, waves, rng.normal(0, 0.008 * rows, 2), compression**-0.5)

    def at_rest(self, points: np.ndarray) -> np.ndarray:
        """Return which place of the breast at rest each point of the image shows."""
        bends = (
            np.sin((points @ self.waves[:, :2].T + self.waves[:, 2]).astype(np.float32)) @ self.waves[:, 3:]
        )
        return points @ self.linear.T + self.shift + bends

    def in_image(self, places: np.ndarray) -> np.ndarray:
        """Undo `at_rest`."""
        points = places
        for _ in range(30):
            points = points + (places - self.at_rest(points)) @ np.linalg.inv(self.linear).T
        return points


def expose(
    rng: np.random.Generator,
    projection: Projection,
    patch: float,
    positioning: Positioning,
    vendor: Vendor,
    size: tuple[int, int],
) -> np.ndarray:
    """Return the brightness from 0 to 1 on a grid of ``size``, with its own exposure and noise."""
    shape = projection.tissue.shape
    places = positioning.at_rest(np.moveaxis(np.indices(shape, np.float32), 0, 2))

    def seen(layer: np.ndarray, at: np.ndarray) -> np.ndarray:
        rows, columns = at.astype(np.float32).transpose(2, 0, 1)
        return cv2.remap(
            layer.astype(np.float32), columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )

    tissue = seen(projection.tissue + patch * projection.patch, places)
    tissue += seen(projection.overlying, places + positioning.slide)
    tissue += vendor.sharpening * (tissue - cv2.GaussianBlur(tissue, (0, 0), shape[0] / 100))
    gain = positioning.thinning * rng.normal(1, 0.02) * (1 + 0.015 * rng.standard_normal(size, np.float32))
    return (cv2.resize(seen(projection.thickness, places) * tissue, size[::-1]) * gain).clip(
        0, 1
    ) ** vendor.gamma
