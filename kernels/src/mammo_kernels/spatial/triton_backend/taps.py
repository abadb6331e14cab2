"""Where a program's samples read the image: the parts that sampling and its gradients share.

Tensors are views (see `blocks`). Sizes, ``scales`` and ``offsets`` are (row, column) pairs, and ``AXIS`` is 0
for rows. The constant ``RULE`` has a bit for each flag of a `Rule`. That class describes ``where``, and
supplies ``scales`` and ``offsets``. ``image_size`` is that of the images that are read, and ``sample_size``
that of the output.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from mammo_kernels.spatial.rule import FAR_OUTSIDE, Rule
from mammo_kernels.spatial.triton_backend.blocks import Pixels, address, program_pixels

AFFINE = tl.constexpr(1)
RELATIVE = tl.constexpr(2)
SWAPPED = tl.constexpr(4)
NEAREST = tl.constexpr(8)
BORDER = tl.constexpr(16)
_FAR = tl.constexpr(float(FAR_OUTSIDE))


class Tap(NamedTuple):
    """Along one axis, samples lie ``fraction`` of the way from pixel ``low`` to the next.

    ``is_held`` marks those that a repeated border would keep from moving.
    """

    low: tl.tensor
    fraction: tl.tensor
    is_held: tl.tensor


class Corners(NamedTuple):
    """Something of each sample's four neighbours, by the points of the compass."""

    nw: tl.tensor
    ne: tl.tensor
    sw: tl.tensor
    se: tl.tensor


def rule_bits(rule: Rule) -> int:
    """Return the constant ``RULE``."""
    flags = [
        (AFFINE, rule.affine),
        (RELATIVE, rule.relative),
        (SWAPPED, rule.swapped),
        (NEAREST, rule.nearest),
        (BORDER, rule.border),
    ]
    return sum(bit.value for bit, is_set in flags if is_set)


@triton.jit
def sample_pixels(sample_size: tl.tuple, PIXELS: tl.constexpr) -> Pixels:
    """Return this program's output pixels as ``(PIXELS, 1)``, to broadcast against channels."""
    image, row, column, live = program_pixels(sample_size, PIXELS)
    return Pixels(image, row[:, None], column[:, None], live[:, None])


@triton.jit
def position_address(
    where: tl.tuple, pixels: Pixels, AXIS: tl.constexpr, RULE: tl.constexpr, WIDE: tl.constexpr
) -> tl.tensor:
    """Return pointers to the pixels' positions along one axis, in a ``(B, 2, rows, columns)`` view."""
    CHANNEL: tl.constexpr = 1 - AXIS if SWAPPED & RULE else AXIS
    return address(where, pixels.image, CHANNEL, pixels.row, pixels.column, WIDE)


@triton.jit
def find_tap(
    where: tl.tuple,
    pixels: Pixels,
    image_size: tl.tuple,
    scales: tl.tuple,
    offsets: tl.tuple,
    AXIS: tl.constexpr,
    RULE: tl.constexpr,
    WIDE: tl.constexpr,
) -> Tap:
    """Return where the `sample_pixels` read the image along one axis.

    Each field is ``(PIXELS, 1)``. ``low`` is int32, and may lie outside the image unless ``BORDER`` is set.
    With ``NEAREST`` it is the nearest pixel, and ``fraction`` is 0.
    """
    if AFFINE & RULE:
        pointer, image_stride, axis_stride, _, entry_stride = where
        matrix_row = pointer + pixels.image * image_stride + AXIS * axis_stride
        from_column = tl.load(matrix_row + entry_stride) * pixels.column
        from_row = tl.load(matrix_row) * pixels.row
        shift = from_column + (from_row + tl.load(matrix_row + 2 * entry_stride))
    else:
        position = tl.load(position_address(where, pixels, AXIS, RULE, WIDE), pixels.live, 0)
        shift = position * scales[AXIS] + offsets[AXIS]
    shift = tl.where(shift > -_FAR, tl.minimum(shift, _FAR), -_FAR)  # The comparison is false for NaN too.
    # Splitting before the output pixel is added keeps the fraction exact far from the origin.
    whole = tl.floor(shift)
    low = whole.to(tl.int32)
    fraction = shift - whole
    if RELATIVE & RULE:
        low += pixels.row if AXIS == 0 else pixels.column
    if NEAREST & RULE:
        low += tl.where(fraction == 0.5, low & 1, (fraction > 0.5).to(tl.int32))  # A tie goes to the even.
        fraction = tl.zeros_like(fraction)
    size = image_size[AXIS]
    is_held = (low < 0) | (low >= size - 1) | ((low == 0) & (fraction == 0))
    if BORDER & RULE:
        low = tl.minimum(tl.maximum(low, 0), size - 1)
        fraction = tl.where(is_held, 0, fraction)
    return Tap(low, fraction, is_held)


@triton.jit
def neighbours(
    images: tl.tuple,
    image: tl.tensor,
    channel: tl.tensor,
    top: tl.tensor,
    left: tl.tensor,
    live: tl.tensor,
    image_size: tl.tuple,
    WIDE: tl.constexpr,
) -> tuple[Corners, Corners]:
    """Return pointers to the 2×2 pixels from (top, left), and which are ``live`` and inside the image.

    ``images`` is a ``(B, C, H, W)`` view, and ``image`` an index into B. The indices and ``live`` broadcast,
    as to ``(PIXELS, CHANNELS)``. Use a pointer only where its mask is true.
    """
    rows, columns = image_size
    _, _, _, row_stride, column_stride = images
    north = live & (top >= 0) & (top < rows)
    south = live & (top >= -1) & (top < rows - 1)
    west = (left >= 0) & (left < columns)
    east = (left >= -1) & (left < columns - 1)
    nw = address(images, image, channel, top, left, WIDE)
    pointers = Corners(nw, nw + column_stride, nw + row_stride, nw + row_stride + column_stride)
    return pointers, Corners(north & west, north & east, south & west, south & east)


@triton.jit
def load_corners(pointers: Corners, exists: Corners, like: tl.tensor) -> Corners:
    """Return the values of `neighbours` in the dtype of ``like``, and zero where there is none."""
    return Corners(
        tl.load(pointers.nw, exists.nw, 0).to(like.dtype),
        tl.load(pointers.ne, exists.ne, 0).to(like.dtype),
        tl.load(pointers.sw, exists.sw, 0).to(like.dtype),
        tl.load(pointers.se, exists.se, 0).to(like.dtype),
    )
