"""Attention within small windows, as in Swin (Liu et al. 2021), without storing or copying its matrices."""

import torch
from torch import Tensor

from mammo_kernels.spatial import library, reference
from mammo_kernels.spatial.backends import Backend, chosen_backend
from mammo_kernels.spatial.checks import check_tensors, positions_dtype
from mammo_kernels.spatial.rule import HEAD_WIDTH, MAX_TOKENS


def _check_inputs(qkv: Tensor, bias: Tensor, zones: Tensor) -> None:
    """Raise unless the tensors are as `window_attention` describes them."""
    check_tensors(qkv=qkv, bias=bias, zones=zones)
    if zones.ndim != 2 or bias.ndim != 3 or not qkv.device == bias.device == zones.device:
        raise ValueError(
            "zones must be (windows, tokens) and bias (heads, tokens, tokens), on the device of qkv"
        )
    windows, tokens = zones.shape
    heads = bias.shape[0]
    qkv_shape = (windows, tokens, 3 * heads * HEAD_WIDTH)
    bias_shape = (heads, tokens, tokens)
    shapes_match = qkv.shape == qkv_shape and bias.shape == bias_shape
    if not (shapes_match and 0 < tokens <= MAX_TOKENS and qkv.is_floating_point()):
        raise ValueError(
            f"qkv and bias must be floats of the shapes {qkv_shape, bias_shape}, "
            f"with 1 to {MAX_TOKENS} tokens"
        )


def window_attention(qkv: Tensor, bias: Tensor, zones: Tensor, *, backend: Backend | None = None) -> Tensor:
    """Return softmax(q kᵀ / 4 + bias) v for each window and head, differentiable in ``qkv`` and ``bias``.

    Args:
        qkv: ``(windows, tokens, 3 * heads * 16)``: queries, keys, then values. At most 32 tokens.
        bias: ``(heads, tokens, tokens)``, by query and then key.
        zones: ``(windows, tokens)`` integers. A score between two zones is lowered by 100.
        backend: By default the compiled one for the device. One that is named never falls back.

    Returns:
        ``(windows, tokens, heads * 16)``, in the dtype of ``qkv``.
    """
    _check_inputs(qkv, bias, zones)
    backend = chosen_backend(backend, qkv.device)
    bias = bias.to(positions_dtype(qkv))
    if backend == "torch":
        return reference.attention(qkv, bias, zones)
    dtype = qkv.dtype
    if backend == "cpp" and dtype == torch.float16:  # It has no C++ kernel.
        qkv = qkv.float()
    return library.attention(qkv, bias, zones.int(), backend).to(dtype)
