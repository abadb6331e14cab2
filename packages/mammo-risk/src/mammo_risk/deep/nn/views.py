"""What the risk network takes."""

from typing import NamedTuple

import torch
from torch import Tensor

__all__ = ["Views"]

_MAX_GAP_YEARS = 5  # For each prior that a model takes.
_WAVELENGTH_RANGE = 10000  # As in a transformer's encoding of positions.


class Views(NamedTuple):
    """The N pairs of images of a batch of samples. An image with several priors is in a pair with each.

    A sample is what gets a risk: an exam, or a single view.

    Attributes:
        pairs: ``(N, 2, H, W)`` canvases in 0..1, current then prior.
        gap_years: ``(N,)``. At 0 there is no prior, and the current image stands in for it.
        fields: ``(N, 2, h, w)`` displacements on any grid, in its pixels, with channel 0 along rows. Only
            image-level alignment reads them, and otherwise the tensor may be empty.
        members: ``(samples, N)`` booleans: which pairs belong to each sample.
        latest: ``(N,)``: whether this is the first of an image's pairs, which follow each other from the
            latest prior to the earliest. By default all are.
        right: ``(N,)``: whether it is of the right breast. Fixed fusion does not read it.
        oblique: ``(N,)``: whether it is an MLO view. Likewise.
        factors: ``(samples, F)`` further inputs, 0 where they are typical or missing.
        current_maps: ``(N, C, h, w)``, if a frozen encoder's maps were cached. ``pairs`` is then empty.
        prior_maps: The same for the priors.
        tissue: With those, ``(N, 2, h, w)``: each cell's share of breast in the two images.
    """

    pairs: Tensor
    gap_years: Tensor
    fields: Tensor
    members: Tensor
    latest: Tensor | None = None
    right: Tensor | None = None
    oblique: Tensor | None = None
    factors: Tensor | None = None
    current_maps: Tensor | None = None
    prior_maps: Tensor | None = None
    tissue: Tensor | None = None

    def to(self, device: torch.device) -> "Views":
        """Return the same views on a device.

        Args:
            device: Where the tensors should be.
        """
        return Views._make(None if part is None else part.to(device) for part in self)

    @property
    def has_prior(self) -> Tensor:
        """``(N,)``: whether the pair's second image is a real prior."""
        return self.gap_years > 0

    @property
    def first(self) -> Tensor:
        """``(N,)``: true on one pair of each current image. It is ``latest``, with its default filled in."""
        if self.latest is None:
            return torch.ones_like(self.gap_years, dtype=torch.bool)
        return self.latest

    @property
    def image_numbers(self) -> Tensor:
        """``(N,)``: which of the batch's distinct current images each pair has, counted from 0."""
        return self.first.cumsum(0) - 1


def gap_encoding(gap_years: Tensor, width: int, priors: int = 1) -> Tensor:
    """Turn ``(N,)`` gaps into ``(N, width)``: a sine and a cosine at each of ``width / 2`` frequencies.

    Gaps are capped at five years for each of the ``priors`` that the model takes.
    """
    exponents = -torch.arange(0, width, 2, device=gap_years.device) / width
    frequencies = _WAVELENGTH_RANGE**exponents
    angles = gap_years.clamp(max=_MAX_GAP_YEARS * priors)[:, None] * frequencies
    interleaved = torch.stack([angles.sin(), angles.cos()], 2).flatten(1)
    return interleaved[:, :width]
