"""Both papers' experiments on a tiny cohort: that they run and resume, not what they find."""

import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import mammo
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index

from mammo_risk.bilateral import experiments


@pytest.fixture(scope="module", autouse=True)
def study(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("reproduce")):
        mammo("simulate s --women 30 --size 96x72 --seed 2")
        density = pd.read_csv("s/truth/women.csv").density
        pd.read_csv("s/outcomes.csv").assign(density=np.where(density > 0, "C", "B")).to_csv(
            "o.csv", index=False
        )
        mammo("index s/dicom --outcomes o.csv --out c")
        yield


def test_alignment():
    Path("regnet.toml").write_text("pairs_per_epoch = 8")
    command = (
        "reproduce alignment c --out a --preset small --size 64x32 --epochs 1 --regnet-config regnet.toml"
    )
    output, page = mammo(command), Path("a/report.html").read_text()
    assert output.count("Published, EMBED") == 5 and "other data" in output and "simulated" in output
    for part in ("table 1", "table 2", "figure 2", "figure 4", "figure 5", "separate training", "By density"):
        assert part in page
    assert len(list(Path("a/models").glob("*/model.json"))) == 10 and "SIM2-" not in page
    assert "Training" not in mammo(command) and Path("a/report.html").read_text() == page
    assert "other settings" in mammo(f"{command} --seed 1", status=1)

    outcomes = pd.read_csv("o.csv")
    outcomes.loc[outcomes.diagnosis_date.first_valid_index(), ["diagnosis_date", "cancer_side"]] = None
    outcomes.to_csv("corrected.csv", index=False)
    shutil.copytree("c", "changed")
    mammo("index s/dicom --outcomes corrected.csv --out changed")
    assert "other images, outcomes" in mammo(command.replace(" c ", " changed "), status=1)


def test_optical_density(monkeypatch):
    command = "reproduce optical-density c --out o --horizon 5 --repeats 2"
    output, page = mammo(command), Path("o/report.html").read_text()
    assert "0.816 ± 0.071" in output and "simulated" in page and "SIM2-" not in page
    aucs = pd.read_csv("o/metrics.csv").query("metric == 'auc'")
    assert len(aucs) == 20 and aucs.value.between(0, 1).all() and Path("o/report-tables/table_4.tex").exists()
    monkeypatch.delattr(experiments, "make_scheme")
    assert mammo(command) == output


def test_optical_density_on_real_films(shared):
    mias = shared / "data/mias"
    mammo(f"index {mias}/manifest.csv --outcomes {mias}/outcomes.csv --out mias")
    mammo("reproduce optical-density mias --out m --repeats 1")
    assert "MLO views of 80 women, 24 of them cases" in Path("m/report.html").read_text()


def test_cox_baselines_are_fitted_to_the_training_women():
    exams = pd.read_csv("c/exams.csv")
    train, test = (exams.query("split == @split") for split in ("train", "test"))
    test.assign(score=0.5).to_csv("flat.csv", index=False)
    mammo("evaluate flat.csv --cohort c --by density --out r")
    found = (
        pd.read_csv("r/metrics.csv")
        .query("metric == 'c_index' and subgroup == 'all'")
        .set_index("model")
        .value
    )
    cox = CoxPHFitter().fit(train, "years_to_event", "event", formula="age_at_entry + density")
    cut = (
        test.years_to_event.clip(upper=5),
        -cox.predict_partial_hazard(test),
        test.event * (test.years_to_event <= 5),
    )
    assert (
        found["Cox: age_at_entry and density"] == pytest.approx(concordance_index(*cut)) and len(found) == 5
    )
