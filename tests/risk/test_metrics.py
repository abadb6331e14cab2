"""The functions on arrays: against the report, against their peers, and with bad input."""

import math
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from outcomes import simulated_predictions
from sklearn import metrics as sklearn_metrics

from mammo_io import InputError
from mammo_risk import metrics
from mammo_risk.evaluation import assess
from mammo_risk.predictions import RISK_COLUMNS

YEARLY = {
    "auc": metrics.auc,
    "brier": metrics.brier_score,
    "observed_over_expected": metrics.observed_over_expected,
    "calibration_slope": metrics.calibration_slope,
}
AT_THRESHOLD = {name: getattr(metrics, name) for name in ("accuracy", "sensitivity", "specificity")}


@pytest.fixture(scope="module")
def table():
    """One row for each woman, and no ties."""
    return simulated_predictions(200, 1, 0)[0]


def assert_same_as_report(found, reported):
    assert {name: estimate.row() for name, estimate in found.items()} == {
        name: reported.loc[name, list(estimate.row())].to_dict() for name, estimate in found.items()
    }


@pytest.mark.parametrize("one_score", [False, True])
def test_times_give_exactly_the_reports_figures(one_score):
    (table,) = simulated_predictions(120, 2, 1)
    # Numbers as identifiers sort differently from their text.
    table = table.assign(patient_id=np.arange(240) // 2, died=(table.event == 0) & (np.arange(240) < 60))
    if one_score:
        table = table.drop(columns=RISK_COLUMNS).assign(score=table.risk_5)
    arrays = table.years_to_event, table.event, table.score if one_score else table[RISK_COLUMNS]
    options = {"groups": table.patient_id, "died": table.died, "seed": 7}
    found = {
        "c_index": metrics.c_index(*arrays, **options),
        "c_index_uno": metrics.uno_c_index(*arrays, **options),
        "c_index_paper": metrics.paper_c_index(*arrays, groups=table.patient_id, seed=7),
    }
    for name, function in ({"auc": metrics.auc} if one_score else YEARLY).items():
        for year in (2, 5):
            found[f"{name}_{year}"] = function(*arrays, horizon=year, **options)
    for name, function in AT_THRESHOLD.items():
        found[name] = function(*arrays, threshold=0.2, horizon=3, **options)
    reported = assess(table, horizon=3, threshold=0.2, seed=7).metrics.set_index("metric", drop=False)
    assert_same_as_report(found, reported)


def test_labels_give_exactly_the_reports_figures_and_scikit_learns(table):
    label, score, women = table.event, table.risk_5.round(1), table.patient_id
    found = {
        name: function(None, label, score, groups=women) for name, function in (YEARLY | AT_THRESHOLD).items()
    }
    reported = assess(women.to_frame().assign(label=label, score=score)).metrics
    assert_same_as_report(found, reported.set_index("metric", drop=False))
    assert metrics.roc_auc(label, score, groups=women) == found["auc"]
    expected = {
        "auc": sklearn_metrics.roc_auc_score(label, score),
        "brier": sklearn_metrics.brier_score_loss(label, score),
        "accuracy": sklearn_metrics.accuracy_score(label, score > 0.5),
        "sensitivity": sklearn_metrics.recall_score(label, score > 0.5),
        "specificity": sklearn_metrics.recall_score(label, score > 0.5, pos_label=0),
    }
    assert {name: found[name].value for name in expected} == pytest.approx(expected)


def test_a_paired_difference_is_exactly_the_reports():
    good, poor = simulated_predictions(150, 1, 0, (0.3, 2))
    reported = assess({"poor": poor, "good": good}).differences.set_index("metric")
    for function in (metrics.c_index, metrics.uno_c_index, metrics.auc, metrics.brier_score):
        both = [
            function(t.years_to_event, t.event, t[RISK_COLUMNS], groups=t.patient_id) for t in (good, poor)
        ]
        found = metrics.paired_difference(*both)
        np.testing.assert_array_equal(
            [found.value, found.low, found.high, found.p, found.p_delong, found.n],
            reported.loc[found.metric, ["difference", "low", "high", "p", "p_delong", "n"]].to_numpy(float),
        )
        assert np.isfinite(found.p_delong) == (function is metrics.auc)


@pytest.mark.parametrize("horizon", [3, 5, 2.5, 8])
def test_scikit_survival_agrees_at_any_horizon(table, horizon):
    theirs = pytest.importorskip("sksurv.metrics")
    years, event, risk = table.years_to_event, table.event == 1, table.risk_5.round(2)
    outcomes = np.rec.fromarrays([event, years], names="event,time")
    expected = {
        metrics.c_index: theirs.concordance_index_censored(event & (years <= horizon), years, risk)[0],
        metrics.uno_c_index: theirs.concordance_index_ipcw(outcomes, outcomes, risk, horizon)[0],
        metrics.brier_score: theirs.brier_score(outcomes, outcomes, 1 - risk, horizon)[1][0],
    }
    for function, value in expected.items():
        assert function(years, event, risk, horizon=horizon).value == pytest.approx(value)


def test_with_no_horizon_all_follow_up_counts_in_any_unit(table):
    theirs = pytest.importorskip("sksurv.metrics")
    days, event, risk = 365 * table.years_to_event, table.event == 1, table.risk_5
    outcomes = np.rec.fromarrays([event, days], names="event,time")
    harrell = metrics.c_index(days, event, risk, horizon=math.inf)
    uno = metrics.uno_c_index(days, event, risk, horizon=math.inf)
    assert harrell.value == pytest.approx(theirs.concordance_index_censored(event, days, risk)[0])
    assert uno.value == pytest.approx(theirs.concordance_index_ipcw(outcomes, outcomes, risk)[0])


def test_lists_and_series_are_matched_by_position(table):
    columns = [table.years_to_event, table.event, table.risk_5, table.patient_id]
    lists = [column.tolist() for column in columns]
    reindexed = [
        column.convert_dtypes().set_axis(np.roll(table.index, n)) for n, column in enumerate(columns)
    ]
    results = [metrics.c_index(*given[:3], groups=given[3]) for given in (columns, lists, reindexed)]
    assert results[0] == results[1] == results[2]


def test_repeating_a_womans_rows_narrows_the_interval_only_without_groups(table):
    once = metrics.roc_auc(table.event, table.risk_5, groups=table.patient_id)
    rows = pd.concat([table] * 4)
    by_woman = metrics.roc_auc(rows.event, rows.risk_5, groups=rows.patient_id)
    by_row = metrics.roc_auc(rows.event, rows.risk_5)
    assert (by_woman.low, by_woman.high) == pytest.approx((once.low, once.high))
    assert by_row.high - by_row.low < 0.6 * (once.high - once.low)


GOOD = {"years": [1, 2, 6, 7], "event": [1, 1, 0, 0], "risk": [0.9, 0.2, 0.3, 0.1]}


@pytest.mark.parametrize(
    ("function", "change", "message"),
    [
        (metrics.c_index, {"event": [0, 0, 0, 0]}, "c_index is undefined: no cases"),
        (metrics.auc, {"horizon": 9}, "auc_9 is undefined: nobody to compare"),
        (metrics.calibration_slope, {"risk": [0.5] * 4}, "undefined: the risks are all equal"),
        (metrics.observed_over_expected, {"risk": [0] * 4}, "undefined: every risk is zero"),
        (metrics.c_index, {"risk": [1, 2, 3]}, r"risk must have .* 4 rows, but has shape \(3,\)"),
        (metrics.c_index, {"years": [1, 2]}, "years must have one value for each"),
        (metrics.c_index, {"groups": ["a"]}, "groups must have one value for each"),
        (metrics.c_index, {"died": [0, 1]}, "died must have one value for each"),
        (metrics.c_index, {"years": [], "event": [], "risk": []}, "event must have one value"),
        (metrics.c_index, {"risk": [1, 2, 3, np.nan]}, r"risk has missing values \(1 of 4\)"),
        (metrics.c_index, {"risk": np.ma.masked_equal([1, 2, 3, 4], 4)}, "risk has missing"),
        (metrics.c_index, {"event": pd.array([1, 1, 0, None], "Int64")}, "event has missing"),
        (metrics.c_index, {"groups": ["a", "b", "c", np.nan]}, "groups has missing"),
        (metrics.c_index, {"risk": [1, 2, 3, np.inf]}, "risk must be finite"),
        (metrics.c_index, {"risk": [*"abcd"]}, "risk must be numbers"),
        (metrics.c_index, {"event": [1, 2, 0, 0]}, "event must be 0 or 1, not 2"),
        (metrics.c_index, {"years": [-1, 2, 6, 7]}, "must not be negative"),
        (metrics.c_index, {"years": [365, 730, 2000, 2500]}, "days or months"),
        (metrics.c_index, {"years": pd.to_timedelta([1, 2, 6, 7], "D")}, "plain numbers"),
        (metrics.c_index, {"years": None}, "use roc_auc"),
        (metrics.auc, {"years": None, "horizon": 2}, "labels have neither"),
        (metrics.auc, {"horizon": math.inf}, "horizon must be a positive number"),
        (metrics.auc, {"risk": np.ones((4, 5)), "horizon": 2.5}, "a whole year"),
        (metrics.brier_score, {"risk": [9, 2, 3, 1]}, "between 0 and 1"),
        (metrics.accuracy, {"threshold": np.nan}, "threshold must be a number"),
    ],
)
def test_bad_input_is_refused_with_its_cause(function, change, message):
    with pytest.raises(InputError, match=message):
        function(**GOOD | change)


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"seed": 1}, "seed"),
        ({"horizon": 3}, "horizon"),
        ({"groups": [*"aabb"]}, "groups"),
        ({"event": [1, 0, 0, 0]}, "events"),
    ],
)
def test_estimates_that_were_not_made_alike_do_not_pair(change, what):
    with pytest.raises(InputError, match=f"differ in their {what}"):
        metrics.paired_difference(metrics.c_index(**GOOD), metrics.c_index(**GOOD | change))


def test_the_metrics_import_no_heavy_library_and_no_report():
    """With no report module loaded by evaluation, the two cannot import each other in a cycle."""
    script = "import sys, mammo_risk.metrics; print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert not {"matplotlib", "lifelines", "torch", "mammo_risk.report"} & set(modules.split())
