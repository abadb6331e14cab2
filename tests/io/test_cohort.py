import os
import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from cohorts import add_exam, indexed, reasons
from pydicom import uid
from samples import dicom, phantom, save

from mammo_io import Canvas, InputError
from mammo_io.cohort import Cohort, IndexSettings, index
from mammo_io.cohort.pairs import canvas_pairs
from mammo_io.cohort.splits import assign_splits
from mammo_io.image import reading
from mammo_io.image.rasters import write_png
from mammo_io.simulate import SimulationSettings, simulate
from mammo_io.simulate.histories import draw_woman


def test_every_file_is_used_or_excluded_with_its_reason(tmp_path):
    good, folder = add_exam(tmp_path, "007", "20200101", AcquisitionTime="1000"), tmp_path / "in"
    shutil.copy(good, folder / "copy")
    (folder / "empty").touch()
    (folder / "half").write_bytes(good.read_bytes()[:9000])
    save(dicom(StudyDate="20200101", AcquisitionTime="0900"), folder / "retaken")
    save(dicom(np.zeros((40, 30), np.uint16)), folder / "blank")
    save(dicom(ViewPosition="ML"), folder / "lateral")
    save(dicom(Laterality="R"), folder / "two-sided")
    save(dicom(ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"]), folder / "synthetic")
    (folder / "loop").symlink_to(folder)
    cohort = indexed(tmp_path)
    assert cohort.images.path.tolist() == [str(good)] and cohort.exams.patient_id.tolist() == ["007"]
    expected = {
        **{"copy": "a copy", "empty": "empty", "half": "damaged", "retaken": "another image"},
        **{"blank": "blank", "lateral": "ML", "two-sided": "contradictory", "synthetic": "synthetic"},
    }
    assert reasons(cohort).keys() == expected.keys()
    assert all(expected[name] in reason for name, reason in reasons(cohort).items())


def test_times_to_event_and_exams_around_a_diagnosis(tmp_path):
    for woman, day in [
        ("a", "20180101"),
        ("a", "20191101"),
        ("a", "20200601"),
        ("b", "20160101"),
        ("c", "20160101"),
    ]:
        add_exam(tmp_path, woman, day)
    outcomes = (
        "patient_id,diagnosis_date,last_followup_date,event\na,2020-01-01,2022-01-01,x\nb,,2020-01-01,=y"
    )
    cohort = indexed(tmp_path, outcomes)
    np.testing.assert_allclose(
        cohort.exams[["years_to_event", "event"]], [[730 / 365.25, 1], [4, 0], [np.nan] * 2]
    )
    assert cohort.exams.outcomes_event.tolist() == ["x", "=y", ""]
    assert list(reasons(cohort).values()) == ["within six months before the diagnosis", "after the diagnosis"]
    assert list(reasons(indexed(tmp_path, outcomes, keep_detected=True))) == ["a-20200601"]


@pytest.mark.parametrize(
    ("outcomes", "message"),
    [
        ("patient_id,label\n7,1", "leading zeros"),
        ("patient_id,label\nx,1", "no patient_id matches"),
        ("patient_id,label\n007,1", "several exams"),
        ("patient_id,label\n007,1\n007,0", "line 3.*different row"),
        ("patient_id,label\n007,2", "not 1 or 0"),
        ("patient_id,cancer\n007,1", "no column called diagnosis_date"),
        ("patient_id,diagnosis_date,last_followup_date\n007,,", "last_followup_date '' is needed"),
        ("patient_id,diagnosis_date,last_followup_date,label\n007,,2022-01-01,1", "has no diagnosis_date"),
        ("patient_id,exam_id,label\n007,first,1", "no row belongs to an exam"),
        ("patient_id,label,diagnosis_date\n007,1,2019-01-01", "no column called last_followup_date"),
        ("MRN,label\n007,1", r"found MRN, label\); .*columns=\{'patient_id': 'YOURS'}"),
    ],
)
def test_doubtful_outcomes_are_refused_and_nothing_is_written(tmp_path, outcomes, message):
    add_exam(tmp_path, "007", "20180101")
    add_exam(tmp_path, "007", "20200101")
    with pytest.raises(InputError, match=message):
        indexed(tmp_path, outcomes)
    assert not (tmp_path / "c").exists()


def test_the_first_diagnosis_and_the_last_visit_count_in_any_order(tmp_path):
    for woman, day in [("a", "20160101"), ("a", "20210101"), ("b", "20160101")]:
        add_exam(tmp_path, woman, day)
    rows = [
        "a,2023-01-01,,Right",
        "a,,2019-01-01,",
        "a,2020-01-01,,l",
        "b,,2018-01-01,",
        "a,2020-01-01,,R",
        "b,,2024-01-01,",
    ]
    for order in (rows, rows[::-1]):
        exams = indexed(
            tmp_path, "\n".join(["patient_id,diagnosis_date,last_followup_date,cancer_side", *order])
        ).exams
        assert exams[["years_to_event", "event", "cancer_side"]].to_numpy().tolist() == [
            [4, 1, "B"],
            [8, 0, ""],
        ]


def test_a_minimum_follow_up_drops_only_healthy_women_and_marks_the_cohort(tmp_path):
    for woman, day in [
        ("case", "20170101"),
        ("five", "20170101"),
        ("five", "20210101"),
        ("four", "20170101"),
    ]:
        add_exam(tmp_path, woman, day)
    outcomes = (
        "patient_id,diagnosis_date,last_followup_date\ncase,2018-01-01,\nfive,,2022-01-01\nfour,,2021-12-01"
    )
    assert indexed(tmp_path, outcomes).info.sampling == "undeclared"
    cohort = indexed(tmp_path, outcomes, min_followup=5)
    assert list(reasons(cohort)) == ["four-20170101"] and cohort.info.sampling == "enriched"
    assert cohort.images.prior_exam_id.tolist() == ["", "", "2017-01-01"]
    with pytest.raises(InputError, match="needs outcomes with dates"):
        index(tmp_path / "in", tmp_path / "new", settings=IndexSettings(min_followup=5))


def test_a_typed_table_with_its_own_names_gives_the_clean_cohort(tmp_path):
    for woman in ("007", "008"):
        add_exam(tmp_path, woman, "20160101")
    clean = indexed(
        tmp_path,
        "patient_id,diagnosis_date,last_followup_date,bmi,bits\n007,2020-03-15,,21.5,x\n008,,2021-02-01,,y",
    ).exams
    typed = (
        "Export\n\nMRN;Dx;Last follow-up date;BMI;Bits\n007;15.03.2020;;21,5;x\n;;;;\n008;n/a;1.2.2021;NA;y"
    )
    columns = [("patient_id", "mrn"), ("diagnosis_date", "Dx")]
    pd.testing.assert_frame_equal(indexed(tmp_path, typed, columns=columns).exams, clean)
    with pytest.raises(InputError, match="'cancer_side': 'Seite'"):
        indexed(tmp_path, typed, columns=[*columns, ("cancer_side", "Seite")])


def test_of_repeats_the_best_readable_one_is_used_and_kinds_never_mix(tmp_path):
    repeats = {
        "damaged": {"AcquisitionTime": "1300", "Rows": 500},
        "best": {"AcquisitionTime": "1000"},
        "earlier": {"AcquisitionTime": "0900"},
        "lossy": {"AcquisitionTime": "1100", "LossyImageCompression": "01"},
        "raw": {
            "AcquisitionTime": "1200",
            "SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing,
        },
    }
    for name, tags in repeats.items():
        save(dicom(**tags), tmp_path / "in" / name)
    assert repeats.keys() - reasons(indexed(tmp_path)) == {"best"}
    assert repeats.keys() - reasons(indexed(tmp_path, kind="raw")) == {"raw"}


def test_indexing_again_decodes_only_what_changed(tmp_path, monkeypatch):
    paths = [add_exam(tmp_path, woman, "20200101") for woman in "abc"]
    first, decoded, decode = indexed(tmp_path), [], reading.display_pixels
    monkeypatch.setattr(reading, "display_pixels", lambda *args: decoded.append(args[1]) or decode(*args))
    assert indexed(tmp_path).images.equals(first.images) and decoded == []
    before = paths[1].stat()
    paths[1].write_bytes(paths[1].read_bytes()[:-21600] + bytes(21600))
    os.utime(paths[1], ns=(before.st_atime_ns, before.st_mtime_ns))
    assert list(reasons(indexed(tmp_path))) == ["b-20200101"] and decoded == [paths[1]]
    (tmp_path / "c/cache/files.sqlite").write_bytes(b"damaged" * 999)
    assert len(indexed(tmp_path).images) == 2 and len(decoded) == 4


def test_a_cohort_with_only_the_required_columns_opens(tmp_path):
    add_exam(tmp_path, "a", "20200101")
    canvas = Canvas(rows=32, columns=16)
    whole = canvas_pairs(indexed(tmp_path), canvas)[0]
    pd.read_csv(tmp_path / "c/images.csv").loc[:, :"split"].to_csv(tmp_path / "c/images.csv", index=False)
    np.testing.assert_array_equal(canvas_pairs(Cohort.load(tmp_path / "c"), canvas)[0], whole)


def test_an_anonymisers_shared_uids_and_placeholders_lose_no_woman_and_hide_no_late_image(tmp_path):
    same = {"StudyInstanceUID": "1.2", "SOPInstanceUID": "1.3"}
    for n, (woman, day) in enumerate(
        [("a", "20150101"), ("a", "20190601"), ("b", "20150101"), ("c", "00010101")]
    ):
        add_exam(tmp_path, woman, day, stored=phantom(n).pixels >> 4, **same)
    add_exam(tmp_path, "twin", "20150101", stored=phantom(2).pixels >> 4, **same)
    cohort = indexed(tmp_path, "patient_id,diagnosis_date,last_followup_date\na,2019-01-01,")
    assert reasons(cohort) == {"a-20190601": "after the diagnosis", "twin-20150101": "a copy of another file"}
    assert cohort.images.exam_date.dt.year.fillna(0).tolist() == [2015, 2015, 0]
    assert cohort.images.doubts.str.contains("same pixels").tolist() == [False, True, False]


def test_odd_names_and_unlistable_folders_stop_nothing(tmp_path, monkeypatch):
    add_exam(tmp_path, "a\rb", "20200101").rename(tmp_path / "in/good")
    for name in (os.fsdecode(b"M\xfcller"), "space "):
        save(dicom(), tmp_path / "in" / name)
    (tmp_path / "in/locked").mkdir()
    scan = os.scandir

    def guarded(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return scan(path)

    monkeypatch.setattr(os, "scandir", guarded)
    cohort = indexed(tmp_path)
    assert len(cohort.images) == 1 and sorted(reason[:8] for reason in cohort.excluded.reason) == [
        "a folder",
        "its path",
        "its path",
    ]


def test_a_label_for_an_unknown_exam_is_reported(tmp_path):
    for woman in "ab":
        add_exam(tmp_path, woman, "20150101")
    cohort = indexed(tmp_path, "patient_id,exam_id,label\na,2015-01-01,1\nb,1/1/2015,0")
    assert cohort.unmatched.patient_id.tolist() == ["b"]


def test_a_manifest_overrides_tags_and_takes_other_images(tmp_path):
    add_exam(tmp_path, "007", "20200101")
    write_png(tmp_path / "a.png", phantom().pixels)
    (tmp_path / "m.csv").write_text(
        "Path;Patient ID;Exam Date;Laterality;View;Spacing mm;Split;Recalled\n"
        "in\\007-20200101;w;2015-01-02;right;mlo.;0,2;Dev;\na.png;w;2015-01-02;Left;MLO;0,2;;no\n"
        "a.png;w;2016-01-02;L;MLO;;;yes\ngone.png;w;2017-01-02;L;MLO;;;\n"
    )
    cohort = index(tmp_path / "m.csv", tmp_path / "c")
    columns = ["exam_id", "laterality", "view", "spacing_mm", "split"]
    assert cohort.images[columns].to_numpy().tolist() == [
        ["2015-01-02", s, "MLO", 0.2, "validation"] for s in "LR"
    ]
    assert reasons(cohort) == {"a.png": "recalled", "gone.png": "no such file"}


def test_the_split_is_stratified_and_ignores_order():
    strata = {f"w{i}": str(i < 20) for i in range(120)}
    splits = assign_splits(strata, {}, seed=0)
    assert Counter(splits[f"w{i}"] for i in range(20)) == {"train": 10, "validation": 4, "test": 6}
    assert Counter(splits.values()) == {"train": 60, "validation": 24, "test": 36}
    assert (
        assign_splits(dict(reversed(strata.items())), {}, seed=0)
        == splits
        != assign_splits(strata, {}, seed=1)
    )


def test_indexing_again_never_moves_a_woman_even_if_she_was_away(tmp_path):
    files = [add_exam(tmp_path, f"w{i}", "20200101") for i in range(10)]
    first = indexed(tmp_path)
    for file in files[:5]:
        file.unlink()
    indexed(tmp_path, seed=1)
    for i in range(20):
        add_exam(tmp_path, f"w{i}", "20200101")
    last = indexed(tmp_path, seed=2)
    assert len(last.exams.merge(first.exams)) == 10 and last.info.fingerprint != first.info.fingerprint


def test_a_users_file_is_not_replaced_and_a_newer_format_is_refused(tmp_path):
    add_exam(tmp_path, "a", "20200101")
    (tmp_path / "exams.csv").write_text("mine")
    with pytest.raises(InputError, match="would be replaced"):
        index(tmp_path / "in", tmp_path)
    indexed(tmp_path)
    (tmp_path / "c/cohort.json").write_text('{"format_version": 99}')
    with pytest.raises(InputError, match="newer"):
        Cohort.load(tmp_path / "c")


def test_pairs_use_the_latest_earlier_view_and_notice_a_changed_file(tmp_path):
    for day, view, grey in [
        ("20200101", "CC", 3000),
        ("20120101", "CC", 1000),
        ("20180101", "MLO", 4000),
        ("20160101", "CC", 2000),
    ]:
        add_exam(tmp_path, "a", day, ViewPosition=view, stored=np.uint16((phantom().pixels > 0) * grey))
    cohort, canvas = indexed(tmp_path), Canvas(rows=32, columns=16)

    def greys():
        return [(pair.max(axis=(1, 2)) >> 4).tolist() for pair in canvas_pairs(cohort, canvas)]

    assert greys() == [[1000, 1000], [2000, 1000], [4000, 4000], [3000, 2000]]
    assert canvas_pairs(cohort, canvas).table.gap_years.tolist() == [0, 4, 0, 4]
    add_exam(tmp_path, "a", "20160101", stored=np.uint16((phantom().pixels > 0) * 2500))
    assert greys()[3] == [3000, 2500]


def test_simulation_repeats_and_indexes_as_simulated(tmp_path):
    for name in "ab":
        simulate(tmp_path / name, SimulationSettings(women=9, rows=64, columns=48))
    a, b = ([f.read_bytes() for f in sorted((tmp_path / name).rglob("*.*"))] for name in "ab")
    assert a == b
    cohort = index(
        tmp_path / "a/dicom", tmp_path / "c", tmp_path / "a/outcomes.csv", IndexSettings(keep_detected=True)
    )
    assert cohort.info.simulated and cohort.excluded.empty and cohort.images.manufacturer.nunique() == 2
    truth = pd.read_csv(tmp_path / "a/truth/risks.csv").merge(cohort.exams, on=["patient_id", "exam_id"])
    assert len(truth) == len(cohort.exams) and np.allclose(truth.years_to_event_x, truth.years_to_event_y)


@pytest.mark.parametrize("signal", [0, 1])
def test_density_foretells_cancer_only_with_a_signal(signal):
    rng = np.random.default_rng(0)
    women = pd.DataFrame(draw_woman(rng, signal) for _ in range(4000))
    correlation = women.density.corr(women.diagnosis.notna())
    assert correlation > 0.15 if signal else abs(correlation) < 3 / 4000**0.5


def test_only_change_tells_a_growing_patch_from_a_stable_one():
    rng = np.random.default_rng(0)
    women = pd.DataFrame(draw_woman(rng, 0) for _ in range(4000))
    brightness = women.explode("patch_brightness").groupby("growing").patch_brightness.mean()
    assert brightness[True] == pytest.approx(brightness[False], rel=0.12)
    followed = women[women.exam_times.map(len) > 1]
    assert followed.patch_brightness.map(lambda values: values[-1] > values[0]).equals(followed.growing)
