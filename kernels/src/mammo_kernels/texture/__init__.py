"""GLCM, GLRLM, GLSZM and NGTDM features of a 2D image of grey levels."""

from mammo_kernels.texture.features import FEATURE_NAMES, texture_features
from mammo_kernels.texture.matrices import Convention, SizeMatrix, TextureMatrices, texture_matrices

__all__ = [
    "FEATURE_NAMES",
    "Convention",
    "SizeMatrix",
    "TextureMatrices",
    "texture_features",
    "texture_matrices",
]
