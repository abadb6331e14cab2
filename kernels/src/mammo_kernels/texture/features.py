"""The 39 texture features, in the order of the optical-density paper (its f18 to f56)."""

import numpy as np

from mammo_kernels.texture.glcm import GlcmFeatures, glcm_features
from mammo_kernels.texture.matrices import Convention, texture_matrices
from mammo_kernels.texture.ngtdm import NgtdmFeatures, ngtdm_features
from mammo_kernels.texture.sizes import GLRLM_NAMES, GLSZM_NAMES, size_features

_FAMILIES = {
    "glcm": GlcmFeatures._fields,
    "glrlm": GLRLM_NAMES,
    "glszm": GLSZM_NAMES,
    "ngtdm": NgtdmFeatures._fields,
}

FEATURE_NAMES = tuple(f"{family}_{name}" for family, names in _FAMILIES.items() for name in names)
"""The keys of `texture_features` in order, such as ``glcm_energy``: 8 GLCM, 13 GLRLM, 13 GLSZM, 5 NGTDM."""


def texture_features(
    levels: np.ndarray, n_levels: int, *, convention: Convention = "ibsi"
) -> dict[str, float]:
    """Return the 39 features of a region, by their `FEATURE_NAMES`.

    Every value is finite. With one level the correlation is 1, and the NGTDM features are 0 except for
    coarseness (1e6 for IBSI, 2⁵² for Vallières). If no two pixels touch, all GLCM and NGTDM features are 0.

    Args:
        levels: ``(H, W)`` integers, 1 to ``n_levels`` inside the region and 0 outside. What a masked array
            hides lies outside.
        n_levels: The number of grey levels, occupied or not; at most 4,096.
        convention: Whose formulas to use, and whose weights for diagonals: see `texture_matrices`.

    Raises:
        ValueError: If the region is empty, or an argument is not as described.

    Examples:
        >>> texture_features(np.array([[1, 1, 0], [2, 2, 0]]), 2)["glszm_zp"]
        0.5
    """
    matrices = texture_matrices(levels, n_levels, convention=convention)
    vallieres = convention == "vallieres"
    runs = matrices.glrlm
    zones = matrices.glszm
    values = [
        *glcm_features(matrices.glcm, vallieres),
        *size_features(runs.level, runs.size, runs.count, int(n_levels), vallieres),
        *size_features(zones.level, zones.size, zones.count, int(n_levels), vallieres),
        *ngtdm_features(matrices.ngtdm_counts, matrices.ngtdm_differences, vallieres),
    ]
    return dict(zip(FEATURE_NAMES, map(float, values), strict=True))
