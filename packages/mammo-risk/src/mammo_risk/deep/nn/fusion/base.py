"""What the risk network asks of a fusion."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from mammo_risk.deep.nn.encoder import Encoded
from mammo_risk.deep.nn.maps import Maps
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
