"""How well a pair is aligned, and when to doubt it. Everything is measured on the canvas."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mammo_kernels.spatial import affine_warp, folded_percent, jacobian_determinant, warp
from mammo_register.fields import Fields
from mammo_register.matching.search import Search
from mammo_register.regnet.losses import ncc

_MOST_AREA_CHANGE = 2.5
_WHOLLY_COVERED = 0.999  # A pixel with less has some background interpolated into it.

# An alignment is doubtful beyond any of these.
_LEAST_AGREEMENT = 1
_LEAST_DICE = 0.75
_MOST_FOLDED_PERCENT = 0.1
_MOST_DISTORTED_PERCENT = 5


@dataclasses.dataclass(frozen=True, eq=False)
class Quality(Mapping[str, float]):
    """How well a prior is aligned, measured on the canvas.

    It is also a read-only mapping from these names, so ``quality["dice_final"]`` and ``dict(quality)`` work.

    Attributes:
        ncc_before: The images' correlation over the whole canvas, -1 to 1, once both are placed on it. It
            is high before any alignment, and says little about anatomy.
        ncc_affine: The same after the affine stage.
        ncc_final: The same after the whole alignment.
        breast_ncc_before: The correlation where both images show the breast, -1 to 1.
        breast_ncc_affine: The same after the affine stage.
        breast_ncc_final: The same after the whole alignment.
        dice_before: The overlap of the two breasts' masks, 0 to 1.
        dice_affine: The same after the affine stage.
        dice_final: The same after the whole alignment.
        folded_percent: The canvas's cells that the field turns over: their Jacobian determinant is ≤ 0.
        distorted_percent: The breast's cells whose area changes over 2.5 times more or less than the median.
        texture_agreement: The correlation of fine texture. At 1 it is what the default method reaches for
            one in ten pairs of unrelated breasts.
    """

    ncc_before: float
    ncc_affine: float
    ncc_final: float
    breast_ncc_before: float
    breast_ncc_affine: float
    breast_ncc_final: float
    dice_before: float
    dice_affine: float
    dice_final: float
    folded_percent: float
    distorted_percent: float
    texture_agreement: float

    def __getitem__(self, name: str) -> float:
        if name not in MEASURES:
            raise KeyError(name)
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(MEASURES)

    def __len__(self) -> int:
        return len(MEASURES)


MEASURES = tuple(field.name for field in dataclasses.fields(Quality))


class _Similarity(NamedTuple):
    """The measures of `Quality` that are taken at each stage."""

    ncc: float
    breast_ncc: float
    dice: float


def _count(mask: Tensor) -> Tensor:
    """Return the number of true pixels in a mask on the CPU. NumPy counts them much faster than torch."""
    return torch.tensor(np.count_nonzero(mask.numpy()))


def _similarity(current: Tensor, breast: Tensor, moved: Tensor) -> _Similarity:
    """Compare the current canvas with the prior at one stage.

    Args:
        current: ``(1, H, W)``.
        breast: The current image's ``(1, H, W)`` mask.
        moved: ``(1, 2, H, W)``: the prior, and the share of each pixel that its breast covers.
    """
    prior, cover = moved.unbind(1)
    in_both = breast & (cover > _WHOLLY_COVERED)
    prior_breast = cover > 0.5
    dice = 2 * _count(breast & prior_breast) / (_count(breast) + _count(prior_breast))
    return _Similarity(
        ncc=ncc(current, prior).item(),
        breast_ncc=ncc(current, prior, in_both.float()).item(),
        dice=dice.item(),
    )


def _distorted_percent(displacement: Tensor, breast: Tensor) -> float:
    """Return that measure of `Quality`, for a ``(1, 2, H, W)`` field and a ``(1, H, W)`` mask.

    The field is in pixels. An empty mask gives NaN.
    """
    cells_in_breast = breast[0, :-1, :-1]
    areas = jacobian_determinant(displacement)[0][cells_in_breast]
    typical = areas.median()  # The two images need not have one scale.
    distorted = (areas < typical / _MOST_AREA_CHANGE) | (areas > typical * _MOST_AREA_CHANGE)
    return (100 * distorted.float().mean()).item()


def measure(pair: Tensor, fields: Fields) -> Quality:
    """Return the quality of one alignment.

    Args:
        pair: ``(1, 2, H, W)`` canvases on the CPU, current then prior, zero outside the breast.
        fields: A batch of one, on the same grid.
    """
    current, prior = pair.unbind(1)
    breast = current > 0
    prior_and_cover = torch.stack([prior, (prior > 0).float()], 1)
    before = _similarity(current, breast, prior_and_cover)
    affine = _similarity(current, breast, affine_warp(prior_and_cover, fields.matrix))
    final = _similarity(current, breast, warp(prior_and_cover, fields.final))
    search = Search(current[0].numpy(), prior[0].numpy())
    return Quality(
        ncc_before=before.ncc,
        ncc_affine=affine.ncc,
        ncc_final=final.ncc,
        breast_ncc_before=before.breast_ncc,
        breast_ncc_affine=affine.breast_ncc,
        breast_ncc_final=final.breast_ncc,
        dice_before=before.dice,
        dice_affine=affine.dice,
        dice_final=final.dice,
        folded_percent=folded_percent(fields.final).item(),
        distorted_percent=_distorted_percent(fields.final, breast),
        texture_agreement=search.agreement(fields.final[0].numpy()),
    )


def doubts(quality: Quality) -> list[str]:
    """Return the reasons to look at an alignment before trusting it. With none, the list is empty."""
    # Each test is written as "not good enough", so that NaN fails it.
    reasons = []
    if not quality.texture_agreement >= _LEAST_AGREEMENT:
        reasons.append("the tissue matches no better than another breast's would")
    if not quality.dice_final >= _LEAST_DICE:
        reasons.append("the outlines overlap poorly")
    if not quality.folded_percent <= _MOST_FOLDED_PERCENT:
        reasons.append("the field folds")
    if not quality.distorted_percent <= _MOST_DISTORTED_PERCENT:
        reasons.append("parts are stretched or squeezed implausibly")
    return reasons
