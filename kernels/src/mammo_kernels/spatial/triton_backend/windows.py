"""Window attention. A program takes one head through a few windows, each padded to 32 tokens.

The kernels get pointers to the contiguous tensors of `window_attention`. ``WIDTH`` is the channels of all
heads together, and ``by_x`` the gradient with respect to ``x``. ``windows`` is the number of windows, and
``TOKENS`` the number in each before padding.
"""

from typing import Any, NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from mammo_kernels.spatial.rule import HEAD_WIDTH, MAX_TOKENS, ZONE_PENALTY

_HEAD = tl.constexpr(HEAD_WIDTH)
_PADDED = tl.constexpr(MAX_TOKENS)
_SCALE = tl.constexpr(HEAD_WIDTH**-0.5)
_ZONE_PENALTY = tl.constexpr(ZONE_PENALTY)
_WINDOWS_IN_PART = tl.constexpr(8)
# Left to itself, the assembler spills a few registers to fit one more block on a multiprocessor.
_MAX_REGISTERS = 255


class _Head(NamedTuple):
    """One head of one window, with a row for each of 32 tokens.

    Attributes:
        qkv_offsets: Of its queries in ``qkv``. Keys and values lie one and two ``WIDTH`` further.
        out_offsets: Of its part of the result.
        live: Which rows are real tokens.
        weights: ``(32, 32)``: the softmax of its scores.
    """

    qkv_offsets: tl.tensor
    out_offsets: tl.tensor
    live: tl.tensor
    query: tl.tensor
    key: tl.tensor
    value: tl.tensor
    weights: tl.tensor


@triton.jit
def _dot(a: tl.tensor, b: tl.tensor, like: tl.tensor) -> tl.tensor:
    """Return ``a @ b``, multiplied in the dtype of ``like``.

    Both are 2-D. The result is float32, or float64 if ``like`` is, in which case ``a`` and ``b`` must be too.
    """
    if like.dtype == tl.float64:  # Triton has no matrix product for it on every card.
        product = tl.sum(a[:, :, None] * b[None], 1)
    else:
        product = tl.dot(a.to(like.dtype), b.to(like.dtype), input_precision="ieee")
    return product


@triton.jit
def _attend(
    qkv: tl.tensor,
    bias: tl.tensor,
    zones: tl.tensor,
    windows: tl.tensor,
    step: tl.tensor,
    TOKENS: tl.constexpr,
    WIDTH: tl.constexpr,
) -> _Head:
    """Load this program's head of its ``step``-th window, and work out the attention weights.

    ``step`` counts from 0 within the program's part. Past the last window, no row is ``live``.
    """
    window = tl.program_id(0).to(tl.int64) * _WINDOWS_IN_PART + step
    head = tl.program_id(1)
    token = tl.arange(0, _PADDED)
    channel = head * _HEAD + tl.arange(0, _HEAD)[None]
    exists = (token < TOKENS) & (tl.full((_PADDED,), 0, tl.int64) + window < windows)
    row = window * TOKENS + token[:, None]
    live = exists[:, None]
    qkv_offsets = row * 3 * WIDTH + channel
    queries = tl.load(qkv + qkv_offsets, live, 0)
    keys = tl.load(qkv + qkv_offsets + WIDTH, live, 0)

    zone = tl.load(zones + window * TOKENS + token, exists, 0)
    is_key = token[None] < TOKENS
    head_bias = tl.load(bias + (head * TOKENS + token[:, None]) * TOKENS + token[None], live & is_key, 0)
    scores = _dot(queries, tl.trans(keys), queries) * _SCALE + head_bias
    scores -= tl.where(zone[:, None] != zone[None], _ZONE_PENALTY, 0)
    scores = tl.where(is_key, scores, float("-inf"))
    weights = tl.exp(scores - tl.max(scores, 1, keep_dims=True))
    weights = weights / tl.sum(weights, 1, keep_dims=True)

    out_offsets = row * WIDTH + channel
    values = tl.load(qkv + qkv_offsets + 2 * WIDTH, live, 0)
    return _Head(qkv_offsets, out_offsets, live, queries, keys, values, weights)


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
    """Write one head of a few windows to ``out``."""
    for step in range(_WINDOWS_IN_PART):
        head = _attend(qkv, bias, zones, windows, step, TOKENS, WIDTH)
        tl.store(out + head.out_offsets, _dot(head.weights, head.value, head.value), head.live)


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
    """Write one head of a few windows to ``by_qkv``, and their sum to a ``(32, 32)`` part of ``by_bias``.

    ``grad`` has the shape of the result, and ``by_bias`` is ``(parts, heads, 32, 32)``.
    """
    by_head_bias = tl.zeros((_PADDED, _PADDED), by_bias.dtype.element_ty)
    for step in range(_WINDOWS_IN_PART):
        head = _attend(qkv, bias, zones, windows, step, TOKENS, WIDTH)
        values = head.value
        upstream = tl.load(grad + head.out_offsets, head.live, 0)
        by_weights = _dot(upstream, tl.trans(values), values)
        by_scores = head.weights * (by_weights - tl.sum(by_weights * head.weights, 1, keep_dims=True))
        by_head_bias += by_scores
        queries_at = by_qkv + head.qkv_offsets
        tl.store(queries_at, _dot(by_scores, head.key, values) * _SCALE, head.live)
        tl.store(queries_at + WIDTH, _dot(tl.trans(by_scores), head.query, values) * _SCALE, head.live)
        tl.store(queries_at + 2 * WIDTH, _dot(tl.trans(head.weights), upstream, values), head.live)
    token = tl.arange(0, _PADDED)
    part = tl.program_id(0).to(tl.int64) * (WIDTH // _HEAD) + tl.program_id(1)
    tl.store(by_bias + (part * _PADDED + token[:, None]) * _PADDED + token[None], by_head_bias)


def _grid(qkv: Tensor, bias: Tensor) -> tuple[int, int]:
    """Return the programs to launch: the parts that the windows are cut into, and the heads."""
    return triton.cdiv(len(qkv), _WINDOWS_IN_PART.value), len(bias)


def _launch(kernel: Any, qkv: Tensor, bias: Tensor, *tensors: Tensor) -> None:
    """Run either kernel. ``tensors`` is its arguments between ``bias`` and ``windows``."""
    windows, tokens, channels = qkv.shape
    with torch.cuda.device_of(qkv):
        kernel[_grid(qkv, bias)](
            qkv, bias, *tensors, windows, TOKENS=tokens, WIDTH=channels // 3, maxnreg=_MAX_REGISTERS
        )


def attention(qkv: Tensor, bias: Tensor, zones: Tensor, out: Tensor) -> None:
    """Fill ``out`` with the result of `window_attention`, for contiguous tensors and int32 zones."""
    _launch(attention_kernel, qkv, bias, zones, out)


def attention_gradients(grad: Tensor, qkv: Tensor, bias: Tensor, zones: Tensor, by_qkv: Tensor) -> Tensor:
    """Fill ``by_qkv``, and return ``(parts, heads, 32, 32)`` partial sums of the bias's gradient.

    The inputs are as for `attention`, and ``grad`` is contiguous, in the shape of its result.
    """
    by_bias = bias.new_empty(*_grid(qkv, bias), MAX_TOKENS, MAX_TOKENS)
    _launch(attention_gradients_kernel, qkv, bias, zones, grad, by_qkv, by_bias)
    return by_bias
