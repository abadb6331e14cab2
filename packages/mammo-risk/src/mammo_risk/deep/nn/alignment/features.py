"""Alignment by a field that is learned from the feature maps."""

from copy import deepcopy
from typing import Self

import torch
from torch import Tensor, nn

from mammo_kernels.spatial import regulariser
from mammo_risk.deep.nn.alignment.base import Alignment
from mammo_risk.deep.nn.encoder import Encoder
from mammo_risk.deep.nn.maps import Maps
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.settings import RiskSettings

_HIDDEN_WIDTH = 64


class FeatureAlignment(Alignment):
    """The paper's FeatAlign: two convolutions predict a field, in cells, that warps the prior's features.

    If it is trained separately it has a frozen copy of the encoder, if the risk model's goes on changing.
    """

    def __init__(self, settings: RiskSettings, encoder: Encoder) -> None:
        super().__init__()
        self.settings = settings
        self.layers = nn.Sequential(
            nn.Conv2d(2 * encoder.width, _HIDDEN_WIDTH, 3, padding=1),
            nn.BatchNorm2d(_HIDDEN_WIDTH),
            nn.ReLU(),
            nn.Conv2d(_HIDDEN_WIDTH, 2, 3, padding=1),
        ).to(memory_format=torch.channels_last)
        needs_copy = settings.separate and not settings.frozen
        self.encoder = deepcopy(encoder).requires_grad_(False) if needs_copy else None
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Set the mode, except that a frozen part keeps its batch statistics too."""
        for part in self.children():
            learns = any(weight.requires_grad for weight in part.parameters())
            part.train(mode and learns)
        self.training = mode
        return self

    def forward(self, maps: Maps, views: Views) -> Maps:
        """Return the maps warped by the predicted field, which is 0 for a pair with no prior."""
        compared = self._frozen_maps(views) if self.encoder is not None else maps
        field = self._field(compared).where(views.has_prior[:, None, None, None], 0)
        return maps.warped(field)

    def loss(self, aligned: Maps) -> Tensor:
        """Return the ``(N,)`` `_misalignment`, or zeros under separate training."""
        if self.settings.separate:  # It has been trained already, on `separate_loss`.
            return super().loss(aligned)
        return self._misalignment(aligned)

    def separate_loss(self, views: Views) -> Tensor:
        """Return each pair's ``(N,)`` loss on the frozen encoder's maps. It is 0 where there is no prior."""
        maps = self._frozen_maps(views)
        aligned = maps.warped(self._field(maps))
        return self._misalignment(aligned).where(views.has_prior, 0)

    def _frozen_maps(self, views: Views) -> Maps:
        """Return both images' maps for separate training: the cached ones, or those of its own encoder."""
        if views.current_maps is not None and views.prior_maps is not None:
            return Maps(views.current_maps, views.prior_maps)
        if self.encoder is None:
            raise ValueError("separate training on a frozen encoder needs its cached maps; give RiskData it")
        alternating = self.encoder(views.pairs.flatten(0, 1))
        return Maps(current=alternating[::2], prior=alternating[1::2])

    def _field(self, maps: Maps) -> Tensor:
        """Return the ``(N, 2, h, w)`` float32 displacement in cells that aligns these unaligned maps."""
        return self.layers(torch.cat([maps.current, maps.prior], 1)).float()

    def _misalignment(self, aligned: Maps) -> Tensor:
        """Return ``(N,)``: the first term of the paper's equation 1, the weighted mean squared error."""
        return self.settings.alpha * (aligned.prior - aligned.current).square().mean((1, 2, 3))


class RegularisedFeatureAlignment(FeatureAlignment):
    """The paper's FeatAlignReg: its loss also asks for a smooth field that does not fold."""

    def _misalignment(self, aligned: Maps) -> Tensor:
        """Return ``(N,)``: all of the paper's equation 1.

        ``aligned`` must have the `Maps.field` that warped it.
        """
        assert aligned.field is not None
        error = super()._misalignment(aligned)
        if min(aligned.grid) == 1:  # A single row or column has no derivative across it.
            return error
        return error + self.settings.beta * regulariser(aligned.field, folding=self.settings.folding_weight)
