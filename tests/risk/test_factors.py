import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mammo_features import FEATURE_NAMES
from mammo_io import InputError
from mammo_risk.bilateral import scores
from mammo_risk.factors import Factor


def exams(**columns):
    count = len(next(iter(columns.values())))
    outcomes = {"event": np.arange(count) % 2, "years_to_event": 1.0 + np.arange(count) % 7}
    return pd.DataFrame({"patient_id": map(str, range(count))} | outcomes | columns)


def test_numbers_are_standardised_and_a_missing_one_is_typical():
    factor = Factor.fit("Age at Exam", exams(age_at_exam=["040Y", "50", "60+", "", "n/a"]))
    assert (factor.name, factor.mean, factor.sd) == ("age_at_exam", 50, 10)
    new = exams(age_at_exam=["55,0", "", "Unknown", "600"])
    assert factor.inputs(new)[:, 0].tolist() == [0.5, 0, 0, 4]
    assert [rows.tolist() for rows in factor.notes(new).values()] == [[0, 1, 1, 0], [0, 0, 0, 1]]
    assert not factor.inputs(exams(other=["1"])).any()
    with pytest.raises(InputError, match="'old' is no number"):
        factor.inputs(exams(age_at_exam=["old"]))


def test_categories_ignore_case_and_a_rare_one_is_never_stored():
    factor = Factor.fit("hrt", exams(hrt=["None"] * 15 + ["Oral"] * 3 + [" oral"] * 2 + ["ask mrs x"]))
    assert factor.shares == {"none": 0.75, "oral": 0.25}
    assert factor.inputs(exams(hrt=["ORAL", "patch", ""])).tolist() == [[-0.75, 0.75], [0, 0], [0, 0]]


def test_yes_and_no_are_one_and_zero():
    factor, new = (
        Factor.fit("family", exams(family=["Yes", "1"] * 3 + ["no", "FALSE"] * 99)),
        exams(family=["y", "0.0"]),
    )
    assert np.sign(factor.inputs(new)).tolist() == [[-1, 1], [1, -1]]
    assert not factor.notes(new)["unusual family"].any()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Event", "an outcome"),
        ("cancer_side", "an outcome"),
        ("grade", "betrays the outcome"),
        ("height", "no such column"),
        ("weight", "'heavy' is no number"),
        ("births", "'many' is no number"),
        ("site", "needs two values"),
    ],
)
def test_columns_that_leak_or_say_nothing_are_refused(name, message):
    table = exams(
        cancer_side=["", "L"] * 15,
        grade=["1", "2"] + ["", "2"] * 14,
        weight=[*map(str, range(29)), "heavy"],
        site=["a"] * 30,
        births=[*"012" * 9, "1", "2", "many"],
    )
    with pytest.raises(InputError, match=message):
        Factor.fit(name, table)


def test_an_outcome_under_another_name_is_refused():
    years = np.random.default_rng(0).uniform(1, 8, 60)
    table = exams(
        group=["A", "B"] * 30,
        months=[f"{12 * time:.0f}" for time in years],
        years_to_event=years,
        bmi=[str(20 + number % 13) for number in range(60)],
    )
    for name in ("group", "months"):
        with pytest.raises(InputError, match="it is an outcome"):
            Factor.fit(name, table)
    assert Factor.fit("bmi", table).mean == pytest.approx(25.667, abs=1e-3)


def test_a_code_for_unknown_among_measurements_is_refused():
    table = exams(waist=[*map(str, range(60, 119)), "999"], years_to_event=[3.0, 4.0, 5.0] * 20)
    with pytest.raises(InputError, match="999 looks like a code for unknown"):
        Factor.fit("waist", table)


class Train:
    """Stands in for a cohort."""

    def __init__(self, exams):
        self.exams = exams
        self.images = pd.concat([exams, exams]).assign(view="CC", spacing_mm=0.1)

    def of_exams(self, _):
        return self

    def women_of(self, patient_ids):
        return patient_ids.to_numpy()


def test_women_with_no_follow_up_are_not_healthy_to_the_bilateral_score(monkeypatch):
    """Those who were lost look just like the cases."""
    group = np.repeat(["case", "healthy", "lost"], [20, 20, 100])
    known = exams(event=(group == "case") * 1, years_to_event=np.where(group == "healthy", 6, 0.1))
    known = known.assign(exam_id="1")
    features = np.random.default_rng(0).normal(size=(140, len(FEATURE_NAMES))) + (group != "healthy")[:, None]
    table = known[["patient_id", "exam_id"]].join(pd.DataFrame(features, columns=FEATURE_NAMES))
    monkeypatch.setattr(scores, "_features", lambda *_: table)
    fitted, _ = scores.BilateralScores.fit(Train(known), "elastic-net", 0)
    log_odds = fitted.scores(Train(known)).CC.droplevel("exam_id")[known.patient_id].to_numpy()
    assert np.median(log_odds[group == "lost"]) > 1 > -1 > np.median(log_odds[group == "healthy"])


def test_a_training_womans_bilateral_score_never_saw_her(monkeypatch):
    """Her features are noise, the same in both of her exams, so any skill is a leak."""
    women, rng = np.repeat(np.arange(120), 2), np.random.default_rng(0)
    keys = pd.DataFrame({"patient_id": women.astype(str), "exam_id": ["1", "2"] * 120})
    table = keys.join(pd.DataFrame(rng.normal(size=(120, len(FEATURE_NAMES)))[women], columns=FEATURE_NAMES))
    train = Train(keys.assign(event=women % 2, years_to_event=3.0))
    monkeypatch.setattr(scores, "_features", lambda *_: table)
    fitted, held_out = scores.BilateralScores.fit(train, "two-stage", 0)
    order = pd.MultiIndex.from_frame(keys)
    honest, flattered = (roc_auc_score(women % 2, s.CC[order]) for s in (held_out, fitted.scores(train)))
    assert abs(honest - 0.5) < 0.12 and abs(flattered - 0.5) > 0.25
