"""Death as a competing event."""

import numpy as np
import pandas as pd
import pytest
from cohorts import add_exam, indexed
from lifelines import AalenJohansenFitter, KaplanMeierFitter
from scipy.special import logit

from mammo_io import InputError
from mammo_risk.deep.calibration import Calibration
from mammo_risk.evaluation import assess
from mammo_risk.predictions import RISK_COLUMNS

MORTALITY = 0.08


def women(count):
    """Return outcomes at constant hazards, with the true chances of a diagnosis."""
    rng = np.random.default_rng(0)
    hazard = 0.04 * np.exp(rng.normal(0, 0.8, count))
    times = np.array(
        [rng.exponential(1 / hazard), rng.exponential(1 / MORTALITY, count), rng.uniform(1, 9, count)]
    )
    either = hazard[:, None] + MORTALITY
    risks = hazard[:, None] / either * (1 - np.exp(-either * np.arange(1, 6)))
    return pd.DataFrame(risks, columns=RISK_COLUMNS).assign(
        patient_id=np.arange(count).astype(str),
        years_to_event=times.min(0),
        event=(times.argmin(0) == 0).astype(int),
        died=(times.argmin(0) == 1).astype(int),
    )


def values(table):
    return assess({"m": table}).metrics.set_index("metric").value


def test_true_risks_are_calibrated_only_if_deaths_are_known():
    table = women(8000)
    found = values(table)
    assert found[["observed_over_expected_5", "calibration_slope_5"]].tolist() == pytest.approx(
        [1, 1], abs=0.06
    )
    assert values(table.drop(columns="died"))["observed_over_expected_5"] > 1.15


def test_calibration_recovers_the_true_risks():
    table = women(20000)
    logits = 2 * logit(table[RISK_COLUMNS].to_numpy()) + 1
    fitted = Calibration.fit(logits, table, screening=True, incidence=None).risks(logits)
    assert fitted.mean(0) == pytest.approx(table[RISK_COLUMNS].mean().to_numpy(), rel=0.06)


def test_observed_cases_are_aalen_johansens():
    table = women(500)
    curve = AalenJohansenFitter(calculate_variance=False)
    curve.fit(table.years_to_event, table.event + 2 * table.died, event_of_interest=1)
    observed = curve.cumulative_density_.loc[:5].iloc[-1, 0]
    assert values(table)["observed_over_expected_5"] == pytest.approx(observed / table.risk_5.mean())


def test_the_c_indices_and_the_auc_equal_brute_force():
    table = women(300)
    time, risks = table.years_to_event.to_numpy(), table[RISK_COLUMNS].to_numpy()
    died = table.died.to_numpy() == 1
    is_case = (table.event.to_numpy() == 1) & (time <= 5)
    followed = KaplanMeierFitter().fit(time, 1 - table.event - table.died).predict(time).to_numpy()
    harrell, uno = [], []
    for case in np.flatnonzero(is_case):
        year = int(np.ceil(time[case])) - 1
        for other in np.flatnonzero((time > time[case]) | died):
            harrell.append(risks[case, -1] > risks[other, -1])
            weight = 1 / followed[case] / followed[other if time[other] < time[case] else case]
            uno.append((risks[case, year] > risks[other, year], weight))
    known = is_case | died | (time >= 5)
    wins = risks[is_case, -1][:, None] > risks[known & ~is_case, -1]
    agrees, weights = np.transpose(uno)
    expected = [np.mean(harrell), np.average(agrees, weights=weights), wins.mean()]
    assert values(table)[["c_index", "c_index_uno", "auc_5"]].tolist() == pytest.approx(expected)


def test_a_date_of_death_ends_follow_up(tmp_path):
    rows = {
        "dead": ",,2013-01-01",
        "seen_before": ",2012-01-01,2013-01-01",
        "long_lost": ",2012-01-01,2019-01-01",
        "diagnosed": "2012-01-01,,2013-01-01",
        "alive": ",2016-01-01,",
    }
    for woman in rows:
        add_exam(tmp_path, woman, "20100101")
    header = "patient_id,diagnosis_date,last_followup_date,Date of Death\n"
    outcomes = header + "\n".join(f"{woman},{dates}" for woman, dates in rows.items())
    exams = indexed(tmp_path, outcomes).exams.set_index("patient_id").loc[list(rows)]
    found = exams[["years_to_event", "event", "died"]].round().to_numpy().tolist()
    assert found == [[3, 0, 1], [3, 0, 1], [2, 0, 0], [2, 1, 0], [6, 0, 0]]
    assert not exams.filter(like="death").size
    with pytest.raises(InputError, match="death_date"):
        indexed(tmp_path, outcomes.replace("dead,,,2013", "dead,,,2009"))
