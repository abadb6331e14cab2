"""A program handles consecutive pixels of one image. A tensor travels as (pointer, four strides)."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor


@triton.jit
def program_pixels(rows: tl.tensor, columns: tl.tensor, PIXELS: tl.constexpr) -> tuple:
    """Return the image, and each pixel's row, column and whether it exists."""
    blocks = tl.cdiv(rows * columns, PIXELS)
    block = tl.program_id(0) % blocks
    pixel = block * PIXELS + tl.arange(0, PIXELS)
    image = (tl.program_id(0) // blocks).to(tl.int64)
    return image, pixel // columns, pixel % columns, pixel < rows * columns


@triton.jit
def address(
    view: tl.tuple,
    image: tl.tensor,
    channel: tl.tensor,
    row: tl.tensor,
    column: tl.tensor,
    WIDE: tl.constexpr,
) -> tl.tensor:
    if WIDE:
        channel, row, column = tl.cast(channel, tl.int64), row.to(tl.int64), column.to(tl.int64)
    return view[0] + image * view[1] + (channel * view[2] + (row * view[3] + column * view[4]))


def _reach(tensor: Tensor) -> int:
    (_, channels, rows, columns), (_, by_channel, by_row, by_column) = tensor.shape, tensor.stride()
    return channels * by_channel + rows * by_row + columns * by_column


def launch(kernel: Any, programs: int, tensors: tuple[Tensor, ...], *numbers: Any, **constants: Any) -> None:
    """Offsets within an image have 64 bits only where a tensor needs them: they cost registers."""
    views = [(tensor, *tensor.stride()) for tensor in tensors]
    with torch.cuda.device_of(tensors[0]):
        kernel[(programs,)](*views, *numbers, WIDE=max(map(_reach, tensors)) >= 2**31, **constants)
