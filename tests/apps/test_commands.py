import filecmp
import json
import shutil
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pandas as pd
import pytest
from commands import mammo

from mammo_apps import demo
from mammo_features import FEATURE_NAMES
from mammo_io import read
from mammo_kernels.spatial import reference

QUICK = "--preset small --size 64x32 --epochs 1"


@pytest.fixture(scope="module", autouse=True)
def study(tmp_path_factory):
    """Train every model with the test women's files hidden and the reference kernels out of reach."""
    pytest.importorskip("mammo_kernels._native")
    folder = tmp_path_factory.mktemp("study")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        for name in ("sample", "determinants", "penalty", "attention"):
            patch.delattr(reference, name)
        mammo("simulate s --women 30 --size 96x72")
        mammo("index s/dicom --outcomes s/outcomes.csv --out c")
        hidden = pd.read_csv("c/splits.csv").query("split == 'test'").patient_id
        for woman in hidden:
            shutil.move(f"s/dicom/{woman}", woman)
        mammo("train bilateral c --out bilateral --horizon 5")
        mammo(f"train regnet c --out regnet {QUICK} --synthetic 0")
        mammo(f"train risk c --align img --regnet regnet --out risk {QUICK}")
        for woman in hidden:
            shutil.move(woman, f"s/dicom/{woman}")
        yield folder


def test_both_models_are_scored_on_the_test_women(study):
    for model in ("bilateral", "risk"):
        mammo(f"predict {model} c --out {model}.csv")
        predictions = pd.read_csv(f"{model}.csv")
        images = pd.read_csv("c/images.csv").query("split == 'test'")
        if model == "bilateral":  # It needs both CC views.
            images = images[(images.view == "CC") & images.duplicated(["exam_id", "view"])]
        assert set(predictions.exam_id) == set(images.exam_id)
        assert set(predictions.notes) == {"simulated; ranking only"}
        assert not any(b"SIM0" in file.read_bytes() for file in (study / model).rglob("*.*"))
    assert "simulated" in mammo("evaluate bilateral.csv risk.csv --out r")
    c_index = pd.read_csv("r/metrics.csv").query("metric == 'c_index'")
    assert c_index.model.tolist() == ["bilateral", "risk"] and c_index.value.between(0, 1).all()


@pytest.mark.parametrize(("model", "column"), [("bilateral", "score"), ("risk", "risk_5")])
def test_a_folder_of_new_dicoms_scores_as_in_the_cohort(model, column):
    mammo(f"predict {model} c --split all --out all.csv")
    mammo(f"predict {model} s/dicom/SIM0-00001 --out one.csv")
    everyone = pd.read_csv("all.csv")
    both = pd.read_csv("one.csv").merge(everyone, on="exam_id")
    assert len(both) > 1 and both.notes_x.equals(both.notes_y)
    assert everyone.notes.str.contains("seen during training").any()
    np.testing.assert_allclose(both[f"{column}_x"], both[f"{column}_y"], rtol=1e-6)


def test_a_seed_fixes_the_weights(study):
    mammo(f"train risk c --regnet regnet --out again {QUICK}")
    assert filecmp.cmp(study / "again/weights.safetensors", study / "risk/weights.safetensors", shallow=False)


def test_register_convert_and_features(study):
    prior, current, *_ = sorted(study.glob("s/dicom/SIM0-00001/*L-CC.dcm"))
    for method in ("--model regnet", ""):
        mammo(f"register {current} {prior} {method} --out aligned")
        quality = json.loads((study / "aligned/quality.json").read_text())
        assert quality["ncc_final"] > quality["ncc_before"]
        assert quality["trained_on_simulated_images"] == bool(method)
    assert "are doubtful (simulated)" in mammo("register c --split test --model regnet --out cohort-aligned")
    assert (
        study / "cohort-aligned" / pd.read_csv("cohort-aligned/registered_pairs.csv")["transform"][0]
    ).exists()
    mammo(f"convert {current} --out a.png --mask mask.png")
    np.testing.assert_array_equal(read("a.png").pixels, read(current).pixels)
    assert set(np.unique(read("mask.png").pixels)) == {0, 65535}
    mammo(f"features --left {prior} --right {str(prior).replace('L-CC', 'R-CC')} --out pair.csv")
    mammo("features c --out features.csv")
    [row] = pd.read_csv("pair.csv").to_numpy()
    table = pd.read_csv("features.csv").query("patient_id == 'SIM0-00001'")
    assert (table[list(FEATURE_NAMES)] == row).all(axis=1).sum() == 1


def test_a_regnet_from_another_split_is_refused():
    mammo("index s/dicom --outcomes s/outcomes.csv --out other --seed 1")
    assert "of these test women" in mammo(f"train risk other --regnet regnet --out no {QUICK}", status=1)


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("train bilateral s --out no", "no cohort.json here"),
        ("train bilateral c --out no --horizon 0.1", "0 cases"),
        ("predict regnet c --out no", "this is a regnet model"),
        ("predict bilateral c --out c/exams.csv", "this is an input"),
        ("index s/truth --out no", "no usable image"),
        ("train regnet c --out s/outcomes.csv/no", "not a folder"),
        ("simulate no --women 2 --signal nan", "signal"),
        ("convert s/outcomes.csv --out no", "not a readable"),
        ("evaluate s/outcomes.csv --out no", "risk_1"),
    ],
)
def test_a_mistake_gives_one_message_and_no_output(study, command, message):
    output = mammo(command, status=1)
    assert message in output and output.count("\n") == 1 and not (study / "no").exists()


