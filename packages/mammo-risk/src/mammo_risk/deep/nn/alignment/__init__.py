"""The ways to align a prior with its current image. Each is an `Alignment`."""

from typing import assert_never

from mammo_risk.deep.nn.alignment.attention import AttentionAlignment
from mammo_risk.deep.nn.alignment.base import Alignment
from mammo_risk.deep.nn.alignment.features import FeatureAlignment, RegularisedFeatureAlignment
from mammo_risk.deep.nn.alignment.images import ImageAlignment, ImageFeatureAlignment
from mammo_risk.deep.nn.alignment.unaligned import NoAlignment, NoPriors
from mammo_risk.deep.nn.encoder import Encoder
from mammo_risk.deep.settings import RiskSettings

__all__ = ["Alignment", "make_alignment"]


def make_alignment(settings: RiskSettings, encoder: Encoder) -> Alignment:
    """Return the alignment that the settings choose, for the feature maps of this encoder."""
    if not settings.priors:
        return NoPriors()
    match settings.align:
        case "none":
            return NoAlignment()
        case "feat":
            return FeatureAlignment(settings, encoder)
        case "feat-reg":
            return RegularisedFeatureAlignment(settings, encoder)
        case "img":
            return ImageAlignment()
        case "img-feat":
            return ImageFeatureAlignment()
        case "attention":
            return AttentionAlignment(encoder.width)
        case _:
            assert_never(settings.align)
