from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import outline, phantom
from scipy import ndimage

from mammo_io import Canvas, InputError, Mammogram, breast_mask, chest_wall, fit_on_canvas, read


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())


def test_the_mask_ignores_a_label_a_border_and_a_grey_background():
    shape = (900, 700)
    pixels = phantom(shape=shape).pixels + 5000
    pixels[30:90, 560:660] = pixels[:6] = 65535
    mask = breast_mask(Mammogram(pixels))
    assert dice(mask, outline(shape)) > 0.99
    assert chest_wall(mask) == "left" and chest_wall(np.pad(mask[:, ::-1], 300)) == "right"


@pytest.mark.parametrize("value", [0, 500, 65535])
def test_a_blank_image_is_refused(value):
    with pytest.raises(InputError, match="no breast"):
        breast_mask(Mammogram(np.full((50, 40), value, np.uint16)))


def test_masks_agree_with_published_labels(shared):
    films = sorted((shared / "data/masks").glob("*MLO.png"))
    scores = [dice(breast_mask(read(f)), cv2.imread(f.with_stem(f"{f.stem}_labels"), 0) > 96) for f in films]
    assert len(scores) == 30 and np.mean(scores) > 0.97 and min(scores) > 0.93


@given(mirrored=st.booleans(), crop=st.booleans(), rows=st.integers(60, 400), columns=st.integers(40, 200))
def test_a_spot_lands_where_the_geometry_says(mirrored, crop, rows, columns):
    pixels = np.uint16(outline((240, 180)) * 20000)
    pixels[100:120, 40:60] = 60000
    spot = np.array([109.5, 179 - 49.5 if mirrored else 49.5])
    image = Mammogram(pixels[:, ::-1] if mirrored else pixels)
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
