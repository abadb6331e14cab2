"""The registration loss. Every term is for one pair, so it does not matter how a batch is split."""

import torch
from torch import Tensor

from mammo_kernels.spatial import affine_displacement, affine_warp, regulariser, warp
from mammo_register.fields import Fields


def ncc(a: Tensor, b: Tensor, where: Tensor | None = None) -> Tensor:
    """Return the Pearson correlation of each pair in two batches, ``where`` that is 1; 0 if one is flat."""

    def centred(images: Tensor) -> Tensor:
        if where is None:
            return (flat := images.flatten(1)) - flat.mean(1, keepdim=True)
        inside, mask = (images * where).flatten(1), where.flatten(1)
        return inside.addcmul_(
            inside.sum(1, keepdim=True) / mask.sum(1, keepdim=True).clamp(min=1), mask, value=-1
        )

    a, b = centred(a), centred(b)
    return (a * b).sum(1) / ((a * a).sum(1).clamp(min=1e-16).sqrt() * (b * b).sum(1).clamp(min=1e-16).sqrt())


def registration_loss(
    fixed: Tensor, moving: Tensor, fields: Fields, regularisation: float, folding_weight: float
) -> Tensor:
    """Return the paper's equation 2 for each pair. The weights are its γ and λ."""
    mismatch = 2 - ncc(fixed, affine_warp(moving, fields.matrix)) - ncc(fixed, warp(moving, fields.final))
    return mismatch + regularisation * regulariser(fields.final, folding=folding_weight)


def known_field_loss(fixed: Tensor, fields: Fields, truth: Tensor) -> Tensor:
    """Return both stages' mean distance from ``truth`` inside the breast, in heights; 0 where it is NaN."""
    rows, columns = fixed.shape[2:]
    scored, truth = (fixed[:, 0] > 0) & ~truth[:, 0].isnan(), truth.nan_to_num()
    stages = torch.stack([affine_displacement(fields.matrix, (rows, columns)), fields.final])
    misses = (((stages - truth) / rows).square().sum(2) + 1e-8).sqrt().sum(0)
    return (misses * scored).sum((1, 2)) / scored.sum((1, 2)).clamp(min=1)
