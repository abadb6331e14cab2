"""Sampling and its two gradients. A program steps through the channels in (PIXELS, CHANNELS) tiles.

``sizes`` is the images' rows and columns, then the samples'. ``line`` is the four numbers of a `Rule`.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from mammo_kernels.spatial.rule import FAR_OUTSIDE, Rule
from mammo_kernels.spatial.triton_backend.blocks import address, launch, program_pixels

_FAR = tl.constexpr(float(FAR_OUTSIDE))
# The flags of a Rule, as the bits of the constant RULE.
_AFFINE, _RELATIVE, _SWAPPED, _NEAREST, _BORDER = (tl.constexpr(1 << bit) for bit in range(5))
_TILE = 512


@triton.jit
def _axis(
    where: tl.tuple,
    place: tl.tuple,
    sizes: tl.tuple,
    line: tl.tuple,
    AXIS: tl.constexpr,
    RULE: tl.constexpr,
    WIDE: tl.constexpr,
) -> tuple:
    """Return the lower neighbour, the fraction of the way to the upper, and whether the border holds it."""
    image, row, column, live = place
    if _AFFINE & RULE:
        m = where[0] + image * where[1] + AXIS * where[2]
        shift = tl.load(m + where[4]) * column + (tl.load(m) * row + tl.load(m + 2 * where[4]))
    else:
        stored = address(where, image, 1 - AXIS if _SWAPPED & RULE else AXIS, row, column, WIDE)
        shift = tl.load(stored, live, 0) * line[AXIS] + line[2 + AXIS]
    shift = tl.where(shift > -_FAR, tl.minimum(shift, _FAR), -_FAR)  # The comparison is false for NaN too.
    whole = tl.floor(shift)
    low, fraction = whole.to(tl.int32), shift - whole
    if _RELATIVE & RULE:
        low += place[1 + AXIS]
    if _NEAREST & RULE:
        low += tl.where(fraction == 0.5, low & 1, (fraction > 0.5).to(tl.int32))
        fraction = tl.zeros_like(fraction)
    size = sizes[AXIS]
    held = (low < 0) | (low >= size - 1) | ((low == 0) & (fraction == 0))
    if _BORDER & RULE:
        low, fraction = tl.minimum(tl.maximum(low, 0), size - 1), tl.where(held, 0, fraction)
    return low, fraction, held


@triton.jit
def _taps(
    where: tl.tuple,
    sizes: tl.tuple,
    line: tl.tuple,
    RULE: tl.constexpr,
    WIDE: tl.constexpr,
    PIXELS: tl.constexpr,
) -> tuple:
    """Return (image, row, column, live) of the program's samples as columns, and `_axis` for both axes."""
    image, row, column, live = program_pixels(sizes[2], sizes[3], PIXELS)
    place = image, row[:, None], column[:, None], live[:, None]
    return (
        place,
        _axis(where, place, sizes, line, 0, RULE, WIDE),
        _axis(where, place, sizes, line, 1, RULE, WIDE),
    )


@triton.jit
def _neighbours(
    images: tl.tuple,
    image: tl.tensor,
    channel: tl.tensor,
    y: tl.tensor,
    x: tl.tensor,
    live: tl.tensor,
    sizes: tl.tuple,
    WIDE: tl.constexpr,
) -> tuple:
    """Return the four neighbours' addresses, row by row, and whether each exists."""
    north, south = live & (y >= 0) & (y < sizes[0]), live & (y >= -1) & (y < sizes[0] - 1)
    west, east = (x >= 0) & (x < sizes[1]), (x >= -1) & (x < sizes[1] - 1)
    at = address(images, image, channel, y, x, WIDE)
    addresses = at, at + images[4], at + images[3], at + images[3] + images[4]
    return addresses, (north & west, north & east, south & west, south & east)


@triton.jit
def _values(at: tl.tuple, exists: tl.tuple, like: tl.tensor) -> tuple:
    nw, ne = tl.load(at[0], exists[0], 0).to(like.dtype), tl.load(at[1], exists[1], 0).to(like.dtype)
    return nw, ne, tl.load(at[2], exists[2], 0).to(like.dtype), tl.load(at[3], exists[3], 0).to(like.dtype)


