"""Outcomes that contradict themselves or the images, and the other columns that users bring."""

import numpy as np
import pandas as pd
import pytest
from cohorts import add_exam, indexed, reasons
from samples import dicom, save

from mammo_io import InputError
from mammo_io.cohort import index

HEADER = "patient_id,diagnosis_date,last_followup_date"


@pytest.fixture
def study(tmp_path):
    for woman, day in [("a", "20150301"), ("a", "20170301"), ("b", "20150401"), ("c", "20150501")]:
        add_exam(tmp_path, woman, day)
    return tmp_path


def with_column(name, *values):
    rows = ["a,2019-03-01,", "b,,2021-03-01", "c,,2021-04-01"]
    return "\n".join([f"{HEADER},{name}", *map(",".join, zip(rows, values, strict=True))])


@pytest.mark.parametrize("name", ["label", "Cancer", "is_case", "Breast cancer (Y/N)", "event", "status"])
@pytest.mark.parametrize(
    ("yes", "no"), [("1.0", "0.0"), ("Y", "N"), ("Case", "Control"), ("MALIGNANT", "benign")]
)
def test_a_flag_and_the_dates_must_agree(study, name, yes, no):
    assert indexed(study, with_column(name, yes, no, no)).exams.event.tolist() == [1, 1, 0, 0]
    with pytest.raises(InputError, match=r"line 3: .* says cancer, but she has no diagnosis_date"):
        indexed(study, with_column(name, yes, yes, no))
    if name != "status" or yes.lower() in ("case", "malignant"):
        with pytest.raises(InputError, match=r"line 2: .* says no cancer, but has a diagnosis_date"):
            indexed(study, with_column(name, no, no, no))


@pytest.mark.parametrize(
    "column",
    [("family_history_of_cancer", "1", "1", "0"), ("case", "3", "1", "2"), ("status", "0", "1", "1")],
)
def test_a_column_that_says_something_else_is_no_flag(study, column):
    assert indexed(study, with_column(*column)).exams.event.tolist() == [1, 1, 0, 0]


def test_a_cancers_side_needs_its_date(study):
    with pytest.raises(InputError, match="line 3: cancer_side 'R' says cancer"):
        indexed(study, with_column("cancer_side", "L", "R", ""))


@pytest.mark.parametrize(
    ("row", "message"),
    [
        *((f"b,{day},2021-03-01", "is a placeholder") for day in ("1900-01-01", "1970-01-01", "2099-12-31")),
        ("b,,1904-01-01", "is a placeholder"),
        ("b,9999-12-31,2021-03-01", "placeholder"),
        ("b,1899-12-30,2021-03-01", "placeholder"),
        ("b,2088-05-06,", "is in the future"),
        ("b,,2015-03-31", "is before her first exam, on 2015-04-01"),
    ],
)
def test_a_date_that_cannot_be_true_is_refused(study, row, message):
    with pytest.raises(InputError, match=f"outcomes.csv: line 3: .*{message}"):
        indexed(study, f"{HEADER}\na,2019-03-01,\n{row}")


def test_a_shared_diagnosis_before_every_exam_is_a_placeholder_but_one_earlier_cancer_is_not(study):
    with pytest.raises(InputError, match="is a placeholder, since several women"):
        indexed(study, "\n".join([HEADER, *(f"{woman},1985-01-01,2021-03-01" for woman in "abc")]))
    cohort = indexed(study, f"{HEADER}\na,,2016-03-01\nb,1985-01-01,1985-01-01\nc,,2015-05-01")
    assert reasons(cohort) == {"b-20150401": "after the diagnosis"}
    np.testing.assert_allclose(cohort.exams.years_to_event, [366 / 365.25, 0, 0])


def test_dates_must_be_shifted_alike_or_trusted(tmp_path):
    add_exam(tmp_path, "a", "21870301")
    assert indexed(tmp_path, f"{HEADER}\na,,2191-03-01").exams.years_to_event.tolist() == [4]
    with pytest.raises(InputError, match="shifted alike"):
        indexed(tmp_path, f"{HEADER}\na,,2021-03-01")
    assert indexed(tmp_path, f"{HEADER}\na,,2021-03-01", trust_dates=True).exams.years_to_event.tolist() == [
        0
    ]
    add_exam(tmp_path, "b", "19150301")
    with pytest.raises(InputError, match="over 40 years after her last exam"):
        indexed(tmp_path, f"{HEADER}\nb,,2021-03-01")


def test_visits_that_all_fall_on_one_day_are_undated(tmp_path):
    for woman in "abc":
        for visit in "12":
            tags = {"StudyInstanceUID": f"1.{ord(woman)}.{visit}", "PatientBirthDate": "19600505"}
            save(dicom(PatientID=woman, StudyDate="20190303", **tags), tmp_path / "in" / f"{woman}{visit}")
    exams = indexed(tmp_path).exams
    assert len(exams) == 6 and exams.exam_date.isna().all() and "age" not in exams
    with pytest.raises(InputError, match="3 women each have several visits on 2019-03-03"):
        indexed(tmp_path, f"{HEADER}\na,2021-03-01,")


