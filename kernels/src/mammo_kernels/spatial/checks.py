"""What the public functions ask of their inputs."""

import torch
from torch import Tensor

from mammo_kernels.spatial.rule import MAX_SIDE


def check_tensors(**arguments: object) -> None:
    """Raise a TypeError that names the first argument which is not a tensor."""
    for name, value in arguments.items():
        if not isinstance(value, Tensor):
            raise TypeError(f"{name} must be a torch.Tensor, got {type(value).__name__}; see torch.as_tensor")


def check_sides(shape: tuple[int, ...], min_side: int = 1) -> None:
    """Raise a ValueError unless ``shape`` is rows and columns that the kernels can index."""
    if len(shape) != 2 or not (min_side <= shape[0] <= MAX_SIDE and min_side <= shape[1] <= MAX_SIDE):
        raise ValueError(f"H and W must be between {min_side} and {MAX_SIDE}, got {tuple(shape)}")


def check_displacement(displacement: Tensor, min_side: int = 1) -> None:
    """Raise unless it is ``(B, 2, H, W)`` floats, with H and W at least ``min_side``."""
    check_tensors(displacement=displacement)
    shape = displacement.shape
    if len(shape) != 4 or shape[1] != 2 or not displacement.is_floating_point():
        raise ValueError(f"displacement must be (B, 2, H, W) floats, got {tuple(shape)} {displacement.dtype}")
    check_sides(shape[2:], min_side)


def positions_dtype(*tensors: Tensor) -> torch.dtype:
    """Return float64 if any tensor has it, else float32: half precision cannot hold positions."""
    return torch.float64 if torch.float64 in [tensor.dtype for tensor in tensors] else torch.float32


def widened(positions: Tensor) -> Tensor:
    """Return the tensor in at least float32."""
    return positions.to(positions_dtype(positions))


def matrix_change(matrix: Tensor) -> Tensor:
    """Check ``(B, 2, 3)`` affine maps, and return them minus the identity, as ``(B, 2, 1, 3)``.

    The result is at least float32. Its product with (row, column, 1) is that pixel's shift.
    """
    check_tensors(matrix=matrix)
    if matrix.ndim != 3 or matrix.shape[1:] != (2, 3) or not matrix.is_floating_point():
        raise ValueError(f"matrix must be (B, 2, 3) floats, got {tuple(matrix.shape)} {matrix.dtype}")
    matrix = widened(matrix)
    identity = torch.eye(2, 3, dtype=matrix.dtype, device=matrix.device)
    return (matrix - identity)[:, :, None]
