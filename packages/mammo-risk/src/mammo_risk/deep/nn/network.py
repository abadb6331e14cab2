"""The paper's five models, and what we add to them, as one network whose parts the settings choose."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from mammo_risk.deep.nn.alignment import make_alignment
from mammo_risk.deep.nn.encoder import Encoded, Encoder, encode_pairs, tissue_cells
from mammo_risk.deep.nn.fusion import make_fusion
from mammo_risk.deep.nn.maps import Maps, Tissue
from mammo_risk.deep.nn.stored_names import use_stored_names
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.settings import RiskSettings


class Heads(NamedTuple):
    """All that the network computes for a batch.

    Attributes:
        logits: ``(samples, heads, 5)``. The first head is the fused one, which predicts. Any others aid
            training: one sees the current images alone, and the next their priors alone.
        alignment_loss: ``(N,)``, for each pair.
        field: The ``(N, 2, h, w)`` displacement in cells that warped the prior's features, if one did.
    """

    logits: Tensor
    alignment_loss: Tensor
    field: Tensor | None


class RiskNetwork(nn.Module):
    """Encodes the images, aligns each prior, fuses a sample's pairs, and adds its risk factors.

    Args:
        settings: They choose the encoder, the alignment and the fusion.
        encoder: From `load_encoder`, whose settings then stand for ``settings``. By default it is a timm
            model with random weights.
        factors: How many columns `Views.factors` has.
    """

    def __init__(self, settings: RiskSettings, *, encoder: Encoder | None = None, factors: int = 0) -> None:
        super().__init__()
        self.encoder = encoder or Encoder(settings)
        self.settings = self.encoder.settings
        self.alignment = make_alignment(self.settings, self.encoder)
        self.fusion = make_fusion(self.settings, self.encoder.width, self.alignment.evidence_kinds)
        self.factors = nn.Parameter(torch.zeros(factors)) if factors else None
        use_stored_names(self)

    def forward(self, views: Views) -> Tensor:
        """Return the fused head's logits, ``(samples, 5)``, before calibration."""
        return self.heads(views, fused_only=True).logits[:, 0]

    def heads(self, views: Views, *, fused_only: bool = False) -> Heads:
        """Run the whole network. ``fused_only`` leaves out the heads that only aid training."""
        auxiliary = self.fusion.has_auxiliary_heads and not fused_only
        encoded = self.encode(views, unwarped_priors=auxiliary)
        maps = self.align(encoded, views)
        alignment_loss = self.alignment.loss(maps)
        image_logits = self.fusion(maps, views)
        logits = [self.add_factors(image_logits, views)]
        if auxiliary:
            logits += self.fusion.auxiliary_logits(encoded, views)
        return Heads(torch.stack(logits, 1), alignment_loss, maps.field)

    def encode(self, views: Views, *, unwarped_priors: bool = False) -> Encoded:
        """Return each pair's features. ``unwarped_priors`` also asks for `Encoded.unwarped_prior`."""
        if views.current_maps is not None and views.prior_maps is not None:
            return Encoded(views.current_maps, views.prior_maps, views.prior_maps)
        priors = self.alignment.priors(views)
        unwarped = self.alignment.unwarped_priors(views) if unwarped_priors else None
        return encode_pairs(self.encoder, views, priors, unwarped)

    def align(self, encoded: Encoded, views: Views) -> Maps:
        """Return what the fusion takes: the features, and the tissue if it needs that, after alignment."""
        maps = Maps(encoded.current, encoded.prior)
        if self.fusion.needs_tissue:
            tissue = Tissue.of(views, maps.grid)
            if self.settings.tissue_only:  # A cell was then encoded whole, or not at all.
                tissue = Tissue(tissue_cells(tissue.current).float(), tissue_cells(tissue.prior).float())
            maps = maps._replace(tissue=tissue)
        return self.alignment(maps, views)

    def add_factors(self, logits: Tensor, views: Views) -> Tensor:
        """Shift ``(samples, 5)`` logits by each sample's weighted factors, alike in every year.

        If the network or the views have no factors, the logits are returned as they are.
        """
        if self.factors is None or views.factors is None:
            return logits
        return logits + (views.factors * self.factors).sum(1, keepdim=True)
