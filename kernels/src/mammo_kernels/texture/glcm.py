"""The features of the grey-level co-occurrence matrix (GLCM)."""

from typing import NamedTuple

import numpy as np

from mammo_kernels.simd import compiled


class GlcmFeatures(NamedTuple):
    """The features, in the order of `FEATURE_NAMES`. All are 0 if no two pixels touch."""

    energy: float = 0.0
    contrast: float = 0.0
    correlation: float = 0.0
    homogeneity: float = 0.0
    variance: float = 0.0
    sum_average: float = 0.0
    entropy: float = 0.0
    dissimilarity: float = 0.0


class _Moments(NamedTuple):
    """The total count, the mean and variance of the level, and the mean squared difference within a pair."""

    total: float
    mean: float
    variance: float
    contrast: float


@compiled
def _moments(glcm: np.ndarray, rounded: bool) -> tuple[float, float, float, float]:
    """Return the fields of `_Moments` for a symmetric matrix, with its counts ``rounded`` if asked.

    Index 0 is level 1. If the total is 0, the other three are NaN.
    """
    n_levels = len(glcm)
    by_level = np.zeros(n_levels)
    squared_gaps = 0.0
    for i in range(n_levels):
        row_total = 0.0
        for j in range(n_levels):
            count = np.floor(glcm[i, j] + 0.5) if rounded else glcm[i, j]
            row_total += count
            squared_gaps += count * float(i - j) ** 2
        by_level[i] = row_total
    total = by_level.sum()
    # Measuring from the commonest level gives a single one a variance of exactly 0.
    commonest = by_level.argmax()
    shift = variance = 0.0
    for i in range(n_levels):
        shift += by_level[i] * (i - commonest) / total
    for i in range(n_levels):
        variance += by_level[i] * (i - commonest - shift) ** 2 / total
    return total, 1 + commonest + shift, variance, squared_gaps / total


@compiled
def _gap_sums(glcm: np.ndarray, total: float) -> tuple[float, float, float, np.ndarray]:
    """Return energy, homogeneity and dissimilarity, and the non-zero shares above the diagonal.

    ``glcm`` is symmetric and sums to ``total``, so only its upper half is read. ``total`` must be positive.
    The shares are 1-D, each a cell's count over ``total``.
    """
    energy = homogeneity = dissimilarity = 0.0
    shares = np.empty(glcm.size // 2 + 1)
    n_shares = np.uint64(0)
    for i in range(len(glcm)):
        row = glcm[i, i:]
        for gap in range(len(row)):
            share = row[gap] * (1 / total)
            both_halves = 2 * share if gap else share
            energy += both_halves * share
            homogeneity += both_halves / (1 + gap)
            dissimilarity += both_halves * gap
        for gap in range(1, len(row)):  # To avoid a branch, a zero is written too, and then overwritten.
            shares[n_shares] = row[gap] * (1 / total)
            n_shares += np.uint64(row[gap] != 0)
    return energy, homogeneity, dissimilarity, shares[:n_shares]


def _correlation(moments: _Moments) -> float:
    """Return the correlation of the two levels of a pair, or 1 if there is only one level."""
    if not moments.variance:
        return 1.0
    return 1 - moments.contrast / (2 * moments.variance)


def glcm_features(glcm: np.ndarray, vallieres: bool) -> GlcmFeatures:
    """Return the features of `TextureMatrices.glcm`, by Vallières' definitions or else by IBSI's."""
    moments = _Moments(*_moments(glcm, False))
    if not moments.total:
        return GlcmFeatures()
    energy, homogeneity, dissimilarity, unequal_shares = _gap_sums(glcm, moments.total)
    diagonal = glcm.diagonal()
    equal_shares = diagonal[diagonal > 0] / moments.total
    # Starting from 0 keeps the entropy of a single level from being -0.0.
    entropy = 0 - 2 * unequal_shares @ np.log2(unequal_shares) - equal_shares @ np.log2(equal_shares)
    if vallieres:
        correlation = _correlation(_Moments(*_moments(glcm, True)))
        variance = moments.variance / glcm.size
        sum_average = moments.mean / glcm.size
    else:
        correlation = _correlation(moments)
        variance = moments.variance
        sum_average = 2 * moments.mean
    return GlcmFeatures(
        energy=energy,
        contrast=moments.contrast,
        correlation=correlation,
        homogeneity=homogeneity,
        variance=variance,
        sum_average=sum_average,
        entropy=entropy,
        dissimilarity=dissimilarity,
    )
