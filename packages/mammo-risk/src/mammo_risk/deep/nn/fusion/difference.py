"""The change from an aligned prior to its current image, which both fusions use."""

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from mammo_risk.deep.nn.maps import Maps, Tissue
from mammo_risk.deep.settings import RiskSettings

_DROPOUT = 0.1
_LEAST_TISSUE = 0.5  # The share of a cell below which it counts as outside the breast.


class PooledDifference(nn.Module):
    """Subtracts the maps as ``settings.difference`` says, and pools as ``settings.pooling`` says."""

    def __init__(self, settings: RiskSettings) -> None:
        super().__init__()
        self.settings = settings
        self.dropout = nn.Dropout(_DROPOUT)

    @property
    def needs_tissue(self) -> bool:
        return self.settings.pooling == "peak"

    def forward(self, maps: Maps, gap: Tensor | None = None) -> Tensor:
        """Return each pair's ``(N, C)`` change, from aligned maps. Peak pooling needs their ``tissue``.

        ``gap`` is an ``(N, C)`` encoding of the time gap, added before dropout. By default nothing is added.
        """
        if gap is None:
            gap = maps.current.new_zeros(1, 1)
        change = self._difference(maps)
        if self.settings.pooling == "mean":
            return self.dropout(change + gap[:, :, None, None]).mean((2, 3))
        assert maps.tissue is not None
        peak = change.masked_fill(_near_an_edge(maps.tissue), 0).amax((2, 3))
        return self.dropout(peak + gap)

    def _difference(self, maps: Maps) -> Tensor:
        """Return ``(N, C, h, w)``: current less prior or, if ``absolute``, its size after standardising."""
        if self.settings.difference == "signed":
            return maps.current - maps.prior
        return (_standardised(maps.current) - _standardised(maps.prior)).abs()


def _standardised(features: Tensor) -> Tensor:
    """Give each channel of each ``(N, C, h, w)`` map a mean of 0 and an SD of 1."""
    centred = features - features.mean((2, 3), keepdim=True)
    variance = centred.square().mean((2, 3), keepdim=True)
    return centred * (variance + 1e-5).rsqrt()


def _near_an_edge(tissue: Tissue) -> Tensor:
    """Return ``(N, 1, h, w)``: whether a cell, or one next to it, is outside the breast in either image."""
    background = 1 - torch.minimum(tissue.current, tissue.prior)
    return max_pool2d(background, kernel_size=3, stride=1, padding=1) > 1 - _LEAST_TISSUE
