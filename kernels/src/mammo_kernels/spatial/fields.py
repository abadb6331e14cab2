"""Building and resizing displacement fields. Pixels are areas, as when an image is resized."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate


def resize_displacement(displacement: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return the same deformation on a grid of ``shape``, in that grid's pixels.

    Shrinking averages over areas, so that a small moving patch is not missed.
    """
    rows, columns = displacement.shape[2:]
    if (rows, columns) == shape:
        return displacement
    scale = displacement.new_tensor([shape[0] / rows, shape[1] / columns]).view(1, 2, 1, 1)
    shrinks = shape[0] <= rows and shape[1] <= columns
    return interpolate(displacement * scale, shape, mode="area" if shrinks else "bilinear")


def affine_displacement(change: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return the ``(B, 2, H, W)`` displacement of an affine map.

    Args:
        change: ``(B, 2, 3)``, the map minus the identity. It acts on (row, column, 1), where both
            coordinates run from -1 at one edge of the frame to 1 at the other.
        shape: Rows and columns of the grid.
    """
    rows, columns = (
        (2 * torch.arange(size, device=change.device, dtype=change.dtype) + 1) / size - 1 for size in shape
    )
    by_row, by_column, shift = (change * change.new_tensor(shape).view(1, 2, 1) / 2).unbind(2)
    return by_row[..., None, None] * rows[:, None] + (
        by_column[..., None, None] * columns + shift[..., None, None]
    )
