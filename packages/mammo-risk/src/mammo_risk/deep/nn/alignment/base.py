"""What the risk network asks of an alignment."""

from abc import ABC, abstractmethod
from typing import ClassVar

import torch
from torch import Tensor, nn

from mammo_risk.deep.nn.encoder import Priors
from mammo_risk.deep.nn.maps import EvidenceKind, Maps
from mammo_risk.deep.nn.views import Views


class Alignment(nn.Module, ABC):
    """Brings each prior to its current image: before the encoder in `priors`, or after it in `forward`.

    Attributes:
        evidence_kinds: What can be drawn from its maps. A change needs the two images' places to match.
    """

    evidence_kinds: ClassVar[tuple[EvidenceKind, ...]] = ("current", "prior", "change")

    def priors(self, views: Views) -> Priors | None:
        """Return the prior canvases that the encoder should see. By default they are as they were taken.

        ``None`` means that the model sees no priors.
        """
        return Priors(views.pairs[views.has_prior, 1], views.has_prior)

    def unwarped_priors(self, views: Views) -> Priors | None:
        """Return each image's latest prior as it was taken, or ``None`` if `priors` has those already."""
        return None

    @abstractmethod
    def forward(self, maps: Maps, views: Views) -> Maps:
        """Return the maps with the prior's features and tissue on the current image's grid."""

    def loss(self, aligned: Maps) -> Tensor:
        """Return the ``(N,)`` loss that it adds to the risk's, given what `forward` returned."""
        return torch.zeros(len(aligned.current), device=aligned.current.device)