def test_info_names_the_compiled_back_ends():
    output = mammo("info")
    assert "numba\n" in output and "cpp (compiled C++)" in output


def test_the_bilateral_path_runs_without_torch():
    script = (
        "import sys, mammo_apps.cli as c; c.main(standalone_mode=False); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, "predict", "bilateral", "c", "--out", "b.csv"], check=True)


def test_the_demo_without_its_extra_says_so_and_runs_the_rest(study, monkeypatch):
    monkeypatch.setattr(demo.real, "find_spec", lambda name: None)
    demo.run_demo(study / "demo", women=16)
    page = (study / "demo/report.html").read_text()
    assert "not installed" in page and "from here on is simulated" in page and "C-index" in page


def test_the_demo_measures_the_real_exams(study):
    demo.real.real_section(study / "real")
    features = pd.read_csv("real/features.csv")[list(FEATURE_NAMES)]
    assert features.shape == (4, 592) and np.isfinite(features).all(axis=None)


def test_mias_ends_in_an_auc_with_its_interval(shared):
    mias = shared / "data/mias"
    mammo(f"index {mias}/manifest.csv --outcomes {mias}/outcomes.csv --out mias")
    assert "MLO" in mammo("train bilateral mias --out m")
    mammo("predict m mias --out p.csv")
    mammo("evaluate p.csv --out mias-report")
    [auc] = pd.read_csv("mias-report/metrics.csv").query("metric == 'auc'").itertuples()
    assert (auc.metric, auc.n, auc.events) == ("auc", 24, 7) and auc.low < auc.value < auc.high


def test_a_reviewed_image_is_dropped_by_indexing_again(study):
    pd.read_csv("s/outcomes.csv").rename(columns={"patient_id": "MRN"}).to_excel("mine.xlsx", index=False)
    index = "index s/dicom --outcomes mine.xlsx --out audited"
    assert "--column patient_id=YOURS" in mammo(index, status=1)
    mammo(f"{index} --column patient_id=MRN")
    mammo("review audited --out sheets --images 2")
    overrides = pd.read_csv("sheets/overrides.csv").assign(action=["drop", ""])
    overrides.to_csv("sheets/overrides.csv", index=False)
    assert "1 files left out: dropped" in mammo(
        f"{index} --column patient_id=MRN --overrides sheets/overrides.csv"
    )
    assert overrides.path.isin(pd.read_csv("audited/images.csv").path).tolist() == [False, True]


@pytest.mark.parametrize("options", ["--scheme mean --images od", "--scheme elastic-net", "--preset paper"])
def test_other_bilateral_schemes_train_and_predict(study, options):
    assert "held-out simulated women" in mammo(f"train bilateral c --out other --horizon 5 {options}")
    mammo("predict other c --out other.csv")
    predictions = pd.read_csv("other.csv")
    assert predictions.score.between(0, 1).all() and ("predicted_label" in predictions) == (
        "paper" in options
    )


def test_women_censored_before_the_horizon_are_not_counted_as_healthy(study):
    mammo("train bilateral c --out far --horizon 6 --scheme mean")
    exams = pd.read_csv("c/exams.csv").query("split == 'train'")
    known = exams.query("event == 1 or years_to_event >= 6")
    assert (
        json.loads((study / "far/model.json").read_text())["trained_on"]["exams"] == len(known) < len(exams)
    )


def test_density_regions_and_names(study):
    mammo("density c --out density.csv")
    percents = pd.read_csv("density.csv").filter(like="percent").stack().dropna()
    assert len(percents) == len(pd.read_csv("c/images.csv")) and percents.between(0, 100).all()
    mammo("regions c --patient SIM0-00002 --view mlo --out steps.png")
    assert (study / "steps.png").read_bytes().startswith(b"\x89PNG")
    assert "no exam has the patient_id 'x'" in mammo("regions c --patient x --out no.png", status=1)
    mammo("features --names --out names.csv")
    assert tuple(pd.read_csv("names.csv").name) == FEATURE_NAMES


def test_index_takes_the_users_label_words_and_odd_dates():
    women = pd.read_csv("s/outcomes.csv", dtype=str)
    exams = pd.read_csv("c/exams.csv").drop_duplicates("patient_id")[["patient_id", "exam_id"]]
    exams.assign(label=np.resize(["M", "B", "B"], len(exams))).to_csv("words.csv", index=False)
    command = "index s/dicom --outcomes words.csv --out words"
    assert "--label M=1" in mammo(command, status=1)
    assert "Malignant=1" in mammo(f"{command} --label M=yes", status=2)
    mammo(f"{command} --label m=1 --label B=0")
    labels = pd.read_csv("words/exams.csv").set_index("exam_id").label[exams.exam_id]
    assert labels.tolist() == np.resize([1, 0, 0], len(exams)).tolist()

    women.assign(last_followup_date="2099-12-31").to_csv("late.csv", index=False)
    command = "index s/dicom --outcomes late.csv --out late"
    assert "--trust-dates" in mammo(command, status=1)
    mammo(f"{command} --trust-dates")
    assert pd.read_csv("late/exams.csv").query("event == 0").years_to_event.min() > 60
