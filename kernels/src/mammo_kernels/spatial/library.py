"""The compiled back ends as ``torch.library`` operators. The public functions validate their inputs.

An operator takes only tensors and plain values, so a `Rule` travels as the arguments of `rule_for`, and
`Weights` as four numbers. Each ``_new_…`` function allocates an operator's result from its arguments.
``by_x`` is the gradient with respect to ``x``, and ``grad`` that with respect to the result.

``backend`` is ``"cpp"`` or ``"triton"``. A ``field`` is a ``(B, 2, H, W)`` displacement in pixels. It and
``where`` are at least float32. Each ``_…_backward`` function is called as `differentiate` describes.
"""

from typing import Any

import torch
from torch import Tensor

from mammo_kernels.spatial.backends import kernels
from mammo_kernels.spatial.registry import define, define_gradient, differentiate
from mammo_kernels.spatial.rule import Weights, rule_for

_UNWANTED = (0, 0, 0, 0)  # The shape of a gradient that is not computed.


def _empty_like(images: Tensor, rows: int, columns: int, other_columns: int, dtype: torch.dtype) -> Tensor:
    """Return dense ``(B, C, rows, columns)`` images in the layout of ``images``.

    ``other_columns`` is the width of the maps that they will be computed from. With one channel, or one
    column in either, the two layouts cannot be told apart, and the result is planar.
    """
    batch, channels = images.shape[:2]
    has_adjacent_channels = images.stride(1) == 1 and images.stride(3) > 1
    is_channels_last = has_adjacent_channels and min(channels, columns, other_columns) > 1
    layout = torch.channels_last if is_channels_last else torch.contiguous_format
    shape = (batch, channels, rows, columns)
    return torch.empty(shape, dtype=dtype, device=images.device, memory_format=layout)


def _new_samples(images: Tensor, where: Tensor, rows: int, columns: int, *_: Any) -> Tensor:
    """Allocate the result of `_sample`."""
    return _empty_like(images, rows, columns, images.shape[3], images.dtype)


def _sample(
    images: Tensor,
    where: Tensor,
    rows: int,
    columns: int,
    frame: str,
    nearest: bool,
    border: bool,
    backend: str,
) -> Tensor:
    """Return ``(B, C, rows, columns)`` samples of ``(B, C, H, W)`` images. `Rule` explains the rest."""
    rule = rule_for(frame, nearest, border, *images.shape[2:])
    out = _new_samples(images, where, rows, columns)
    kernels(backend).sample(images, where, rule, out)
    return out


def _new_sample_gradients(
    grad: Tensor, images: Tensor, where: Tensor, for_images: bool, for_where: bool, *_: Any
) -> tuple[Tensor, Tensor]:
    """Allocate `_sample_gradients`' results in the positions' dtype: half precision loses small terms.

    They have the shapes of ``images`` and ``where``, or `_UNWANTED` without ``for_images`` or ``for_where``.
    """
    if for_images:
        by_images = _empty_like(images, images.shape[2], images.shape[3], grad.shape[3], where.dtype)
    else:
        by_images = where.new_empty(_UNWANTED)
    by_where = where.new_empty(where.shape if for_where else _UNWANTED)
    return by_images, by_where


