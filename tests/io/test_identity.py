"""One identifier is one woman."""

import pandas as pd
import pytest
from cohorts import add_exam, indexed, reasons

from mammo_io import InputError
from mammo_io.cohort import index

BORN = {"PatientBirthDate": "19580312"}


def two_visits(folder, first, second, woman="1001"):
    return add_exam(folder, woman, "20150301", **first), add_exam(folder, woman, "20170301", **second)


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        (BORN, {"PatientBirthDate": "19580313"}, "birth dates"),
        (
            BORN | {"PatientName": "A^B"},
            {"PatientBirthDate": "19710101", "PatientName": "A^B"},
            "birth dates",
        ),
        ({"PatientName": "Lind^Eva"}, {"PatientName": "Berg^Eva"}, "names"),
        ({"PatientName": "Anon^1"}, {"PatientName": "Anon^2"}, "names"),
        (BORN | {"PatientName": "Lind^Eva"}, BORN | {"PatientName": "Berg^Ida"}, "names"),
        ({"IssuerOfPatientID": "NORTH"}, {"IssuerOfPatientID": "SOUTH"}, "issuers"),
        ({"PatientSex": "F"}, {"PatientSex": "M"}, "sexes"),
        ({"PatientAge": "067Y"}, {"PatientAge": "045Y"}, "years of birth"),
        (BORN, {"PatientAge": "045Y"}, "years of birth"),
    ],
)
def test_different_women_under_one_identifier_are_refused(tmp_path, first, second, cause):
    one, other = two_visits(tmp_path, first, second)
    with pytest.raises(InputError, match=f"share the identifier '1001'.* different {cause}") as refusal:
        indexed(tmp_path)
    assert str(one) in str(refusal.value) and str(other) in str(refusal.value)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (BORN | {"PatientName": "Lind^Eva", "IssuerOfPatientID": "NORTH"}, {}),
        (BORN | {"PatientName": "Lind^Eva"}, BORN | {"PatientName": "Berg^Eva"}),  # She married.
        ({"PatientName": "Müller^Eva^M"}, {"PatientName": "EVA MUELLER"}),
        ({"PatientName": "Lind^Eva"}, {"PatientName": "Anonymous"}),
        (BORN | {"IssuerOfPatientID": "NORTH"}, BORN | {"IssuerOfPatientID": "SOUTH"}),
        (BORN, {"PatientBirthDate": "19580101"}),
        (BORN, {"PatientBirthDate": "19000101", "PatientAge": "058Y"}),
        ({"PatientAge": "088Y"}, {"PatientAge": "099Y"}),
    ],
)
def test_one_woman_may_be_written_in_several_ways(tmp_path, first, second):
    two_visits(tmp_path, *({"SpecificCharacterSet": "ISO_IR 192"} | tags for tags in (first, second)))
    assert indexed(tmp_path).images.prior_exam_id.tolist() == ["", "2015-03-01"]


def test_an_identifier_that_names_nobody_cannot_link_visits(tmp_path):
    two_visits(tmp_path, {}, {}, "ANONYMOUS")
    with pytest.raises(InputError, match="names nobody"):
        indexed(tmp_path)


def test_a_manifest_parts_them_and_an_override_joins_them(tmp_path):
    paths = two_visits(tmp_path, BORN, {"PatientBirthDate": "19710505"})
    pd.DataFrame({"path": paths, "patient_id": "1001"}).to_csv(tmp_path / "m.csv")
    with pytest.raises(InputError, match="birth dates"):
        index(tmp_path / "m.csv", tmp_path / "c")
    pd.DataFrame({"path": paths, "patient_id": ["north", "south"]}).to_csv(tmp_path / "m.csv")
    assert index(tmp_path / "m.csv", tmp_path / "c").exams.patient_id.tolist() == ["north", "south"]
    (tmp_path / "o.csv").write_text(f"path,action\n{paths[1]},keep")
    assert len(index(tmp_path / "in", tmp_path / "d", overrides=tmp_path / "o.csv").exams) == 2


def test_a_manifest_that_lost_the_last_digits_is_refused(tmp_path):
    paths = [add_exam(tmp_path, f"123456789012345{n}", f"201{n}0301") for n in (1, 2)]
    pd.DataFrame({"path": paths, "patient_id": "1234567890123450"}).to_csv(tmp_path / "m.csv")
    with pytest.raises(InputError, match="last digits"):
        index(tmp_path / "m.csv", tmp_path / "c")


def test_no_name_or_birth_date_is_kept_in_the_cohort(tmp_path):
    add_exam(tmp_path, "a", "20150301", PatientName="Lindqvist^Eva", **BORN)
    indexed(tmp_path)
    content = b"".join(path.read_bytes() for path in (tmp_path / "c").rglob("*.*")).lower()
    assert b"2015-03-01" in content
    assert not any(secret in content for secret in (b"lindqvist", b"19580312", b"1958-03-12"))


def test_a_man_is_left_out_unless_everyone_is_called_one(tmp_path):
    add_exam(tmp_path, "a", "20150301", PatientSex="M")
    assert reasons(indexed(tmp_path)) == {}
    add_exam(tmp_path, "b", "20150301", PatientSex="F")
    assert reasons(indexed(tmp_path)) == {"a-20150301": "a man, by PatientSex"}
