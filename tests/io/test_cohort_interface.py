"""Cohorts as a Python user meets them."""

import pandas as pd
import pytest
from cohorts import add_exam

from mammo_io import InputError
from mammo_io.cohort import Cohort, IndexSettings, build_cohort, choose_exam, index, list_views, review


@pytest.fixture
def images(tmp_path):
    add_exam(tmp_path, "A", "20150101")
    add_exam(tmp_path, "B", "20160101")
    return tmp_path / "in"


def test_every_path_may_be_a_string(images, tmp_path):
    outcomes = tmp_path / "outcomes.csv"
    outcomes.write_text("patient_id,label\nA,1\nB,0\n")
    overrides = tmp_path / "overrides.csv"
    overrides.write_text("path,action\nA-20150101,flip\n")
    out = str(tmp_path / "c")
    index(str(images), out, str(outcomes), overrides=str(overrides))
    cohort = Cohort.load(out, cache=str(tmp_path / "cache"))
    assert cohort.applied_overrides.action.tolist() == ["flip"]
    assert Cohort.of(cohort) is cohort
    assert Cohort.of(out).exams.label.tolist() == [1, 0]
    assert len(build_cohort(str(images), out, str(outcomes)).images) == 2
    assert len(list_views(str(images)).views) == 2
    assert len(review(out, str(tmp_path / "review"))) == 2


def test_settings_by_name_hold_when_indexing_again(images, tmp_path):
    outcomes = tmp_path / "outcomes.csv"
    outcomes.write_text("id,label\nA,M\nB,B\n")
    out = tmp_path / "c"
    index(images, out, outcomes, IndexSettings(seed=3), columns={"patient_id": "id"}, labels={"M": 1, "B": 0})
    again = index(images, out, keep_detected=True).info.settings
    assert again == IndexSettings(
        seed=3, keep_detected=True, columns=[("patient_id", "id")], labels=[("M", 1), ("B", 0)]
    )
    assert index(images, out, seed=0).info.settings == again.replace(seed=0)
    with pytest.raises(InputError, match="did you mean keep_detected"):
        index(images, out, keep_detect=True)


def test_choosing_an_exam():
    rows = pd.DataFrame(
        [
            ("B", "1", None),
            ("B", "2", None),
            ("A", "3", "2017-01-01"),
            ("A", "3", "2017-01-01"),
            ("A", "4", "2015-01-01"),
            ("A", "5", None),
        ],
        columns=["patient_id", "exam_id", "exam_date"],
    ).astype({"exam_date": "datetime64[s]"})
    assert choose_exam(rows).index.tolist() == [2, 3]
    assert choose_exam(rows, "A", "5").index.tolist() == [5]
    assert choose_exam(rows, exam_id="1").index.tolist() == [0]
    assert choose_exam(rows, "B").index.tolist() == [1]
    assert choose_exam(rows, "B", tie="first").index.tolist() == [0]
    with pytest.raises(InputError, match="no exam has the patient_id 'C'; one is 'B'"):
        choose_exam(rows, "C")
    with pytest.raises(InputError, match="no exam has the exam_id '1'; one is '3'"):
        choose_exam(rows, "A", "1")
    with pytest.raises(InputError, match="no exam to choose"):
        choose_exam(rows[:0])
