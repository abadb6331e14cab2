"""What the risk network asks of a fusion."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from torch import Tensor, nn

from mammo_risk.deep.nn.encoder import Encoded
from mammo_risk.deep.nn.maps import EvidenceKind, Maps
from mammo_risk.deep.nn.views import Views


class Fusion(nn.Module, ABC):
    """Turns the aligned maps of each sample's pairs into its risk.

    Attributes:
        needs_tissue: Whether `forward` reads `Maps.tissue`.
        has_auxiliary_heads: Whether `auxiliary_logits` returns any.
    """

    needs_tissue: bool
    has_auxiliary_heads: bool = False

    @abstractmethod
    def forward(self, maps: Maps, views: Views) -> Tensor:
        """Return ``(samples, 5)`` logits of a diagnosis within each year."""

    def auxiliary_logits(self, encoded: Encoded, views: Views) -> list[Tensor]:
        """Return the ``(samples, 5)`` logits of any heads that only aid training."""
        return []


class EvidenceFusion(Fusion):
    """A fusion that first pools each kind of evidence, so that an explanation can leave any kind out."""

    def forward(self, maps: Maps, views: Views) -> Tensor:
        return self.score(self.evidence(maps, views))

    @abstractmethod
    def evidence(self, maps: Maps, views: Views) -> dict[EvidenceKind, Tensor]:
        """Return ``(samples, F)`` features of each kind. They are 0 where it is typical or missing."""

    @abstractmethod
    def score(self, evidence: Mapping[EvidenceKind, Tensor]) -> Tensor:
        """Return ``(samples, 5)`` logits, from features of every kind in the order of `evidence`."""
