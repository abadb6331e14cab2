"""The determinants and the penalty, each in one pass each way."""

import triton
import triton.language as tl
from torch import Tensor

from mammo_kernels.spatial.triton_backend.blocks import address, launch, program_pixels

_PIXELS = 512


@triton.jit
def _differences(
    field: tl.tuple, image: tl.tensor, row: tl.tensor, column: tl.tensor, size: tl.tuple, WIDE: tl.constexpr
) -> tuple:
    """Return ∇u row by row, zero where it does not exist, and whether the pixel is a cell's corner."""
    live = (row >= 0) & (row < size[0]) & (column >= 0)
    down, right = live & (row < size[0] - 1), live & (column < size[1] - 1)
    y, x = address(field, image, 0, row, column, WIDE), address(field, image, 1, row, column, WIDE)
    y0, x0 = tl.load(y, live, 0), tl.load(x, live, 0)
    yy, xy = tl.load(y + field[3], down, y0) - y0, tl.load(x + field[3], down, x0) - x0
    yx, xx = tl.load(y + field[4], right, y0) - y0, tl.load(x + field[4], right, x0) - x0
    return yy, yx, xy, xx, (1 + yy) * (1 + xx) - yx * xy, down & right


@triton.jit
def determinants_kernel(
    field: tl.tuple, out: tl.tuple, size: tl.tuple, WIDE: tl.constexpr, PIXELS: tl.constexpr
) -> None:
    image, row, column, _ = program_pixels(size[0], size[1], PIXELS)
    _, _, _, _, determinant, cell = _differences(field, image, row, column, size, WIDE)
    tl.store(address(out, image, 0, row, column, WIDE), determinant, cell)


@triton.jit
def penalty_kernel(
    field: tl.tuple,
    out: tl.tuple,
    size: tl.tuple,
    weights: tl.tuple,
    WIDE: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    image, row, column, _ = program_pixels(size[0], size[1], PIXELS)
    yy, yx, xy, xx, determinant, cell = _differences(field, image, row, column, size, WIDE)
    terms = weights[0] * (yy * yy + xy * xy) + weights[1] * (yx * yx + xx * xx)
    terms += tl.where(cell & (determinant <= 0), weights[3] - weights[2] * determinant, 0)
    tl.store(out[0] + tl.program_id(0), tl.sum(terms))


@triton.jit
def _by_differences(
    grad: tl.tuple,
    field: tl.tuple,
    image: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    size: tl.tuple,
    weights: tl.tuple,
    WIDE: tl.constexpr,
    PENALTY: tl.constexpr,
) -> tuple:
    """Return the gradient by each of `_differences`."""
    yy, yx, xy, xx, determinant, cell = _differences(field, image, row, column, size, WIDE)
    if PENALTY:
        upstream = tl.load(grad[0] + image * grad[1])
        down, right = 2 * upstream * weights[0], 2 * upstream * weights[1]
        g = tl.where(cell & (determinant < 0), -upstream * weights[2], 0)
    else:
        down, right = 0.0, 0.0
        g = tl.load(address(grad, image, 0, row, column, WIDE), cell, 0)
    return g * (1 + xx) + down * yy, right * yx - g * xy, down * xy - g * yx, g * (1 + yy) + right * xx


@triton.jit
def field_gradient_kernel(
    grad: tl.tuple,
    field: tl.tuple,
    out: tl.tuple,
    size: tl.tuple,
    weights: tl.tuple,
    WIDE: tl.constexpr,
    PENALTY: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    image, row, column, live = program_pixels(size[0], size[1], PIXELS)
    yy, yx, xy, xx = _by_differences(grad, field, image, row, column, size, weights, WIDE, PENALTY)
    _, left_y, _, left_x = _by_differences(grad, field, image, row, column - 1, size, weights, WIDE, PENALTY)
    above_y, _, above_x, _ = _by_differences(
        grad, field, image, row - 1, column, size, weights, WIDE, PENALTY
    )
    tl.store(address(out, image, 0, row, column, WIDE), left_y + above_y - yy - yx, live)
    tl.store(address(out, image, 1, row, column, WIDE), left_x + above_x - xy - xx, live)


def _blocks(field: Tensor) -> int:
    return triton.cdiv(field.shape[2] * field.shape[3], _PIXELS)


def determinants(field: Tensor, out: Tensor) -> None:
    size = tuple(field.shape[2:])
    launch(determinants_kernel, len(field) * _blocks(field), (field, out), size, PIXELS=_PIXELS)


def penalty(field: Tensor, weights: tuple[float, ...]) -> Tensor:
    out, size = field.new_empty(len(field), 1, _blocks(field), 1), tuple(field.shape[2:])
    launch(penalty_kernel, out.numel(), (field, out), size, weights, PIXELS=_PIXELS)
    return out.flatten(1)


def field_gradient(grad: Tensor, field: Tensor, weights: tuple[float, ...], out: Tensor) -> None:
    programs, numbers = len(field) * _blocks(field), (tuple(field.shape[2:]), weights or (0.0,))
    launch(
        field_gradient_kernel, programs, (grad, field, out), *numbers, PENALTY=bool(weights), PIXELS=_PIXELS
    )