def _sample_gradients(
    grad: Tensor,
    images: Tensor,
    where: Tensor,
    for_images: bool,
    for_where: bool,
    frame: str,
    nearest: bool,
    border: bool,
    backend: str,
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `_sample` by ``images`` and by ``where``. One that is not wanted is empty.

    ``grad`` is ``(B, C, rows, columns)``. ``for_images`` and ``for_where`` say which are wanted. Both results
    have the dtype of ``where``.
    """
    rule = rule_for(frame, nearest, border, *images.shape[2:])
    module = kernels(backend)
    by_images, by_where = _new_sample_gradients(grad, images, where, for_images, for_where)
    if rule.affine and for_where:
        parts = where.new_empty(len(where), 2, module.affine_parts(images, grad), 3)
        module.sample_gradients(grad, images, where, rule, by_images, parts)
        return by_images, parts.sum(2, keepdim=True)
    module.sample_gradients(grad, images, where, rule, by_images, by_where)
    return by_images, by_where


def _sample_backward(
    grad: Tensor, needed: tuple[bool, ...], images: Tensor, where: Tensor, *options: Any
) -> tuple[Tensor | None, Tensor | None]:
    """Return the needed gradients by ``images`` and ``where``. ``options`` is `_sample`'s other arguments."""
    _rows, _columns, frame, nearest, border, backend = options
    needs_images, needs_where = needed[:2]
    for_where = needs_where and not nearest
    by_images, by_where = sample_gradients(
        grad, images, where, needs_images, for_where, frame, nearest, border, backend
    )
    if needs_where and nearest:  # The nearest pixel does not change with a small move.
        by_where = torch.zeros_like(where)
    return (
        by_images.to(images.dtype) if needs_images else None,
        by_where if needs_where else None,
    )


sample = define("sample", _sample, _new_samples)
sample_gradients = define_gradient("sample_gradients", _sample_gradients, _new_sample_gradients)
differentiate(sample, _sample_backward)


def _new_determinants(field: Tensor, *_: Any) -> Tensor:
    """Allocate the result of `_determinants`."""
    batch, _channels, rows, columns = field.shape
    return field.new_empty(batch, rows - 1, columns - 1)


def _determinants(field: Tensor, backend: str) -> Tensor:
    """Return det(I + ∇field), ``(B, H-1, W-1)``, of a ``(B, 2, H, W)`` displacement."""
    out = _new_determinants(field)
    kernels(backend).determinants(field, out[:, None])
    return out


def _new_field_gradient(grad: Tensor, field: Tensor, *_: Any) -> Tensor:
    """Allocate the result of `_determinants_gradient` or `_penalty_gradient`."""
    return field.new_empty(field.shape)


def _determinants_gradient(grad: Tensor, field: Tensor, backend: str) -> Tensor:
    """Return the gradient of `_determinants` by the field, given ``grad`` as ``(B, H-1, W-1)``."""
    by_field = _new_field_gradient(grad, field)
    kernels(backend).determinants_gradient(grad[:, None], field, by_field)
    return by_field


def _determinants_backward(grad: Tensor, needed: tuple[bool, ...], *inputs: Any) -> tuple[Tensor]:
    """Return the gradient by the field. ``inputs`` is the arguments of `_determinants`."""
    return (determinants_gradient(grad, *inputs),)


determinants = define("determinants", _determinants, _new_determinants)
determinants_gradient = define_gradient("determinants_gradient", _determinants_gradient, _new_field_gradient)
differentiate(determinants, _determinants_backward)


def _new_penalty(field: Tensor, *_: Any) -> Tensor:
    """Allocate the result of `_penalty`."""
    return field.new_empty(field.shape[0])


def _penalty(field: Tensor, down: float, right: float, area: float, folded: float, backend: str) -> Tensor:
    """Return the ``(B,)`` penalties of ``(B, 2, H, W)`` displacements, with these `Weights`."""
    parts = kernels(backend).penalty(field, Weights(down, right, area, folded))
    return parts.sum(1)


def _penalty_gradient(
    grad: Tensor, field: Tensor, down: float, right: float, area: float, folded: float, backend: str
) -> Tensor:
    """Return the gradient of `_penalty` by the field, given ``grad`` as ``(B,)``."""
    by_field = _new_field_gradient(grad, field)
    weights = Weights(down, right, area, folded)
    kernels(backend).penalty_gradient(grad[:, None, None, None], field, weights, by_field)
    return by_field


def _penalty_backward(grad: Tensor, needed: tuple[bool, ...], *inputs: Any) -> tuple[Tensor]:
    """Return the gradient by the field. ``inputs`` is the arguments of `_penalty`."""
    return (penalty_gradient(grad, *inputs),)


penalty = define("penalty", _penalty, _new_penalty)
penalty_gradient = define_gradient("penalty_gradient", _penalty_gradient, _new_field_gradient)
differentiate(penalty, _penalty_backward)


def _new_attention(qkv: Tensor, *_: Any) -> Tensor:
    """Allocate the result of `_attention`."""
    windows, tokens, channels = qkv.shape
    return qkv.new_empty(windows, tokens, channels // 3)


def _attention(qkv: Tensor, bias: Tensor, zones: Tensor, backend: str) -> Tensor:
    """Return what `window_attention` does, for a bias of at least float32 and int32 zones."""
    out = _new_attention(qkv)
    kernels(backend).attention(qkv.contiguous(), bias.contiguous(), zones.contiguous(), out)
    return out


def _new_attention_gradients(grad: Tensor, qkv: Tensor, bias: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    """Allocate the results of `_attention_gradients`."""
    return qkv.new_empty(qkv.shape), bias.new_empty(bias.shape)


def _attention_gradients(
    grad: Tensor, qkv: Tensor, bias: Tensor, zones: Tensor, backend: str
) -> tuple[Tensor, Tensor]:
    """Return the gradients of `_attention` by ``qkv`` and by ``bias``.

    ``grad`` is ``(windows, tokens, heads * 16)``. Each result has its input's shape and dtype.
    """
    tokens = qkv.shape[1]
    by_qkv = qkv.new_empty(qkv.shape)
    padded_parts = kernels(backend).attention_gradients(
        grad.contiguous(), qkv.contiguous(), bias.contiguous(), zones.contiguous(), by_qkv
    )
    return by_qkv, padded_parts[..., :tokens, :tokens].sum(0)


def _attention_backward(grad: Tensor, needed: tuple[bool, ...], *inputs: Any) -> tuple[Tensor, Tensor, None]:
    """Return the gradients by ``qkv`` and ``bias``, and none by ``zones``. ``inputs`` is `_attention`'s."""
    by_qkv, by_bias = attention_gradients(grad, *inputs)
    return by_qkv, by_bias, None


attention = define("attention", _attention, _new_attention)
attention_gradients = define_gradient("attention_gradients", _attention_gradients, _new_attention_gradients)
differentiate(attention, _attention_backward)
