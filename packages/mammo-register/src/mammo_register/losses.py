"""The registration loss. Every term is for one pair, so it does not matter how a batch is split."""

from torch import Tensor
from torch.nn.functional import cosine_similarity

from mammo_kernels.spatial import regulariser, warp
from mammo_register.network import Fields


def ncc(a: Tensor, b: Tensor) -> Tensor:
    """Return the Pearson correlation of each pair in two batches; 0 if one is flat."""
    a, b = a.flatten(1), b.flatten(1)
    return cosine_similarity(a - a.mean(1, keepdim=True), b - b.mean(1, keepdim=True))


def registration_loss(
    fixed: Tensor, moving: Tensor, fields: Fields, regularisation: float, folding_weight: float
) -> Tensor:
    """Return the paper's equation 2 for each pair. The weights are its γ and λ."""
    mismatch = 2 - ncc(fixed, warp(moving, fields.affine)) - ncc(fixed, warp(moving, fields.final))
    return mismatch + regularisation * regulariser(fields.final, folding=folding_weight)
