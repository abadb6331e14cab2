"""The registration loss. Every term is for one pair, so it does not matter how a batch is split."""

from torch import Tensor
from torch.nn.functional import cosine_similarity

from mammo_kernels.spatial import jacobian_determinant, warp
from mammo_register.network import Fields


def ncc(a: Tensor, b: Tensor) -> Tensor:
    """Return the Pearson correlation of each pair in two batches; 0 if one is flat."""
    a, b = a.flatten(1), b.flatten(1)
    return cosine_similarity(a - a.mean(1, keepdim=True), b - b.mean(1, keepdim=True))


def smoothness(field: Tensor) -> Tensor:
    """Return each field's mean squared forward difference."""
    return (field.diff(dim=2).square().mean((1, 2, 3)) + field.diff(dim=3).square().mean((1, 2, 3))) / 2


def folding(field: Tensor) -> Tensor:
    """Return each field's summed negative determinants, as a positive number."""
    return (-jacobian_determinant(field)).relu().sum((1, 2))


def registration_loss(
    fixed: Tensor, moving: Tensor, fields: Fields, regularisation: float, folding_weight: float
) -> Tensor:
    """Return the paper's equation 2 for each pair. The weights are its γ and λ."""
    mismatch = 2 - ncc(fixed, warp(moving, fields.affine)) - ncc(fixed, warp(moving, fields.final))
    return mismatch + regularisation * (smoothness(fields.final) + folding_weight * folding(fields.final))
