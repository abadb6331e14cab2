"""The paper's five models, and what we add to them, as one network whose parts the settings choose."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, max_pool2d

from mammo_kernels.spatial import resize_displacement, warp
from mammo_risk.deep.nn.alignment.attention import CrossAttention
from mammo_risk.deep.nn.alignment.features import FeatureAlignment
from mammo_risk.deep.nn.cumulative import CumulativeRisk, mean_risk
from mammo_risk.deep.nn.encoder import encode, make_encoder
from mammo_risk.deep.nn.fusion.learned import Fusion, left_right, tissue_mean
from mammo_risk.deep.nn.views import Views, gap_encoding

if TYPE_CHECKING:  # The network imports with torch and timm alone, as `make gpu-check` needs.
    from mammo_risk.deep.settings import RiskSettings

_GAP_WIDTH = 8


class Heads(NamedTuple):
    """``logits`` is ``(samples, heads, 5)``: fused, then any that aid training: current and prior alone.

    ``alignment_loss`` is for each pair, and ``field`` is what warped the prior's feature maps, if any did.
    """

    logits: Tensor
    alignment_loss: Tensor
    field: Tensor | None


class Maps(NamedTuple):
    """Each pair's ``(N, C, h, w)`` features, and the ``(N, 1, h, w)`` shares of tissue in two of them."""

    current: Tensor
    aligned: Tensor
    prior: Tensor
    tissue: Tensor
    aligned_tissue: Tensor
    field: Tensor | None = None


def _standardised(maps: Tensor) -> Tensor:
    centred = maps - maps.mean((2, 3), keepdim=True)
    return centred * (centred.square().mean((2, 3), keepdim=True) + 1e-5).rsqrt()


