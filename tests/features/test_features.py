from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import oblique, phantom
from scipy import ndimage, stats

from mammo_features import FEATURE_NAMES, FEATURES, FeatureSettings, bilateral_features, breast_regions
from mammo_features.bilateral import Region, region_features
from mammo_features.roughness import roughness_features
from mammo_io import InputError, Mammogram
from mammo_kernels.texture import texture_features

RADII = np.array([1, 2, 4, 8, 16])


def slope(values):
    return np.polyfit(np.log(RADII), np.log(values), 1)[0]


def plain_roughness(image, mask):
    """Features 11 to 17, from the distances between all pixels."""
    v, points = image[mask], np.argwhere(mask)
    offsets, gaps = np.abs(points[:, None] - points), v - v[:, None]
    square, diamond = offsets.max(axis=2), offsets.sum(axis=2)
    fluctuation = np.abs(gaps * (square <= 2)).max(axis=1)

    def blur(x, r):
        return ndimage.gaussian_filter(x * 1.0, r, mode="constant")[mask]

    return [
        *(fluctuation.mean(), fluctuation.std(), stats.skew(fluctuation)),
        *(3 - slope([np.ptp(gaps * (d <= r), axis=1).mean() for r in RADII]) for d in (square, diamond)),
        slope([np.abs(gaps)[(square == r) & (diamond == r)].mean() for r in RADII]),
        slope([np.abs(v - blur(image * mask, r) / blur(mask, r)).mean() for r in RADII]),
    ]


def plain_base(image, mask, pooled, top):
    v = image[mask]
    h = np.trim_zeros(np.histogram(v, 256, (0, top))[0])
    levels = (np.floor(31 * ((image - v.min()) / np.ptp(v)) + 0.5).astype(int) + 1) * mask
    above = np.array([(v > pooled.mean()).sum(), (v > np.median(pooled)).sum()])
    dark = [v[v < share * v.max()] for share in (0.25, 0.5, 0.75)]
    means, counts = np.array([[d.mean() if d.size else 0, d.size] for d in dark]).T
    return np.hstack(
        [
            [np.abs(np.diff(h)).mean(), h.mean(), h.std(), v.mean(), v.var(), v.std(), stats.skew(v)],
            [stats.kurtosis(v, fisher=False), ((h / h.sum()) ** 2).sum(), stats.entropy(h, base=2)],
            plain_roughness(image, mask),
            list(texture_features(levels, 32, convention="vallieres").values()),
            *(above / v.size, above / pooled.size, means / v.mean(), counts / v.size),
            *(means / pooled.mean(), counts / pooled.size),
        ]
    )


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_all_148_features_of_a_region_match_their_definitions(seed):
    rng = np.random.default_rng(seed)
    greys = [rng.integers(low, high, (22, 25)).astype(np.uint16) for low, high in ((0, 4096), (900, 3000))]
    greys[0][:2] = [[4094], [4095]]
    masks = [rng.random((22, 25)) < 0.7 for _ in greys]
    densities = [np.log10(4095 / (4095 - np.minimum(grey, 4094.0))) for grey in greys]
    ours = region_features(Region(greys[0], masks[0]), Region(greys[1], masks[1]), 32)
    for values, images, top in zip(
        ours, ([g * 1.0 for g in greys], densities), (4096, np.log10(4095)), strict=True
    ):
        bright, dim = (image[mask] for image, mask in zip(images, masks, strict=True))
        left, right = (plain_base(i, m, np.r_[bright, dim], top) for i, m in zip(images, masks, strict=True))
        gap, above = bright.max() - dim.max(), (bright > dim.max()).sum()
        pair = [gap, gap / len(set(bright)), above, above / bright.size]
        np.testing.assert_allclose(
            values, np.r_[abs(left - right), pair, np.maximum(left, right)], 1e-5, 1e-5
        )


def test_a_ramp_is_a_smooth_surface():
    ramp = np.add.outer(np.arange(512), np.arange(512)).astype(np.uint16)
    grey_values, _ = roughness_features(ramp, np.ones(ramp.shape, bool))
    assert grey_values[3:6] == pytest.approx([2, 2, 1], abs=0.01)


@settings(max_examples=12)
@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from([(120, 90), (333, 251), (1700, 1203)]),
    muscle=st.booleans(),
)
def test_swapping_or_mirroring_the_sides_changes_nothing(seed, shape, muscle):
    left, right = oblique(shape)[0] if muscle else phantom(seed, shape), phantom(seed + 1, shape)
    features = bilateral_features(left, right)
    assert tuple(features) == FEATURE_NAMES and len(features) == 592
    assert bilateral_features(right, left) == features
    mirrored = [replace(image, pixels=image.pixels[:, ::-1]) for image in (left, right)]
    assert bilateral_features(*mirrored) == pytest.approx(features, rel=1e-6, abs=1e-6)


def test_numbers_match_the_papers_table_of_selected_features():
    numbered = {(feature.image, feature.number): feature for feature in FEATURES.values()}
    table_2 = {52: "whole diff", 85: "whole max", 157: "dense diff", 220: "dense diff", 230: "dense max"}
    assert {n: f"{numbered['od', n].region} {numbered['od', n].combination}" for n in table_2} == table_2
    assert [numbered["gv", n].measure for n in (17, 18, 57, 73, 77)] == [
        *(
            "gaussian_subtraction_slope",
            "glcm_energy",
            "above_pooled_mean_of_own",
            "peak_gap",
            "histogram_fluctuation",
        )
    ]


def test_the_dense_threshold_is_shared_and_the_chest_wall_is_not_eroded():
    def block(grey):
        return Mammogram(
            np.pad(np.full((60, 40), grey * 16, np.uint16), ((20, 20), (0, 40))), spacing_mm=(1, 1)
        )

    dim, bright = breast_regions(block(1000), block(3000), FeatureSettings(skin_mm=4))
    assert not dim.dense.any() and (bright.dense == bright.whole).all()
    assert bright.whole[:, 0].sum() == pytest.approx(60 - 8, abs=2)
    features = bilateral_features(block(1000), block(3000))
    assert np.isfinite(list(features.values())).all()
    assert features["gv_whole_diff_mean"] == 2000 and features["gv_dense_diff_mean"] == 3000
    assert features["od_whole_max_fractal_variation"] == 2
    assert features["od_whole_max_gaussian_subtraction_slope"] == 0


def test_a_finer_image_is_brought_to_the_coarser_spacing():
    coarse = replace(phantom(0), spacing_mm=(1, 1))
    fine = Mammogram(coarse.pixels.repeat(2, axis=0).repeat(2, axis=1), spacing_mm=(0.5, 0.5))
    assert not any(value for name, value in bilateral_features(coarse, fine).items() if "_diff_" in name)


def test_two_left_breasts_are_refused():
    with pytest.raises(InputError, match="both images show side L"):
        bilateral_features(replace(phantom(0), laterality="L"), replace(phantom(1), laterality="L"))
