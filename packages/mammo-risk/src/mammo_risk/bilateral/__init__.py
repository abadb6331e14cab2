"""The optical-density paper: feature selection, RBF networks, and the schemes that combine them."""

from mammo_risk.bilateral.card import PAPER_THRESHOLD, BilateralCard, HeldOut
from mammo_risk.bilateral.elastic_net import ElasticNetClassifier
from mammo_risk.bilateral.experiments import (
    COMPARED_SCHEMES,
    ComparedScheme,
    SchemeComparison,
    compare_schemes,
)
from mammo_risk.bilateral.model import BilateralModel
from mammo_risk.bilateral.paper_schemes import OneStageClassifier, SimpleFusion, TwoStageClassifier
from mammo_risk.bilateral.presets import make_scheme
from mammo_risk.bilateral.rbf import RbfNetwork
from mammo_risk.bilateral.scaling import ClippingScaler
from mammo_risk.bilateral.scheme import Scheme
from mammo_risk.bilateral.selection import CfsSelector
from mammo_risk.bilateral.training import train_bilateral
from mammo_risk.bilateral_settings import BilateralSettings

__all__ = [
    "COMPARED_SCHEMES",
    "PAPER_THRESHOLD",
    "BilateralCard",
    "BilateralModel",
    "BilateralSettings",
    "CfsSelector",
    "ClippingScaler",
    "ComparedScheme",
    "ElasticNetClassifier",
    "HeldOut",
    "OneStageClassifier",
    "RbfNetwork",
    "Scheme",
    "SchemeComparison",
    "SimpleFusion",
    "TwoStageClassifier",
    "compare_schemes",
    "make_scheme",
    "train_bilateral",
]