def test_one_day_for_a_whole_study_is_refused_only_beside_dated_outcomes(tmp_path):
    for woman in range(30):
        add_exam(tmp_path, f"w{woman}", "20190303")
    assert indexed(tmp_path).exams.exam_date.notna().all()
    with pytest.raises(InputError, match="all 30 women were imaged on 2019-03-03"):
        indexed(tmp_path, f"{HEADER}\nw1,2021-03-01,")


def test_words_become_labels(study):
    table = "patient_id,exam_date,Result\na,2017-03-02,{}\nb,,{}\nc,,{}"
    named = [("label", "Result")]
    cohort = indexed(study, table.format("Malignant", "BENIGN_WITHOUT_CALLBACK", "no cancer"), columns=named)
    np.testing.assert_array_equal(cohort.exams.label, [np.nan, 1, 0, 0])
    with pytest.raises(InputError, match=r"line 2: label 'M' .* `labels="):
        indexed(study, table.format("M", "B", "None"), columns=named)
    cohort = indexed(
        study, table.format("M", "B", "None"), columns=named, labels=[("m", 1), ("B", 0), ("none", 0)]
    )
    np.testing.assert_array_equal(cohort.exams.label, [np.nan, 1, 0, 0])


def test_the_outcomes_may_state_the_split(study):
    table = with_column("Split", "Test", "val", "test")
    assert indexed(study, table).exams.split.tolist() == ["test", "test", "validation", "test"]
    with pytest.raises(InputError, match="puts 'a' in train, but the cohort has her in test"):
        indexed(study, with_column("split", "train", "", ""))
    with pytest.raises(InputError, match="line 2: split '3' is not train"):
        indexed(study, with_column("split", "3", "", ""))
    (study / "outcomes.csv").write_text(table)
    (study / "m.csv").write_text("path,patient_id,split\nin/b-20150401,b,train")
    with pytest.raises(InputError, match="but the manifest has her in train"):
        index(study / "m.csv", study / "d", study / "outcomes.csv")


@pytest.mark.parametrize(("column", "named"), [("exam_id", "2017-03-01"), ("exam_date", "3 March 2017")])
def test_a_row_that_names_an_exam_describes_that_exam_alone(study, column, named):
    table = with_column(f"{column},birads,cancer_side,age", f"{named},5,L,52", ",1,,60", ",,,")
    exams = indexed(study, table).exams
    assert exams[["birads", "cancer_side", "age"]].to_numpy().tolist() == [
        ["", "L", "50"],
        ["5", "L", "52"],
        ["1", "", "60"],
        ["", "", ""],
    ]
    assert exams.event.tolist() == [1, 1, 0, 0]


def test_a_recall_in_the_outcomes_leaves_that_exam_out(study):
    cohort = indexed(study, with_column("exam_id,recalled", "2017-03-01,yes", ",yes", ",no"))
    assert reasons(cohort) == {"a-20170301": "recalled", "b-20150401": "recalled"}
    with pytest.raises(InputError, match="does not say which of her exams"):
        indexed(study, with_column("recalled", "1", "0", "0"))


def test_an_age_given_once_advances_and_codes_are_unknown(study):
    exams = indexed(study, with_column("Age,bmi,site_id", "50,999,999", "999,21.5,2", "061Y,-99,3")).exams
    assert exams.age.tolist() == ["50", "52", "", "061Y"]
    assert exams.bmi.tolist() == ["", "", "21.5", ""] and exams.site_id[0] == "999"
    for column in (
        ("age_at_entry", "50", "60", "70"),
        ("age", "50-54", "60-64", "70-74"),
        ("age", "1", "2", "3"),
    ):
        assert indexed(study, with_column(*column)).exams[column[0]].tolist() == [column[1], *column[1:]]
    with pytest.raises(InputError, match="line 3: age '1957' is not an age"):
        indexed(study, with_column("age", "50", "1957", "61"))


def test_ages_come_from_the_headers_unless_the_table_has_them(tmp_path):
    add_exam(tmp_path, "a", "20150301", PatientAge="050Y")
    add_exam(tmp_path, "a", "20170301", PatientAge="052Y")
    add_exam(tmp_path, "b", "20150401", PatientBirthDate="19600402")
    add_exam(tmp_path, "c", "20150501", PatientAge="000Y", PatientBirthDate="19000101")
    assert indexed(tmp_path).exams.age.tolist() == ["50", "52", "54", ""]
    assert indexed(tmp_path, with_column("age", "52", "", "70")).exams.age.tolist() == [
        "50",
        "52",
        "54",
        "70",
    ]


def test_a_birth_date_that_everyone_shares_gives_no_age(tmp_path):
    for woman in range(10):
        add_exam(tmp_path, f"w{woman}", f"201{woman}0301", PatientBirthDate="19500101")
    assert "age" not in indexed(tmp_path).exams


@pytest.mark.parametrize("total", ["Total,1", "TOTAL (n=2):,1", "Site A total,7", "Summe,1", "n = 2,"])
def test_a_totals_row_is_no_woman(study, total):
    cohort = indexed(study, f"patient_id,label\nb,1\nc,0\n{total}")
    pd.testing.assert_series_equal(cohort.unmatched.patient_id, pd.Series(["a"]), check_names=False)
