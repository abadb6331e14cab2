"""The model with every part, from training to the page that explains an exam."""

import json
import re
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
from commands import mammo

from mammo_io import Canvas
from mammo_io.cohort import Cohort
from mammo_io.cohort.pairs import canvas_pairs
from mammo_risk.deep.explanation import explain
from mammo_risk.deep.model import RiskModel

SMALL = "--preset small --size 64x32 --epochs 1"
FULL = f"{SMALL} --priors 4 --fusion learned --asymmetry --bilateral elastic-net --factor Age_at_entry"


@pytest.fixture(scope="module", autouse=True)
def study(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("full")):
        mammo("simulate s --women 36 --size 96x72 --seed 4")
        mammo("index s/dicom --outcomes s/outcomes.csv --out c")
        mammo(f"train risk c --out full {FULL}")
        yield


@pytest.fixture(scope="module")
def five_exams():
    """A manifest of one woman with four views on each of five dates."""
    images = pd.read_csv("c/images.csv")
    hers = images[images.groupby("patient_id").path.transform("size") == 16].head(16)
    other = images[images.groupby("exam_id").path.transform("size") == 4].tail(4)
    rows = pd.concat([hers, other.assign(exam_date="2020-01-01")])
    return rows[["path", "exam_date", "laterality", "view"]].assign(patient_id="<b>W")


def predicted(manifest, options=""):
    manifest.to_csv("manifest.csv", index=False)
    mammo(f"predict full manifest.csv --out p.csv {options}")
    return pd.read_csv("p.csv")


def test_priors_are_the_latest_earlier_images_with_their_real_gaps():
    cohort = Cohort.load(Path("c"))
    table = canvas_pairs(cohort, Canvas(rows=64, columns=32, crop=True), 2).table
    for path, rows in table.groupby("path"):
        image = rows.iloc[0]
        series = cohort.images.merge(rows[["patient_id", "laterality", "view"]][:1])
        earlier = series[series.exam_date < image.exam_date].nlargest(2, "exam_date")
        assert rows.prior_path.tolist() == (earlier.path.tolist() or [path])
        assert (rows.gap_years * 365.25).round().tolist() == (
            (image.exam_date - earlier.exam_date).dt.days.tolist() or [0]
        )
    assert table.lag.max() == 2


def test_one_model_scores_one_to_four_views_with_zero_to_four_priors_in_any_order(five_exams):
    cases = pd.concat(
        five_exams.groupby("exam_date").head(views).assign(patient_id=f"W{views}") for views in (1, 2, 3, 4)
    ).reset_index(drop=True)
    for row, path in cases.path.items():
        dataset, cases.loc[row, "path"] = pydicom.dcmread(path), f"{row}.dcm"
        dataset.SOPInstanceUID = f"1.{row}"
        dataset.save_as(f"{row}.dcm")
    risks = predicted(cases)
    used = risks.files.str.count("; ") + 1
    assert used.tolist() == [views * (1 + priors) for views in (1, 2, 3, 4) for priors in range(5)]
    assert risks.risk_5.between(0, 1).all() and risks.risk_5.nunique() == 20
    assert predicted(cases.sample(frac=1, random_state=0)).equals(risks)
    earliest = predicted(cases[cases.exam_date == cases.exam_date.min()])
    np.testing.assert_allclose(earliest.risk_5, risks.risk_5[::5], rtol=1e-5)  # Later exams play no part.


def test_factors_come_from_a_table_and_may_be_missing(five_exams):
    without = predicted(five_exams)
    Path("ages.csv").write_text("Clinic list\nMRN;Years\n<b>W;68,5\n")
    aged = predicted(five_exams, "--factors ages.csv --column patient_id=MRN --column age_at_entry=Years")
    assert without.notes.str.contains("no age_at_entry").all() and not aged.notes.str.contains("no age").any()
    assert (aged.risk_5 != without.risk_5).all() and (aged.age_at_entry == 68.5).all()
    assert "no column called age_at_entry" in mammo(
        "predict full manifest.csv --out p.csv --factors ages.csv --column patient_id=MRN", 1
    )


def test_a_factor_from_a_later_visit_is_refused():
    first = pd.read_csv("s/outcomes.csv")
    pd.concat(
        [first, first.assign(age_at_entry=first.age_at_entry + 9, last_followup_date="2020-01-01")]
    ).to_csv("visits.csv", index=False)
    mammo("index s/dicom --outcomes visits.csv --out visits")
    assert "from its future" in mammo(f"train risk visits --out no {SMALL} --factor age_at_entry", 1)


def test_nothing_of_the_test_women_reaches_the_model():
    shutil.copytree("c", "altered")
    exams, images = (pd.read_csv(f"c/{name}.csv", dtype=str) for name in ("exams", "images"))
    exams.loc[exams.split == "test", ["age_at_entry", "event"]] = "20", "1"
    images.loc[images.split == "test", "path"] = "gone"
    exams.to_csv("altered/exams.csv", index=False), images.to_csv("altered/images.csv", index=False)
    mammo(f"train risk altered --out again {FULL}")
    cards = [json.loads(Path(model, "model.json").read_text()) for model in ("again", "full")]
    assert cards[0]["trained_on"].pop("content") != cards[1]["trained_on"].pop("content")
    assert cards[0] == cards[1]


@pytest.mark.parametrize("options", [None, "--align attention --priors 2 --fusion fixed", "--priors 0"])
def test_the_contributions_end_at_the_predicted_risk(options):
    if options:
        mammo(f"train risk c --out other {SMALL} {options}")
    model, cohort = RiskModel.load(Path("other" if options else "full")), Cohort.load(Path("c"))
    exam = cohort.exams[cohort.exams.duplicated("patient_id")].iloc[0]
    found = explain(model, cohort, exam.patient_id, exam.exam_id)
    risk = model.predict(cohort).set_index("exam_id").risk_5[exam.exam_id]
    assert found.contributions.risk.iloc[-1] == pytest.approx(risk, rel=1e-4)
    assert max(len(view.priors) for view in found.views) == min(1, model.card.settings.priors)
    assert all(view.risk.any() and not view.risk[view.current == 0].any() for view in found.views)


def test_the_page_shows_one_exam_and_keeps_names_as_text(five_exams):
    five_exams[five_exams.laterality == "L"].to_csv("manifest.csv", index=False)
    assert "exam 2020-01-01" in mammo("predict full manifest.csv --explain why")
    page, parts = Path("why/explanation.html").read_text(), pd.read_csv("why/contributions.csv")
    assert "&lt;b&gt;W" in page and "<b>W" not in page and "simulated" in page
    assert len(re.findall("<img ", page)) == 5
    neutral = parts.evidence[np.isclose(parts.odds_ratio, 1, 0, 1e-9)]
    assert set(neutral) == {"Left against right", "age_at_entry", "Bilateral score"}
    assert "no exam has the patient_id" in mammo("predict full c --explain why --patient nobody", 1)
