from dataclasses import replace

import numpy as np
import pytest
from samples import oblique, outline

from mammo_features import breast_density, breast_regions
from mammo_io import Mammogram

SHAPE = (480, 360)
ELLIPSE_CM2 = np.pi / 2 * (0.42 * 24) * (0.7 * 18)


def breast(dense_rows, spacing_mm=(0.5, 0.5)):
    pixels = np.uint16(outline(SHAPE) * 20000)
    pixels[200 : 200 + dense_rows, 40:140] = 45000
    return Mammogram(pixels, view="CC", spacing_mm=spacing_mm)


@pytest.mark.parametrize("threshold", ["contrast", "paper"])
def test_areas_of_known_shapes(threshold):
    found = breast_density(breast(80), breast(40), threshold)
    expected = [ELLIPSE_CM2, 20, 2000 / ELLIPSE_CM2, ELLIPSE_CM2, 10, 1000 / ELLIPSE_CM2]
    assert list(found.values()) == pytest.approx(expected, rel=0.015)


def test_a_fatty_breast_is_not_half_dense_and_unknown_spacing_gives_only_percentages():
    noise = np.random.default_rng(0).integers(0, 2000, SHAPE, np.uint16) * outline(SHAPE)
    fatty = Mammogram(breast(0).pixels + noise)
    assert breast_density(fatty, fatty, "paper")["left_percent_density"] == pytest.approx(48, abs=3)
    np.testing.assert_array_equal(list(breast_density(fatty, fatty).values()), [np.nan, np.nan, 0] * 2)


def test_the_muscle_is_neither_breast_nor_dense():
    image, muscle = oblique(SHAPE)
    image = replace(image, view="MLO", spacing_mm=(0.5, 0.5))
    found = breast_density(image, image)
    assert found["left_breast_area_cm2"] == pytest.approx(
        ((image.pixels > 0) & ~muscle).sum() / 400, rel=0.02
    )
    whole = breast_regions(image, image)[0].whole
    assert (whole & muscle[: len(whole), : whole.shape[1]]).sum() < 0.03 * muscle.sum()
