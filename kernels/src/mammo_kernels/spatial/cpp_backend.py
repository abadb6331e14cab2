"""The C++ kernels, on as many threads as torch uses. `backends.Kernels` describes the functions.

They take ``(B, C, H, W)`` tensors in two layouts: planar, with adjacent columns, or channels-last. Any other
is copied.
"""

from importlib import import_module
from math import ceil

import torch
from torch import Tensor

from mammo_kernels.spatial.rule import MAX_TOKENS, Rule, Weights

_HAS_AVX2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
native = import_module("mammo_kernels._native_avx2" if _HAS_AVX2 else "mammo_kernels._native")

_MAX_PLANE = 2**31  # Offsets within one plane have 32 bits.


def _is_channels_last(maps: Tensor) -> bool:
    """Return whether channels are adjacent. With one channel or one column, maps count as planar."""
    return maps.stride(1) == 1 and maps.stride(3) > 1 and maps.shape[1] > 1 and maps.shape[3] > 1


def _planar(maps: Tensor) -> Tensor:
    """Return the maps with adjacent columns, copied only if need be."""
    is_usable = maps.stride(3) == 1 and maps.stride(2) * maps.shape[2] < _MAX_PLANE
    return maps if is_usable else maps.contiguous()


def _laid_out(maps: Tensor, channels_last: bool) -> Tensor:
    """Return the maps in that layout and in a dtype that has kernels, copied only if need be.

    The layout is planar unless ``channels_last``. Float16 becomes float32.
    """
    if maps.dtype == torch.float16:  # CPUs gain nothing from it, so it has no kernels of its own.
        maps = maps.float()
    if not channels_last:
        return _planar(maps)
    return maps if _is_channels_last(maps) else maps.contiguous(memory_format=torch.channels_last)


def _gapless(maps: Tensor) -> Tensor:
    """Return the maps with no gap between rows, since arrays on the output grid are read by pixel number."""
    rows, columns = maps.shape[2:]
    row_stride, column_stride = maps.stride()[2:]
    row_length = columns * column_stride if columns > 1 else 1
    if rows == 1 or row_stride == row_length:
        return maps
    layout = torch.channels_last if _is_channels_last(maps) else torch.contiguous_format
    return maps.contiguous(memory_format=layout)


def sample(images: Tensor, where: Tensor, rule: Rule, out: Tensor) -> None:
    """Fill ``out``, ``(B, C, rows, columns)``, from the ``(B, C, H, W)`` images, as the `Rule` says.

    ``where`` is ``(B, 2, rows, columns)``, or ``(B, 2, 1, 3)`` if ``rule.affine``. It says where each output
    pixel reads its image.
    """
    images = _laid_out(images, _is_channels_last(out))
    where = _gapless(where)
    if images.dtype == out.dtype:
        native.sample(images, where, rule, out, torch.get_num_threads())
    else:  # Float16 images have become float32.
        wide_out = torch.empty_like(out, dtype=images.dtype)
        native.sample(images, where, rule, wide_out, torch.get_num_threads())
        out.copy_(wide_out)


def affine_parts(images: Tensor, grad: Tensor) -> int:
    """Return the number of partial sums in an affine map's gradient: one for each tile of ``grad``."""
    return ceil(grad.shape[2] * grad.shape[3] / native.TILE)


def sample_gradients(
    grad: Tensor, images: Tensor, where: Tensor, rule: Rule, by_images: Tensor, by_where: Tensor
) -> None:
    """Fill the gradients of `sample` that are not empty. An affine ``by_where`` gets partial sums.

    ``grad`` has the shape of that function's ``out``. ``by_images`` and ``by_where`` have the shapes of
    ``images`` and ``where``, but partial sums are ``(B, 2, parts, 3)``, with ``parts`` from `affine_parts`.
    """
    channels_last = _is_channels_last(images) and grad.shape[3] > 1
    grad = _gapless(_laid_out(grad, channels_last))
    if by_where.numel():  # Only this gradient reads the images.
        images = _laid_out(images, channels_last)
    native.sample_gradients(grad, images, _gapless(where), rule, by_images, by_where, torch.get_num_threads())


def determinants(field: Tensor, out: Tensor) -> None:
    """Fill ``out``, ``(B, 1, H-1, W-1)``, with det(I + ∇field)."""
    native.determinants(_planar(field), out, torch.get_num_threads())


def determinants_gradient(grad: Tensor, field: Tensor, by_field: Tensor) -> None:
    """Fill ``by_field``, ``(B, 2, H, W)``, given ``grad`` as ``(B, 1, H-1, W-1)``."""
    native.determinants_gradient(_planar(grad), _planar(field), by_field, torch.get_num_threads())


def penalty(field: Tensor, weights: Weights) -> Tensor:
    """Return ``(B, H)``: each row's share of the penalty of a ``(B, 2, H, W)`` field."""
    out = field.new_empty(len(field), 1, field.shape[2], 1)
    native.penalty(_planar(field), weights, out, torch.get_num_threads())
    return out.flatten(1)


def penalty_gradient(grad: Tensor, field: Tensor, weights: Weights, by_field: Tensor) -> None:
    """Fill ``by_field``, ``(B, 2, H, W)``, given ``grad`` as ``(B, 1, 1, 1)``."""
    native.penalty_gradient(_planar(grad), _planar(field), weights, by_field, torch.get_num_threads())


def attention(qkv: Tensor, bias: Tensor, zones: Tensor, out: Tensor) -> None:
    """Fill ``out`` with the result of `window_attention`, for contiguous tensors and int32 zones."""
    native.attention(qkv[:, None], bias[:, None], zones[:, None, None], out[:, None], torch.get_num_threads())


def attention_gradients(grad: Tensor, qkv: Tensor, bias: Tensor, zones: Tensor, by_qkv: Tensor) -> Tensor:
    """Fill ``by_qkv``, and return ``(parts, heads, 32, 32)`` partial sums of the bias's gradient.

    The inputs are as for `attention`, and ``grad`` is contiguous, in the shape of its result.
    """
    parts = ceil(len(qkv) / native.WINDOWS_IN_PART)
    by_bias = bias.new_zeros(parts, len(bias), MAX_TOKENS, MAX_TOKENS)
    native.attention_gradients(
        grad[:, None],
        qkv[:, None],
        bias[:, None],
        zones[:, None, None],
        by_qkv[:, None],
        by_bias,
        torch.get_num_threads(),
    )
    return by_bias
