"""The C++ kernels, on as many threads as torch uses."""

from collections.abc import Callable
from importlib import import_module

import torch
from torch import Tensor

_native = import_module("mammo_kernels._native")


def _on_tensors(kernel: Callable[..., None]) -> Callable[..., None]:
    def call(*tensors: Tensor) -> None:
        kernel(*(tensor.detach().numpy() for tensor in tensors), torch.get_num_threads())

    return call


warp_forward = _on_tensors(_native.warp_forward)
warp_field_gradient = _on_tensors(_native.warp_field_gradient)
warp_image_gradient = _on_tensors(_native.warp_image_gradient)
jacobian_forward = _on_tensors(_native.jacobian_forward)
jacobian_gradient = _on_tensors(_native.jacobian_gradient)
