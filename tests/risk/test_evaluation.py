import numpy as np
import pandas as pd
import pytest
from lifelines.utils import concordance_index
from sklearn.metrics import roc_auc_score

from mammo_io import InputError
from mammo_risk.evaluation import discrimination, evaluate, read_models
from mammo_risk.predictions import RISK_COLUMNS


def survival_table(n=150):
    rng = np.random.default_rng(0)
    hazard = rng.lognormal(-2, 1, n)
    onset, followup = rng.exponential(1 / hazard).round(1), rng.uniform(0, 9, n).round(1)
    risks = {column: (hazard * rng.lognormal(0, 0.5, n)).round(2) for column in RISK_COLUMNS}
    outcomes = {"years_to_event": np.minimum(onset, followup), "event": (onset <= followup) * 1}
    return pd.DataFrame({"patient_id": [f"w{i}" for i in range(n)], **risks, **outcomes, "notes": ""})


def by_metric(table):
    return {estimate.metric: estimate for estimate in discrimination(table)}


def test_values_match_lifelines_and_sklearn():
    table = survival_table()
    ours, time, event = by_metric(table), table.years_to_event, table.event == 1
    expected = concordance_index(time.clip(upper=5), -table.risk_5, event & (time <= 5))
    assert ours["c_index"].value == pytest.approx(expected)
    for year in range(1, 6):
        case = event & (time <= year)
        known = case | (time >= year)
        auc = ours[f"auc_{year}"]
        assert auc.value == pytest.approx(roc_auc_score(case[known], table[f"risk_{year}"][known]))
        assert (auc.n, auc.events) == (known.sum(), case.sum())


def test_interval_matches_a_plain_bootstrap_and_ignores_repeats_and_order():
    table = survival_table().rename(columns={"risk_5": "score", "event": "label"})
    rng, auc = np.random.default_rng(1), by_metric(table)["auc"]
    draws = rng.integers(len(table), size=(600, len(table)))
    plain = [roc_auc_score(table.label.to_numpy()[rows], table.score.to_numpy()[rows]) for rows in draws]
    assert [auc.low, auc.high] == pytest.approx(np.percentile(plain, [2.5, 97.5]), abs=0.02)
    repeated = by_metric(pd.concat([table] * 8).sample(frac=1, random_state=0))["auc"]
    assert (repeated.low, repeated.high) == pytest.approx((auc.low, auc.high))


def test_an_undefined_year_is_explained_and_the_rest_reported(tmp_path):
    table = survival_table().query("years_to_event > 1")
    metrics = evaluate({"m": table}, tmp_path / "r").set_index("metric")
    assert np.isnan(metrics.value["auc_1"]) and metrics.value["auc_5"] > 0.5
    assert "undefined: no cases" in (tmp_path / "r/report.html").read_text()


def test_model_names_stay_text(tmp_path):
    evaluate({"=1+1": survival_table(), "<script>$\\x$": survival_table()}, tmp_path)
    assert "<script>" not in (tmp_path / "report.html").read_text()
    assert "\n'=1+1,all,c_index" in (tmp_path / "metrics.csv").read_text()


def test_files_of_one_name_are_told_apart(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        survival_table().to_csv(tmp_path / folder / "p.csv", index=False)
    assert list(read_models([tmp_path / "a/p.csv", tmp_path / "b/p.csv"])) == ["a/p.csv", "b/p.csv"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("patient_id,score\na,1", "no outcomes"),
        ("patient_id,label\na,1", "risk_1 to risk_5, or score"),
        ("patient_id,score,label\na,,1", "line 2: score"),
        ("patient_id,score,years_to_event,event\na,1,-2,1", "negative"),
        ("patient_id,score,years_to_event,event\na,1,2,", "go together"),
    ],
)
def test_bad_predictions_are_refused(tmp_path, text, message):
    (tmp_path / "p.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_models([tmp_path / "p.csv"])
