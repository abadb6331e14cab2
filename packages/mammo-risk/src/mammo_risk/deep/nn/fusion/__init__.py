"""The ways to fuse the pairs of a sample into its risk. Each is a `Fusion`."""

from typing import assert_never

from mammo_risk.deep.nn.fusion.base import Fusion
from mammo_risk.deep.nn.fusion.findings import FindingsFusion
from mammo_risk.deep.nn.fusion.fixed import FixedFusion
from mammo_risk.deep.nn.fusion.learned import LearnedFusion
from mammo_risk.deep.nn.maps import EvidenceKind
from mammo_risk.deep.settings import RiskSettings

__all__ = ["Fusion", "make_fusion"]


def make_fusion(settings: RiskSettings, width: int, kinds: tuple[EvidenceKind, ...]) -> Fusion:
    """Return the fusion that the settings choose, for maps of ``width`` channels that hold these kinds."""
    match settings.fusion:
        case "fixed":
            return FixedFusion(settings, width, kinds)
        case "learned":
            return LearnedFusion(settings, width, kinds)
        case "findings":
            return FindingsFusion(settings, width, kinds)
        case _:
            assert_never(settings.fusion)
