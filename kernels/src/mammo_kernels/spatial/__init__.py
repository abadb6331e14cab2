"""Differentiable 2D warps and Jacobians for PyTorch.

A displacement is ``(B, 2, H, W)``, in pixels of its own grid, channel 0 along rows.
"""

from mammo_kernels.spatial.backends import Backend, default_backend
from mammo_kernels.spatial.fields import affine_displacement, resize_displacement
from mammo_kernels.spatial.ops import jacobian_determinant, warp

__all__ = [
    "Backend",
    "affine_displacement",
    "default_backend",
    "jacobian_determinant",
    "resize_displacement",
    "warp",
]
