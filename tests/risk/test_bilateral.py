import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from mammo_risk.bilateral import CfsSelector, RbfNetwork, TwoStageClassifier, two_stage
from mammo_risk.bilateral.discretise import cut_points


@pytest.mark.parametrize("name", ["breast_cancer", "wine2", "synthetic1", "synthetic2"])
def test_selection_and_network_match_weka(shared, name):
    def table(suffix):
        return pd.read_csv(shared / f"reference/weka/{name}_{suffix}.csv")

    train, test, expected = table("train").to_numpy(), table("test").to_numpy(), table("rbf")
    weka = json.loads((shared / f"reference/weka/{name}_cfs.json").read_text())
    X, y = train[:, :-1], train[:, -1].astype(int)
    assert [cut_points(column, y) for column in X.T] == [cuts or [] for cuts in weka["cut_points"]]
    selector = CfsSelector().fit(X, y)
    np.testing.assert_allclose(selector.relevance_, weka["class_su"], atol=1e-7)
    assert selector.selected_.tolist() == weka["selected"]

    network = RbfNetwork().fit(selector.transform(X), y)
    everyone = selector.transform(np.vstack([train, test])[:, :-1])
    np.testing.assert_allclose(network.activations(everyone), expected.filter(like="basis"), atol=1e-9)
    np.testing.assert_allclose(network.predict_proba(everyone)[:, 1], expected.p_class1, atol=1e-4)


def planted(seed, n=400, strength=1.5):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, 20)), rng.integers(2, size=n)
    X[:, [3, 15]] += strength * y[:, None]
    return X, y


def test_a_clean_step_is_cut_at_its_midpoint_and_noise_is_not_cut():
    assert cut_points(np.arange(20.0), np.arange(20) // 10) == [9.5]
    assert cut_points(np.arange(20.0), np.arange(20) % 2) == []


def test_selection_keeps_planted_features_without_their_copies():
    X, y = planted(0)
    X[:, 7] = X[:, 3]
    assert CfsSelector().fit(X, y).selected_.tolist() == [3, 15]


def test_two_stages_approach_the_best_possible_auc_and_survive_saving():
    model, (X, y) = TwoStageClassifier().fit(*planted(0)), planted(1, n=2000)
    scores = model.predict_proba(X)
    assert roc_auc_score(y, scores[:, 1]) > roc_auc_score(y, X[:, 3] + X[:, 15]) - 0.04
    np.testing.assert_array_equal(TwoStageClassifier.from_arrays(model.to_arrays()).predict_proba(X), scores)


def test_no_fold_scores_a_woman_whom_it_was_fitted_on(monkeypatch):
    X, y = planted(0, n=40)
    X[:, 0] = np.arange(40)
    X, y = X.repeat(3, axis=0), y.repeat(3)
    fitted, fit = [], two_stage._fit_stages
    monkeypatch.setattr(two_stage, "_fit_stages", lambda X, y: fitted.append(X[:, 0]) or fit(X, y))
    TwoStageClassifier().fit(X, y, groups=X[:, 0])
    assert [len(rows) for rows in fitted] == [96] * 5 + [120]
    assert all(len(rows) == 3 * len(set(rows)) for rows in fitted)


def test_constant_features_give_the_base_rate():
    y = np.arange(40) % 4 == 0
    scores = TwoStageClassifier().fit(np.full((40, 6), 0.1), y).predict_proba(np.ones((2, 6)))
    np.testing.assert_allclose(scores[:, 1], 0.25, atol=0.01)
