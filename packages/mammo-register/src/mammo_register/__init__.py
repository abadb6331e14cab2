"""Align a prior mammogram to the current one.

Importing this package loads neither Lightning nor matplotlib, which are slow to start. What needs them is in
`mammo_register.training`, `mammo_register.figures` and `mammo_register.export`.
"""

from typing import TYPE_CHECKING, Any

from mammo_register.aligned_pairs import AlignedPairs
from mammo_register.change import change_map
from mammo_register.cohort import CohortRegistration, register_cohort
from mammo_register.fields import Aligner, Fields
from mammo_register.matching import Matcher
from mammo_register.outlines import match_outlines
from mammo_register.quality import Quality
from mammo_register.registration import Registration, register
from mammo_register.regnet.model import RegNetCard, RegNetModel
from mammo_register.regnet.network import MammoRegNet
from mammo_register.regnet.settings import PRESETS, RegNetSettings
from mammo_register.transform import Transform

if TYPE_CHECKING:
    from mammo_register.training import train_regnet

__all__ = [
    "PRESETS",
    "AlignedPairs",
    "Aligner",
    "CohortRegistration",
    "Fields",
    "MammoRegNet",
    "Matcher",
    "Quality",
    "RegNetCard",
    "RegNetModel",
    "RegNetSettings",
    "Registration",
    "Transform",
    "change_map",
    "match_outlines",
    "register",
    "register_cohort",
    "train_regnet",
]


def __getattr__(name: str) -> Any:
    """Import Lightning only for a caller who trains."""
    if name != "train_regnet":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mammo_register.training import train_regnet

    return train_regnet
