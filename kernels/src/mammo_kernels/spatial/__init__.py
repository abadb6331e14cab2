"""Differentiable 2D warps and Jacobians for PyTorch.

A displacement is ``(B, 2, H, W)``, in pixels of its own grid, channel 0 along rows.
"""

from mammo_kernels.spatial.attention import window_attention
from mammo_kernels.spatial.backends import Backend, default_backend
from mammo_kernels.spatial.fields import (
    affine_displacement,
    compose_displacements,
    invert_displacement,
    map_points,
    resize_displacement,
)
from mammo_kernels.spatial.jacobian import folded_percent, jacobian_determinant, regulariser
from mammo_kernels.spatial.sampling import Mode, Padding, affine_warp, grid_sample, sample_points, warp

__all__ = [
    "Backend",
    "Mode",
    "Padding",
    "affine_displacement",
    "affine_warp",
    "compose_displacements",
    "default_backend",
    "folded_percent",
    "grid_sample",
    "invert_displacement",
    "jacobian_determinant",
    "map_points",
    "regulariser",
    "resize_displacement",
    "sample_points",
    "warp",
    "window_attention",
]
