"""The registration loss. Every term is for one pair, so it does not matter how a batch is split."""

import torch
from torch import Tensor

from mammo_kernels.spatial import affine_displacement, affine_warp, regulariser, warp
from mammo_register.fields import Fields


def _centred(images: Tensor, mask: Tensor | None) -> Tensor:
    """Return ``(B, ...)`` images as ``(B, pixels)``, less each one's mean in the mask, and 0 outside it.

    ``mask`` is as for `ncc`. With ``None``, all pixels count.
    """
    if mask is None:
        pixels = images.flatten(1)
        return pixels - pixels.mean(1, keepdim=True)
    pixels = (images * mask).flatten(1)
    mask = mask.flatten(1)
    mean = pixels.sum(1, keepdim=True) / mask.sum(1, keepdim=True).clamp(min=1)
    return pixels.addcmul_(mean, mask, value=-1)  # pixels - mean * mask, with no temporary.


def _lengths(vectors: Tensor) -> Tensor:
    """Return the length of each ``(B, N)`` row. It is never quite zero, so gradients stay finite."""
    return (vectors * vectors).sum(1).clamp(min=1e-16).sqrt()


def ncc(first: Tensor, second: Tensor, mask: Tensor | None = None) -> Tensor:
    """Return the ``(B,)`` Pearson correlation of each pair of images; 0 if one is flat.

    Args:
        first: ``(B, ...)`` images.
        second: The same shape.
        mask: The same shape, in floats: 1 at the pixels that count and 0 elsewhere. By default all count.
    """
    first = _centred(first, mask)
    second = _centred(second, mask)
    return (first * second).sum(1) / (_lengths(first) * _lengths(second))


def registration_loss(
    fixed: Tensor, moving: Tensor, fields: Fields, regularisation: float, folding_weight: float
) -> Tensor:
    """Return each pair's loss, ``(B,)``: one less the correlation after each stage, plus a penalty.

    This is the paper's equation 2.

    Args:
        fixed: ``(B, 1, H, W)`` current images.
        moving: Their priors.
        fields: The alignments.
        regularisation: The weight of the penalty on a rough or folded field, the paper's γ.
        folding_weight: The weight of folds within that penalty, the paper's λ.
    """
    affine_ncc = ncc(fixed, affine_warp(moving, fields.matrix))
    final_ncc = ncc(fixed, warp(moving, fields.final))
    mismatch = 2 - affine_ncc - final_ncc
    return mismatch + regularisation * regulariser(fields.final, folding=folding_weight)


def known_field_loss(fixed: Tensor, fields: Fields, truth: Tensor) -> Tensor:
    """Return ``(B,)``: the mean distance from the true field in the breast, summed over the two stages.

    Distances are in canvas heights.

    Args:
        fixed: ``(B, 1, H, W)`` current images, zero outside the breast.
        fields: The alignments.
        truth: ``(B, 2, H, W)`` displacements in pixels. A pair whose field is NaN has a loss of 0.
    """
    rows, columns = fixed.shape[2:]
    scored = (fixed[:, 0] > 0) & ~truth[:, 0].isnan()
    stages = torch.stack([affine_displacement(fields.matrix, (rows, columns)), fields.final])
    errors = (stages - truth.nan_to_num()) / rows
    distances = (errors.square().sum(2) + 1e-8).sqrt()  # The root's slope is infinite at zero.
    of_both_stages = distances.sum(0)
    return (of_both_stages * scored).sum((1, 2)) / scored.sum((1, 2)).clamp(min=1)
