"""What a method of alignment is, and what it returns."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from mammo_io import Canvas


def pixel_matrix(affine: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Return the ``(B, 2, 3)`` matrices that map (row, column, 1) in pixels, as `affine_warp` takes them.

    They take a place in the current image to that in the prior.

    Args:
        affine: ``(B, 2, 3)``, as in `Fields`.
        shape: The grid's rows and columns.
    """
    rows, columns = shape
    by_row, by_column, at_centre = affine.unbind(2)
    # Pixel p of n lies at (2p + 1) / n - 1.
    per_row = by_row * (2 / rows)
    per_column = by_column * (2 / columns)
    at_first_pixel = at_centre + by_row * (1 / rows - 1) + by_column * (1 / columns - 1)
    shifts = torch.stack([per_row, per_column, at_first_pixel], 2)

    down_in_pixels = shifts[:, 0] * (rows / 2)
    across_in_pixels = shifts[:, 1] * (columns / 2)
    identity = torch.eye(2, 3, device=affine.device)
    return torch.stack([down_in_pixels, across_in_pixels], 1) + identity


class Fields(NamedTuple):
    """A batch of alignments on the canvas: ``warped(p) = prior(p + final(p))``.

    Attributes:
        affine: ``(B, 2, 3)``: the affine stage, as a matrix from (row, column, 1) to the displacement there.
            Both are in coordinates from -1 to 1 across the canvas, so it holds on a grid of any size.
        final: ``(B, 2, H, W)``: the whole displacement, the affine stage included. It is in canvas pixels,
            with channel 0 along rows.
    """

    affine: Tensor
    final: Tensor

    @property
    def matrix(self) -> Tensor:
        """The affine stage as ``(B, 2, 3)`` matrices for `affine_warp`, in the pixels of ``final``."""
        return pixel_matrix(self.affine, self.final.shape[2:])


class Aligner(Protocol):
    """A method of alignment: a `RegNetModel`, a `Matcher`, or your own with these four members."""

    @property
    def canvas(self) -> Canvas:
        """The canvas that it works best on."""

    @property
    def simulated(self) -> bool:
        """Whether it learned from simulated images."""

    @property
    def identity(self) -> str:
        """Text that changes whenever its results do. Cached fields are kept under it."""

    def fields(self, pairs: Tensor) -> Fields:
        """Return the alignments of pairs of canvases, on their own grid and device.

        Args:
            pairs: ``(B, 2, H, W)`` in 0..1, of any size: the current image and then the prior. The chest
                wall is at the left, and the background is zero.
        """
