"""Validation, dispatch and autograd for the warp and the Jacobian determinant."""

from types import ModuleType
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from mammo_kernels.spatial import reference
from mammo_kernels.spatial.backends import Backend, compiled_kernels, default_backend

MAX_SIDE = 1 << 14  # Keeps offsets within a plane in 32 bits, also for samples outside it.


class _Warp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, field: Tensor, kernels: ModuleType) -> Tensor:
        ctx.kernels = kernels
        ctx.save_for_backward(images, field)
        warped = images.new_empty(images.shape)
        kernels.warp_forward(images, field, warped)
        return warped

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        images, field = ctx.saved_tensors
        grad = grad.contiguous()
        by_images = by_field = None
        if ctx.needs_input_grad[0]:
            by_images = images.new_empty(images.shape)
            ctx.kernels.warp_image_gradient(grad, field, by_images)
        if ctx.needs_input_grad[1]:
            by_field = field.new_empty(field.shape)
            ctx.kernels.warp_field_gradient(grad, images, field, by_field)
        return by_images, by_field, None


class _Jacobian(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, field: Tensor, kernels: ModuleType) -> Tensor:
        ctx.kernels = kernels
        ctx.save_for_backward(field)
        batch, _, rows, columns = field.shape
        determinant = field.new_empty(batch, rows - 1, columns - 1)
        kernels.jacobian_forward(field, determinant)
        return determinant

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        (field,) = ctx.saved_tensors
        by_field = field.new_empty(field.shape)
        ctx.kernels.jacobian_gradient(grad.contiguous(), field, by_field)
        return by_field, None


def _check_displacement(displacement: Tensor, min_side: int) -> None:
    shape = tuple(displacement.shape)
    if len(shape) != 4 or shape[1] != 2 or not displacement.is_floating_point():
        raise ValueError(f"displacement must be (B, 2, H, W) floats, got {shape} {displacement.dtype}")
    if min(shape[2:]) < min_side or max(shape[2:]) > MAX_SIDE:
        raise ValueError(f"H and W must be between {min_side} and {MAX_SIDE}, got {shape}")


def _prepared(*tensors: Tensor) -> list[Tensor]:
    """Make tensors contiguous and of one dtype. Half precision cannot hold positions, so it is widened."""
    dtype = torch.float64 if any(tensor.dtype == torch.float64 for tensor in tensors) else torch.float32
    return [tensor.to(dtype).contiguous() for tensor in tensors]


def warp(images: Tensor, displacement: Tensor, *, backend: Backend | None = None) -> Tensor:
    """Return ``warped(p) = images(p + displacement(p))``, bilinear, differentiable in both inputs.

    Samples outside the image are zero, as are those whose displacement is not finite.

    Args:
        images: ``(B, C, H, W)`` floats. The result has their dtype.
        displacement: ``(B, 2, H, W)`` in pixels, channel 0 along rows.
        backend: By default the compiled one for the device. One that is named never falls back.

    Example:
        >>> half_right = torch.tensor([0.0, 0.5]).view(1, 2, 1, 1).expand(1, 2, 1, 3)
        >>> warp(torch.tensor([[[[2.0, 4.0, 6.0]]]]), half_right)
        tensor([[[[3., 5., 3.]]]])
    """
    _check_displacement(displacement, min_side=1)
    batch, _, rows, columns = displacement.shape
    if images.shape[:1] + images.shape[2:] != (batch, rows, columns) or not images.is_floating_point():
        raise ValueError(
            f"images must be ({batch}, C, {rows}, {columns}) floats, got {tuple(images.shape)} {images.dtype}"
        )
    if images.device != displacement.device:
        raise ValueError(f"images are on {images.device} but displacement is on {displacement.device}")
    backend = backend or default_backend(images.device)
    inputs = _prepared(images, displacement)
    if backend == "torch":
        return reference.warp(*inputs).to(images.dtype)
    return _Warp.apply(*inputs, compiled_kernels(backend, images.device)).to(images.dtype)


def jacobian_determinant(displacement: Tensor, *, backend: Backend | None = None) -> Tensor:
    """Return det(I + ∇u) for each cell, ``(B, H-1, W-1)``, by forward differences; ≤ 0 means folded.

    The result is differentiable, and at least float32.

    Example:
        >>> doubling = torch.tensor([[[[0.0, 0.0], [1.0, 1.0]], [[0.0, 1.0], [0.0, 1.0]]]])
        >>> jacobian_determinant(doubling)
        tensor([[[4.]]])
    """
    _check_displacement(displacement, min_side=2)
    backend = backend or default_backend(displacement.device)
    (field,) = _prepared(displacement)
    if backend == "torch":
        return reference.jacobian_determinant(field)
    return _Jacobian.apply(field, compiled_kernels(backend, field.device))
