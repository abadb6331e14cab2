"""Registering functions as ``torch.ops.mammo`` operators, which autograd and torch.compile can see."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

Operator = Any  # torch's OpOverload, which has no public name.

# Unlike torch.library.custom_op, this does not import the compiler, which takes a second.
_LIBRARY = torch.library.Library("mammo", "FRAGMENT")


def define(name: str, run: Callable[..., Any], allocate: Callable[..., Any]) -> Operator:
    """Register ``run``, whose annotations give the schema, and return the operator.

    ``allocate`` takes the same arguments and returns an empty result, from which the compiler learns shapes.
    """
    schema = torch.library.infer_schema(run, mutates_args=(), op_name=name)
    _LIBRARY.define(schema, tags=[torch.Tag.pt2_compliant_tag])
    _LIBRARY.impl(name, run, "CompositeExplicitAutograd")
    torch.library.register_fake(f"mammo::{name}", allocate, lib=_LIBRARY)
    return getattr(torch.ops.mammo, name).default


def _refuse_second_derivative(*_: Any) -> None:
    raise RuntimeError('the compiled kernels give first derivatives only; pass backend="torch"')


def define_gradient(name: str, run: Callable[..., Any], allocate: Callable[..., Any]) -> Operator:
    """Do as `define`, for an operator that computes a gradient. Differentiating it raises an error."""
    operator = define(name, run, allocate)
    torch.library.register_autograd(operator, _refuse_second_derivative, lib=_LIBRARY)
    return operator


def differentiate(operator: Operator, backward: Callable[..., tuple[Tensor | None, ...]]) -> None:
    """Register the backward pass of an operator whose tensors come before its other arguments.

    ``backward(grad, needed, *inputs)`` returns a gradient or None for each input tensor. ``needed`` says for
    each input whether its gradient is wanted.
    """

    def save_inputs(ctx: Any, inputs: tuple, output: Tensor) -> None:
        """Keep the operator's tensors and its other arguments in ``ctx``, for `run_backward`."""
        tensors = [value for value in inputs if isinstance(value, Tensor)]
        ctx.save_for_backward(*tensors)
        ctx.options = [value for value in inputs if not isinstance(value, Tensor)]

    def run_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        """Return a gradient or None for every input, as autograd wants: None for all but tensors."""
        by_tensors = backward(grad, ctx.needs_input_grad, *ctx.saved_tensors, *ctx.options)
        by_options = [None] * len(ctx.options)
        return *by_tensors, *by_options

    torch.library.register_autograd(operator, run_backward, setup_context=save_inputs, lib=_LIBRARY)
