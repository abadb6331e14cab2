"""Grey-value and optical-density features of a left and right breast."""

from mammo_features.bilateral import FEATURE_NAMES, bilateral_features
from mammo_features.regions import FeatureSettings, Regions, breast_regions

__all__ = ["FEATURE_NAMES", "FeatureSettings", "Regions", "bilateral_features", "breast_regions"]
