"""The optical-density paper: feature selection, RBF networks and their two-stage fusion."""

from mammo_risk.bilateral.model import BilateralModel
from mammo_risk.bilateral.rbf import RbfNetwork
from mammo_risk.bilateral.selection import CfsSelector
from mammo_risk.bilateral.two_stage import TwoStageClassifier

__all__ = ["BilateralModel", "CfsSelector", "RbfNetwork", "TwoStageClassifier"]
