"""Align a prior mammogram to the current one."""

from mammo_register.cohort import register_cohort
from mammo_register.fields import Aligner
from mammo_register.matching import Matcher
from mammo_register.model import RegNetModel
from mammo_register.network import MammoRegNet
from mammo_register.registration import Registration, register
from mammo_register.transform import Transform

__all__ = [
    "Aligner",
    "MammoRegNet",
    "Matcher",
    "RegNetModel",
    "Registration",
    "Transform",
    "register",
    "register_cohort",
]
