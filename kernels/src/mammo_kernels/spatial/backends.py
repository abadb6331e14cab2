"""Which implementation serves which device.

A compiled back end is a module with five functions that fill their last argument, ``out``:
``warp_forward(images, field)``, ``warp_field_gradient(grad, images, field)``,
``warp_image_gradient(grad, field)``, ``jacobian_forward(field)`` and ``jacobian_gradient(grad, field)``.
All tensors are contiguous and of one dtype, float32 or float64.
"""

import os
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Literal

import torch

Backend = Literal["cpp", "triton", "torch"]

_DEVICE_BACKENDS: dict[str, Backend] = {"cpu": "cpp", "cuda": "triton"}
_FIXES = {"cpp": "reinstall mammo-kernels with a C++ compiler on the PATH", "triton": "install triton"}


@cache
def _module(backend: Backend) -> ModuleType | None:
    try:
        return import_module(f"mammo_kernels.spatial.{backend}_backend")
    except ImportError:
        return None


def default_backend(device: torch.device | str) -> Backend:
    """Return the compiled back end of a device if it is installed, else ``"torch"``, the reference."""
    backend = _DEVICE_BACKENDS.get(torch.device(device).type)
    return backend if backend and _module(backend) else "torch"


def compiled_kernels(backend: Backend, device: torch.device) -> ModuleType:
    """Return the named back end, or raise: one that was asked for never falls back."""
    if backend not in _FIXES:
        raise ValueError(f"backend must be 'cpp', 'triton' or 'torch', got {backend!r}")
    interpreted = backend == "triton" and os.environ.get("TRITON_INTERPRET") == "1"
    if _DEVICE_BACKENDS.get(device.type) != backend and not interpreted:
        raise ValueError(f"the {backend} back end cannot run on {device}")
    module = _module(backend)
    if module is None:
        raise RuntimeError(f"the {backend} back end is not installed: {_FIXES[backend]}")
    return module
