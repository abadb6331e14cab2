"""The feature maps that pass from the encoder, through an alignment, to a fusion."""

from typing import Literal, NamedTuple

from torch import Tensor

from mammo_kernels.spatial import warp
from mammo_risk.deep.nn.encoder import tissue_shares
from mammo_risk.deep.nn.views import Views

EvidenceKind = Literal["current", "prior", "change", "asymmetry"]
"""What a fusion can draw from the maps: either image, their difference, or left against right."""


class Tissue(NamedTuple):
    """``(N, 1, h, w)``: the share of each feature cell that is breast, in each pair's two images."""

    current: Tensor
    prior: Tensor

    @classmethod
    def of(cls, views: Views, grid: tuple[int, int]) -> "Tissue":
        """Measure the canvases, whose background is 0, on a grid of ``(h, w)`` cells."""
        shares = tissue_shares(views.pairs, grid) if views.tissue is None else views.tissue
        current, prior = shares.chunk(2, 1)
        return cls(current, prior)

    def warped(self, field: Tensor) -> "Tissue":
        """Move the prior's tissue by a ``(N, 2, h, w)`` field in cells, which gets no gradient from it."""
        return Tissue(self.current, warp(self.prior, field.detach()))


class Maps(NamedTuple):
    """Each pair's features, before or after alignment.

    Attributes:
        current: ``(N, C, h, w)``.
        prior: The same shape. A pair with no prior has its current image's features here.
        tissue: It moves with the features. It is ``None`` if the fusion has no use for it.
        field: The ``(N, 2, h, w)`` displacement in cells that warped ``prior``, if one did.
    """

    current: Tensor
    prior: Tensor
    tissue: Tissue | None = None
    field: Tensor | None = None

    @property
    def grid(self) -> tuple[int, int]:
        """``(h, w)``."""
        return self.current.shape[2], self.current.shape[3]

    def warped(self, field: Tensor) -> "Maps":
        """Move the prior's features and tissue by a ``(N, 2, h, w)`` field in cells."""
        prior = warp(self.prior, field)
        tissue = self.tissue.warped(field) if self.tissue else None
        return Maps(self.current, prior, tissue, field)


def tissue_mean(features: Tensor, tissue: Tensor) -> Tensor:
    """Average ``(N, C, h, w)`` features over ``(N, 1, h, w)`` shares of tissue, giving ``(N, C)``."""
    return (features * tissue).sum((2, 3)) / tissue.sum((2, 3)).clamp(min=1e-3)
