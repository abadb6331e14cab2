"""The Triton kernels. A program handles BLOCK consecutive pixels of one image, through all channels."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 256


@triton.jit
def _pixels(H: tl.tensor, W: tl.tensor, BLOCK: tl.constexpr) -> tuple:
    blocks = tl.cdiv(H * W, BLOCK)
    pixel = tl.program_id(0) % blocks * BLOCK + tl.arange(0, BLOCK)
    return (tl.program_id(0) // blocks).to(tl.int64), pixel, pixel < H * W


@triton.jit
def _split(shift: tl.tensor, size: tl.tensor) -> tuple:
    # The comparison is false for NaN too, which so lands outside the image.
    shift = tl.where(tl.abs(shift) < size + 1, shift, -1.0 - size)
    whole = tl.floor(shift)
    return whole.to(tl.int32), shift - whole


@triton.jit
def _taps(
    field: tl.tensor, image: tl.tensor, pixel: tl.tensor, live: tl.tensor, H: tl.tensor, W: tl.tensor
) -> tuple:
    """Return the upper left neighbour's offset, the two fractions and which four neighbours exist."""
    dy, fy = _split(tl.load(field + image * 2 * H * W + pixel, live, 0), H)
    dx, fx = _split(tl.load(field + (image * 2 + 1) * H * W + pixel, live, 0), W)
    y, x = pixel // W + dy, pixel % W + dx
    north, south = live & (y >= 0) & (y < H), live & (y >= -1) & (y < H - 1)
    west, east = (x >= 0) & (x < W), (x >= -1) & (x < W - 1)
    return y * W + x, fy, fx, north & west, north & east, south & west, south & east


@triton.jit
def _corners(
    at: tl.tensor, W: tl.tensor, nw: tl.tensor, ne: tl.tensor, sw: tl.tensor, se: tl.tensor
) -> tuple:
    return tl.load(at, nw, 0), tl.load(at + 1, ne, 0), tl.load(at + W, sw, 0), tl.load(at + W + 1, se, 0)


