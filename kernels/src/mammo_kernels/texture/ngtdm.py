"""The features of the neighbourhood grey-tone difference matrix (NGTDM)."""

from typing import NamedTuple

import numpy as np

from mammo_kernels.simd import compiled

_EPSILON = 2.0**-52  # Added to divisors, as Vallières does.
_FLAT_COARSENESS = 1e6  # IBSI's value where the formula would divide by 0.


class NgtdmFeatures(NamedTuple):
    """The features, in the order of `FEATURE_NAMES`. All are 0 if no two pixels touch."""

    coarseness: float = 0.0
    contrast: float = 0.0
    busyness: float = 0.0
    complexity: float = 0.0
    strength: float = 0.0


@compiled
def _level_pair_sums(
    levels: np.ndarray, shares: np.ndarray, differences: np.ndarray
) -> tuple[float, float, float, float]:
    """Return the sums over all ordered pairs of levels in contrast, busyness, complexity and strength.

    The arrays have an entry for each level that is present, in rising order. ``shares`` is each one's share
    of the pixels, above 0, and ``differences`` its entry of `TextureMatrices.ngtdm_differences`.
    """
    contrast = busyness = complexity = strength = 0.0
    for a in range(len(levels)):
        for b in range(a):
            gap = levels[a] - levels[b]
            contrast += shares[a] * shares[b] * gap**2
            busyness += abs(levels[a] * shares[a] - levels[b] * shares[b])
            weighted_differences = shares[a] * differences[a] + shares[b] * differences[b]
            complexity += gap * weighted_differences / (shares[a] + shares[b])
            strength += (shares[a] + shares[b]) * gap**2
    return 2 * contrast, 2 * busyness, 2 * complexity, 2 * strength


def ngtdm_features(counts: np.ndarray, differences: np.ndarray, vallieres: bool) -> NgtdmFeatures:
    """Return the features of the two NGTDM fields of `TextureMatrices`, as Vallières or IBSI defines them.

    ``counts`` and ``differences`` are ``(n_levels,)``, and index 0 is level 1.
    """
    present = np.flatnonzero(counts)
    n_present = len(present)
    if not n_present:
        return NgtdmFeatures()
    n_pixels = counts.sum()
    shares = counts[present] / n_pixels
    differences = differences[present]
    weighted = shares @ differences
    total = differences.sum()
    levels = present + 1.0
    contrast_sum, busyness_sum, complexity_sum, strength_sum = _level_pair_sums(levels, shares, differences)
    has_busyness = busyness_sum * n_pixels > 0.5  # But for rounding, the product is a whole number.
    return NgtdmFeatures(
        coarseness=1 / (_EPSILON + weighted) if vallieres or weighted else _FLAT_COARSENESS,
        contrast=contrast_sum * total / (n_pixels * n_present * (n_present - 1)) if n_present > 1 else 0.0,
        busyness=weighted / busyness_sum if has_busyness else 0.0,
        complexity=complexity_sum / n_pixels,
        strength=strength_sum / (_EPSILON + total) if total else 0.0,
    )
