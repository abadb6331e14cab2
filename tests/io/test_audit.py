"""The cohort's page, doubts, the review and its overrides."""

import re
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from samples import dicom, oblique, phantom, save

from mammo_io import Canvas, InputError
from mammo_io.cohort import Cohort, index, review
from mammo_io.cohort.pairs import canvas_pairs

UPRIGHT = oblique((240, 180))[0].pixels >> 4
FAULTS = {
    "upended": (UPRIGHT[::-1], {}, "upside down"),
    "sideways": (UPRIGHT.T, {"ViewPosition": "CC"}, "chest wall"),
    "dark": (UPRIGHT >> 2, {}, "very dark"),
    "mistagged": (UPRIGHT + 1, {"PatientOrientation": ["P", "F"]}, "other side"),
    "twin-a": (UPRIGHT + 2, {}, "same pixels"),
    "twin-b": (UPRIGHT + 2, {}, "same pixels"),
}


@pytest.fixture
def export(tmp_path):
    for name, (stored, tags, _) in {"<b>good": (UPRIGHT, {}, ""), **FAULTS}.items():
        save(dicom(stored.copy(), PatientID=name, **{"ViewPosition": "MLO", **tags}), tmp_path / "in" / name)
    save(dicom(UPRIGHT + 3, PatientID="spot", PaddleDescription="SPOT"), tmp_path / "in/spot")
    return tmp_path / "in"


def canvases(folder):
    pairs = canvas_pairs(Cohort.load(folder), Canvas(rows=80, columns=60))
    return {woman: pairs[i][0].astype(int) for i, woman in enumerate(pairs.table.patient_id)}


def test_faults_are_named_and_come_first(export, tmp_path):
    index(export, tmp_path / "c")
    shown = review(Cohort.load(tmp_path / "c"), tmp_path / "r").set_index("patient_id")
    assert shown.index[-1] == "<b>good" and shown.doubts.iloc[-1] == ""
    assert [name for name, (*_, cause) in FAULTS.items() if cause not in shown.doubts[name]] == []
    page = (tmp_path / "r/review.html").read_text()
    assert "&lt;b&gt;good" in page and "<b>good" not in page
    assert cv2.imread(tmp_path / "r" / re.search(r'src="(.*?)"', page)[1]).std() > 20


def test_overrides_correct_images_and_hold_until_replaced(export, tmp_path):
    out, table = tmp_path / "c", tmp_path / "r/overrides.csv"
    review(index(export, out), tmp_path / "r")
    shutil.copy(export / "dark", export / "dark-copy")
    before, rows = canvases(out), pd.read_csv(table, dtype=str)
    actions = {
        "upended": "Turn",
        "dark": "drop",
        "twin-a": "flip",
        "twin-b": "flip, turn",
    }
    rows["action"] = rows.path.str.rsplit("/").str[-1].map(actions)
    pd.concat([rows, pd.DataFrame({"path": ["spot"], "action": ["keep"]})]).to_csv(
        table, sep=";", index=False
    )
    filled = table.read_bytes()
    index(export, out, overrides=table)
    cohort = index(export, out)
    after = canvases(out)
    assert after.keys() == before.keys() - {"dark"} | {"spot"}
    assert cohort.excluded.reason.tolist() == ["dropped by an override"] * 2
    for woman, expected in {
        "upended": before["<b>good"],
        "twin-a": before["twin-a"][:, ::-1],
        "twin-b": before["twin-b"][::-1, ::-1],
    }.items():
        assert np.abs(after[woman] - expected).mean() < 20 < np.abs(before[woman] - expected).mean()
    review(cohort, tmp_path / "r")
    assert table.read_bytes() == filled
    review(cohort, tmp_path / "again", count=1)
    assert index(export, out, overrides=tmp_path / "again/overrides.csv").images.equals(cohort.images)
    (export / "dark").unlink()
    assert "drop" in set(index(export, out).applied_overrides.action)
    assert "dark" not in set(Cohort.load(out).exams.patient_id)
    table.write_text("path,action\n")
    assert "dark" in set(index(export, out, overrides=table).exams.patient_id)
    assert Cohort.load(out).applied_overrides.empty


