"""How a displacement stretches and folds. Results are at least float32."""

import torch
from torch import Tensor

from mammo_kernels.spatial import library, reference
from mammo_kernels.spatial.backends import Backend, chosen_backend
from mammo_kernels.spatial.checks import check_displacement, widened
from mammo_kernels.spatial.rule import Weights

_COUNT_FOLDS = Weights(down=0.0, right=0.0, area=0.0, folded=1.0)


def _checked_field(displacement: Tensor) -> Tensor:
    """Return a ``(B, 2, H, W)`` displacement in at least float32. Raise if it has no cell."""
    check_displacement(displacement, min_side=2)
    return widened(displacement)


def _penalty(field: Tensor, weights: Weights, backend: Backend | None) -> Tensor:
    """Return the ``(B,)`` penalties of a `_checked_field`."""
    backend = chosen_backend(backend, field.device)
    if backend == "torch":
        return reference.penalty(field, weights)
    return library.penalty(field, *weights, backend)


def jacobian_determinant(displacement: Tensor, *, backend: Backend | None = None) -> Tensor:
    """Return det(I + ∇u) for each cell, ``(B, H-1, W-1)``, by forward differences; ≤ 0 means folded.

    Args:
        displacement: u, ``(B, 2, H, W)`` in pixels, channel 0 along rows. H and W are at least 2.
        backend: By default the compiled one for the device. One that is named never falls back.

    Examples:
        >>> doubling = torch.tensor([[[[0.0, 0.0], [1.0, 1.0]], [[0.0, 1.0], [0.0, 1.0]]]])
        >>> jacobian_determinant(doubling)
        tensor([[[4.]]])
    """
    field = _checked_field(displacement)
    backend = chosen_backend(backend, field.device)
    if backend == "torch":
        return reference.determinants(field)
    return library.determinants(field, backend)


@torch.no_grad()
def folded_percent(displacement: Tensor, *, backend: Backend | None = None) -> Tensor:
    """Return ``(B,)``: the percentage of each field's (H-1)(W-1) cells that are folded.

    It is NaN for a field that is not finite, and has no gradient.

    Args:
        displacement: ``(B, 2, H, W)`` in pixels, channel 0 along rows. H and W are at least 2.
        backend: By default the compiled one for the device. One that is named never falls back.

    Examples:
        >>> folded_percent(torch.zeros(1, 2, 4, 4))
        tensor([0.])
    """
    field = _checked_field(displacement)
    rows, columns = field.shape[2:]
    cells = (rows - 1) * (columns - 1)
    return _penalty(field, _COUNT_FOLDS, backend) * 100 / cells


def regulariser(
    displacement: Tensor,
    *,
    smoothness: float = 1.0,
    folding: float = 1e-5,
    backend: Backend | None = None,
) -> Tensor:
    """Return each field's weighted sum of two penalties, ``(B,)``, differentiable.

    Args:
        displacement: ``(B, 2, H, W)`` in pixels, channel 0 along rows. H and W are at least 2.
        smoothness: The weight of the mean squared forward difference, averaged over the two axes.
        folding: The weight of the sum of max(0, -det) over the cells.
        backend: By default the compiled one for the device. One that is named never falls back.
    """
    field = _checked_field(displacement)
    rows, columns = field.shape[2:]
    means = 4  # Of two channels along two axes.
    weights = Weights(
        down=smoothness / (means * (rows - 1) * columns),
        right=smoothness / (means * rows * (columns - 1)),
        area=float(folding),
        folded=0.0,
    )
    return _penalty(field, weights, backend)
