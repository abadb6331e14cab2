"""The 39 texture features, in the order of the optical-density paper (its f18 to f56)."""

import numpy as np

from mammo_kernels.simd import compiled
from mammo_kernels.texture.matrices import Convention, texture_matrices

_FAMILIES = {
    "glcm": "energy contrast correlation homogeneity variance sum_average entropy dissimilarity",
    "glrlm": "sre lre gln rln rp lgre hgre srlge srhge lrlge lrhge glv rlv",
    "glszm": "sze lze gln zsn zp lgze hgze szlge szhge lzlge lzhge glv zsv",
    "ngtdm": "coarseness contrast busyness complexity strength",
}
FEATURE_NAMES = tuple(f"{family}_{name}" for family, names in _FAMILIES.items() for name in names.split())

_EPSILON = 2.0**-52


@compiled
def _moments(glcm: np.ndarray, rounded: bool) -> tuple[float, float, float, float]:
    """Return the total, the mean level, its variance, and the mean squared difference of a pair."""
    margin, squares = np.zeros(len(glcm)), 0.0
    for i in range(len(glcm)):
        row = 0.0
        for j in range(len(glcm)):
            count = np.floor(glcm[i, j] + 0.5) if rounded else glcm[i, j]
            row += count
            squares += count * float(i - j) ** 2
        margin[i] = row
    total, commonest, shift, variance = margin.sum(), margin.argmax(), 0.0, 0.0
    for i in range(len(glcm)):  # From the commonest level, so that a single one has a variance of exactly 0.
        shift += margin[i] * (i - commonest) / total
    for i in range(len(glcm)):
        variance += margin[i] * (i - commonest - shift) ** 2 / total
    return total, 1 + commonest + shift, variance, squares / total


