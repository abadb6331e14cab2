"""What the commands refuse to replace, reuse or train on."""

import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pydicom
import pytest
from commands import mammo

TRAIN = "train bilateral --horizon 5 --scheme elastic-net"
QUICK = "--preset small --size 64x32 --epochs 1 --priors 0"


@pytest.fixture(scope="module", autouse=True)
def study(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("safe")):
        mammo("simulate s --women 30 --size 96x72")
        mammo("index s/dicom --outcomes s/outcomes.csv --out c")
        mammo("index s/dicom --outcomes s/outcomes.csv --out resplit --seed 1")
        mammo(f"{TRAIN} c --out model")
        mammo("predict model c --out p.csv")
        yield


def files_in(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("evaluate p.csv --out", ["report.html", "report-figures/mine.png"]),
        ("review c --out", ["review.html", "sheets/mine.xlsx"]),
        ("simulate --women 2", ["simulation.json", "dicom/real.dcm"]),
        ("index s/dicom --out", ["cohort.json"]),
        ("demo --out", ["demo.json", "real/mine.dcm"]),
        ("register c --out", ["registered_pairs.csv"]),
        (f"{TRAIN} c --overwrite --out", ["model.json"]),
    ],
)
def test_a_users_file_is_not_taken_for_our_marker(tmp_path, command, names):
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('{"mine": 1}')
    before = files_in(tmp_path)
    mammo(f"{command} {tmp_path}", status=1)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("command", ["predict model c", "features c", "density c"])
def test_what_a_cohort_was_made_from_is_an_input(command):
    for source in ("s/outcomes.csv", "c/images.csv", pd.read_csv("c/images.csv").path[0]):
        assert "this is an input" in mammo(f"{command} --out {source}", status=1)


def test_a_model_from_another_cohort_is_replaced_only_on_request():
    shutil.copytree("model", "copy")
    mammo(f"{TRAIN} c --out copy")
    before = files_in("copy")
    assert "--overwrite" in mammo(f"{TRAIN} resplit --out copy", status=1) and files_in("copy") == before
    mammo(f"{TRAIN} resplit --out copy --overwrite")
    assert files_in("copy") != before


def test_a_new_split_does_not_put_training_women_into_the_test():
    assert "test women are left out" in mammo("predict model resplit --out again.csv")
    assert Path("again.csv").read_text() == Path("p.csv").read_text()
    mammo("predict model resplit --split all --out all.csv")
    assert "women who were used in training are left out" in mammo("evaluate all.csv --out all")
    mammo("evaluate p.csv --out test")
    assert pd.read_csv("all/metrics.csv").value.equals(pd.read_csv("test/metrics.csv").value)


def test_everyone_in_a_new_cohort_is_scored_with_a_cache_elsewhere():
    mammo("simulate other --women 10 --size 96x72 --seed 3")
    mammo("index other/dicom --outcomes other/outcomes.csv --out new")
    before = files_in("new")
    mammo("predict model new --out new.csv --cache mine")
    predictions = pd.read_csv("new.csv")
    assert set(predictions.patient_id) == set(pd.read_csv("new/exams.csv").patient_id)
    assert set(predictions.notes) == {"simulated; ranking only"}
    assert files_in("new") == before and files_in("mine")


def test_a_vendor_that_gives_the_outcome_away_stops_training_and_is_reported():
    mammo("simulate v --women 100 --size 64x48 --signal 0")
    outcomes = pd.read_csv("v/outcomes.csv")
    for woman in outcomes.dropna(subset="diagnosis_date").patient_id:
        for path in Path("v/dicom", woman).iterdir():
            dataset = pydicom.dcmread(path)
            dataset.Manufacturer = "Other"
            dataset.save_as(path)
    mammo("index v/dicom --outcomes v/outcomes.csv --out vendors")
    assert "imaged: the vendor" in Path("vendors/cohort.html").read_text()
    for command in (TRAIN, f"train risk {QUICK}", "reproduce optical-density", "reproduce alignment"):
        assert "the vendor (AUC" in mammo(f"{command} vendors --out no", status=1)
    mammo(f"train risk {QUICK} vendors --out accepted --accept-shortcuts")
    mammo("predict accepted vendors --out v.csv")
    assert "imaged differently" in mammo("evaluate v.csv --cohort vendors --by manufacturer --out report")
    metrics = pd.read_csv("report/metrics.csv").set_index(["model", "subgroup", "metric"]).value
    assert metrics["Acquisition alone", "all", "auc_5"] > 0.8
    assert "manufacturer: Other" in metrics["v"].index


def test_cases_with_one_breast_stop_the_models_that_would_leave_them_out():
    mammo("simulate sides --women 100 --size 64x48 --signal 0")
    cases = pd.read_csv("sides/outcomes.csv").dropna(subset="diagnosis_date").patient_id
    for woman in cases[6:]:
        for path in Path("sides/dicom", woman).glob("*-R-*"):
            path.unlink()
    mammo("index sides/dicom --outcomes sides/outcomes.csv --out one-sided")
    for command in (TRAIN, "reproduce optical-density"):
        assert "which views there are (AUC" in mammo(f"{command} one-sided --out no", status=1)


def test_the_baselines_take_no_covariate_from_the_future():
    first = pd.read_csv("s/outcomes.csv").assign(density="B")
    later = first.dropna(subset="diagnosis_date").assign(density="D")
    pd.concat([later, first]).to_csv("visits.csv", index=False)
    mammo("index s/dicom --outcomes visits.csv --out visits")
    mammo("evaluate p.csv --cohort visits --out baselines")
    assert set(pd.read_csv("baselines/metrics.csv").model.str.extract("(Cox.*)")[0].dropna()) == {
        "Cox: age_at_entry"
    }


def test_a_model_whose_risks_would_mislead_is_not_saved():
    assert "--incidence needs" in mammo(f"train risk c {QUICK} --incidence 0.005 --out no", status=1)
    Path("short.toml").write_text("pairs_per_epoch = 8")
    mammo("train regnet c --preset small --size 64x32 --epochs 1 --config short.toml --out regnet")
    Path("whole.toml").write_text("canvas = { crop = false }")
    command = "train risk c --preset small --size 64x32 --regnet regnet --config whole.toml --out no"
    assert "crops its canvas" in mammo(command, status=1)
    assert not Path("no").exists()


def test_an_explanation_of_scores_that_only_rank_claims_no_risk():
    mammo(f"train risk c {QUICK} --out ranking")
    mammo("predict ranking c --explain why")
    page = Path("why/explanation.html").read_text()
    assert "only rank" in page and "risk of a diagnosis" not in page and "Five-year risk" not in page
