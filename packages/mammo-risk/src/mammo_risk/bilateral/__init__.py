"""The optical-density paper: feature selection, RBF networks, and the schemes that combine them."""

from mammo_risk.bilateral.model import BilateralModel
from mammo_risk.bilateral.presets import make_scheme
from mammo_risk.bilateral.rbf import RbfNetwork
from mammo_risk.bilateral.schemes import (
    ClippingScaler,
    ElasticNetClassifier,
    OneStageClassifier,
    SimpleFusion,
    TwoStageClassifier,
)
from mammo_risk.bilateral.selection import CfsSelector

__all__ = [
    "BilateralModel",
    "CfsSelector",
    "ClippingScaler",
    "ElasticNetClassifier",
    "OneStageClassifier",
    "RbfNetwork",
    "SimpleFusion",
    "TwoStageClassifier",
    "make_scheme",
]