@compiled
def _gap_sums(glcm: np.ndarray, total: float) -> tuple[float, float, float, np.ndarray]:
    """Return energy, homogeneity and dissimilarity, and the occupied shares above the diagonal."""
    energy = homogeneity = dissimilarity = 0.0
    shares, occupied = np.empty(glcm.size // 2 + 1), np.uint64(0)
    for i in range(len(glcm)):
        row = glcm[i, i:]
        for gap in range(len(row)):
            p = row[gap] * (1 / total)
            both = 2 * p if gap else p
            energy += both * p
            homogeneity += both / (1 + gap)
            dissimilarity += both * gap
        for gap in range(1, len(row)):
            shares[occupied] = row[gap] * (1 / total)
            occupied += np.uint64(row[gap] != 0)
    return energy, homogeneity, dissimilarity, shares[:occupied]


def _glcm(matrix: np.ndarray, vallieres: bool) -> list[float]:
    total, mean, variance, contrast = moments = _moments(matrix, False)
    if not total:
        return [0.0] * 8
    *_, spread, squares = _moments(matrix, True) if vallieres else moments
    energy, homogeneity, dissimilarity, unequal = _gap_sums(matrix, total)
    equal = matrix.diagonal()[matrix.diagonal() > 0] / total
    return [
        energy,
        contrast,
        1 - squares / (2 * spread) if spread else 1.0,
        homogeneity,
        variance / matrix.size if vallieres else variance,
        mean / matrix.size if vallieres else 2 * mean,
        0 - 2 * unequal @ np.log2(unequal) - equal @ np.log2(equal),
        dissimilarity,
    ]


@compiled
def _runs_or_zones(
    level: np.ndarray, size: np.ndarray, count: np.ndarray, n_levels: int, vallieres: bool
) -> tuple[float, ...]:
    """The cells come in order of size."""
    total, by_level, means = count.sum(), np.zeros(n_levels + 1), np.zeros((3, 3))
    mean_level = mean_size = of_this_size = size_uniformity = 0.0
    for cell in range(len(count)):
        i, j, p = float(level[cell]), float(size[cell]), count[cell] / total
        # E[iᵃ jᵇ] for a and b in −2, 0 and 2.
        for a, by_brightness in enumerate((p / (i * i), p, p * i * i)):
            for b, by_length in enumerate((1 / (j * j), 1.0, j * j)):
                means[a, b] += by_brightness * by_length
        mean_level, mean_size = mean_level + p * i, mean_size + p * j
        by_level[level[cell]] += p
        of_this_size += p
        if cell + 1 == len(count) or size[cell + 1] != size[cell]:
            size_uniformity, of_this_size = size_uniformity + of_this_size**2, 0.0
    level_spread = size_spread = level_uniformity = 0.0
    for cell in range(len(count)):
        i, j, p = float(level[cell]), float(size[cell]), count[cell] / total
        level_uniformity += p * by_level[level[cell]]
        level_spread += (i * p) ** 2 if vallieres else p * (i - mean_level) ** 2
        size_spread += (j * p) ** 2 if vallieres else p * (j - mean_size) ** 2
    if vallieres:  # A variance over all cells of the dense matrix, the empty ones too.
        n_cells = n_levels * size[-1]
        level_spread = level_spread / n_cells - (mean_level / n_cells) ** 2
        size_spread = size_spread / n_cells - (mean_size / n_cells) ** 2
    low, either, high = means[0], means[1], means[2]
    return (
        *(either[0], either[2], level_uniformity, size_uniformity, 1 / mean_size),
        *(low[1], high[1], low[0], high[0], low[2], high[2]),
        *(level_spread, size_spread),
    )


@compiled
def _level_pair_sums(i: np.ndarray, p: np.ndarray, s: np.ndarray) -> tuple[float, float, float, float]:
    contrast = busyness = complexity = strength = 0.0
    for a in range(len(i)):
        for b in range(a):
            gap = i[a] - i[b]
            contrast += p[a] * p[b] * gap**2
            busyness += abs(i[a] * p[a] - i[b] * p[b])
            complexity += gap * (p[a] * s[a] + p[b] * s[b]) / (p[a] + p[b])
            strength += (p[a] + p[b]) * gap**2
    return 2 * contrast, 2 * busyness, 2 * complexity, 2 * strength


def _ngtdm(counts: np.ndarray, differences: np.ndarray, vallieres: bool) -> list[float]:
    present = np.flatnonzero(counts)
    if not present.size:
        return [0.0] * 5
    n, s = counts.sum(), differences[present]
    p = counts[present] / n
    contrast, busyness, complexity, strength = _level_pair_sums(present + 1.0, p, s)
    weighted, total = p @ s, s.sum()
    return [
        1 / (_EPSILON + weighted) if vallieres or weighted else 1e6,
        contrast * total / (n * len(p) * (len(p) - 1)) if len(p) > 1 else 0.0,
        weighted / busyness if busyness * n > 0.5 else 0.0,  # n × the divisor is a whole number.
        complexity / n,
        strength / (_EPSILON + total) if total else 0.0,
    ]


def texture_features(
    levels: np.ndarray, n_levels: int, *, convention: Convention = "ibsi"
) -> dict[str, float]:
    """Return the 39 features of `FEATURE_NAMES`; the arguments are those of `texture_matrices`.

    Every value is finite. With one level the correlation is 1, and the NGTDM features are 0 except for
    coarseness (1e6 for IBSI, 2⁵² for Vallières). If no two pixels touch, all GLCM and NGTDM features are 0.

    Example:
        >>> texture_features(np.array([[1, 1, 0], [2, 2, 0]]), 2)["glszm_zp"]
        0.5
    """
    matrices = texture_matrices(levels, n_levels, convention=convention)
    vallieres, runs, zones = convention == "vallieres", matrices.glrlm, matrices.glszm
    values = [
        *_glcm(matrices.glcm, vallieres),
        *_runs_or_zones(runs.level, runs.size, runs.count, int(n_levels), vallieres),
        *_runs_or_zones(zones.level, zones.size, zones.count, int(n_levels), vallieres),
        *_ngtdm(matrices.ngtdm_counts, matrices.ngtdm_differences, vallieres),
    ]
    return dict(zip(FEATURE_NAMES, map(float, values), strict=True))
