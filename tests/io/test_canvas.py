from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import outline, phantom
from scipy import ndimage

from mammo_io import Canvas, Mammogram, chest_wall, fit_on_canvas


@given(
    mirrored=st.booleans(),
    upended=st.booleans(),
    crop=st.booleans(),
    rows=st.integers(60, 400),
    columns=st.integers(40, 200),
)
def test_a_spot_lands_where_the_geometry_says(mirrored, upended, crop, rows, columns):
    pixels = np.uint16(outline((240, 180)) * 20000)
    pixels[100:120, 40:60] = 60000
    spot = np.array([239 - 109.5 if upended else 109.5, 179 - 49.5 if mirrored else 49.5])
    image = Mammogram(pixels[:: -1 if upended else 1, :: -1 if mirrored else 1], upside_down=upended)
    [(painted, geometry)] = fit_on_canvas([image], Canvas(rows=rows, columns=columns, crop=crop))
    assert painted.shape == (rows, columns) and chest_wall(painted > 0) == "left"
    assert geometry.to_canvas(spot) == pytest.approx(
        ndimage.center_of_mass(painted.clip(20001) - 20001.0), abs=0.1
    )
    assert geometry.to_source(geometry.to_canvas(spot)) == pytest.approx(spot)


def test_images_share_one_scale_in_mm():
    large, small = replace(phantom(), spacing_mm=(2, 2)), replace(phantom(), spacing_mm=(1, 1))
    (a, _), (b, _) = fit_on_canvas([large, small], Canvas(rows=128, columns=96, crop=True))
    assert a.sum() / b.sum() == pytest.approx(4, rel=0.05)
