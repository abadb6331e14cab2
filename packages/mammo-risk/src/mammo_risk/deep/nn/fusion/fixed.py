"""The paper's features for each pair, combined over a sample's pairs by a fixed rule."""

import torch
from torch import Tensor

from mammo_risk.deep.nn.cumulative import CumulativeRisk, mean_risk
from mammo_risk.deep.nn.encoder import Encoded
from mammo_risk.deep.nn.fusion.base import Fusion
from mammo_risk.deep.nn.fusion.difference import PooledDifference
from mammo_risk.deep.nn.maps import EvidenceKind, Maps
from mammo_risk.deep.nn.views import Views, gap_encoding
from mammo_risk.deep.settings import RiskSettings


class FixedFusion(Fusion):
    """Averages the pairs' risks or, under peak pooling, scores each feature's greatest value among them.

    With priors it has the paper's two auxiliary heads, for the current images alone and the priors alone.
    ``width`` is the maps' channels, and ``kinds`` is the alignment's ``evidence_kinds``.
    """

    def __init__(self, settings: RiskSettings, width: int, kinds: tuple[EvidenceKind, ...]) -> None:
        super().__init__()
        self.settings = settings
        self.width = width
        self.kinds = kinds
        self.difference = PooledDifference(settings)
        self.needs_tissue = "change" in kinds and self.difference.needs_tissue
        self.has_auxiliary_heads = "prior" in kinds
        if self.has_auxiliary_heads:
            self.current_head = CumulativeRisk(width)
            self.prior_head = CumulativeRisk(width)
        self.head = CumulativeRisk(len(kinds) * width)

    def forward(self, maps: Maps, views: Views) -> Tensor:
        features = [maps.current.mean((2, 3))]
        if "prior" in self.kinds:
            features.append(maps.prior.mean((2, 3)))
        if "change" in self.kinds:
            gap = gap_encoding(views.gap_years, self.width, self.settings.priors)
            features.append(self.difference(maps, gap))
        return self._sample_logits(self.head, torch.cat(features, 1), views.members)

    def auxiliary_logits(self, encoded: Encoded, views: Views) -> list[Tensor]:
        """Return the logits from the current images alone, then from their latest priors alone.

        Without priors the list is empty. A sample with no prior gets finite logits that mean nothing.
        """
        if not self.has_auxiliary_heads:
            return []
        images = views.members & views.first
        current = encoded.current.mean((2, 3))
        from_current = self._sample_logits(self.current_head, current, images)
        prior = encoded.unwarped_prior.mean((2, 3))
        from_prior = self._sample_logits(self.prior_head, prior, images & views.has_prior)
        return [from_current, from_prior]

    def _sample_logits(self, head: CumulativeRisk, features: Tensor, members: Tensor) -> Tensor:
        """Turn the pairs' ``(N, F)`` features into ``(samples, 5)``. ``members`` is ``(samples, N)``.

        ``members`` is boolean. A sample with none is scored on all N pairs.
        """
        # A sample with no prior would get logits that are not finite. Its loss has no weight, so any will do.
        is_empty = ~members.any(1, keepdim=True)
        members = members | is_empty
        if self.settings.pooling == "mean":
            return mean_risk(head(features), members)
        greatest = torch.where(members[..., None], features, -torch.inf).amax(1)
        return head(greatest)
