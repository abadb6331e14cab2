"""Window attention. A program takes one head through a few windows, each padded to 32 tokens."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from mammo_kernels.spatial.rule import HEAD_WIDTH, MAX_TOKENS

_HEAD, _PADDED, _WINDOWS_IN_PART = tl.constexpr(HEAD_WIDTH), tl.constexpr(MAX_TOKENS), tl.constexpr(8)
_SCALE = tl.constexpr(HEAD_WIDTH**-0.5)


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor, like: tl.tensor) -> tl.tensor:
    """Multiply in the dtype of ``like``. Triton has no matrix product for float64 on every card."""
    if like.dtype == tl.float64:
        product = tl.sum(a[:, :, None] * b[None], 1)
    else:
        product = tl.dot(a.to(like.dtype), b.to(like.dtype), input_precision="ieee")
    return product


@triton.jit
def _window(
    qkv: tl.tensor,
    bias: tl.tensor,
    zones: tl.tensor,
    windows: tl.tensor,
    step: tl.tensor,
    TOKENS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> tuple:
    """Return the head's offsets in ``qkv`` and in the result, which rows exist, q, k, v and the weights."""
    window, head = tl.program_id(0).to(tl.int64) * _WINDOWS_IN_PART + step, tl.program_id(1)
    token, channel = tl.arange(0, _PADDED), head * _HEAD + tl.arange(0, _HEAD)[None]
    exists = (token < TOKENS) & (tl.full((_PADDED,), 0, tl.int64) + window < windows)
    row, live = window * TOKENS + token[:, None], exists[:, None]
    at = row * 3 * WIDTH + channel
    q, k = tl.load(qkv + at, live, 0), tl.load(qkv + at + WIDTH, live, 0)
    zone = tl.load(zones + window * TOKENS + token, exists, 0)
    real = token[None] < TOKENS
    added = tl.load(bias + (head * TOKENS + token[:, None]) * TOKENS + token[None], live & real, 0)
    scores = _dot(q, tl.trans(k), q) * _SCALE + added - tl.where(zone[:, None] != zone[None], 100, 0)
    scores = tl.where(real, scores, float("-inf"))
    weights = tl.exp(scores - tl.max(scores, 1, keep_dims=True))
    weights = weights / tl.sum(weights, 1, keep_dims=True)
    return at, row * WIDTH + channel, live, q, k, tl.load(qkv + at + 2 * WIDTH, live, 0), weights


@triton.jit
def attention_kernel(
    qkv: tl.tensor,
    bias: tl.tensor,
    zones: tl.tensor,
    out: tl.tensor,
    windows: tl.tensor,
    TOKENS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    for step in range(_WINDOWS_IN_PART):
        _at, mixed_at, live, _q, _k, v, weights = _window(qkv, bias, zones, windows, step, TOKENS, WIDTH)
        tl.store(out + mixed_at, _dot(weights, v, v), live)


@triton.jit
def attention_gradients_kernel(
    qkv: tl.tensor,
    bias: tl.tensor,
    zones: tl.tensor,
    grad: tl.tensor,
    by_qkv: tl.tensor,
    by_bias: tl.tensor,
    windows: tl.tensor,
    TOKENS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> None:
    total = tl.zeros((_PADDED, _PADDED), by_bias.dtype.element_ty)
    for step in range(_WINDOWS_IN_PART):
        at, mixed_at, live, q, k, v, weights = _window(qkv, bias, zones, windows, step, TOKENS, WIDTH)
        g = tl.load(grad + mixed_at, live, 0)
        by_weight = _dot(g, tl.trans(v), v)
        by_score = weights * (by_weight - tl.sum(by_weight * weights, 1, keep_dims=True))
        total += by_score
        tl.store(by_qkv + at, _dot(by_score, k, v) * _SCALE, live)
        tl.store(by_qkv + at + WIDTH, _dot(tl.trans(by_score), q, v) * _SCALE, live)
        tl.store(by_qkv + at + 2 * WIDTH, _dot(tl.trans(weights), g, v), live)
    token, part = tl.arange(0, _PADDED), tl.program_id(0).to(tl.int64) * (WIDTH // _HEAD) + tl.program_id(1)
    tl.store(by_bias + (part * _PADDED + token[:, None]) * _PADDED + token[None], total)


def _grid(qkv: Tensor, bias: Tensor) -> tuple[int, int]:
    return triton.cdiv(len(qkv), _WINDOWS_IN_PART.value), len(bias)


def _launch(kernel: Any, qkv: Tensor, bias: Tensor, *tensors: Tensor) -> None:
    windows, tokens, channels = qkv.shape
    with torch.cuda.device_of(qkv):
        # Left to itself, the assembler spills a few registers to fit one more block on a multiprocessor.
        kernel[_grid(qkv, bias)](
            qkv, bias, *tensors, windows, TOKENS=tokens, WIDTH=channels // 3, maxnreg=255
        )


def attention(qkv: Tensor, bias: Tensor, zones: Tensor, out: Tensor) -> None:
    _launch(attention_kernel, qkv, bias, zones, out)


def attention_gradients(grad: Tensor, qkv: Tensor, bias: Tensor, zones: Tensor, by_qkv: Tensor) -> Tensor:
    parts = bias.new_empty(*_grid(qkv, bias), MAX_TOKENS, MAX_TOKENS)
    _launch(attention_gradients_kernel, qkv, bias, zones, grad, by_qkv, parts)
    return parts
