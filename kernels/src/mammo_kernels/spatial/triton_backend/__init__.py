"""The Triton kernels. `backends.Kernels` describes the functions."""

from mammo_kernels.spatial.triton_backend.jacobian import (
    determinants,
    determinants_gradient,
    penalty,
    penalty_gradient,
)
from mammo_kernels.spatial.triton_backend.sampling import affine_parts, sample, sample_gradients
from mammo_kernels.spatial.triton_backend.windows import attention, attention_gradients

__all__ = [
    "affine_parts",
    "attention",
    "attention_gradients",
    "determinants",
    "determinants_gradient",
    "penalty",
    "penalty_gradient",
    "sample",
    "sample_gradients",
]
