"""Align a prior mammogram to the current one.

Names load on first use, so that the network imports with torch alone, as `make gpu-check` needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mammo_register.cohort import register_cohort
    from mammo_register.fields import Aligner
    from mammo_register.matching import Matcher
    from mammo_register.registration import Registration, register
    from mammo_register.regnet.model import RegNetModel
    from mammo_register.regnet.network import MammoRegNet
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
_MODULES = {
    "Aligner": "fields",
    "MammoRegNet": "regnet.network",
    "Matcher": "matching",
    "RegNetModel": "regnet.model",
    "Registration": "registration",
    "Transform": "transform",
    "register": "registration",
    "register_cohort": "cohort",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
