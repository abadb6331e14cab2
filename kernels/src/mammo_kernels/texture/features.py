"""The 39 texture features, in the order of the optical-density paper (its f18 to f56)."""

import numpy as np

from mammo_kernels.texture.counting import compiled
from mammo_kernels.texture.matrices import Convention, SizeMatrix, texture_matrices

_FAMILIES = {
    "glcm": "energy contrast correlation homogeneity variance sum_average entropy dissimilarity",
    "glrlm": "sre lre gln rln rp lgre hgre srlge srhge lrlge lrhge glv rlv",
    "glszm": "sze lze gln zsn zp lgze hgze szlge szhge lzlge lzhge glv zsv",
    "ngtdm": "coarseness contrast busyness complexity strength",
}
FEATURE_NAMES = tuple(f"{family}_{name}" for family, names in _FAMILIES.items() for name in names.split())

_EPSILON = 2.0**-52


def _correlation(i: np.ndarray, j: np.ndarray, counts: np.ndarray) -> float:
    if i.min() == i.max():
        return 1.0
    mean = counts @ i / counts.sum()
    return counts @ ((i - mean) * (j - mean)) / (counts @ (i - mean) ** 2)


def _glcm(matrix: np.ndarray, vallieres: bool) -> list[float]:
    n_levels = len(matrix)
    cells = np.flatnonzero(matrix != 0)
    if not cells.size:
        return [0.0] * 8
    counts = matrix.ravel()[cells]
    i, j, p = cells // n_levels + 1.0, cells % n_levels + 1.0, counts / counts.sum()
    gap, mean = np.abs(i - j), p @ i
    variance = p @ (i - mean) ** 2
    return [
        p @ p,
        p @ gap**2,
        _correlation(i, j, np.floor(counts + 0.5) if vallieres else counts),
        p @ (1 / (1 + gap)),
        variance / n_levels**2 if vallieres else variance,
        mean / n_levels**2 if vallieres else 2 * mean,
        -p @ np.log2(p),
        p @ gap,
    ]


def _runs_or_zones(matrix: SizeMatrix, n_levels: int, vallieres: bool) -> list[float]:
    i, j, p = matrix.level.astype(float), matrix.size.astype(float), matrix.count / matrix.count.sum()
    by_level = np.bincount(matrix.level, p)
    by_size = np.bincount(np.unique(matrix.size, return_inverse=True)[1], p)
    if vallieres:  # A variance over all cells of the dense matrix, the empty ones too.
        n_cells = n_levels * j.max()
        spreads = [(x * p) @ (x * p) / n_cells - (p @ x / n_cells) ** 2 for x in (i, j)]
    else:
        spreads = [p @ (x - p @ x) ** 2 for x in (i, j)]
    high, long = i * i, j * j
    return [
        p @ (1 / long),
        p @ long,
        float(by_level @ by_level),
        float(by_size @ by_size),
        1 / (p @ j),
        p @ (1 / high),
        p @ high,
        p @ (1 / (high * long)),
        p @ (high / long),
        p @ (long / high),
        p @ (high * long),
        *spreads,
    ]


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
    vallieres = convention == "vallieres"
    values = [
        *_glcm(matrices.glcm, vallieres),
        *_runs_or_zones(matrices.glrlm, n_levels, vallieres),
        *_runs_or_zones(matrices.glszm, n_levels, vallieres),
        *_ngtdm(matrices.ngtdm_counts, matrices.ngtdm_differences, vallieres),
    ]
    return dict(zip(FEATURE_NAMES, map(float, values), strict=True))
