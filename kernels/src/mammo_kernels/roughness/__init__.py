"""How rough a masked 2D image is at each of several scales, under any number of rising grey scales."""

from mammo_kernels.roughness.layout import RADII
from mammo_kernels.roughness.measures import Roughness, roughness

__all__ = ["RADII", "Roughness", "roughness"]
