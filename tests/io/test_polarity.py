"""Negatives are turned by their pixels, unless the user says otherwise."""

import cv2
import numpy as np
import pandas as pd
import pytest
from samples import dicom, oblique, outline, phantom, save

from mammo_io import read
from mammo_io.cohort import Cohort, index, read_row, review
from mammo_io.image.polarity import has_white_background

SHAPE = (480, 360)
BREAST = oblique(SHAPE)[0].pixels
NOISE = np.random.default_rng(0).integers(0, 500, SHAPE, np.uint16)
POSITIVES = {
    "oblique": BREAST,
    "facing left": phantom(shape=SHAPE).pixels[:, ::-1],
    "grey, noisy air": BREAST + 9000 + NOISE,
    "washed out": np.uint16(outline(SHAPE) * 65535),
    "in a white ring": np.pad(BREAST, 60, constant_values=65535),
    "beside a white stripe": np.pad(BREAST, ((0, 0), (0, 400)), constant_values=65535),
    "padded square": np.pad(BREAST, ((0, 0), (60, 60))),
    "cropped to the breast": phantom(shape=SHAPE).pixels[40:440, :250],
}


@pytest.mark.parametrize("name", POSITIVES)
def test_only_the_negative_has_a_white_background(name):
    assert not has_white_background(POSITIVES[name])
    assert has_white_background(~POSITIVES[name])


@pytest.mark.parametrize(
    "pixels", [NOISE * 130, NOISE * 0 + 65535, np.indices(SHAPE)[0].clip(100, 200) * 300, ~BREAST[::60, ::60]]
)
def test_what_is_no_mammogram_is_left_alone(pixels):
    assert not has_white_background(pixels.astype(np.uint16))


def test_no_real_film_is_turned_and_their_negatives_are(shared):
    films = [read(path) for path in [*shared.glob("data/mias/images/*"), *shared.glob("data/masks/*MLO.png")]]
    assert len(films) == 190 and not any(film.inverted for film in films)
    assert sum(has_white_background(~film.pixels) for film in films) >= 185


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("stored_negative", [False, True])
def test_a_dicom_is_right_whatever_its_tag(tmp_path, photometric, stored_negative):
    stored = (~BREAST if stored_negative else BREAST) >> 4
    image = read(save(dicom(stored, photometric=photometric), tmp_path / "a"))
    np.testing.assert_array_equal(image.pixels >> 4, BREAST >> 4)
    assert image.inverted == (stored_negative != (photometric == "MONOCHROME1"))


@pytest.fixture
def manifest(tmp_path):
    cv2.imwrite(tmp_path / "black.png", BREAST)
    cv2.imwrite(tmp_path / "white.png", ~(BREAST + 16))

    def write(black="", white=""):
        rows = [f"black.png,black,L,MLO,{black}", f"white.png,white,L,MLO,{white}"]
        (tmp_path / "m.csv").write_text("\n".join(["path,patient_id,laterality,view,inverted", *rows]))
        return tmp_path / "m.csv"

    return write


def test_the_cohort_records_what_was_turned(manifest, tmp_path):
    index(manifest(), tmp_path / "c")
    images = Cohort.load(tmp_path / "c").images
    assert images.inverted.tolist() == [0, 1] and set(images.doubts) == {""}
    for row in images.itertuples():
        np.testing.assert_allclose(read_row(row).pixels, BREAST, atol=16)
    np.testing.assert_array_equal(read(tmp_path / "white.png", inverted=False).pixels, ~(BREAST + 16))


def test_the_manifest_has_the_last_word(manifest, tmp_path):
    (tmp_path / "o.csv").write_text("path,action\nblack.png,keep\nwhite.png,keep")
    images = index(manifest(black=1, white=0), tmp_path / "c", overrides=tmp_path / "o.csv").images
    assert images.inverted.tolist() == [1, 0] and images.doubts.str.contains("inverted").all()


def test_an_override_for_a_white_file_does_not_turn_it_twice(manifest, tmp_path):
    (tmp_path / "o.csv").write_text("path,action\nwhite.png,invert")
    assert index(manifest(), tmp_path / "c", overrides=tmp_path / "o.csv").images.inverted.tolist() == [0, 1]


def test_a_reviewer_reverses_what_she_was_shown_and_that_holds(manifest, tmp_path):
    review(index(manifest(), tmp_path / "c"), tmp_path / "r")
    table = tmp_path / "r/overrides.csv"
    pd.read_csv(table).assign(action="invert keep").to_csv(table, index=False)
    assert index(manifest(), tmp_path / "c", overrides=table).images.inverted.tolist() == [1, 0]
    review(index(manifest(), tmp_path / "c"), tmp_path / "again")
    again = index(manifest(), tmp_path / "c", overrides=tmp_path / "again/overrides.csv")
    assert again.images.inverted.tolist() == [1, 0]


def test_a_film_with_grey_air_and_a_blacked_out_patch_is_not_turned(shared):
    pixels = read(shared / "data/dicom/film-lossy-12bit", inverted=False).pixels
    for scale in (1, 0.5, 0.3, 0.14):
        reduced = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        assert not has_white_background(reduced)
