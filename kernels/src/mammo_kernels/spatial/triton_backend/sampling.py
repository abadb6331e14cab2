"""Sampling and its two gradients. A program steps through the C channels in (PIXELS, CHANNELS) tiles.

`taps` explains the arguments that the kernels share. ``by_x`` is the gradient with respect to ``x``.
``images`` is a ``(B, C, H, W)`` view. ``out`` and ``grad``, its gradient, are ``(B, C, rows, columns)``
views.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from mammo_kernels.spatial.rule import Rule
from mammo_kernels.spatial.triton_backend.blocks import Pixels, address, launch
from mammo_kernels.spatial.triton_backend.taps import (
    AFFINE,
    BORDER,
    NEAREST,
    find_tap,
    load_corners,
    neighbours,
    position_address,
    rule_bits,
    sample_pixels,
)

_TILE_VALUES = 512
_SMALL_MAP_PIXELS = 4096
_FIXED_POINT_BITS = 62  # With a sign and a bit to spare, a sum fits in int64.


@triton.jit
def sample_kernel(
    images: tl.tuple,
    where: tl.tuple,
    out: tl.tuple,
    image_size: tl.tuple,
    sample_size: tl.tuple,
    scales: tl.tuple,
    offsets: tl.tuple,
    WIDE: tl.constexpr,
    RULE: tl.constexpr,
    C: tl.constexpr,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
) -> None:
    """Write every channel of one block of samples to ``out``."""
    pixels = sample_pixels(sample_size, PIXELS)
    y = find_tap(where, pixels, image_size, scales, offsets, 0, RULE, WIDE)
    x = find_tap(where, pixels, image_size, scales, offsets, 1, RULE, WIDE)
    for first in range(0, C, CHANNELS):
        channel = first + tl.arange(0, CHANNELS)[None]
        live = pixels.live & (channel < C)
        pointers, exists = neighbours(images, pixels.image, channel, y.low, x.low, live, image_size, WIDE)
        nw, ne, sw, se = load_corners(pointers, exists, x.fraction)
        if NEAREST & RULE:
            value = nw
        else:
            upper = nw + x.fraction * (ne - nw)
            lower = sw + x.fraction * (se - sw)
            value = upper + y.fraction * (lower - upper)
        tl.store(address(out, pixels.image, channel, pixels.row, pixels.column, WIDE), value, live)


@triton.jit
def _store_position_gradient(
    by_where: tl.tuple,
    pixels: Pixels,
    channel_slopes: tl.tensor,
    is_held: tl.tensor,
    scales: tl.tuple,
    AXIS: tl.constexpr,
    RULE: tl.constexpr,
    WIDE: tl.constexpr,
) -> None:
    """Sum the ``(PIXELS, CHANNELS)`` gradients by one axis's shift, and write them to ``by_where``.

    For an affine map that is dense ``(B, 2, blocks, 3)``, and gets this block's three sums. Otherwise it has
    the shape of ``where``. ``is_held`` is that of this axis's `Tap`.
    """
    slope = tl.sum(channel_slopes, 1, keep_dims=True)
    if BORDER & RULE:
        slope = tl.where(is_held, 0, slope)
    if AFFINE & RULE:
        pointer, image_stride, axis_stride, _, _ = by_where
        blocks = axis_stride // 3
        block = tl.program_id(0) % blocks
        sums = pointer + pixels.image * image_stride + AXIS * axis_stride + 3 * block
        tl.store(sums, tl.sum(slope * pixels.row))
        tl.store(sums + 1, tl.sum(slope * pixels.column))
        tl.store(sums + 2, tl.sum(slope))
    else:
        tl.store(position_address(by_where, pixels, AXIS, RULE, WIDE), slope * scales[AXIS], pixels.live)


@triton.jit
def sample_gradients_kernel(
    grad: tl.tuple,
    images: tl.tuple,
    where: tl.tuple,
    peaks: tl.tuple,
    by_images: tl.tuple,
    by_where: tl.tuple,
    image_size: tl.tuple,
    sample_size: tl.tuple,
    scales: tl.tuple,
    offsets: tl.tuple,
    WIDE: tl.constexpr,
    RULE: tl.constexpr,
    C: tl.constexpr,
    PIXELS: tl.constexpr,
    CHANNELS: tl.constexpr,
    FOR_IMAGES: tl.constexpr,
    FOR_WHERE: tl.constexpr,
    FIXED_POINT: tl.constexpr,
) -> None:
    """Add one block of samples to ``by_images`` if FOR_IMAGES, and write their ``by_where`` if FOR_WHERE.

    If FIXED_POINT is above 0, ``by_images`` holds integers, and a channel's entry in the ``(B, C, 1, 1)``
    ``peaks`` counts as that many. Otherwise ``peaks`` is not read.
    """
    pixels = sample_pixels(sample_size, PIXELS)
    image = pixels.image
    y = find_tap(where, pixels, image_size, scales, offsets, 0, RULE, WIDE)
    x = find_tap(where, pixels, image_size, scales, offsets, 1, RULE, WIDE)
    by_row = tl.zeros((PIXELS, CHANNELS), x.fraction.dtype)
    by_column = tl.zeros((PIXELS, CHANNELS), x.fraction.dtype)
    for first in range(0, C, CHANNELS):
        channel = first + tl.arange(0, CHANNELS)[None]
        live = pixels.live & (channel < C)
        upstream = tl.load(address(grad, image, channel, pixels.row, pixels.column, WIDE), live, 0)
        upstream = upstream.to(x.fraction.dtype)
        if FOR_WHERE:
            sources, exists = neighbours(images, image, channel, y.low, x.low, live, image_size, WIDE)
            nw, ne, sw, se = load_corners(sources, exists, upstream)
            twist = (se - ne) - (sw - nw)
            by_row += upstream * (sw - nw + x.fraction * twist)
            by_column += upstream * (ne - nw + y.fraction * twist)
        if FOR_IMAGES:
            if FIXED_POINT > 0:
                peaks_pointer, image_stride, channel_stride, _, _ = peaks
                peak_at = peaks_pointer + image * image_stride + channel * channel_stride
                upstream = upstream / tl.load(peak_at, channel < C, 1) * FIXED_POINT
            targets, exists = neighbours(by_images, image, channel, y.low, x.low, live, image_size, WIDE)
            upper = upstream * (1 - y.fraction)
            lower = upstream * y.fraction
            shares = (
                upper * (1 - x.fraction),
                upper * x.fraction,
                lower * (1 - x.fraction),
                lower * x.fraction,
            )
            for corner in tl.static_range(1 if NEAREST & RULE else 4):
                share = shares[corner].to(targets[corner].dtype.element_ty)
                tl.atomic_add(targets[corner], share, exists[corner], sem="relaxed")
    if FOR_WHERE:
        _store_position_gradient(by_where, pixels, by_row, y.is_held, scales, 0, RULE, WIDE)
        _store_position_gradient(by_where, pixels, by_column, x.is_held, scales, 1, RULE, WIDE)


class _Tiling(NamedTuple):
    """The pixels and channels of a tile, and the number of programs for each image."""

    pixels: int
    channels: int
    blocks: int


def _tiling(images: Tensor, samples: Tensor) -> _Tiling:
    """Choose the tiles for ``(B, C, H, W)`` images and ``(B, C, rows, columns)`` samples."""
    n_samples = samples.shape[2] * samples.shape[3]
    if images.stride(1) == 1:  # Adjacent channels load together.
        most_channels = 32
    elif n_samples <= _SMALL_MAP_PIXELS:  # Fewer pixels in a tile make more programs.
        most_channels = 16
    else:
        most_channels = 2
    channels = min(triton.next_power_of_2(images.shape[1]), most_channels)
    pixels = _TILE_VALUES // channels
    return _Tiling(pixels, channels, blocks=triton.cdiv(n_samples, pixels))


def _launch(
    kernel: Any, tensors: tuple[Tensor, ...], images: Tensor, samples: Tensor, rule: Rule, **constants: Any
) -> None:
    """Run either kernel on ``tensors``. ``images`` and ``samples`` only give the sizes and the layout.

    ``tensors`` is the kernel's views in order. ``constants`` is those that only this kernel takes.
    """
    tiling = _tiling(images, samples)
    launch(
        kernel,
        len(images) * tiling.blocks,
        tensors,
        tuple(images.shape[2:]),
        tuple(samples.shape[2:]),
        (rule.row_scale, rule.column_scale),
        (rule.row_offset, rule.column_offset),
        RULE=rule_bits(rule),
        C=images.shape[1],
        PIXELS=tiling.pixels,
        CHANNELS=tiling.channels,
        **constants,
    )


def sample(images: Tensor, where: Tensor, rule: Rule, out: Tensor) -> None:
    """Fill ``out``, ``(B, C, rows, columns)``, from the ``(B, C, H, W)`` images, as the `Rule` says.

    ``where`` is ``(B, 2, rows, columns)``, or ``(B, 2, 1, 3)`` if ``rule.affine``. It says where each output
    pixel reads its image.
    """
    _launch(sample_kernel, (images, where, out), images, out, rule)


def affine_parts(images: Tensor, grad: Tensor) -> int:
    """Return the number of partial sums in an affine map's gradient: one for each block of ``grad``."""
    return _tiling(images, grad).blocks