@triton.jit
def warp_forward_kernel(
    images: tl.tensor,
    field: tl.tensor,
    out: tl.tensor,
    H: tl.tensor,
    W: tl.tensor,
    C: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    image, pixel, live = _pixels(H, W, BLOCK)
    offset, fy, fx, nw, ne, sw, se = _taps(field, image, pixel, live, H, W)
    for channel in range(C):
        plane = (image * C + channel) * H * W
        a, b, c, d = _corners(images + plane + offset, W, nw, ne, sw, se)
        upper, lower = a + fx * (b - a), c + fx * (d - c)
        tl.store(out + plane + pixel, upper + fy * (lower - upper), live)


@triton.jit
def warp_field_gradient_kernel(
    grad: tl.tensor,
    images: tl.tensor,
    field: tl.tensor,
    out: tl.tensor,
    H: tl.tensor,
    W: tl.tensor,
    C: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    image, pixel, live = _pixels(H, W, BLOCK)
    offset, fy, fx, nw, ne, sw, se = _taps(field, image, pixel, live, H, W)
    by_row, by_column = tl.zeros_like(fy), tl.zeros_like(fx)
    for channel in range(C):
        plane = (image * C + channel) * H * W
        g = tl.load(grad + plane + pixel, live, 0)
        a, b, c, d = _corners(images + plane + offset, W, nw, ne, sw, se)
        by_row += g * ((1 - fx) * (c - a) + fx * (d - b))
        by_column += g * ((1 - fy) * (b - a) + fy * (d - c))
    tl.store(out + image * 2 * H * W + pixel, by_row, live)
    tl.store(out + (image * 2 + 1) * H * W + pixel, by_column, live)


@triton.jit
def warp_image_gradient_kernel(
    grad: tl.tensor,
    field: tl.tensor,
    out: tl.tensor,
    H: tl.tensor,
    W: tl.tensor,
    C: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    image, pixel, live = _pixels(H, W, BLOCK)
    offset, fy, fx, nw, ne, sw, se = _taps(field, image, pixel, live, H, W)
    for channel in range(C):
        plane = (image * C + channel) * H * W
        g = tl.load(grad + plane + pixel, live, 0)
        at = out + plane + offset
        tl.atomic_add(at, g * (1 - fy) * (1 - fx), nw, sem="relaxed")
        tl.atomic_add(at + 1, g * (1 - fy) * fx, ne, sem="relaxed")
        tl.atomic_add(at + W, g * fy * (1 - fx), sw, sem="relaxed")
        tl.atomic_add(at + W + 1, g * fy * fx, se, sem="relaxed")


@triton.jit
def _cell(y: tl.tensor, live: tl.tensor, H: tl.tensor, W: tl.tensor) -> tuple:
    """Return I + ∇u, row by row, for the cells whose corners' row shifts lie at ``y``."""
    x = y + H * W
    y0, x0 = tl.load(y, live, 0), tl.load(x, live, 0)
    yy, yx = 1 + (tl.load(y + W, live, 0) - y0), tl.load(y + 1, live, 0) - y0
    return yy, yx, tl.load(x + W, live, 0) - x0, 1 + (tl.load(x + 1, live, 0) - x0)


@triton.jit
def jacobian_forward_kernel(
    field: tl.tensor, out: tl.tensor, H: tl.tensor, W: tl.tensor, BLOCK: tl.constexpr
) -> None:
    image, pixel, _ = _pixels(H, W, BLOCK)
    row, column = pixel // W, pixel % W
    live = (row < H - 1) & (column < W - 1)
    yy, yx, xy, xx = _cell(field + image * 2 * H * W + pixel, live, H, W)
    tl.store(out + (image * (H - 1) + row) * (W - 1) + column, yy * xx - yx * xy, live)


@triton.jit
def jacobian_gradient_kernel(
    grad: tl.tensor, field: tl.tensor, out: tl.tensor, H: tl.tensor, W: tl.tensor, BLOCK: tl.constexpr
) -> None:
    image, pixel, live = _pixels(H, W, BLOCK)
    row, column = pixel // W, pixel % W
    at = image * 2 * H * W + pixel
    grad_at = grad + (image * (H - 1) + row) * (W - 1) + column

    own = (row < H - 1) & (column < W - 1)
    yy, yx, xy, xx = _cell(field + at, own, H, W)
    g = tl.load(grad_at, own, 0)
    by_row, by_column = g * (xy - xx), g * (yx - yy)

    left = (row < H - 1) & (column > 0)
    yy, yx, xy, xx = _cell(field + at - 1, left, H, W)
    g = tl.load(grad_at - 1, left, 0)
    by_row, by_column = by_row - g * xy, by_column + g * yy

    above = live & (row > 0) & (column < W - 1)
    yy, yx, xy, xx = _cell(field + at - W, above, H, W)
    g = tl.load(grad_at - (W - 1), above, 0)
    tl.store(out + at, by_row + g * xx, live)
    tl.store(out + at + H * W, by_column - g * yx, live)


def _launch(kernel: Any, *tensors: Tensor, **constants: int) -> None:
    """Run ``kernel`` over the grid of the last input, which is always the field."""
    field = tensors[-2]
    batch, _, rows, columns = field.shape
    with torch.cuda.device_of(field):
        kernel[(batch * triton.cdiv(rows * columns, _BLOCK),)](
            *tensors, rows, columns, BLOCK=_BLOCK, **constants
        )


def warp_forward(images: Tensor, field: Tensor, out: Tensor) -> None:
    _launch(warp_forward_kernel, images, field, out, C=images.shape[1])


def warp_field_gradient(grad: Tensor, images: Tensor, field: Tensor, out: Tensor) -> None:
    _launch(warp_field_gradient_kernel, grad, images, field, out, C=images.shape[1])


def warp_image_gradient(grad: Tensor, field: Tensor, out: Tensor) -> None:
    _launch(warp_image_gradient_kernel, grad, field, out.zero_(), C=grad.shape[1])


def jacobian_forward(field: Tensor, out: Tensor) -> None:
    _launch(jacobian_forward_kernel, field, out)


def jacobian_gradient(grad: Tensor, field: Tensor, out: Tensor) -> None:
    _launch(jacobian_gradient_kernel, grad, field, out)
