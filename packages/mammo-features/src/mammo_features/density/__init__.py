"""Breast area, dense area, percent density and its class."""

from mammo_features.density.measure import Density, measure_density
from mammo_features.density.pair import DENSITY_COLUMNS, Threshold, breast_density

__all__ = ["DENSITY_COLUMNS", "Density", "Threshold", "breast_density", "measure_density"]
