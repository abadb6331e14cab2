"""What the risk network takes."""

from typing import NamedTuple

import torch
from torch import Tensor

MAX_GAP_YEARS = 5  # For each prior that a model takes.


class Views(NamedTuple):
    """The N pairs of images of a batch of samples. An image with several priors is in a pair with each.

    Attributes:
        pairs: ``(N, 2, H, W)`` canvases in 0..1, current then prior.
        gap_years: ``(N,)``. At 0 there is no prior, and the current image stands in for it.
        fields: ``(N, 2, h, w)`` displacements on any grid. Only image-level alignment reads them.
        members: ``(samples, N)``: which pairs belong to each sample.
        latest: ``(N,)``: whether this is the first of an image's pairs, which follow each other from the
            latest prior to the earliest. By default all are.
        right: ``(N,)``: whether it is of the right breast. Only learned fusion reads it.
        oblique: ``(N,)``: whether it is an MLO view. Likewise.
        factors: ``(samples, F)`` further inputs, 0 where they are typical or missing.
    """

    pairs: Tensor
    gap_years: Tensor
    fields: Tensor
    members: Tensor
    latest: Tensor | None = None
    right: Tensor | None = None
    oblique: Tensor | None = None
    factors: Tensor | None = None

    def to(self, device: torch.device) -> "Views":
        return Views._make(None if part is None else part.to(device) for part in self)

    @property
    def first(self) -> Tensor:
        """``latest``, with its default filled in."""
        return torch.ones_like(self.gap_years, dtype=torch.bool) if self.latest is None else self.latest


def gap_encoding(gap_years: Tensor, width: int, priors: int = 1) -> Tensor:
    """Return ``(B, width)``: a sine and a cosine of the gap at each of ``width / 2`` frequencies."""
    frequencies = 10000 ** (-torch.arange(0, width, 2, device=gap_years.device) / width)
    angles = gap_years.clamp(max=MAX_GAP_YEARS * priors)[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], 2).flatten(1)[:, :width]