class RiskNetwork(nn.Module):
    """``pretrained`` may name a local file of the encoder's weights. ``factors`` counts `Views.factors`."""

    def __init__(
        self, settings: "RiskSettings", *, pretrained: bool | Path = False, factors: int = 0
    ) -> None:
        super().__init__()
        self.settings, (self.encoder, width) = settings, make_encoder(settings, pretrained)
        self.alignment = FeatureAlignment(settings, self.encoder, width) if settings.aligns_features else None
        self.attention = CrossAttention(width) if settings.priors and settings.align == "attention" else None
        self.dropout = nn.Dropout(0.1)
        kinds = ["current", "prior", "change"][: 1 if not settings.priors else 2 + (settings.align != "none")]
        widths, self.fusion = dict.fromkeys(kinds, width), nn.ModuleDict()
        if settings.fusion == "learned":
            widths |= {"asymmetry": 2 * width} if settings.asymmetry else {}
            for kind, size in widths.items():  # One changed view is enough, so change starts near a maximum.
                self.fusion[kind] = Fusion(size, 1 + _GAP_WIDTH, float(kind == "change"))
        elif settings.priors:
            self.current, self.prior = CumulativeRisk(width), CumulativeRisk(width)
        self.fused, self.widths = CumulativeRisk(sum(widths.values())), widths
        self.factors = nn.Parameter(torch.zeros(factors)) if factors else None

    def _encoded(self, views: Views, unaligned: bool) -> list[Tensor]:
        """Return maps of the current images, the warped priors and the priors, as far as needed."""
        first, has_prior = views.first, views.gap_years > 0  # The others' priors are their current images.
        earlier: list[tuple[Tensor, Tensor]] = []
        if self.settings.priors and self.settings.align == "img":
            priors = views.pairs[has_prior, 1:]
            fields = resize_displacement(views.fields[has_prior], (priors.shape[2], priors.shape[3]))
            earlier.append((has_prior, warp(priors, fields)[:, 0]))
            if unaligned:
                earlier.append((has_prior & first, views.pairs[has_prior & first, 1]))
        elif self.settings.priors:
            earlier.append((has_prior, views.pairs[has_prior, 1]))
        images = [views.pairs[first, 0], *(some for _, some in earlier)]
        current, *others = encode(self.encoder, torch.cat(images)).split([len(some) for some in images])
        current = current[first.cumsum(0) - 1]
        return [
            current,
            *(current.index_put((rows,), m) for (rows, _), m in zip(earlier, others, strict=True)),
        ]

    def maps(self, views: Views, *, unaligned: bool = False) -> Maps:
        """Encode and align. Under image-level alignment, ``prior`` is only itself if ``unaligned``."""
        current, *earlier = self._encoded(views, unaligned)
        shape, has_prior = (current.shape[2], current.shape[3]), (views.gap_years > 0)[:, None, None, None]
        here, there = adaptive_avg_pool2d((views.pairs > 0).float(), shape).chunk(2, 1)
        if not earlier:
            return Maps(current, current, current, here, here)
        aligned, prior, field = earlier[0], earlier[-1], None
        if self.attention:
            aligned, there = self.attention(current, prior, there)
            return Maps(current, aligned.where(has_prior, current), prior, here, there.where(has_prior, here))
        if self.alignment:
            seen = self.alignment.own_maps(views.pairs) if self.settings.separate else (current, prior)
            field = self.alignment(*seen) * has_prior
        elif self.settings.align == "img-feat":
            field = resize_displacement(views.fields, shape)
        if field is not None:
            aligned, there = warp(prior, field), warp(there, field.detach())
        elif self.settings.align == "img":
            there = warp(there, resize_displacement(views.fields, shape))
        return Maps(current, aligned, prior, here, there, field)

    def _change(self, maps: Maps, gap: Tensor) -> Tensor:
        """Return the pooled difference, plus ``gap``."""
        if self.settings.difference == "signed":
            change = maps.current - maps.aligned
        else:
            change = (_standardised(maps.current) - _standardised(maps.aligned)).abs()
        if self.settings.pooling == "mean":
            return self.dropout(change + gap[:, :, None, None]).mean((2, 3))
        near_an_edge = max_pool2d(1 - torch.minimum(maps.tissue, maps.aligned_tissue), 3, 1, 1) > 0.5
        return self.dropout(change.masked_fill(near_an_edge, 0).amax((2, 3)) + gap)

    def _risk(self, head: CumulativeRisk, features: Tensor, members: Tensor) -> Tensor:
        """Return each sample's logits from its pairs' features. A sample with no pair gets all."""
        members = members | ~members.any(1, keepdim=True)
        if self.settings.pooling == "mean":
            return mean_risk(head(features), members)
        return head(torch.where(members[..., None], features, -torch.inf).amax(1))

    def _pooled(self, maps: Maps, views: Views) -> Tensor:
        """Return each pair's features, as the paper has them."""
        pooled = [part.mean((2, 3)) for part in (maps.current, maps.aligned)][: len(self.widths)]
        if "change" in self.widths:
            gap = gap_encoding(views.gap_years, self.widths["change"], self.settings.priors)
            pooled.append(self._change(maps, gap))
        return torch.cat(pooled, 1)

    def evidence(self, maps: Maps, views: Views) -> dict[str, Tensor]:
        """Return each sample's features of each kind, under learned fusion."""
        assert views.oblique is not None
        with_prior = views.members & (views.gap_years > 0)
        found = {"current": (tissue_mean(maps.current, maps.tissue), views.members & views.first)}
        if "prior" in self.fusion:
            found["prior"] = tissue_mean(maps.aligned, maps.aligned_tissue), with_prior
        if "change" in self.fusion:
            found["change"] = self._change(maps, maps.current.new_zeros(1, 1)), with_prior
        if "asymmetry" in self.fusion:
            found["asymmetry"] = left_right(maps.current, maps.tissue, views)
        view = views.oblique[:, None].float() - 0.5
        gap = gap_encoding(views.gap_years, _GAP_WIDTH, self.settings.priors)
        return {
            kind: self.fusion[kind](features, torch.cat([view, gap * (rows is with_prior)], 1), rows)
            for kind, (features, rows) in found.items()
        }

    def image_logits(self, maps: Maps, views: Views) -> Tensor:
        """Return the fused head's ``(samples, 5)`` logits, without the factors."""
        if self.fusion:
            return self.fused(torch.cat(list(self.evidence(maps, views).values()), 1))
        return self._risk(self.fused, self._pooled(maps, views), views.members)

    def heads(self, views: Views, *, fused_only: bool = False) -> Heads:
        aided = bool(self.settings.priors and not self.fusion and not fused_only)
        maps, loss = self.maps(views, unaligned=aided), torch.zeros_like(views.gap_years)
        if self.alignment and maps.field is not None and not self.settings.separate:
            loss = self.alignment.loss(maps.current, maps.aligned, maps.field)
        found = [self.image_logits(maps, views)]
        if self.factors is not None and views.factors is not None:
            found[0] = found[0] + (views.factors * self.factors).sum(1, keepdim=True)
        if aided:
            members = views.members & views.first
            found.append(self._risk(self.current, maps.current.mean((2, 3)), members))
            found.append(self._risk(self.prior, maps.prior.mean((2, 3)), members & (views.gap_years > 0)))
        return Heads(torch.stack(found, 1), loss, maps.field)

    def forward(self, views: Views) -> Tensor:
        """Return the fused head's logits, ``(samples, 5)``, before calibration."""
        return self.heads(views, fused_only=True).logits[:, 0]
