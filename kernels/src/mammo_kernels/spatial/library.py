"""The compiled back ends as ``torch.library`` operators. The public functions validate their inputs."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from mammo_kernels.spatial.backends import kernels
from mammo_kernels.spatial.rule import rule_for

# Unlike torch.library.custom_op, this does not import the compiler, which takes a second.
_LIBRARY = torch.library.Library("mammo", "FRAGMENT")
_NOTHING = (0, 0, 0, 0)


def define(run: Callable[..., Any], allocate: Callable[..., Any]) -> Any:
    """Register ``run`` under its name. ``allocate`` takes the same arguments and returns an empty result."""
    name = run.__name__.lstrip("_")
    schema = torch.library.infer_schema(run, mutates_args=(), op_name=name)
    _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"mammo::{name}", allocate, lib=_LIBRARY)
    return getattr(torch.ops.mammo, name).default


def _refuse_second_derivative(*_: Any) -> None:
    raise RuntimeError('the compiled kernels give first derivatives only; pass backend="torch"')


def define_gradient(run: Callable[..., Any], allocate: Callable[..., Any]) -> Any:
    operator = define(run, allocate)
    torch.library.register_autograd(operator, _refuse_second_derivative, lib=_LIBRARY)
    return operator


def differentiate(operator: Any, backward: Callable[..., tuple[Tensor | None, ...]]) -> None:
    """Register ``backward(grad, needed, *inputs)``, which returns a gradient for each input tensor."""

    def save(ctx: Any, inputs: tuple, output: Tensor) -> None:
        ctx.save_for_backward(*(value for value in inputs if isinstance(value, Tensor)))
        ctx.options = [value for value in inputs if not isinstance(value, Tensor)]

    def run(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        gradients = backward(grad, ctx.needs_input_grad, *ctx.saved_tensors, *ctx.options)
        return *gradients, *(None for _ in ctx.options)

    torch.library.register_autograd(operator, run, setup_context=save, lib=_LIBRARY)


def _empty_like(images: Tensor, rows: int, columns: int, other_columns: int, dtype: torch.dtype) -> Tensor:
    """Return dense images in the layout of ``images``. With one column the two layouts are not told apart."""
    last = images.stride(1) == 1 and images.stride(3) > 1 and min(images.shape[1], columns, other_columns) > 1
    layout = torch.channels_last if last else torch.contiguous_format
    return torch.empty(
        (*images.shape[:2], rows, columns), dtype=dtype, device=images.device, memory_format=layout
    )


def _new_samples(images: Tensor, where: Tensor, rows: int, columns: int, *_: Any) -> Tensor:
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
    out = _new_samples(images, where, rows, columns)
    kernels(backend).sample(images, where, rule_for(frame, nearest, border, *images.shape[2:]), out)
    return out


def _new_gradients(
    grad: Tensor, images: Tensor, where: Tensor, for_images: bool, for_where: bool, *_: Any
) -> tuple[Tensor, Tensor]:
    """Both have the positions' dtype, as half precision would lose small terms. One not wanted is empty."""
    by_where = where.new_empty(where.shape if for_where else _NOTHING)
    if not for_images:
        return where.new_empty(_NOTHING), by_where
    return _empty_like(images, images.shape[2], images.shape[3], grad.shape[3], where.dtype), by_where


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
    rule, module = rule_for(frame, nearest, border, *images.shape[2:]), kernels(backend)
    by_images, by_where = _new_gradients(grad, images, where, for_images, for_where)
    if not (rule.affine and for_where):
        module.sample_gradients(grad, images, where, rule, by_images, by_where)
        return by_images, by_where
    parts = where.new_empty(len(where), 2, module.affine_parts(images, grad), 3)
    module.sample_gradients(grad, images, where, rule, by_images, parts)
    return by_images, parts.sum(2, keepdim=True)


def _sample_backward(
    grad: Tensor, needed: tuple[bool, ...], images: Tensor, where: Tensor, *options: Any
) -> tuple[Tensor | None, Tensor | None]:
    _, _, frame, nearest, border, backend = options
    wanted = needed[0], needed[1] and not nearest
    by_images, by_where = sample_gradients(grad, images, where, *wanted, frame, nearest, border, backend)
    if needed[1] and nearest:
        by_where = torch.zeros_like(where)
    return by_images.to(images.dtype) if needed[0] else None, by_where if needed[1] else None


def _new_determinants(field: Tensor, *_: Any) -> Tensor:
    return field.new_empty(field.shape[0], field.shape[2] - 1, field.shape[3] - 1)


def _determinants(field: Tensor, backend: str) -> Tensor:
    out = _new_determinants(field)
    kernels(backend).determinants(field, out[:, None])
    return out


def _penalty(field: Tensor, down: float, right: float, area: float, folded: float, backend: str) -> Tensor:
    return kernels(backend).penalty(field, (down, right, area, folded)).sum(1)


def _field_gradient(grad: Tensor, field: Tensor, weights: list[float], backend: str) -> Tensor:
    out = field.new_empty(field.shape)
    grad = grad[:, None, None, None] if weights else grad[:, None]
    kernels(backend).field_gradient(grad, field, tuple(weights), out)
    return out


def _field_backward(grad: Tensor, needed: tuple[bool, ...], field: Tensor, *options: Any) -> tuple[Tensor]:
    *weights, backend = options
    return (field_gradient(grad, field, weights, backend),)


sample = define(_sample, _new_samples)
sample_gradients = define_gradient(_sample_gradients, _new_gradients)
determinants = define(_determinants, _new_determinants)
penalty = define(_penalty, lambda field, *_: field.new_empty(field.shape[0]))
field_gradient = define_gradient(_field_gradient, lambda _, field, *__: field.new_empty(field.shape))
differentiate(sample, _sample_backward)
differentiate(determinants, _field_backward)
differentiate(penalty, _field_backward)
