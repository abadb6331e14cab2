"""Resampling images by a displacement, an affine map, a grid or a list of points."""

from typing import Literal

import torch
from torch import Tensor

from mammo_kernels.spatial import library, reference
from mammo_kernels.spatial.backends import Backend, chosen_backend
from mammo_kernels.spatial.checks import (
    check_displacement,
    check_sides,
    check_tensors,
    matrix_change,
    positions_dtype,
)
from mammo_kernels.spatial.rule import Frame, rule_for

Mode = Literal["bilinear", "nearest"]
Padding = Literal["zeros", "border"]

_IMAGE_DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
_MAX_SAMPLES = 1 << 30  # In one image, so that a sample's number fits in 32 bits.


def _sample(
    images: Tensor,
    where: Tensor,
    shape: tuple[int, ...],
    frame: Frame,
    mode: str,
    padding: str,
    backend: Backend | None,
) -> Tensor:
    check_tensors(images=images)
    if images.ndim != 4 or images.dtype not in _IMAGE_DTYPES:
        raise ValueError(f"images must be (B, C, H, W) floats, got {tuple(images.shape)} {images.dtype}")
    if images.shape[0] != where.shape[0]:
        raise ValueError(f"there are {len(images)} images but positions for {len(where)}")
    if images.device != where.device:
        raise ValueError(f"images are on {images.device} but positions are on {where.device}")
    if mode not in ("bilinear", "nearest") or padding not in ("zeros", "border"):
        raise ValueError(
            f"mode must be 'bilinear' or 'nearest' and padding 'zeros' or 'border', got {mode, padding}"
        )
    check_sides(images.shape[2:])
    rows, columns = shape
    if rows * columns > _MAX_SAMPLES:
        raise ValueError(f"one image takes at most {_MAX_SAMPLES} samples, got {rows * columns}")
    backend, dtype = chosen_backend(backend, images.device), images.dtype
    where = where.to(positions_dtype(images, where))
    if where.dtype == torch.float64:
        images = images.double()
    nearest, border = mode == "nearest", padding == "border"
    if backend == "torch" or images.numel() * rows * columns == 0:
        rule = rule_for(frame, nearest, border, *images.shape[2:])
        return reference.sample(images, where, rows, columns, rule).to(dtype)
    return library.sample(images, where, rows, columns, frame, nearest, border, backend).to(dtype)


def warp(
    images: Tensor,
    displacement: Tensor,
    *,
    mode: Mode = "bilinear",
    padding: Padding = "zeros",
    backend: Backend | None = None,
) -> Tensor:
    """Return ``warped(p) = images(p + displacement(p))``, differentiable in both inputs.

    Args:
        images: ``(B, C, H, W)`` floats with any strides. The result has their dtype, also under autocast.
        displacement: ``(B, 2, H, W)`` in pixels, channel 0 along rows. NaN counts as minus infinity.
        mode: With ``"nearest"`` a tie goes to the even pixel.
        padding: Whether the image is zero beyond its edge, or repeats the edge.
        backend: By default the compiled one for the device. One that is named never falls back.

    Example:
        >>> half_right = torch.tensor([0.0, 0.5]).view(1, 2, 1, 1).expand(1, 2, 1, 3)
        >>> warp(torch.tensor([[[[2.0, 4.0, 6.0]]]]), half_right)
        tensor([[[[3., 5., 3.]]]])
    """
    check_displacement(displacement)
    shape = displacement.shape[2:]
    if images.shape[2:] != shape:
        raise ValueError(f"images must be (B, C, {shape[0]}, {shape[1]}), got {tuple(images.shape)}")
    return _sample(images, displacement, shape, "displacement", mode, padding, backend)


def affine_warp(
    images: Tensor,
    matrix: Tensor,
    shape: tuple[int, int] | None = None,
    *,
    mode: Mode = "bilinear",
    padding: Padding = "zeros",
    backend: Backend | None = None,
) -> Tensor:
    """Return ``warped(p) = images(matrix @ (row, column, 1))``, as `warp` does, without storing a grid.

    Args:
        matrix: ``(B, 2, 3)`` in pixels; (0, 0) is the centre of the first one.
        shape: The result's rows and columns, by default those of ``images``.

    Example:
        >>> every_other = torch.tensor([[[1.0, 0, 0], [0, 2, 0]]])
        >>> affine_warp(torch.arange(6.0).view(1, 1, 1, 6), every_other, (1, 3))
        tensor([[[[0., 2., 4.]]]])
    """
    size = images.shape[2:] if shape is None else shape
    check_sides(size)
    return _sample(images, matrix_change(matrix), size, "affine", mode, padding, backend)


def sample_points(
    images: Tensor,
    points: Tensor,
    *,
    mode: Mode = "bilinear",
    padding: Padding = "zeros",
    backend: Backend | None = None,
) -> Tensor:
    """Return the ``(B, C, N)`` values at ``(B, N, 2)`` (row, column) points in pixels, as `warp` does."""
    check_tensors(points=points)
    if points.ndim != 3 or points.shape[2] != 2 or not points.is_floating_point():
        raise ValueError(f"points must be (B, N, 2) floats, got {tuple(points.shape)} {points.dtype}")
    where = points.mT[:, :, None]
    return _sample(images, where, where.shape[2:], "points", mode, padding, backend)[:, :, 0]


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: Mode = "bilinear",
    padding_mode: Padding = "zeros",
    align_corners: bool | None = None,
    *,
    backend: Backend | None = None,
) -> Tensor:
    """``torch.nn.functional.grid_sample`` for 2D images and the modes of `warp`.

    ``grid`` is ``(B, H, W, 2)`` (x, y) from -1 to 1, and need not have the dtype of ``input``.
    """
    check_tensors(grid=grid)
    if grid.ndim != 4 or grid.shape[3] != 2 or not grid.is_floating_point():
        raise ValueError(f"grid must be (B, H, W, 2) floats, got {tuple(grid.shape)} {grid.dtype}")
    frame: Frame = "corner_grid" if align_corners else "grid"
    return _sample(input, grid.permute(0, 3, 1, 2), grid.shape[1:3], frame, mode, padding_mode, backend)
