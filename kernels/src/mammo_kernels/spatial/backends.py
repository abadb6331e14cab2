"""Which implementation serves which device.

A compiled back end is a module with the functions of `Kernels`. The third back end is the `reference`.
"""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Literal, Protocol, cast

import torch
from torch import Tensor

from mammo_kernels.spatial.rule import Rule, Weights

Backend = Literal["cpp", "triton", "torch"]
"""An implementation: C++ for the CPU, Triton for CUDA, or the reference in plain PyTorch for any device."""

_DEVICE_BACKENDS: dict[str, Backend] = {"cpu": "cpp", "cuda": "triton"}
_MODULES = {"cpp": "mammo_kernels.spatial.cpp_backend", "triton": "mammo_kernels.spatial.triton_backend"}
_FIXES = {"cpp": "reinstall mammo-kernels with g++ or clang++ on the PATH", "triton": "install triton"}
# Looked up now, so that torch.compile sees constants.
_INSTALLED = {"cpp": bool(find_spec("mammo_kernels._native")), "triton": bool(find_spec("triton"))}
_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


class Kernels(Protocol):
    """What a compiled back end offers. Nothing is checked here, and the caller allocates dense outputs.

    Inputs may have any strides, unless said otherwise. ``by_x`` is the gradient with respect to ``x``, and
    ``grad`` that with respect to the result. A ``field`` is a ``(B, 2, H, W)`` displacement.
    """

    def sample(self, images: Tensor, where: Tensor, rule: Rule, out: Tensor) -> None:
        """Fill ``out``, ``(B, C, rows, columns)``, from the ``(B, C, H, W)`` images, as the `Rule` says."""

    def sample_gradients(
        self, grad: Tensor, images: Tensor, where: Tensor, rule: Rule, by_images: Tensor, by_where: Tensor
    ) -> None:
        """Fill the gradients that are not empty. An affine ``by_where`` gets ``(B, 2, parts, 3)`` sums.

        ``grad`` is ``(B, C, rows, columns)``. But for those sums, each gradient has its input's shape. Both
        have the dtype of ``where``, and need not be zeroed first.
        """

    def affine_parts(self, images: Tensor, grad: Tensor) -> int:
        """Return the number of partial sums that `sample_gradients` writes for an affine map."""

    def determinants(self, field: Tensor, out: Tensor) -> None:
        """Fill ``out``, ``(B, 1, H-1, W-1)``, with det(I + ∇field)."""

    def determinants_gradient(self, grad: Tensor, field: Tensor, by_field: Tensor) -> None:
        """Fill ``by_field``, given ``grad`` as ``(B, 1, H-1, W-1)``."""

    def penalty(self, field: Tensor, weights: Weights) -> Tensor:
        """Return ``(B, parts)`` partial sums of each field's penalty."""

    def penalty_gradient(self, grad: Tensor, field: Tensor, weights: Weights, by_field: Tensor) -> None:
        """Fill ``by_field``, given ``grad`` as ``(B, 1, 1, 1)``."""

    def attention(self, qkv: Tensor, bias: Tensor, zones: Tensor, out: Tensor) -> None:
        """Fill ``out`` with the result of `window_attention`, for contiguous tensors and int32 zones."""

    def attention_gradients(
        self, grad: Tensor, qkv: Tensor, bias: Tensor, zones: Tensor, by_qkv: Tensor
    ) -> Tensor:
        """Fill ``by_qkv``, and return ``(parts, heads, 32, 32)`` partial sums of the bias's gradient."""


def default_backend(device: torch.device | str) -> Backend:
    """Return the compiled back end of a device if it is installed, else ``"torch"``, the reference.

    Args:
        device: Such as ``"cpu"`` or ``"cuda:1"``.

    Examples:
        >>> default_backend("meta")
        'torch'
    """
    backend = _DEVICE_BACKENDS.get(torch.device(device).type)
    return backend if backend and _INSTALLED[backend] else "torch"


def chosen_backend(backend: Backend | None, device: torch.device) -> Backend:
    """Return the default back end, or the named one if it can run: that never falls back.

    Raises:
        ValueError: If the name is unknown, or that back end cannot run on ``device``.
        RuntimeError: If it is not installed.
    """
    if backend is None:
        return default_backend(device)
    if backend == "torch":
        return backend
    if backend not in _MODULES:
        raise ValueError(f"backend must be 'cpp', 'triton' or 'torch', got {backend!r}")
    runs_anywhere = backend == "triton" and _INTERPRETED
    if _DEVICE_BACKENDS.get(device.type) != backend and not runs_anywhere:
        raise ValueError(f"the {backend} back end cannot run on {device}")
    if not _INSTALLED[backend]:
        raise RuntimeError(f"the {backend} back end is not installed: {_FIXES[backend]}")
    return backend


@cache
def kernels(backend: str) -> Kernels:
    """Import the ``"cpp"`` or ``"triton"`` back end on first use, since either may be missing."""
    return cast(Kernels, import_module(_MODULES[backend]))
