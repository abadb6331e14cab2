"""Align a prior mammogram to the current one."""

from mammo_register.model import RegNetModel
from mammo_register.network import MammoRegNet
from mammo_register.registration import Registration, register
from mammo_register.transform import Transform

__all__ = ["MammoRegNet", "RegNetModel", "Registration", "Transform", "register"]
