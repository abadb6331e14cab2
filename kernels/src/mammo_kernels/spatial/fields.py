"""Building, resizing, composing and inverting displacement fields. Results are at least float32."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from mammo_kernels.spatial.checks import (
    check_displacement,
    check_sides,
    check_tensors,
    matrix_change,
    positions_dtype,
    widened,
)
from mammo_kernels.spatial.inversion import moved, unmoved
from mammo_kernels.spatial.reference import affine_shifts
from mammo_kernels.spatial.sampling import warp


def affine_displacement(matrix: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return the ``(B, 2, H, W)`` displacement with which `warp` does what `affine_warp` does.

    Args:
        matrix: ``(B, 2, 3)`` in pixels, acting on (row, column, 1).
        shape: H and W.

    Examples:
        >>> doubling = torch.tensor([[[2.0, 0, 0], [0, 2, 0]]])
        >>> affine_displacement(doubling, (1, 3))[0, 1]
        tensor([[0., 1., 2.]])
    """
    check_sides(shape)
    return affine_shifts(matrix_change(matrix), *shape)


def resize_displacement(displacement: Tensor, shape: tuple[int, int]) -> Tensor:
    """Return the same deformation on another grid, in that grid's pixels.

    Pixels are areas, as when an image is resized. Shrinking averages, so that no small patch is missed.

    Args:
        displacement: ``(B, 2, H, W)`` in pixels, channel 0 along rows.
        shape: The new grid's rows and columns.

    Examples:
        >>> resize_displacement(torch.ones(1, 2, 4, 4), (1, 2))[0, :, 0, 0]
        tensor([0.2500, 0.5000])
    """
    check_displacement(displacement)
    check_sides(shape)
    field = widened(displacement)
    rows, columns = field.shape[2:]
    new_rows, new_columns = shape
    if (rows, columns) == (new_rows, new_columns):
        return field
    if rows > new_rows or columns > new_columns:
        field = interpolate(field, (min(rows, new_rows), min(columns, new_columns)), mode="area")
    down = field[:, 0] * (new_rows / rows)
    across = field[:, 1] * (new_columns / columns)
    field = torch.stack([down, across], 1)
    if field.shape[2:] == (new_rows, new_columns):
        return field
    return interpolate(field, shape, mode="bilinear")


def compose_displacements(first: Tensor, second: Tensor) -> Tensor:
    """Return the one field that warps an image as ``first`` and then ``second`` do.

    Args:
        first: ``(B, 2, H, W)`` in pixels, channel 0 along rows. Beyond the grid, its edge holds.
        second: The same shape and units.
    """
    check_displacement(first)
    return second + warp(widened(first), second, padding="border")


def map_points(displacement: Tensor, points: Tensor, *, inverse: bool = False) -> Tensor:
    """Return ``p + displacement(p)``, ``(B, N, 2)``: where points of the fixed image lie in the moving one.

    Beyond the grid, the displacement at its edge holds. A point beside a NaN of the field becomes NaN.

    Args:
        displacement: ``(B, 2, H, W)`` in pixels, channel 0 along rows.
        points: ``(B, N, 2)`` (row, column) in pixels.
        inverse: The points are the moving image's, and p is solved for, to 0.001 pixels. Where a field
            folds there may be several answers, or only a near one.

    Examples:
        >>> map_points(torch.ones(1, 2, 8, 8), torch.tensor([[[2.0, 5.0]]]))
        tensor([[[3., 6.]]])
    """
    check_displacement(displacement)
    check_tensors(points=points)
    field = displacement.to(positions_dtype(displacement, points))
    return unmoved(field, points) if inverse else moved(field, points)


def invert_displacement(displacement: Tensor) -> Tensor:
    """Return the field that undoes this one: `map_points` with ``inverse``, at every pixel.

    Args:
        displacement: ``(B, 2, H, W)`` in pixels, channel 0 along rows. The result is the same kind.
    """
    check_displacement(displacement)
    pixels = _pixel_points(widened(displacement))
    shifts = map_points(displacement, pixels, inverse=True) - pixels
    return shifts.mT.reshape(displacement.shape)


def _pixel_points(field: Tensor) -> Tensor:
    """Return ``(B, H * W, 2)``: the (row, column) of every pixel of a ``(B, 2, H, W)`` field, row by row."""
    rows = torch.arange(field.shape[2], dtype=field.dtype, device=field.device)
    columns = torch.arange(field.shape[3], dtype=field.dtype, device=field.device)
    grid = torch.stack(torch.meshgrid(rows, columns, indexing="ij"))
    return grid.flatten(1).T.expand(len(field), -1, -1)
