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
"""How an image is read between its pixels. With ``"nearest"`` a tie goes to the even pixel."""

Padding = Literal["zeros", "border"]
"""Whether an image is zero beyond its edge, or repeats the edge."""

_IMAGE_DTYPES = (torch.float32, torch.bfloat16, torch.float16, torch.float64)
_MAX_SAMPLES = 1 << 30  # In one image, so that a sample's number fits in 32 bits.


def _check_inputs(images: Tensor, where: Tensor, shape: tuple[int, ...], mode: str, padding: str) -> None:
    """Raise unless `_sample` can work with these arguments."""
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


def _sample(
    images: Tensor,
    where: Tensor,
    shape: tuple[int, ...],
    frame: Frame,
    mode: str,
    padding: str,
    backend: Backend | None,
) -> Tensor:
    """Return samples of ``(B, C, H, W)`` images on a grid of ``shape``, from the chosen back end.

    ``where`` is ``(B, 2, *shape)``, or ``(B, 2, 1, 3)`` for an affine map. ``frame`` says what it holds. The
    result is ``(B, C, *shape)``, in the images' dtype. The last three arguments are as for `warp`.
    """
    _check_inputs(images, where, shape, mode, padding)
    backend = chosen_backend(backend, images.device)
    result_dtype = images.dtype
    where = where.to(positions_dtype(images, where))
    if where.dtype == torch.float64:
        images = images.double()
    rows, columns = shape
    nearest = mode == "nearest"
    border = padding == "border"
    is_empty = images.numel() * rows * columns == 0  # The compiled kernels need something to do.
    if backend == "torch" or is_empty:
        rule = rule_for(frame, nearest, border, *images.shape[2:])
        samples = reference.sample(images, where, rows, columns, rule)
    else:
        samples = library.sample(images, where, rows, columns, frame, nearest, border, backend)
    return samples.to(result_dtype)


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

    Examples:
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
        images: ``(B, C, H, W)`` floats with any strides. The result has their dtype, also under autocast.
        matrix: ``(B, 2, 3)`` in pixels; (0, 0) is the centre of the first one.
        shape: The result's rows and columns, by default those of ``images``.
        mode: With ``"nearest"`` a tie goes to the even pixel.
        padding: Whether the image is zero beyond its edge, or repeats the edge.
        backend: By default the compiled one for the device. One that is named never falls back.

    Examples:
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
    """Return the ``(B, C, N)`` values of images at points, differentiable in both inputs.

    Args:
        images: ``(B, C, H, W)`` floats with any strides. The result has their dtype, also under autocast.
        points: ``(B, N, 2)`` (row, column) in pixels; (0, 0) is the centre of the first one.
        mode: With ``"nearest"`` a tie goes to the even pixel.
        padding: Whether the image is zero beyond its edge, or repeats the edge.
        backend: By default the compiled one for the device. One that is named never falls back.

    Examples:
        >>> sample_points(torch.tensor([[[[2.0, 4.0]]]]), torch.tensor([[[0.0, 0.5]]]))
        tensor([[[3.]]])
    """
    check_tensors(points=points)
    if points.ndim != 3 or points.shape[2] != 2 or not points.is_floating_point():
        raise ValueError(f"points must be (B, N, 2) floats, got {tuple(points.shape)} {points.dtype}")
    as_one_row = points.mT[:, :, None]
    samples = _sample(images, as_one_row, as_one_row.shape[2:], "points", mode, padding, backend)
    return samples[:, :, 0]


def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: Mode = "bilinear",
    padding_mode: Padding = "zeros",
    align_corners: bool | None = None,
    *,
    backend: Backend | None = None,
) -> Tensor:
    """Return what ``torch.nn.functional.grid_sample`` does, ``(B, C, rows, columns)``, for 2D images.

    Args:
        input: ``(B, C, H, W)`` floats with any strides. The result has their dtype, also under autocast.
        grid: ``(B, rows, columns, 2)`` (x, y) from -1 to 1. It need not have the dtype of ``input``.
        mode: With ``"nearest"`` a tie goes to the even pixel.
        padding_mode: Whether the image is zero beyond its edge, or repeats the edge.
        align_corners: Whether -1 and 1 are the centres of the outermost pixels, and not their outer edges.
        backend: By default the compiled one for the device. One that is named never falls back.
    """
    check_tensors(grid=grid)
    if grid.ndim != 4 or grid.shape[3] != 2 or not grid.is_floating_point():
        raise ValueError(f"grid must be (B, H, W, 2) floats, got {tuple(grid.shape)} {grid.dtype}")
    frame: Frame = "corner_grid" if align_corners else "grid"
    return _sample(input, grid.permute(0, 3, 1, 2), grid.shape[1:3], frame, mode, padding_mode, backend)
