"""`mammo density` on each kind of source."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from commands import mammo
from samples import dicom, outline, save

SHAPE = (240, 180)
COLUMNS = [
    *("patient_id", "exam_id", "view"),
    *("left_breast_area_cm2", "left_dense_area_cm2", "left_percent_density"),
    *("right_breast_area_cm2", "right_dense_area_cm2", "right_percent_density"),
    *("left_density_class", "right_density_class", "notes"),
]


def drawn(dense_rows):
    """At 1 mm a pixel, each row adds 0.5 cm² of dense tissue."""
    stored = np.uint16(outline(SHAPE) * 1200)
    stored[90 : 90 + dense_rows, 20:70] = 2600
    return stored


def read_csv(path="d.csv"):
    return pd.read_csv(path, dtype={"patient_id": str})


@pytest.fixture(autouse=True)
def export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, woman, side, rows in [("a", "007", "L", 60), ("b", "007", "R", 20), ("c", "../=x", "R", 40)]:
        tags = {"PatientID": woman, "ImageLaterality": side, "ImagerPixelSpacing": [1, 1]}
        save(dicom(drawn(rows), **tags), tmp_path / "in" / name)
    Path("m.csv").write_text("path,patient_id\nin/a,007\nin/b,007\nin/c,../=x")


def test_a_folder_a_manifest_and_a_cohort_give_one_table_with_absent_sides_empty():
    mammo("index in --out c")
    for source in ("in", "m.csv", "c", "c"):
        mammo(f"density {source} --out d.csv")
        table = read_csv()
        assert table.columns.tolist() == COLUMNS and table.patient_id.tolist() == ["../=x", "007"]
        np.testing.assert_allclose(table.left_dense_area_cm2, [np.nan, 30], rtol=0.03)
        np.testing.assert_allclose(table.right_dense_area_cm2, [20, 10], rtol=0.03)
        assert table.left_density_class.isna().tolist() == [True, False]
    mammo("density c --threshold paper --out d.csv")
    assert read_csv().patient_id.tolist() == ["007"]


def test_one_image_goes_by_its_side_and_no_side_is_guessed():
    mammo("density in/c --out d.csv")
    assert read_csv().right_dense_area_cm2[0] == pytest.approx(20, rel=0.03)
    cv2.imwrite("a.png", drawn(40))
    mammo("density a.png --spacing-mm 0.5 --out d.csv")
    assert read_csv().dense_area_cm2[0] == pytest.approx(5, rel=0.03)
    assert read_csv().filter(regex="left|right").isna().all(axis=None)
    mammo("density --left a.png --out d.csv")
    assert read_csv().filter(like="percent").notna().to_numpy().tolist() == [[True, False]]


def test_an_unusable_image_gives_way_to_a_repeat_or_leaves_its_cause():
    save(
        dicom(drawn(0) * 0, PatientID="007", SOPInstanceUID="1.1"),
        Path("in/d"),
    )
    save(dicom(drawn(0) * 0, PatientID="008"), Path("in/e"))
    Path("in/readme").write_text("hello")
    assert "1 files left out: not a DICOM file" in mammo("density in --out d.csv")
    table = read_csv().set_index("patient_id")
    assert table.left_dense_area_cm2["007"] == pytest.approx(30, rel=0.03)
    assert np.isnan(table.left_percent_density["008"]) and "left: no breast found" in table.notes["008"]


def test_pictures_tint_the_dense_area_and_stay_in_their_folder():
    mammo("density in --out d.csv --pictures p")
    assert len(list(Path("p").iterdir())) == len(list(Path().rglob("*.png"))) == 3
    blue, _, red = cv2.split(cv2.imread(next(Path("p").glob("007_*_L_CC_*"))).astype(int))
    assert (red - blue > 40).sum() == pytest.approx(60 * 50 * (800 / 240) ** 2, rel=0.05)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--left in/b --right in/a", "swap the sides"),
        ("--left in/b", "swap the sides"),
        ("--left in/b --right in/c", "both images show side R"),
        ("in --left in/a", "give either"),
        ("in --threshold paper", "needs a cohort"),
        ("in/a --threshold paper", "needs both breasts"),
        ("in --spacing-mm 1", "single images"),
        ("in --pictures m.csv", "not a folder"),
    ],
)
def test_mistakes_are_named(arguments, message):
    status = 2 if message in ("give either", "needs both breasts", "single images") else 1
    assert message in mammo(f"density {arguments} --out d.csv", status)
    assert not Path("d.csv").exists()


def test_an_image_in_the_folder_is_not_written_over():
    before = Path("in/a").read_bytes()
    assert "this is an input" in mammo("density in --out in/a", 1)
    assert Path("in/a").read_bytes() == before
