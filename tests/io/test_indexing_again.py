"""What a cohort keeps, and what it notices, when its files change."""

import shutil

import pandas as pd
import pytest
from samples import dicom, phantom, save

from mammo_io import Canvas, InputError
from mammo_io.cohort import Cohort, IndexSettings, index, pairs
from mammo_io.cohort.pairs import canvas_pairs

CANVAS = Canvas(rows=64, columns=32)
HEADER = "patient_id,diagnosis_date,last_followup_date\n"
OUTCOMES = HEADER + "a,2021-03-01,\nb,,2024-01-01\nc,,2024-01-01\n"


def add_image(folder, woman, year, seed):
    dataset = dicom(phantom(seed).pixels >> 4, PatientID=woman, StudyDate=f"{year}0101")
    return save(dataset, folder / f"{woman}{year}")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, woman in enumerate("abc"):
        for year in (2019, 2021):
            add_image(tmp_path / "in", woman, year, seed=10 * year + number)
    (tmp_path / "outcomes.csv").write_text(OUTCOMES)
    return tmp_path


def indexed(study, *, outcomes=None, overrides=None, source="in", **settings):
    if overrides is not None:
        name, rows = overrides
        (study / name).write_text(f"path,action\n{rows}")
        overrides = study / name
    return index(
        study / source, study / "c", outcomes and study / outcomes, IndexSettings(**settings), overrides
    )


def test_outcomes_and_design_hold_until_they_are_given_again(study):
    first = indexed(study, outcomes="outcomes.csv", screening=True, keep_detected=True)
    again = indexed(study)
    pd.testing.assert_frame_equal(again.exams, first.exams)
    assert again.info.sampling == "screening" and len(again.exams) == 6
    changed = indexed(study, keep_detected=False)
    assert changed.info.sampling == "screening" and len(changed.exams) == 5


def test_outcomes_that_cannot_be_found_again_stop_indexing(study):
    indexed(study, outcomes="outcomes.csv")
    (study / "outcomes.csv").unlink()
    with pytest.raises(InputError, match="outcomes, which would be lost"):
        indexed(study)
    assert Cohort.load(study / "c").exams.event.sum() == 1


def test_a_second_table_of_overrides_adds_to_the_first(study):
    indexed(study, overrides=("first.csv", "a2019,drop"))
    both = indexed(study, overrides=("second.csv", "b2019,turn"))
    assert sorted(both.applied_overrides.action) == ["drop", "turn"] and len(both.images) == 5
    undone = indexed(study, overrides=("third.csv", "a2019,"))
    assert undone.applied_overrides.action.tolist() == ["turn"] and len(undone.images) == 6


@pytest.mark.parametrize("action", ["turn", "flip", "invert", "rotate"])
def test_repeating_an_override_does_not_undo_it(study, action):
    overrides = ("o.csv", f"a2019,{action} keep")
    plain = indexed(study).images
    once = indexed(study, overrides=overrides).images
    assert not once.equals(plain)
    pd.testing.assert_frame_equal(indexed(study, overrides=overrides).images, once)
    pd.testing.assert_frame_equal(indexed(study).images, once)


def test_overrides_follow_files_that_move(study):
    indexed(study, overrides=("o.csv", "a2019,drop\nb2019,turn"))
    (study / "in").rename(study / "moved")
    (study / "moved/b2019").rename(study / "moved/renamed")
    cohort = indexed(study, source="moved")
    assert cohort.excluded.path.tolist() == [str(study / "moved/a2019")]
    assert cohort.images.query("upside_down == 1").path.tolist() == [str(study / "moved/renamed")]


def test_a_file_that_was_swapped_after_indexing_is_refused(study):
    canvas_pairs(cohort := indexed(study), CANVAS)
    shutil.copy2(study / "in/b2021", study / "in/a2021")
    with pytest.raises(InputError, match="a2021: it holds another picture"):
        canvas_pairs(cohort, CANVAS)


def test_a_cohort_in_memory_and_on_disk_share_their_cache_and_digest(study, monkeypatch):
    fresh = indexed(study, outcomes="outcomes.csv")
    canvas_pairs(fresh, CANVAS)
    monkeypatch.delattr(pairs, "read_row")
    loaded = Cohort.load(study / "c")
    assert len(canvas_pairs(loaded, CANVAS).table) == len(loaded.images)
    assert loaded.content_digest() == fresh.content_digest()


def test_the_digest_follows_the_content_and_not_the_paths(study):
    digests = [indexed(study, outcomes="outcomes.csv").content_digest()]
    (study / "in").rename(study / "moved")
    assert indexed(study, source="moved").content_digest() == digests[0]
    (study / "outcomes.csv").write_text(OUTCOMES.replace("c,,2024", "c,,2023"))
    digests.append(indexed(study, source="moved").content_digest())
    add_image(study / "moved", "c", 2019, seed=1)
    digests.append(indexed(study, source="moved").content_digest())
    digests.append(indexed(study, source="moved", overrides=("o.csv", "b2019,turn")).content_digest())
    assert len(set(digests)) == 4


def test_some_exams_of_a_cohort_keep_their_priors(study):
    cohort = indexed(study)
    latest = cohort.of_exams(cohort.exams[cohort.exams.exam_date.dt.year == 2021])
    whole = canvas_pairs(cohort, CANVAS)
    part = canvas_pairs(latest, CANVAS)
    assert part.table.gap_years.tolist() == pytest.approx([2] * 3, abs=0.01)
    for position, path in enumerate(part.table.path):
        assert (part[position] == whole[whole.table.path.tolist().index(path)]).all()


def test_another_cache_leaves_the_cohort_untouched(study):
    canvas_pairs(indexed(study), CANVAS)
    before = sorted((study / "c").rglob("*"))
    cohort = Cohort.load(study / "c", cache=study / "mine")
    canvas_pairs(cohort, CANVAS)
    assert not list(study.glob("mine/*/*.npy"))
    canvas_pairs(cohort, Canvas(rows=32, columns=32))
    assert len(list(study.glob("mine/*/*.npy"))) == 3 and sorted((study / "c").rglob("*")) == before


def test_a_read_only_cohort_is_usable(study, monkeypatch):
    indexed(study)
    before = sorted((study / "c").rglob("*"))
    # Permissions would not stop a test that runs as root.
    monkeypatch.setattr("os.access", lambda path, _: not path.is_relative_to(study / "c"))
    assert len(canvas_pairs(Cohort.load(study / "c"), CANVAS).table) == 6
    assert sorted((study / "c").rglob("*")) == before


def test_a_screening_cohort_needs_its_healthy_women(study):
    (study / "outcomes.csv").write_text(HEADER + "a,2023-03-01,\nb,,2024-01-01\n")
    with pytest.raises(InputError, match="1 of the 3 women with images have no row"):
        indexed(study, outcomes="outcomes.csv", screening=True)
    unimaged = "".join(f"healthy{number},,2024-01-01\n" for number in range(300))
    (study / "outcomes.csv").write_text(OUTCOMES + unimaged)
    with pytest.raises(InputError, match="chosen by outcome"):
        indexed(study, outcomes="outcomes.csv", screening=True)
