"""The paper's five models as one network, whose alignment step the settings choose."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, max_pool2d

from mammo_kernels.spatial import resize_displacement, warp
from mammo_risk.deep.alignment import FeatureAlignment
from mammo_risk.deep.cumulative import CumulativeRisk, mean_risk
from mammo_risk.deep.encoder import encode, make_encoder

if TYPE_CHECKING:  # The network imports with torch and timm alone, as `make gpu-check` needs.
    from mammo_risk.deep.settings import RiskSettings

MAX_GAP_YEARS = 5


class Views(NamedTuple):
    """The N views of a batch of samples.

    Attributes:
        pairs: ``(N, 2, H, W)`` canvases in 0..1, current then prior.
        gap_years: ``(N,)``. At 0 there is no prior, and the current image stands in for it.
        fields: ``(N, 2, h, w)`` displacements on any grid. Only image-level alignment reads them.
        members: ``(samples, N)``: which views belong to each sample.
    """

    pairs: Tensor
    gap_years: Tensor
    fields: Tensor
    members: Tensor


class Heads(NamedTuple):
    """``logits`` is ``(samples, heads, 5)``: fused, then current alone and prior alone, which aid training.

    ``alignment_loss`` is for each view, and ``field`` is what warped the prior's feature maps, if any did.
    """

    logits: Tensor
    alignment_loss: Tensor
    field: Tensor | None


def gap_encoding(gap_years: Tensor, width: int) -> Tensor:
    """Return ``(B, width)``: a sine and a cosine of the gap at each of ``width / 2`` frequencies."""
    frequencies = 10000 ** (-torch.arange(0, width, 2, device=gap_years.device) / width)
    angles = gap_years.clamp(max=MAX_GAP_YEARS)[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)[:, :width]


def _standardised(maps: Tensor) -> Tensor:
    centred = maps - maps.mean((2, 3), keepdim=True)
    return centred * (centred.square().mean((2, 3), keepdim=True) + 1e-5).rsqrt()


class RiskNetwork(nn.Module):
    """``pretrained`` may name a local file of the encoder's weights."""

    def __init__(self, settings: "RiskSettings", *, pretrained: bool | Path = False) -> None:
        super().__init__()
        self.settings, (self.encoder, width) = settings, make_encoder(settings, pretrained)
        self.alignment = FeatureAlignment(settings, self.encoder, width) if settings.aligns_features else None
        self.dropout = nn.Dropout(0.1)
        self.fused = CumulativeRisk(
            width * (1 if not settings.priors else 2 if settings.align == "none" else 3)
        )
        if settings.priors:
            self.current, self.prior = CumulativeRisk(width), CumulativeRisk(width)

    def _maps(self, views: Views, unaligned: bool) -> list[Tensor]:
        """Return maps of the current images, the warped priors and the priors, as far as needed."""
        some = views.gap_years.nonzero()[:, 0]  # The others' priors are their current images.
        priors, earlier = views.pairs[some, 1], []
        if self.settings.align == "img":
            fields = resize_displacement(views.fields[some], (priors.shape[1], priors.shape[2]))
            earlier.append(warp(priors[:, None], fields)[:, 0])
        if unaligned or self.settings.align != "img":
            earlier.append(priors)
        maps = encode(self.encoder, torch.cat([views.pairs[:, 0], *earlier]))
        current, *others = maps.split([len(views.pairs), *map(len, earlier)])
        return [current, *(current.index_put((some,), other) for other in others)]

    def _change(self, current: Tensor, aligned: Tensor, views: Views, field: Tensor | None) -> Tensor:
        """Return the pooled difference, with the gap's encoding."""
        signed = self.settings.difference == "signed"
        change = current - aligned if signed else (_standardised(current) - _standardised(aligned)).abs()
        gap = gap_encoding(views.gap_years, change.shape[1])
        if self.settings.pooling == "mean":
            return self.dropout(change + gap[:, :, None, None]).mean((2, 3))
        shape = change.shape[2], change.shape[3]
        here, there = adaptive_avg_pool2d((views.pairs > 0).float(), shape).chunk(2, 1)
        there = warp(there, resize_displacement(views.fields if field is None else field.detach(), shape))
        near_an_edge = max_pool2d(1 - torch.minimum(here, there), 3, 1, 1) > 0.5
        return self.dropout(change.masked_fill(near_an_edge, 0).amax((2, 3)) + gap)

    def _risk(self, head: CumulativeRisk, features: Tensor, members: Tensor) -> Tensor:
        """Return each sample's logits from its views' features. A sample with no view gets all."""
        members = members | ~members.any(1, keepdim=True)
        if self.settings.pooling == "mean":
            return mean_risk(head(features), members)
        return head(torch.where(members[..., None], features, -torch.inf).amax(1))

    def heads(self, views: Views, *, fused_only: bool = False) -> Heads:
        has_prior, loss, field = views.gap_years > 0, torch.zeros_like(views.gap_years), None
        if not self.settings.priors:
            alone = encode(self.encoder, views.pairs[:, 0]).mean((2, 3))
            return Heads(self._risk(self.fused, alone, views.members)[:, None], loss, field)
        current, *earlier = self._maps(views, unaligned=not fused_only)
        aligned, prior = earlier[0], earlier[-1]
        if self.alignment:
            seen = self.alignment.own_maps(views.pairs) if self.settings.separate else (current, prior)
            field = self.alignment(*seen) * has_prior[:, None, None, None]
        elif self.settings.align == "img-feat":
            field = resize_displacement(views.fields, (prior.shape[2], prior.shape[3]))
        if field is not None:
            aligned = warp(prior, field)
            if self.alignment and not self.settings.separate:
                loss = self.alignment.loss(current, aligned, field)
        pooled = [part.mean((2, 3)) for part in (current, aligned)]
        if self.settings.align != "none":
            pooled.append(self._change(current, aligned, views, field))
        found = [self._risk(self.fused, torch.cat(pooled, 1), views.members)]
        if not fused_only:
            found.append(self._risk(self.current, pooled[0], views.members))
            found.append(self._risk(self.prior, prior.mean((2, 3)), views.members & has_prior))
        return Heads(torch.stack(found, 1), loss, field)

    def forward(self, views: Views) -> Tensor:
        """Return the fused head's logits, ``(samples, 5)``, before calibration."""
        return self.heads(views, fused_only=True).logits[:, 0]
