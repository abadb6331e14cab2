"""Which implementation serves which device.

A compiled back end is a module with these functions. Each takes tensors of any strides, and fills ``out`` or
returns partial sums for the caller to add up:

- ``sample(images, where, rule, out)``
- ``sample_gradients(grad, images, where, rule, by_images, by_where)``, of which an empty one is skipped
- ``affine_parts(images, grad)``, the rows of partial sums that ``by_where`` needs for an affine map
- ``determinants(field, out)``
- ``penalty(field, weights)``, ``(B, parts)``
- ``field_gradient(grad, field, weights, out)``, of the determinants if ``weights`` is empty
- ``attention(qkv, bias, zones, out)``, for contiguous tensors
- ``attention_gradients(grad, qkv, bias, zones, by_qkv)``, ``(parts, heads, 32, 32)`` for the bias
"""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Literal

import torch

Backend = Literal["cpp", "triton", "torch"]

_DEVICE_BACKENDS: dict[str, Backend] = {"cpu": "cpp", "cuda": "triton"}
_FIXES = {"cpp": "reinstall mammo-kernels with g++ or clang++ on the PATH", "triton": "install triton"}
# Looked up now, so that torch.compile sees constants.
_INSTALLED = {"cpp": bool(find_spec("mammo_kernels._native")), "triton": bool(find_spec("triton"))}
_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"


def default_backend(device: torch.device | str) -> Backend:
    """Return the compiled back end of a device if it is installed, else ``"torch"``, the reference."""
    backend = _DEVICE_BACKENDS.get(torch.device(device).type)
    return backend if backend and _INSTALLED[backend] else "torch"


def chosen_backend(backend: Backend | None, device: torch.device) -> Backend:
    """Return the default back end, or the named one if it can run: that never falls back."""
    if backend is None or backend == "torch":
        return backend or default_backend(device)
    if backend not in _FIXES:
        raise ValueError(f"backend must be 'cpp', 'triton' or 'torch', got {backend!r}")
    if _DEVICE_BACKENDS.get(device.type) != backend and not (backend == "triton" and _INTERPRETED):
        raise ValueError(f"the {backend} back end cannot run on {device}")
    if not _INSTALLED[backend]:
        raise RuntimeError(f"the {backend} back end is not installed: {_FIXES[backend]}")
    return backend


@cache
def kernels(backend: str) -> ModuleType:
    return import_module(f"mammo_kernels.spatial.{backend}_backend")