@pytest.mark.parametrize(
    ("row", "message"), [("dark,dorp", "line 2: action 'dorp'"), ("drak,drop", "line 2: path 'drak'")]
)
def test_a_mistyped_override_is_refused(export, tmp_path, row, message):
    (tmp_path / "o.csv").write_text(f"path,action\n{row}")
    with pytest.raises(InputError, match=message):
        index(export, tmp_path / "c", overrides=tmp_path / "o.csv")


def test_tags_turn_an_upside_down_image(tmp_path):
    for name, stored, orientation in [("a", UPRIGHT, ["A", "FR"]), ("b", UPRIGHT[::-1, ::-1], ["P", "HL"])]:
        save(
            dicom(stored.copy(), PatientID=name, ViewPosition="MLO", PatientOrientation=orientation),
            tmp_path / "in" / name,
        )
    assert set(index(tmp_path / "in", tmp_path / "c").images.doubts) == {""}
    np.testing.assert_allclose(*canvases(tmp_path / "c").values(), atol=1)


def test_the_page_accounts_for_every_file_and_names_nobody(tmp_path):
    rows = ["patient_id,label,name,<i>group,age"]
    for n in range(10):
        save(dicom(phantom(n).pixels >> 4, PatientID=f"secret{n}"), tmp_path / f"in/secret{n}")
        rows.append(f"secret{n},{n % 2},secret name {n},<script>,{50 + n}")
    (tmp_path / "in/secret-empty").touch()
    save(
        dicom(np.zeros((9, 9), np.uint16), PatientID="secret0", ImageLaterality="R"),
        tmp_path / "in/secret-blank",
    )
    (tmp_path / "o.csv").write_text("\n".join([*rows, "secret-stranger,0,,,"]))
    cohort = index(tmp_path / "in", tmp_path / "c", tmp_path / "o.csv")
    flow, page = cohort.info.flow, (tmp_path / "c/cohort.html").read_text()
    assert [step.files for step in flow] == [12, 11, 11, 11, 10, 10]
    assert [step.left_out for step in flow if step.left_out] == [{"an empty file": 1}, {"no breast found": 1}]
    assert not re.search("secret|<script|<i>", page)
    assert all(
        text in page for text in ("1 × an empty file", "54.5 (52.2–56.8)", "&lt;script&gt;", "unmatched.csv")
    )
    assert cohort.unmatched.patient_id.tolist() == ["secret-stranger"]


def test_an_outline_that_cannot_be_a_breast_is_left_out_unless_kept(tmp_path):
    rows, columns = np.indices(UPRIGHT.shape)
    shapes = {
        "rectangle": (abs(rows - 120) < 70) & (columns < 120),
        "hollow": (abs(rows - 120) < 100)
        & (columns < 150)
        & (np.hypot((rows - 120) / 80, (columns - 150) / 125) > 1),
        "chest wall": np.abs(rows - 120) + np.abs(columns - 90) < 75,
    }
    save(dicom(UPRIGHT, PatientID="good"), tmp_path / "in/good")
    for name, shape in shapes.items():
        save(
            dicom(np.uint16((2000 - 8 * columns) * shape + rows // 10), PatientID=name),
            tmp_path / "in" / name,
        )
    excluded = index(tmp_path / "in", tmp_path / "c").excluded
    assert len(excluded) == 3
    for path, reason in excluded.to_numpy():
        assert reason.startswith("its outline cannot be a breast") and path.rsplit("/")[-1] in reason
    (tmp_path / "o.csv").write_text("path,action\nrectangle,keep")
    assert len(index(tmp_path / "in", tmp_path / "c", overrides=tmp_path / "o.csv").images) == 2
