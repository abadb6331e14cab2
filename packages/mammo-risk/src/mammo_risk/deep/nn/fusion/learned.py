"""Learned fusion of an exam's views and priors."""

from collections.abc import Mapping

import torch
from torch import Tensor

from mammo_risk.deep.nn.cumulative import CumulativeRisk
from mammo_risk.deep.nn.fusion.asymmetry import left_against_right
from mammo_risk.deep.nn.fusion.base import EvidenceFusion
from mammo_risk.deep.nn.fusion.difference import PooledDifference
from mammo_risk.deep.nn.fusion.pooling import AttentionPool
from mammo_risk.deep.nn.maps import EvidenceKind, Maps, tissue_mean
from mammo_risk.deep.nn.views import Views, gap_encoding
from mammo_risk.deep.settings import RiskSettings

_GAP_WIDTH = 8
_CONTEXT_WIDTH = 1 + _GAP_WIDTH  # The view, then the gap.


class LearnedFusion(EvidenceFusion):
    """Pools each kind of evidence over a sample's pairs by attention, and scores them together.

    ``width`` is the maps' channels, and ``kinds`` is the alignment's ``evidence_kinds``.
    """

    needs_tissue = True

    def __init__(self, settings: RiskSettings, width: int, kinds: tuple[EvidenceKind, ...]) -> None:
        super().__init__()
        self.settings = settings
        self.difference = PooledDifference(settings)
        self.current = AttentionPool(width, _CONTEXT_WIDTH)
        self.prior = AttentionPool(width, _CONTEXT_WIDTH) if "prior" in kinds else None
        # One changed view is enough, so change starts near a maximum.
        self.change = AttentionPool(width, _CONTEXT_WIDTH, sharpness=1.0) if "change" in kinds else None
        self.asymmetry = AttentionPool(2 * width, _CONTEXT_WIDTH) if settings.asymmetry else None
        pools = (self.current, self.prior, self.change, self.asymmetry)
        self.head = CumulativeRisk(sum(pool.width for pool in pools if pool))

    def evidence(self, maps: Maps, views: Views) -> dict[EvidenceKind, Tensor]:
        """Return ``(samples, F)`` features of each kind. They are 0 where it is typical or missing.

        The order is current, prior, change, asymmetry, without those that the model lacks. F is the maps'
        channels, and twice that for asymmetry. It needs `Maps.tissue` and `Views.oblique`.
        """
        assert maps.tissue is not None and views.oblique is not None
        view = views.oblique[:, None].float() - 0.5
        gap = gap_encoding(views.gap_years, _GAP_WIDTH, self.settings.priors)
        view_and_gap = torch.cat([view, gap], 1)
        view_only = torch.cat([view, torch.zeros_like(gap)], 1)
        images = views.members & views.first
        with_prior = views.members & views.has_prior

        evidence: dict[EvidenceKind, Tensor] = {}
        current = tissue_mean(maps.current, maps.tissue.current)
        evidence["current"] = self.current(current, view_only, images)
        if self.prior:
            prior = tissue_mean(maps.prior, maps.tissue.prior)
            evidence["prior"] = self.prior(prior, view_and_gap, with_prior)
        if self.change:
            evidence["change"] = self.change(self.difference(maps), view_and_gap, with_prior)
        if self.asymmetry:
            sides = left_against_right(maps.current, maps.tissue.current, views)
            evidence["asymmetry"] = self.asymmetry(sides.features, view_only, sides.members)
        return evidence

    def score(self, evidence: Mapping[EvidenceKind, Tensor]) -> Tensor:
        """Return ``(samples, 5)`` logits, from features of every kind in the order of `evidence`."""
        return self.head(torch.cat(list(evidence.values()), 1))
