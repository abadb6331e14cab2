"""Which rows a report counts, and what it says about them."""

import numpy as np
import pandas as pd
import pytest
from outcomes import simulated_predictions

from mammo_io import InputError
from mammo_risk.evaluation import assess, evaluate, read_predictions
from mammo_risk.predictions import RISK_COLUMNS
from mammo_risk.report import omissions


@pytest.fixture(scope="module")
def two():
    return simulated_predictions(150, 2, 0, (0.3, 2))


def figures(models, **options):
    return assess(models, **options).metrics.set_index(["model", "metric"])[["value", "low", "high", "n"]]


def test_women_who_were_trained_on_are_left_out_and_counted(two):
    table = two[0]
    seen = table.patient_id.isin(table.patient_id.unique()[:40])
    marked = table.assign(notes=np.where(seen & ~table.patient_id.duplicated(), "seen during training", ""))
    pd.testing.assert_frame_equal(figures({"m": marked}), figures({"m": table[~seen]}))
    assert omissions(assess({"m": marked})) == ["m: 40 women who were used in training are left out."]
    with pytest.raises(InputError, match="all of these women were used in training"):
        assess({"m": table.assign(notes="seen during training")})


def test_models_are_judged_on_the_rows_that_they_share(two):
    models = {"a": two[0][:250], "b": two[1][30:]}
    pd.testing.assert_frame_equal(figures(models), figures({"a": two[0][30:250], "b": two[1][30:250]}))
    own = assess(models, own_rows=True).metrics.query("metric == 'c_index'")
    assert own.n.tolist() == [250, 270] and own.notes.str.contains("not those of all other").all()


def test_outcomes_that_contradict_each_other_are_refused(two):
    flipped = two[0].assign(event=1 - two[0].event)
    with pytest.raises(InputError, match="has two outcomes"):
        assess({"m": pd.concat([two[0], flipped[:1]])})
    with pytest.raises(InputError, match="outcomes disagree"):
        assess({"a": two[0], "b": flipped})


def test_months_are_not_taken_for_years(two, tmp_path):
    with pytest.raises(InputError, match="days or months"):
        assess({"m": two[0].assign(years_to_event=12 * two[0].years_to_event.clip(upper=3))})
    two[0].rename(columns={"years_to_event": "FU (months)"}).to_csv(tmp_path / "p.csv")
    with pytest.raises(InputError, match="not in years"):
        read_predictions([tmp_path / "p.csv"], columns=[("years_to_event", "FU (months)")])


def test_a_named_score_never_passes_for_the_model_of_its_file(two, tmp_path):
    ours, theirs = tmp_path / "ours.csv", tmp_path / "clinic.csv"
    two[0].assign(gail=two[1].risk_5).to_csv(ours)
    two[1].drop(columns=RISK_COLUMNS).assign(gail=two[1].risk_5).to_csv(theirs)
    models = read_predictions([ours, theirs], columns=[("score", "gail")])
    np.testing.assert_allclose(models["ours"].risk_5, two[0].risk_5)
    np.testing.assert_allclose(models["clinic"].score, two[1].risk_5)
    assert "score" not in models["ours"]
    assert list(read_predictions([ours], columns=[("score", "gail")])) == ["ours (gail)"]


@pytest.mark.parametrize(
    ("change", "has_curve"),
    [
        (lambda t: t.assign(notes=np.nan), True),
        (lambda t: t.assign(notes="enriched cohort"), False),
        (lambda t: t.assign(notes="ranking only"), False),
        (lambda t: t[["patient_id"]].assign(score=t.risk_5, label=t.event), False),
    ],
)
def test_a_decision_curve_needs_a_populations_risks(two, tmp_path, change, has_curve):
    evaluate({"m": change(two[0])}, tmp_path)
    assert bool(list(tmp_path.rglob("decision*"))) == has_curve


def test_whatever_qualifies_a_figure_is_in_every_file(two, tmp_path):
    notes = ["simulated; unseen vendor; ask Mrs X"] * 7 + ["simulated"] * (len(two[0]) - 7)
    evaluate({"good": two[0].assign(notes=notes), "poor": two[1].assign(notes="simulated")}, tmp_path)
    files = [*tmp_path.rglob("*.csv"), *tmp_path.rglob("*.tex"), tmp_path / "report.html"]
    assert len(files) > 10
    for file in files:
        text = file.read_text()
        assert "unseen vendor in 7 of 300 rows" in text and "simulated" in text, file
        assert "Mrs X" not in text and "'-" not in text, file
    assert "−0." in (tmp_path / "report-tables/differences.csv").read_text()


def test_rows_and_women_with_cancer_are_counted_apart(two):
    cases = two[0].query("event == 1 and years_to_event <= 5")
    [row] = assess({"m": two[0]}).metrics.query("metric == 'c_index'").itertuples()
    assert (row.n, row.women) == (300, 150)
    assert row.events == len(cases) > row.women_with_event == cases.patient_id.nunique()
