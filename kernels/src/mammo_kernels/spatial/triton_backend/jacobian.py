"""The determinants and the penalty, each in one pass each way.

In the kernels ``field``, ``grad`` and the outputs are views (see `blocks`), ``size`` is the field's rows and
columns, and ``weights`` is the four numbers of `Weights`. ``field`` is ``(B, 2, H, W)`` in pixels, channel 0
along rows.
"""

from typing import NamedTuple

import triton
import triton.language as tl
from torch import Tensor

from mammo_kernels.spatial.rule import Weights
from mammo_kernels.spatial.triton_backend.blocks import address, launch, program_pixels

_PIXELS = 512


class _Slopes(NamedTuple):
    """A value for each entry of ∇u. y is along rows: ``yx`` is the change of the row shift along columns."""

    yy: tl.tensor
    yx: tl.tensor
    xy: tl.tensor
    xx: tl.tensor


@triton.jit
def _slopes(
    field: tl.tuple, image: tl.tensor, row: tl.tensor, column: tl.tensor, size: tl.tuple, WIDE: tl.constexpr
) -> tuple[_Slopes, tl.tensor]:
    """Return the forward differences, zero where there is none, and which pixels are a cell's top left.

    ``field`` is ``(B, 2, H, W)``: the shift along rows, then along columns, in pixels. ``row`` may lie
    outside it and ``column`` may be negative, which gives zeros, but ``column`` must be less than W.
    """
    rows, columns = size
    _, _, _, row_stride, column_stride = field
    live = (row >= 0) & (row < rows) & (column >= 0)
    has_below = live & (row < rows - 1)
    has_right = live & (column < columns - 1)
    y_at = address(field, image, 0, row, column, WIDE)
    x_at = address(field, image, 1, row, column, WIDE)
    y = tl.load(y_at, live, 0)
    x = tl.load(x_at, live, 0)
    yy = tl.load(y_at + row_stride, has_below, y) - y
    xy = tl.load(x_at + row_stride, has_below, x) - x
    yx = tl.load(y_at + column_stride, has_right, y) - y
    xx = tl.load(x_at + column_stride, has_right, x) - x
    return _Slopes(yy, yx, xy, xx), has_below & has_right


@triton.jit
def _determinant(slopes: _Slopes) -> tl.tensor:
    """Return det(I + ∇u)."""
    return (1 + slopes.yy) * (1 + slopes.xx) - slopes.yx * slopes.xy


@triton.jit
def determinants_kernel(
    field: tl.tuple, out: tl.tuple, size: tl.tuple, WIDE: tl.constexpr, PIXELS: tl.constexpr
) -> None:
    """Write one block's determinants to ``out``, ``(B, 1, H-1, W-1)``."""
    image, row, column, _ = program_pixels(size, PIXELS)
    slopes, is_cell = _slopes(field, image, row, column, size, WIDE)
    determinant = _determinant(slopes)
    tl.store(address(out, image, 0, row, column, WIDE), determinant, is_cell)


