"""How well a pair is aligned, and when to doubt it. Everything is measured on the canvas."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from mammo_kernels.spatial import affine_warp, folded_percent, jacobian_determinant, warp
from mammo_register.fields import Fields
from mammo_register.matching import Search
from mammo_register.regnet.losses import ncc

MEASURES = (
    *(f"{kind}_{stage}" for kind in ("ncc", "breast_ncc", "dice") for stage in ("before", "affine", "final")),
    *("folded_percent", "distorted_percent", "texture_agreement"),
)
_MOST_AREA_CHANGE = 2.5


def _count(mask: Tensor) -> Tensor:
    return torch.tensor(np.count_nonzero(mask.numpy()))


def measure(pair: Tensor, fields: Fields) -> dict[str, float]:
    """Return the `MEASURES` of one ``(1, 2, H, W)`` pair."""
    fixed, moving = pair.chunk(2, dim=1)
    breast, prior = fixed[0, 0] > 0, torch.cat([moving, (moving > 0).float()], 1)
    found = {}
    for stage, ((image, cover),) in {
        "before": prior,
        "affine": affine_warp(prior, fields.matrix),
        "final": warp(prior, fields.final),
    }.items():
        both, covered = breast & (cover > 0.999), cover > 0.5
        found[f"ncc_{stage}"] = ncc(fixed, image[None])
        found[f"breast_ncc_{stage}"] = ncc(fixed[0], image[None], both[None].float())
        found[f"dice_{stage}"] = 2 * _count(breast & covered) / (_count(breast) + _count(covered))
    areas = jacobian_determinant(fields.final)[0][breast[:-1, :-1]]
    typical = areas.median()  # The two images need not have one scale.
    distorted = (areas < typical / _MOST_AREA_CHANGE) | (areas > typical * _MOST_AREA_CHANGE)
    found |= {
        "folded_percent": folded_percent(fields.final),
        "distorted_percent": 100 * distorted.float().mean(),
    }
    figures = {name: value.item() for name, value in found.items()}
    figures["texture_agreement"] = Search(*pair[0].numpy()).agreement(fields.final[0].numpy())
    return {name: figures[name] for name in MEASURES}


def doubts(quality: Mapping[str, float]) -> list[str]:
    """Return the reasons to look at an alignment before trusting it. A figure that is NaN is one."""
    passed = {
        "the tissue matches no better than another breast's would": quality["texture_agreement"] >= 1,
        "the outlines overlap poorly": quality["dice_final"] >= 0.75,
        "the field folds": quality["folded_percent"] <= 0.1,
        "parts are stretched or squeezed implausibly": quality["distorted_percent"] <= 5,
    }
    return [doubt for doubt, fine in passed.items() if not fine]
