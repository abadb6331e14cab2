"""Align a prior mammogram to the current one.

Importing this package loads neither Lightning nor matplotlib, which are slow to start. What needs them is in
`mammo_register.training`, `mammo_register.figures` and `mammo_register.export`.
"""

from mammo_register.aligned_pairs import AlignedPairs
from mammo_register.change import change_map
from mammo_register.cohort import CohortRegistration, register_cohort
from mammo_register.fields import Aligner, Fields
from mammo_register.matching import Matcher
from mammo_register.outlines import match_outlines
from mammo_register.registration import Registration, register
from mammo_register.regnet.model import RegNetCard, RegNetModel
from mammo_register.regnet.network import MammoRegNet
from mammo_register.regnet.settings import PRESETS, RegNetSettings
from mammo_register.transform import Transform

__all__ = [
    "PRESETS",
    "AlignedPairs",
    "Aligner",
    "CohortRegistration",
    "Fields",
    "MammoRegNet",
    "Matcher",
    "RegNetCard",
    "RegNetModel",
    "RegNetSettings",
    "Registration",
    "Transform",
    "change_map",
    "match_outlines",
    "register",
    "register_cohort",
]
