"""Alignment that is learned from the feature maps: the paper's FeatAlign."""

from copy import deepcopy
from typing import TYPE_CHECKING, Self

import torch
from torch import Tensor, nn

from mammo_kernels.spatial import regulariser
from mammo_risk.deep.nn.encoder import encode

if TYPE_CHECKING:  # The network imports with torch and timm alone, as `make gpu-check` needs.
    from mammo_risk.deep.settings import RiskSettings


class FeatureAlignment(nn.Module):
    """Predicts a field in feature cells.

    If it is trained separately it has a frozen encoder of its own, as the risk model's goes on changing.
    """

    def __init__(self, settings: "RiskSettings", encoder: nn.Module, width: int) -> None:
        super().__init__()
        self.settings = settings
        self.layers = nn.Sequential(
            nn.Conv2d(2 * width, 64, 3, padding=1),
            nn.BatchNorm2d(64),
            nn.ReLU(),
            nn.Conv2d(64, 2, 3, padding=1),
        ).to(memory_format=torch.channels_last)
        self.encoder = deepcopy(encoder).requires_grad_(False) if settings.separate else None
        self.train()

    def train(self, mode: bool = True) -> Self:
        """What is frozen keeps its batch statistics too."""
        for part in self.children():
            part.train(mode and any(weight.requires_grad for weight in part.parameters()))
        self.training = mode
        return self

    def own_maps(self, pairs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the frozen encoder's maps of ``(N, 2, H, W)`` canvases."""
        assert self.encoder is not None
        maps = encode(self.encoder, pairs.flatten(0, 1))
        return maps[::2], maps[1::2]

    def forward(self, current: Tensor, prior: Tensor) -> Tensor:
        return self.layers(torch.cat([current, prior], 1)).float()

    def loss(self, current: Tensor, aligned: Tensor, field: Tensor) -> Tensor:
        """Return the paper's equation 1 for each pair."""
        settings = self.settings
        loss = settings.alpha * (aligned - current).square().mean((1, 2, 3))
        if settings.align == "feat-reg" and min(field.shape[2:]) > 1:
            loss = loss + settings.beta * regulariser(field, folding=settings.folding_weight)
        return loss
