"""ImgAlign: risk from the current image, the aligned prior and their difference."""

from typing import cast

import timm
import torch
from timm.models import FeatureInfo
from torch import Tensor, nn
from torch.nn.functional import instance_norm, softplus

from mammo_io import InputError
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.predictions import YEARS

PIXEL_MEAN, PIXEL_SD = 7047.99 / 65535, 12005.5 / 65535  # Mirai's, as in the paper.
MAX_GAP_YEARS = 5


class CumulativeRisk(nn.Module):
    """Logits of a diagnosis within each year: a baseline plus positive steps.

    The steps pass through softplus. With the paper's ReLU a year's step can die, and its risk then equals
    the year before's for everyone.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.baseline, self.steps = nn.Linear(width, 1), nn.Linear(width, len(YEARS))
        # Start at a plausible risk: 4% in the first year, rising to 18%.
        for layer, bias in ((self.baseline, -3.5), (self.steps, -0.7)):
            nn.init.zeros_(layer.weight)
            nn.init.constant_(layer.bias, bias)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):  # Half precision would tie the risks.
            features = features.float()
            return self.baseline(features) + softplus(self.steps(features)).cumsum(1)


def gap_encoding(gap_years: Tensor, width: int) -> Tensor:
    """Return ``(B, width)``: a sine and a cosine of the gap at each of ``width / 2`` frequencies."""
    frequencies = 10000 ** (-torch.arange(0, width, 2, device=gap_years.device) / width)
    angles = gap_years.clamp(max=MAX_GAP_YEARS)[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)[:, :width]


class RiskNetwork(nn.Module):
    """Takes canvases ``(B, 3, H, W)`` in 0..1: current, aligned prior and prior."""

    def __init__(self, settings: RiskSettings, *, pretrained: bool = False) -> None:
        super().__init__()
        try:
            # With one input channel timm sums the colour filters, which equals repeating the grey.
            self.encoder = timm.create_model(
                settings.encoder,
                pretrained,
                in_chans=1,
                features_only=True,
                out_indices=[settings.encoder_stage],
            )
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"cannot load the encoder {settings.encoder} ({error}); try --no-pretrained"
            ) from error
        (width,) = cast(FeatureInfo, self.encoder.feature_info).channels()
        self.encoder.to(memory_format=torch.channels_last)
        self.dropout = nn.Dropout(0.1)
        self.fused, self.current, self.prior = map(CumulativeRisk, (3 * width, width, width))

    def _encode(self, canvases: Tensor) -> Tensor:
        (maps,) = self.encoder((canvases.flatten(0, 1)[:, None] - PIXEL_MEAN) / PIXEL_SD)
        return maps.unflatten(0, canvases.shape[:2]).float()

    def _fuse(self, maps: Tensor, gap_years: Tensor) -> Tensor:
        current, aligned = maps[:, 0], maps[:, 1]
        change = (instance_norm(current) - instance_norm(aligned)).abs()
        change = self.dropout(change + gap_encoding(gap_years, change.shape[1])[:, :, None, None])
        return self.fused(torch.cat([part.mean((2, 3)) for part in (current, aligned, change)], 1))

    def forward(self, canvases: Tensor, gap_years: Tensor) -> Tensor:
        """Return the fused head's logits, ``(B, 5)``."""
        return self._fuse(self._encode(canvases[:, :2]), gap_years)

    def all_heads(self, canvases: Tensor, gap_years: Tensor) -> Tensor:
        """Return ``(B, 3, 5)`` logits: fused, current alone and prior alone. The last two aid training."""
        maps = self._encode(canvases)
        pooled = maps.mean((3, 4))
        return torch.stack(
            [self._fuse(maps, gap_years), self.current(pooled[:, 0]), self.prior(pooled[:, 2])], 1
        )