@triton.jit
def sample_kernel(
    images: tl.tuple,
    where: tl.tuple,
    out: tl.tuple,
    sizes: tl.tuple,
    line: tl.tuple,
    WIDE: tl.constexpr,
    RULE: tl.constexpr,
    C: tl.constexpr,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    place, y, x = _taps(where, sizes, line, RULE, WIDE, PIXELS)
    image, row, column, live = place
    for first in range(0, C, CHANNELS):
        channel = first + tl.arange(0, CHANNELS)[None]
        real = live & (channel < C)
        at, exists = _neighbours(images, image, channel, y[0], x[0], real, sizes, WIDE)
        value, ne, sw, se = _values(at, exists, x[1])
        if not _NEAREST & RULE:
            upper, lower = value + x[1] * (ne - value), sw + x[1] * (se - sw)
            value = upper + y[1] * (lower - upper)
        tl.store(address(out, image, channel, row, column, WIDE), value, real)


@triton.jit
def _store_gradient(
    out: tl.tuple,
    place: tl.tuple,
    slope: tl.tensor,
    held: tl.tensor,
    line: tl.tuple,
    AXIS: tl.constexpr,
    RULE: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    image, row, column, live = place
    slope = tl.sum(slope, 1, keep_dims=True)
    if _BORDER & RULE:
        slope = tl.where(held, 0, slope)
    if _AFFINE & RULE:
        sums = out[0] + image * out[1] + AXIS * out[2] + 3 * (tl.program_id(0) % (out[2] // 3))
        tl.store(sums, tl.sum(slope * row))
        tl.store(sums + 1, tl.sum(slope * column))
        tl.store(sums + 2, tl.sum(slope))
    else:
        stored = address(out, image, 1 - AXIS if _SWAPPED & RULE else AXIS, row, column, WIDE)
        tl.store(stored, slope * line[AXIS], live)


@triton.jit
def sample_gradients_kernel(
    grad: tl.tuple,
    images: tl.tuple,
    where: tl.tuple,
    peaks: tl.tuple,
    by_images: tl.tuple,
    by_where: tl.tuple,
    sizes: tl.tuple,
    line: tl.tuple,
    WIDE: tl.constexpr,
    RULE: tl.constexpr,
    C: tl.constexpr,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
    FOR_IMAGES: tl.constexpr,
    FOR_WHERE: tl.constexpr,
    FIXED_POINT: tl.constexpr,
) -> None:
    """With FIXED_POINT, ``by_images`` holds integers, and a channel's peak counts as that many."""
    place, y, x = _taps(where, sizes, line, RULE, WIDE, PIXELS)
    image, row, column, live = place
    by_row, by_column = tl.zeros((PIXELS, CHANNELS), x[1].dtype), tl.zeros((PIXELS, CHANNELS), x[1].dtype)
    for first in range(0, C, CHANNELS):
        channel = first + tl.arange(0, CHANNELS)[None]
        real = live & (channel < C)
        g = tl.load(address(grad, image, channel, row, column, WIDE), real, 0).to(x[1].dtype)
        if FOR_WHERE:
            at, exists = _neighbours(images, image, channel, y[0], x[0], real, sizes, WIDE)
            nw, ne, sw, se = _values(at, exists, g)
            twist = (se - ne) - (sw - nw)
            by_row += g * (sw - nw + x[1] * twist)
            by_column += g * (ne - nw + y[1] * twist)
        if FOR_IMAGES:
            if FIXED_POINT > 0:
                g = (
                    g
                    / tl.load(peaks[0] + image * peaks[1] + channel * peaks[2], channel < C, 1)
                    * FIXED_POINT
                )
            to, exists = _neighbours(by_images, image, channel, y[0], x[0], real, sizes, WIDE)
            upper, lower = g * (1 - y[1]), g * y[1]
            shares = upper * (1 - x[1]), upper * x[1], lower * (1 - x[1]), lower * x[1]
            for i in tl.static_range(1 if _NEAREST & RULE else 4):
                tl.atomic_add(to[i], shares[i].to(to[i].dtype.element_ty), exists[i], sem="relaxed")
    if FOR_WHERE:
        _store_gradient(by_where, place, by_row, y[2], line, 0, RULE, WIDE)
        _store_gradient(by_where, place, by_column, x[2], line, 1, RULE, WIDE)


def _tile(images: Tensor, samples: Tensor) -> tuple[int, int, int]:
    """Return PIXELS, CHANNELS and the blocks in an image. Small maps get fewer pixels, for more programs."""
    pixels = samples.shape[2] * samples.shape[3]
    most = 32 if images.stride(1) == 1 else 16 if pixels <= 4096 else 2
    channels = min(triton.next_power_of_2(images.shape[1]), most)
    return _TILE // channels, channels, triton.cdiv(pixels, _TILE // channels)


def _launch(
    kernel: Any, tensors: tuple[Tensor, ...], images: Tensor, samples: Tensor, rule: Rule, **constants: Any
) -> None:
    pixels, channels, blocks = _tile(images, samples)
    constants |= {"C": images.shape[1], "PIXELS": pixels, "CHANNELS": channels}
    flags = sum(int(flag) << bit for bit, flag in enumerate(rule[:5]))
    sizes = *images.shape[2:], *samples.shape[2:]
    launch(kernel, len(images) * blocks, tensors, sizes, rule[5:], RULE=flags, **constants)


def sample(images: Tensor, where: Tensor, rule: Rule, out: Tensor) -> None:
    _launch(sample_kernel, (images, where, out), images, out, rule)


def affine_parts(images: Tensor, grad: Tensor) -> int:
    return _tile(images, grad)[2]


def sample_gradients(
    grad: Tensor, images: Tensor, where: Tensor, rule: Rule, by_images: Tensor, by_where: Tensor
) -> None:
    wanted = {"FOR_IMAGES": by_images.numel() > 0, "FOR_WHERE": by_where.numel() > 0}
    if not (wanted["FOR_IMAGES"] and torch.are_deterministic_algorithms_enabled()):
        tensors = grad, images, where, where, by_images.zero_(), by_where
        _launch(sample_gradients_kernel, tensors, images, grad, rule, FIXED_POINT=0.0, **wanted)
        return
    # Integers add up alike in any order. Even if all samples fall on one pixel, their sum fits in 63 bits.
    unit = 2.0 ** (62 - (grad.shape[2] * grad.shape[3]).bit_length())
    peaks = grad.abs().amax((2, 3), keepdim=True).to(where.dtype).clamp(min=torch.finfo(where.dtype).tiny)
    sums = torch.zeros_like(by_images, dtype=torch.int64)
    tensors = grad, images, where, peaks, sums, by_where
    _launch(sample_gradients_kernel, tensors, images, grad, rule, FIXED_POINT=unit, **wanted)
    by_images.copy_(sums).div_(unit).mul_(
        peaks
    )  # A peak that is not finite spoils its channel, as it should.
