"""Breast area, dense area, percent density and its class. `measure` is the place to start reading."""

from mammo_features.density.measure import Density, measure_density
from mammo_features.density.pair import breast_density

__all__ = ["Density", "breast_density", "measure_density"]
