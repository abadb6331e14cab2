"""The C++ kernels, on as many threads as torch uses. They take two layouts; any other is copied."""

from importlib import import_module
from math import ceil

import torch
from torch import Tensor

from mammo_kernels.spatial.rule import MAX_TOKENS, Rule

_AVX2 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
native = import_module(f"mammo_kernels._native{'_avx2' * _AVX2}")


def _is_channels_last(maps: Tensor) -> bool:
    return maps.stride(1) == 1 and maps.stride(3) > 1 and maps.shape[1] > 1 and maps.shape[3] > 1


def _planar(maps: Tensor) -> Tensor:
    usable = maps.stride(3) == 1 and maps.stride(2) * maps.shape[2] < 2**31
    return maps if usable else maps.contiguous()


def _laid_out(maps: Tensor, channels_last: bool) -> Tensor:
    if maps.dtype == torch.float16:  # CPUs gain nothing from it, so it has no kernels of its own.
        maps = maps.float()
    if not channels_last:
        return _planar(maps)
    return maps if _is_channels_last(maps) else maps.contiguous(memory_format=torch.channels_last)


def _gapless(maps: Tensor) -> Tensor:
    """Arrays on the output grid are read by pixel number, so their rows must follow one another."""
    (_, _, rows, columns), (_, _, by_row, by_column) = maps.shape, maps.stride()
    if rows == 1 or by_row == (columns * by_column if columns > 1 else 1):
        return maps
    return (
        maps.contiguous(memory_format=torch.channels_last) if _is_channels_last(maps) else maps.contiguous()
    )


def sample(images: Tensor, where: Tensor, rule: Rule, out: Tensor) -> None:
    images = _laid_out(images, _is_channels_last(out))
    samples = out if out.dtype == images.dtype else torch.empty_like(out, dtype=images.dtype)
    native.sample(images, _gapless(where), rule, samples, torch.get_num_threads())
    if samples is not out:
        out.copy_(samples)


def affine_parts(images: Tensor, grad: Tensor) -> int:
    return ceil(grad.shape[2] * grad.shape[3] / native.TILE)


def sample_gradients(
    grad: Tensor, images: Tensor, where: Tensor, rule: Rule, by_images: Tensor, by_where: Tensor
) -> None:
    channels_last = _is_channels_last(images) and grad.shape[3] > 1
    grad = _gapless(_laid_out(grad, channels_last))
    images = _laid_out(images, channels_last) if by_where.numel() else images
    native.sample_gradients(grad, images, _gapless(where), rule, by_images, by_where, torch.get_num_threads())


def determinants(field: Tensor, out: Tensor) -> None:
    native.determinants(_planar(field), out, torch.get_num_threads())


def penalty(field: Tensor, weights: tuple[float, ...]) -> Tensor:
    out = field.new_empty(len(field), 1, field.shape[2], 1)
    native.penalty(_planar(field), weights, out, torch.get_num_threads())
    return out.flatten(1)


def field_gradient(grad: Tensor, field: Tensor, weights: tuple[float, ...], out: Tensor) -> None:
    native.field_gradient(_planar(grad), _planar(field), weights, out, torch.get_num_threads())


def attention(qkv: Tensor, bias: Tensor, zones: Tensor, out: Tensor) -> None:
    native.attention(qkv[:, None], bias[:, None], zones[:, None, None], out[:, None], torch.get_num_threads())


def attention_gradients(grad: Tensor, qkv: Tensor, bias: Tensor, zones: Tensor, by_qkv: Tensor) -> Tensor:
    parts = bias.new_zeros(ceil(len(qkv) / native.WINDOWS_IN_PART), len(bias), MAX_TOKENS, MAX_TOKENS)
    views = (tensor[:, None] for tensor in (grad, qkv, bias, zones[:, None], by_qkv))
    native.attention_gradients(*views, parts, torch.get_num_threads())
    return parts
