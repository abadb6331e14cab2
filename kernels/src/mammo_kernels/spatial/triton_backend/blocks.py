"""How work and tensors reach a kernel.

A program handles a block of consecutive pixels of one image. A ``(B, C, H, W)`` tensor travels as a "view":
the tuple of its pointer and its four strides. The constant ``WIDE`` says that offsets within an image need
64 bits.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

_NARROW_OFFSETS = 2**31


class Pixels(NamedTuple):
    """A program's image, its pixels' rows and columns, and which of them exist: a last block has spares."""

    image: tl.tensor
    row: tl.tensor
    column: tl.tensor
    live: tl.tensor


@triton.jit
def program_pixels(size: tl.tuple, PIXELS: tl.constexpr) -> Pixels:
    """Return this program's block of ``PIXELS`` pixels, on a grid whose ``size`` is (rows, columns)."""
    rows, columns = size
    blocks = tl.cdiv(rows * columns, PIXELS)
    block = tl.program_id(0) % blocks
    pixel = block * PIXELS + tl.arange(0, PIXELS)
    image = (tl.program_id(0) // blocks).to(tl.int64)
    return Pixels(image, pixel // columns, pixel % columns, pixel < rows * columns)


@triton.jit
def address(
    view: tl.tuple,
    image: tl.tensor,
    channel: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    WIDE: tl.constexpr,
) -> tl.tensor:
    """Return pointers to ``view[image, channel, row, column]``. The indices broadcast, and are unchecked."""
    pointer, image_stride, channel_stride, row_stride, column_stride = view
    if WIDE:
        channel = tl.cast(channel, tl.int64)
        row = row.to(tl.int64)
        column = column.to(tl.int64)
    start = pointer + image * image_stride
    return start + (channel * channel_stride + (row * row_stride + column * column_stride))


def _reach(tensor: Tensor) -> int:
    """Return a bound on the offsets within one image of a ``(B, C, H, W)`` tensor, in elements."""
    _, channels, rows, columns = tensor.shape
    _, channel_stride, row_stride, column_stride = tensor.stride()
    return channels * channel_stride + rows * row_stride + columns * column_stride


def launch(kernel: Any, programs: int, tensors: tuple[Tensor, ...], *numbers: Any, **constants: Any) -> None:
    """Run ``kernel(*views, *numbers, WIDE=…, **constants)`` on the device of the first tensor.

    ``programs`` is the number to start, along one axis. ``tensors`` must all be 4-D, and become the views.
    """
    views = [(tensor, *tensor.stride()) for tensor in tensors]
    is_wide = max(map(_reach, tensors)) >= _NARROW_OFFSETS  # Only if need be: it costs registers.
    with torch.cuda.device_of(tensors[0]):
        kernel[(programs,)](*views, *numbers, WIDE=is_wide, **constants)
