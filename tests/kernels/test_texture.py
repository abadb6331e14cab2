import json
from collections import Counter
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from mammo_kernels.texture import FEATURE_NAMES, texture_features, texture_matrices

IBSI_NAMES = {
    "cm": "energy contrast corr inv_diff joint_var sum_avg joint_entr dissimilarity",
    "rlm": "sre lre glnu_norm rlnu_norm r_perc lgre hgre srlge srhge lrlge lrhge gl_var rl_var",
    "szm": "sze lze glnu_norm zsnu_norm z_perc lgze hgze szlge szhge lzlge lzhge gl_var zs_var",
    "ngt": "coarseness contrast busyness complexity strength",
}


@st.composite
def ragged_regions(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99999)))
    n_levels, shape = draw(st.sampled_from([1, 2, 3, 9, 256, 700])), rng.integers(1, [26, 70])
    levels = rng.integers(1, n_levels + 1, shape) * (rng.random(shape) < draw(st.sampled_from([0.2, 0.8, 1])))
    levels = levels.astype(draw(st.sampled_from(["i8", "u2", ">i2"])))
    levels[rng.random(shape[0]) < draw(st.sampled_from([0, 0.2]))] = 0
    levels[tuple(rng.integers(shape))] = 1
    return levels, n_levels


def brute_force(levels, n_levels, diagonal):
    inside = {point: level for point, level in np.ndenumerate(levels) if level}
    glcm, runs = np.zeros((n_levels, n_levels)), Counter()
    counts, differences = np.zeros(n_levels), np.zeros(n_levels)
    for (r, c), level in inside.items():
        around, weights = [], []
        for dr, dc in product((-1, 0, 1), repeat=2):
            weight = diagonal if dr and dc else 1
            if (dr or dc) and (other := inside.get((r + dr, c + dc))):
                glcm[level - 1, other - 1] += weight
                around.append(other)
                weights.append(1 / weight)
            if (dr, dc) > (0, 0) and inside.get((r - dr, c - dc)) != level:
                length = 1
                while inside.get((r + length * dr, c + length * dc)) == level:
                    length += 1
                runs[level, length] += weight
        if around:
            counts[level - 1] += 1
            differences[level - 1] += abs(level - np.average(around, weights=weights))
    zones = Counter(
        (level, size)
        for level in np.unique(levels[levels > 0])
        for size in np.bincount(ndimage.label(levels == level, np.ones((3, 3)))[0].ravel())[1:]
    )
    return glcm, runs, zones, counts, differences


def cells(matrix):
    return dict(zip(zip(matrix.level, matrix.size, strict=True), matrix.count, strict=True))


@pytest.mark.parametrize(("convention", "diagonal"), [("ibsi", 1), ("vallieres", 2**0.5)])
@given(region=ragged_regions())
def test_matrices_match_brute_force(convention, diagonal, region):
    glcm, runs, zones, counts, differences = brute_force(*region, diagonal)
    matrices = texture_matrices(*region, convention=convention)
    np.testing.assert_allclose(matrices.glcm, glcm)
    assert cells(matrices.glrlm) == pytest.approx(dict(runs))
    assert cells(matrices.glszm) == zones
    np.testing.assert_array_equal(matrices.ngtdm_counts, counts)
    np.testing.assert_allclose(matrices.ngtdm_differences, differences, atol=1e-9)
    assert np.isfinite(list(texture_features(*region, convention=convention).values())).all()


@pytest.mark.parametrize("shape", [(1, 3000), (3000, 1), (300, 200)])
def test_a_flat_region_has_its_documented_values(shape):
    values = texture_features(np.full(shape, 4000), 4096)
    assert (values["glcm_correlation"], values["glcm_entropy"], values["ngtdm_coarseness"]) == (1, 0, 1e6)
    assert values["glszm_lze"] == np.prod(shape) ** 2 and values["glrlm_hgre"] == pytest.approx(4000**2)


def test_vallieres_reference_values(shared):
    cases = json.loads((shared / "reference/vallieres_reference.json").read_text())["cases"]
    assert len(cases) == 4
    for case in cases:
        ours = texture_features(np.array(case["levels"]), case["n_levels"], convention="vallieres")
        expected = [value for family in case["features"].values() for value in family.values()]
        np.testing.assert_allclose(list(ours.values()), expected, rtol=1e-10)


def test_ibsi_phantom(shared):
    phantom = json.loads((shared / "reference/ibsi_phantom.json").read_text())
    slices = np.array(phantom["image"]) * np.array(phantom["mask"])
    ours = pd.DataFrame([texture_features(levels, 6) for levels in slices]).mean()
    table = pd.read_csv(shared / "reference/ibsi_reference.csv")
    table = table[table.aggregation.isin(["2d_slice_merged", "2d"])].set_index("feature")
    theirs = [f"{family}_{name}" for family, names in IBSI_NAMES.items() for name in names.split()]
    for our_name, name in zip(FEATURE_NAMES, theirs, strict=True):
        assert ours[our_name] == pytest.approx(table.value[name], abs=table.tolerance[name]), name


@pytest.mark.parametrize(
    ("levels", "message"),
    [([[0, 0]], "empty"), ([[1, 5]], "0..4"), ([[-1, 1]], "0..4"), ([[1.0]], "integers")],
)
def test_bad_levels_are_refused(levels, message):
    with pytest.raises(ValueError, match=message):
        texture_features(np.array(levels), 4)


def test_a_masked_array_counts_only_what_it_shows():
    rng = np.random.default_rng(0)
    levels, hidden = rng.integers(1, 9, (20, 30)), rng.random((20, 30)) < 0.4
    assert texture_features(np.ma.array(levels, mask=hidden), 8) == texture_features(levels * ~hidden, 8)
