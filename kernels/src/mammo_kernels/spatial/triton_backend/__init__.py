"""The Triton kernels."""

from mammo_kernels.spatial.triton_backend.jacobian import determinants, field_gradient, penalty
from mammo_kernels.spatial.triton_backend.sampling import affine_parts, sample, sample_gradients
from mammo_kernels.spatial.triton_backend.windows import attention, attention_gradients

__all__ = [
    "affine_parts",
    "attention",
    "attention_gradients",
    "determinants",
    "field_gradient",
    "penalty",
    "sample",
    "sample_gradients",
]
