"""How a displacement stretches and folds. Results are at least float32."""

import torch
from torch import Tensor

from mammo_kernels.spatial import library, reference
from mammo_kernels.spatial.backends import Backend, chosen_backend
from mammo_kernels.spatial.checks import check_displacement, positions_dtype
from mammo_kernels.spatial.rule import Weights


def _checked(displacement: Tensor) -> Tensor:
    check_displacement(displacement, min_side=2)
    return displacement.to(positions_dtype(displacement))


def _penalty(field: Tensor, weights: Weights, backend: Backend | None) -> Tensor:
    backend = chosen_backend(backend, field.device)
    return (
        reference.penalty(field, weights) if backend == "torch" else library.penalty(field, *weights, backend)
    )


def jacobian_determinant(displacement: Tensor, *, backend: Backend | None = None) -> Tensor:
    """Return det(I + ∇u) for each cell, ``(B, H-1, W-1)``, by forward differences; ≤ 0 means folded.

    Example:
        >>> doubling = torch.tensor([[[[0.0, 0.0], [1.0, 1.0]], [[0.0, 1.0], [0.0, 1.0]]]])
        >>> jacobian_determinant(doubling)
        tensor([[[4.]]])
    """
    field, backend = _checked(displacement), chosen_backend(backend, displacement.device)
    return reference.determinants(field) if backend == "torch" else library.determinants(field, backend)


@torch.no_grad()
def folded_percent(displacement: Tensor, *, backend: Backend | None = None) -> Tensor:
    """Return the percentage of each field's (H-1)(W-1) cells that are folded; NaN if it is not finite."""
    field = _checked(displacement)
    cells = (field.shape[2] - 1) * (field.shape[3] - 1)
    return _penalty(field, Weights(0.0, 0.0, 0.0, 1.0), backend) * 100 / cells


def regulariser(
    displacement: Tensor,
    *,
    smoothness: float = 1.0,
    folding: float = 1e-5,
    backend: Backend | None = None,
) -> Tensor:
    """Return each field's weighted sum of two penalties, ``(B,)``, differentiable.

    Args:
        smoothness: The weight of the mean squared forward difference, averaged over the two axes.
        folding: The weight of the sum of max(0, -det) over the cells.
    """
    field = _checked(displacement)
    rows, columns = field.shape[2:]
    down, right = smoothness / (4 * (rows - 1) * columns), smoothness / (4 * rows * (columns - 1))
    return _penalty(field, Weights(down, right, float(folding), 0.0), backend)