def sample_gradients(
    grad: Tensor, images: Tensor, where: Tensor, rule: Rule, by_images: Tensor, by_where: Tensor
) -> None:
    """Fill the gradients of `sample` that are not empty. An affine ``by_where`` gets partial sums.

    ``grad`` has the shape of that function's ``out``. ``by_images`` and ``by_where`` have the shapes of
    ``images`` and ``where``, but partial sums are ``(B, 2, parts, 3)``, with ``parts`` from `affine_parts`.
    """
    for_images = by_images.numel() > 0
    wanted = {"FOR_IMAGES": for_images, "FOR_WHERE": by_where.numel() > 0}
    if not (for_images and torch.are_deterministic_algorithms_enabled()):
        by_images.zero_()
        unused_peaks = where
        tensors = (grad, images, where, unused_peaks, by_images, by_where)
        _launch(sample_gradients_kernel, tensors, images, grad, rule, FIXED_POINT=0.0, **wanted)
        return
    # Integers add up alike in any order. Even if all samples fall on one pixel, their sum fits.
    n_samples = grad.shape[2] * grad.shape[3]
    units_in_peak = 2.0 ** (_FIXED_POINT_BITS - n_samples.bit_length())
    peaks = grad.abs().amax((2, 3), keepdim=True).to(where.dtype)
    peaks = peaks.clamp(min=torch.finfo(where.dtype).tiny)
    sums = torch.zeros_like(by_images, dtype=torch.int64)
    tensors = (grad, images, where, peaks, sums, by_where)
    _launch(sample_gradients_kernel, tensors, images, grad, rule, FIXED_POINT=units_in_peak, **wanted)
    # A peak that is not finite spoils its channel, as it should.
    by_images.copy_(sums).div_(units_in_peak).mul_(peaks)
