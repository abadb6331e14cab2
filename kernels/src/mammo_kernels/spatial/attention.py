"""Attention within small windows, as in Swin (Liu et al. 2021), without storing or copying its matrices."""

from typing import Any

import torch
from torch import Tensor

from mammo_kernels.spatial import reference
from mammo_kernels.spatial.backends import Backend, chosen_backend, kernels
from mammo_kernels.spatial.checks import check_tensors, positions_dtype
from mammo_kernels.spatial.library import define, define_gradient, differentiate
from mammo_kernels.spatial.rule import HEAD_WIDTH, MAX_TOKENS


def _new_mixed(qkv: Tensor, *_: Any) -> Tensor:
    return qkv.new_empty(qkv.shape[0], qkv.shape[1], qkv.shape[2] // 3)


def _attention(qkv: Tensor, bias: Tensor, zones: Tensor, backend: str) -> Tensor:
    out = _new_mixed(qkv)
    kernels(backend).attention(qkv.contiguous(), bias.contiguous(), zones.contiguous(), out)
    return out


def _attention_gradients(
    grad: Tensor, qkv: Tensor, bias: Tensor, zones: Tensor, backend: str
) -> tuple[Tensor, Tensor]:
    by_qkv, tokens = qkv.new_empty(qkv.shape), qkv.shape[1]
    parts = kernels(backend).attention_gradients(*(x.contiguous() for x in (grad, qkv, bias, zones)), by_qkv)
    return by_qkv, parts[..., :tokens, :tokens].sum(0)


attention = define(_attention, _new_mixed)
attention_gradients = define_gradient(
    _attention_gradients, lambda _, qkv, bias, *__: (qkv.new_empty(qkv.shape), bias.new_empty(bias.shape))
)
differentiate(attention, lambda grad, _, *inputs: (*attention_gradients(grad, *inputs), None))


def window_attention(qkv: Tensor, bias: Tensor, zones: Tensor, *, backend: Backend | None = None) -> Tensor:
    """Return softmax(q kᵀ / 4 + bias) v for each window and head, ``(windows, tokens, heads * 16)``.

    Args:
        qkv: ``(windows, tokens, 3 * heads * 16)``, with at most 32 tokens.
        bias: ``(heads, tokens, tokens)``.
        zones: ``(windows, tokens)`` integers. A score between two zones is lowered by 100.
    """
    check_tensors(qkv=qkv, bias=bias, zones=zones)
    if zones.ndim != 2 or bias.ndim != 3 or not qkv.device == bias.device == zones.device:
        raise ValueError(
            "zones must be (windows, tokens) and bias (heads, tokens, tokens), on the device of qkv"
        )
    (windows, tokens), heads = zones.shape, bias.shape[0]
    wanted = (windows, tokens, 3 * heads * HEAD_WIDTH), (heads, tokens, tokens)
    if (qkv.shape, bias.shape) != wanted or not 0 < tokens <= MAX_TOKENS or not qkv.is_floating_point():
        raise ValueError(f"qkv and bias must be floats of the shapes {wanted}, with 1 to {MAX_TOKENS} tokens")
    backend, bias = chosen_backend(backend, qkv.device), bias.to(positions_dtype(qkv))
    if backend == "torch":
        return reference.attention(qkv, bias, zones)
    wide = qkv.float() if qkv.dtype == torch.float16 and backend == "cpp" else qkv
    return attention(wide, bias, zones.int(), backend).to(qkv.dtype)
