"""Each statistic against a peer or brute force, with ties, and with weights standing for repeated women."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from lifelines import KaplanMeierFitter
from lifelines.utils import concordance_index
from scipy.special import logit
from scipy.stats import norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

from mammo_risk.censoring import Censoring
from mammo_risk.evaluation.assessment import applicable_statistics
from mammo_risk.evaluation.curves import calibration_curve, decision_curve, incidence
from mammo_risk.evaluation.differences import delong_p
from mammo_risk.evaluation.resampling import Resamples
from mammo_risk.evaluation.scored import Scored
from mammo_risk.predictions import RISK_COLUMNS

seeds = st.integers(0, 9999)
pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")


def tied_table(seed, n=90):
    """Times fall on half years, and risks on twentieths."""
    rng = np.random.default_rng(seed)
    risks = np.sort(rng.integers(1, 20, (n, 5)), axis=1) / 20
    outcomes = {"years_to_event": rng.integers(1, 15, n) / 2, "event": rng.integers(2, size=n)}
    return pd.DataFrame(risks, columns=RISK_COLUMNS).assign(patient_id=rng.integers(40, size=n), **outcomes)


def values(table, weights=None):
    scored = Scored.of(table)
    return {
        s.name: s.values(Resamples(scored, weights))[0] for s in applicable_statistics(scored, scored, 5, 0.5)
    }


def reaching(table, when):
    """G by its definition. Nudging censoring later puts a diagnosis at the same time first."""
    censored = table.event == 0
    return KaplanMeierFitter().fit(table.years_to_event + 1e-6 * censored, censored).predict(when)


@given(seeds)
def test_harrell_auc_and_observed_risk_match_lifelines_and_sklearn(seed):
    table = tied_table(seed)
    ours, time, event = values(table), table.years_to_event, table.event == 1
    assert ours["c_index"] == pytest.approx(
        concordance_index(time.clip(upper=5), -table.risk_5, event & (time <= 5))
    )
    diagnosed = 1 - KaplanMeierFitter().fit(time, event).predict(range(1, 6))
    for year in range(2, 6):
        case, risk = event & (time <= year), table[f"risk_{year}"]
        known = case | (time >= year)
        assert ours[f"auc_{year}"] == pytest.approx(metrics.roc_auc_score(case[known], risk[known]))
        assert ours[f"observed_over_expected_{year}"] == pytest.approx(diagnosed[year] / risk.mean())
    assert incidence(Scored.of(table), np.ones(len(table), bool)).loc[:3].iloc[-1] == pytest.approx(
        diagnosed[3]
    )


@given(seeds)
def test_brier_and_slope_are_sklearns_with_censoring_weights(seed):
    table = tied_table(seed)
    ours, case = values(table), (table.event == 1) & (table.years_to_event <= 4)
    weights = (case | (table.years_to_event >= 4)) / reaching(
        table, table.years_to_event.clip(upper=4)
    ).to_numpy()
    assert ours["brier_4"] == pytest.approx(
        metrics.brier_score_loss(case, table.risk_4, sample_weight=weights)
    )
    fit = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10).fit(
        logit(table[["risk_4"]]), case, weights
    )
    assert ours["calibration_slope_4"] == pytest.approx(fit.coef_.item(), abs=1e-6)
    observed = table[["years_to_event", "event"]].to_numpy(float).T
    assert Censoring(*observed).targets(*observed)[1][:, 3] == pytest.approx(weights.to_numpy(), rel=1e-6)


@given(seeds)
def test_unos_and_the_papers_c_match_their_definitions(seed):
    table = tied_table(seed, 40)
    time, event, risks = (
        table.years_to_event.to_numpy(),
        table.event.to_numpy() == 1,
        table[RISK_COLUMNS].to_numpy(),
    )
    whole, early = np.clip(time // 1, 1, 5).astype(int), event & (time < 6)
    reached, free = (
        reaching(table, time).to_numpy(),
        KaplanMeierFitter().fit(whole, early).predict(whole).to_numpy(),
    )
    assume(free.all())
    uno, paper = [], []
    for i, j in product(range(40), repeat=2):
        wins = (np.sign(risks[i] - risks[j]) + 1) / 2
        if event[i] and time[i] <= 5 and (time[i] < time[j] or (time[i] == time[j] and not event[j])):
            uno.append((wins[int(np.ceil(time[i])) - 1], reached[i] ** -2))
        if early[i] and (whole[i] < whole[j] or (whole[i] == whole[j] and not early[j])):
            paper.append((wins[whole[j] - 1], free[j] ** -2))
    for name, pairs in (("c_index_uno", uno), ("c_index_paper", paper)):
        assert values(table)[name] == pytest.approx(
            np.average(np.array(pairs)[:, 0], weights=np.array(pairs)[:, 1])
        )


@given(seeds)
def test_scikit_survival_agrees_where_no_censoring_ties_with_a_diagnosis_or_a_year(seed):
    theirs = pytest.importorskip("sksurv.metrics")
    table = tied_table(seed)
    table["years_to_event"] -= np.where(table.event, 0.1, 0.2)
    table.loc[0, ["years_to_event", "event"]] = 9, 0
    outcomes = np.rec.fromarrays([table.event == 1, table.years_to_event], names="event,time")
    assert values(table)["brier_3"] == pytest.approx(
        theirs.brier_score(outcomes, outcomes, 1 - table.risk_3, 3)[1][0]
    )
    single = values(table.rename(columns={"risk_5": "score"}))
    assert single["c_index_uno"] == pytest.approx(
        theirs.concordance_index_ipcw(outcomes, outcomes, table.risk_5, 5)[0]
    )


@given(seeds)
def test_a_resample_equals_the_table_with_its_women_repeated(seed):
    table = tied_table(seed, 200)
    scored = Scored.of(table)
    drawn = np.random.default_rng(seed).integers(3, size=(scored.women, 1))
    weighted, repeated = (
        values(table, drawn * 1.0),
        values(table.loc[table.index.repeat(drawn[scored.woman, 0])]),
    )
    # The paper's C keeps its weights fixed, and the slope takes one step.
    for name in (name for name in weighted if not name.startswith(("c_index_paper", "calibration"))):
        assert weighted[name] == pytest.approx(repeated[name], nan_ok=True)
    assert weighted["calibration_slope_5"] == pytest.approx(repeated["calibration_slope_5"], abs=0.1)


@given(seeds)
def test_labels_match_sklearn(seed):
    table = tied_table(seed).rename(columns={"risk_3": "score", "event": "label"})
    ours, label, called = values(table), table.label, table.score > 0.5
    expected = {
        "auc": metrics.roc_auc_score(label, table.score),
        "brier": metrics.brier_score_loss(label, table.score),
        "accuracy": metrics.accuracy_score(label, called),
        "sensitivity": metrics.recall_score(label, called),
        "specificity": metrics.recall_score(label, called, pos_label=0),
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected)
    benefit = decision_curve(Scored.of(table), 5, np.array([0.4])).iloc[0]
    assert benefit.net_benefit == pytest.approx(
        ((table.score > 0.4) * (label - (1 - label) * 0.4 / 0.6)).mean()
    )
    curve = calibration_curve(Scored.of(table), 5)
    assert np.average(curve.observed, weights=curve.n) == pytest.approx(label.mean())


@given(seeds)
def test_delong_matches_its_definition(seed):
    table = tied_table(seed, 40)
    case, scores = table.event.to_numpy() == 1, table[["risk_1", "risk_5"]].to_numpy().T
    first, second = ((np.sign(s[case, None] - s[~case]) + 1) / 2 for s in scores)
    gaps = first - second
    variance = gaps.mean(1).var(ddof=1) / case.sum() + gaps.mean(0).var(ddof=1) / (~case).sum()
    assert delong_p(case, *scores) == pytest.approx(2 * norm.sf(abs(gaps.mean()) / variance**0.5))