@triton.jit
def penalty_kernel(
    field: tl.tuple,
    out: tl.tuple,
    size: tl.tuple,
    weights: tl.tuple,
    WIDE: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    """Write one block's share of the penalty to the dense ``out``, which has an element for each program."""
    down, right, area, folded = weights
    image, row, column, _ = program_pixels(size, PIXELS)
    slopes, is_cell = _slopes(field, image, row, column, size, WIDE)
    determinant = _determinant(slopes)
    yy, yx, xy, xx = slopes
    terms = down * (yy * yy + xy * xy) + right * (yx * yx + xx * xx)
    terms += tl.where(is_cell & (determinant <= 0), folded - area * determinant, 0)
    shares = out[0]
    tl.store(shares + tl.program_id(0), tl.sum(terms))


@triton.jit
def _by_slopes(
    grad: tl.tuple,
    field: tl.tuple,
    image: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    size: tl.tuple,
    weights: tl.tuple,
    WIDE: tl.constexpr,
    PENALTY: tl.constexpr,
) -> _Slopes:
    """Return the gradient by each of these pixels' `_slopes`: of the penalty, or else of the determinants.

    ``grad``, ``weights`` and ``PENALTY`` are as for `field_gradient_kernel`.
    """
    slopes, is_cell = _slopes(field, image, row, column, size, WIDE)
    if PENALTY:
        determinant = _determinant(slopes)
        down_weight, right_weight, area_weight, _folded_weight = weights
        grad_pointer, image_stride, _, _, _ = grad
        upstream = tl.load(grad_pointer + image * image_stride)
        down = 2 * upstream * down_weight
        right = 2 * upstream * right_weight
        by_determinant = tl.where(is_cell & (determinant < 0), -upstream * area_weight, 0)
    else:
        down = 0.0
        right = 0.0
        by_determinant = tl.load(address(grad, image, 0, row, column, WIDE), is_cell, 0)
    by_yy = by_determinant * (1 + slopes.xx) + down * slopes.yy
    by_yx = right * slopes.yx - by_determinant * slopes.xy
    by_xy = down * slopes.xy - by_determinant * slopes.yx
    by_xx = by_determinant * (1 + slopes.yy) + right * slopes.xx
    return _Slopes(by_yy, by_yx, by_xy, by_xx)


@triton.jit
def field_gradient_kernel(
    grad: tl.tuple,
    field: tl.tuple,
    by_field: tl.tuple,
    size: tl.tuple,
    weights: tl.tuple,
    WIDE: tl.constexpr,
    PENALTY: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    """Write one block of the gradient of the penalty, or else of the determinants.

    A pixel is the near end of its own differences, and the far end of those from the left and from above.

    Args:
        grad: With ``PENALTY``, the ``(B, 1, 1, 1)`` gradient by each image's penalty. Without, the
            ``(B, 1, H-1, W-1)`` gradient by the determinants.
        field: ``(B, 2, H, W)``: the shift along rows, then along columns, in pixels.
        by_field: The output, in the shape of ``field``.
        size: ``(H, W)``.
        weights: Read only with ``PENALTY``.
        WIDE: Whether offsets within an image need 64 bits.
        PENALTY: Whether to differentiate the penalty, not the determinants.
        PIXELS: The number in a block.
    """
    image, row, column, live = program_pixels(size, PIXELS)
    own = _by_slopes(grad, field, image, row, column, size, weights, WIDE, PENALTY)
    left = _by_slopes(grad, field, image, row, column - 1, size, weights, WIDE, PENALTY)
    above = _by_slopes(grad, field, image, row - 1, column, size, weights, WIDE, PENALTY)
    tl.store(address(by_field, image, 0, row, column, WIDE), left.yx + above.yy - own.yy - own.yx, live)
    tl.store(address(by_field, image, 1, row, column, WIDE), left.xx + above.xy - own.xy - own.xx, live)


def _blocks(field: Tensor) -> int:
    """Return the number of programs for each image of a ``(B, 2, H, W)`` field."""
    return triton.cdiv(field.shape[2] * field.shape[3], _PIXELS)


def determinants(field: Tensor, out: Tensor) -> None:
    """Fill ``out``, ``(B, 1, H-1, W-1)``, with det(I + ∇field)."""
    size = tuple(field.shape[2:])
    launch(determinants_kernel, len(field) * _blocks(field), (field, out), size, PIXELS=_PIXELS)


def penalty(field: Tensor, weights: Weights) -> Tensor:
    """Return ``(B, blocks)``: each block's share of the penalty of a ``(B, 2, H, W)`` field."""
    size = tuple(field.shape[2:])
    out = field.new_empty(len(field), 1, _blocks(field), 1)
    launch(penalty_kernel, out.numel(), (field, out), size, tuple(weights), PIXELS=_PIXELS)
    return out.flatten(1)


def determinants_gradient(grad: Tensor, field: Tensor, by_field: Tensor) -> None:
    """Fill ``by_field``, ``(B, 2, H, W)``, given ``grad`` as ``(B, 1, H-1, W-1)``."""
    size = tuple(field.shape[2:])
    programs = len(field) * _blocks(field)
    tensors = (grad, field, by_field)
    unused_weights = (0.0,)
    launch(field_gradient_kernel, programs, tensors, size, unused_weights, PENALTY=False, PIXELS=_PIXELS)


def penalty_gradient(grad: Tensor, field: Tensor, weights: Weights, by_field: Tensor) -> None:
    """Fill ``by_field``, ``(B, 2, H, W)``, given ``grad`` as ``(B, 1, 1, 1)``."""
    size = tuple(field.shape[2:])
    programs = len(field) * _blocks(field)
    tensors = (grad, field, by_field)
    launch(field_gradient_kernel, programs, tensors, size, tuple(weights), PENALTY=True, PIXELS=_PIXELS)
