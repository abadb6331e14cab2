"""Where an image lies on a canvas."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Geometry:
    """The crop, flip, resize and padding that put one image on a canvas: ``canvas = scale * source + shift``.

    Points are ``(..., 2)`` arrays of (row, column); (0, 0) is the centre of the first pixel.

    Examples:
        An image of 8×4 pixels is halved, mirrored, and placed one row down:

        >>> geometry = Geometry(scale=np.array([0.5, -0.5]), shift=np.array([0.75, 1.25]))
        >>> geometry.to_canvas(np.array([0.5, 2.5]))
        array([1., 0.])

    Attributes:
        scale: ``(2,)`` canvas pixels for each source pixel, along rows and columns. It is negative along an
            axis that is flipped.
        shift: ``(2,)``: where the source's first pixel lies on the canvas.
    """

    scale: np.ndarray
    shift: np.ndarray

    def to_canvas(self, points: np.ndarray) -> np.ndarray:
        """Return where points of the source lie on the canvas.

        Args:
            points: ``(..., 2)``, in the source's pixels.
        """
        return points * self.scale + self.shift

    def to_source(self, points: np.ndarray) -> np.ndarray:
        """Return where points of the canvas lie in the source.

        Args:
            points: ``(..., 2)``, in the canvas's pixels.
        """
        return (points - self.shift) / self.scale

    def on_resized_canvas(self, zoom: np.ndarray) -> "Geometry":
        """Return where the image lies once its canvas is resized.

        Args:
            zoom: ``(2,)``: the new numbers of rows and columns over the old.
        """
        return Geometry(self.scale * zoom, (self.shift + 0.5) * zoom - 0.5)

    def on_cells(self) -> "Geometry":
        """Return where the image lies on the grid of cells between the canvas's pixels, as of a Jacobian."""
        return Geometry(self.scale, self.shift - 0.5)

    def of_grid(self, step: np.ndarray | float, first: np.ndarray | float) -> "Geometry":
        """Return the geometry of a regular grid of points in the source, taken as an image of its own.

        Args:
            step: Source pixels from one point to the next, along rows and columns.
            first: Where the grid's first point lies in the source.
        """
        return Geometry(self.scale * step, self.scale * first + self.shift)
