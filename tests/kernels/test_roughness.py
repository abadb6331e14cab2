import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit
from scipy import ndimage

from mammo_kernels import simd
from mammo_kernels.roughness import RADII, roughness

TABLES = np.array([np.arange(200.0), np.sqrt(np.arange(200) // 3)])


def plain(image, mask, radius):
    offsets = np.abs(np.indices((2 * radius + 1,) * 2) - radius)
    ranges = [
        sum(
            ndimage.maximum_filter(
                np.where(mask, sign * image, -np.inf),
                footprint=reach <= radius,
                mode="constant",
                cval=-np.inf,
            )[mask]
            for sign in (1, -1)
        ).mean()
        for reach in (offsets.max(axis=0), offsets.sum(axis=0))
    ]
    masked = np.where(mask, image, np.nan)
    gaps = np.abs(np.concatenate([(x[radius:] - x[:-radius]).ravel() for x in (masked, masked.T)]))
    blurred, weight = (
        ndimage.gaussian_filter(x * 1.0, radius, mode="constant")[mask] for x in (image * mask, mask)
    )
    return [
        *ranges,
        np.nanmean(gaps) if np.isfinite(gaps).any() else 0,
        np.abs(image[mask] - blurred / weight).mean(),
    ]


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    shape=st.sampled_from([(1, 1), (1, 70), (70, 1), (9, 64), (30, 65), (150, 20), (40, 200)]),
    share=st.sampled_from([0.02, 0.6, 1]),
)
def test_ragged_regions_match_scipy(seed, shape, share):
    rng = np.random.default_rng(seed)
    grey, mask = rng.integers(0, 200, shape, np.uint16), rng.random(shape) < share
    mask[10:145] &= seed % 2 == 0  # A gap that is wider than any blur.
    mask[tuple(rng.integers(shape))] = True
    found = roughness(grey, mask, TABLES)
    ours = np.array([found.square, found.diamond, found.edgeness, found.residual]).transpose(1, 2, 0)
    expected = [[plain(table[grey], mask, radius) for radius in RADII] for table in TABLES]
    np.testing.assert_allclose(ours, expected, rtol=1e-4, atol=2e-5)


@pytest.mark.parametrize(
    ("grey", "mask", "tables", "message"),
    [
        (np.uint16([[200]]), [[True]], TABLES, "above every grey value"),
        (np.uint16([[1]]), [[True]], -TABLES, "never fall"),
        (np.uint16([[1]]), [[True]], TABLES * np.nan, "never fall"),
        (np.uint16([[1]]), [[False]], TABLES, "empty"),
        (np.uint8([[1]]), [[True]], TABLES, "uint16"),
    ],
)
def test_bad_input_is_refused(grey, mask, tables, message):
    with pytest.raises(ValueError, match=message):
        roughness(grey, np.array(mask), tables)


def test_the_vector_instructions_match_their_plain_forms():
    rng = np.random.default_rng(0)
    ours, theirs = np.tile(rng.integers(0, 3, 96, np.uint32), (2, 1))
    count = njit(lambda values: simd.pack_nonzero(values))(ours)
    assert count == simd.pack_nonzero(theirs) and (ours[:count] == theirs[:count]).all()
    source, kernel, (ours, theirs) = (
        rng.random(200, np.float32),
        np.float32([3, 2, 1]),
        np.zeros((2, 70), np.float32),
    )
    njit(lambda target: simd.filter_strip(source, 20, 7, kernel, target, 3))(ours)
    simd.filter_strip(source, 20, 7, kernel, theirs, 3)
    np.testing.assert_allclose(ours, theirs, rtol=1e-6)


def test_what_a_masked_array_hides_is_outside_the_region():
    rng = np.random.default_rng(0)
    grey, hidden = rng.integers(0, 200, (30, 40), np.uint16), rng.random((30, 40)) < 0.4
    found = roughness(np.ma.array(grey, mask=hidden), np.ones_like(hidden), TABLES)
    np.testing.assert_array_equal(found.square, roughness(grey, ~hidden, TABLES).square)
