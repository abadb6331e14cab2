"""Grey-value and optical-density features of a left and right breast, and breast density."""

from mammo_features.bilateral import bilateral_features
from mammo_features.density import Density, breast_density, measure_density
from mammo_features.names import FEATURE_NAMES, FEATURES, Feature
from mammo_features.regions import FeatureSettings, Regions, breast_regions

__all__ = [
    "FEATURES",
    "FEATURE_NAMES",
    "Density",
    "Feature",
    "FeatureSettings",
    "Regions",
    "bilateral_features",
    "breast_density",
    "breast_regions",
    "measure_density",
]
