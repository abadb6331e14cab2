import json
import subprocess
import sys
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from mammo_io import InputError
from mammo_io.cohort import Cohort, index
from mammo_io.simulate import simulate
from mammo_risk.bilateral import (
    BilateralModel,
    BilateralSettings,
    CfsSelector,
    ClippingScaler,
    RbfNetwork,
    TwoStageClassifier,
    make_scheme,
    train_bilateral,
)
from mammo_risk.bilateral import scores as view_scores
from mammo_risk.bilateral.discretise import cut_points
from mammo_risk.bilateral.elastic_net import elastic_nets
from mammo_risk.bilateral.folds import paper_split
from mammo_risk.bilateral_settings import SchemeName

SCHEMES = get_args(SchemeName)


@pytest.mark.parametrize("name", ["breast_cancer", "wine2", "synthetic1", "synthetic2"])
def test_selection_and_network_match_weka(shared, name):
    def table(suffix):
        return pd.read_csv(shared / f"reference/weka/{name}_{suffix}.csv")

    train, test, expected = table("train").to_numpy(), table("test").to_numpy(), table("rbf")
    weka = json.loads((shared / f"reference/weka/{name}_cfs.json").read_text())
    X, y = train[:, :-1], train[:, -1].astype(int)
    assert cut_points(X, y) == [cuts or [] for cuts in weka["cut_points"]]
    selector = CfsSelector().fit(X, y)
    np.testing.assert_allclose(selector.relevance_, weka["class_su"], atol=1e-7)
    assert selector.selected_.tolist() == weka["selected"]

    network = RbfNetwork(starts=1).fit(selector.transform(X), y)
    everyone = selector.transform(np.vstack([train, test])[:, :-1])
    np.testing.assert_allclose(network.activations(everyone)[0], expected.filter(like="basis"), atol=1e-9)
    np.testing.assert_allclose(network.predict_proba(everyone)[:, 1], expected.p_class1, atol=1e-4)


def planted(seed, n=400, strength=1.5):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n, 20)), rng.integers(2, size=n)
    X[:, [3, 15]] += strength * y[:, None]
    return X, y


def test_a_clean_step_is_cut_at_its_midpoint_and_noise_is_not_cut():
    rows = np.arange(20)
    assert cut_points(np.c_[rows, rows % 10, 0 * rows] * 1.0, rows // 10) == [[9.5], [], []]


def test_selection_keeps_planted_features_without_their_copies():
    X, y = planted(0)
    X[:, 7] = X[:, 3]
    assert CfsSelector().fit(X, y).selected_.tolist() == [3, 15]


@pytest.mark.parametrize(
    "estimator",
    [
        *(CfsSelector(), ClippingScaler(), RbfNetwork(starts=3), TwoStageClassifier(folds=2, starts=2)),
        *(make_scheme(name, preset="paper") for name in ("mean", "one-stage", "two-stage", "elastic-net")),
    ],
    ids=repr,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_own_checks(estimator):
    results = check_estimator(estimator)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_parts_work_in_a_pipeline_with_named_classes():
    X, y = planted(0)
    pipeline = make_pipeline(ClippingScaler(), CfsSelector(), RbfNetwork())
    assert (
        cross_val_score(pipeline, pd.DataFrame(X), np.array(["no", "yes"])[y], scoring="roc_auc").mean()
        > 0.88
    )


@pytest.mark.parametrize(("images", "columns"), [("gv", [3]), ("od", [15]), ("both", [3, 15])])
@pytest.mark.parametrize("name", SCHEMES)
def test_each_scheme_approaches_the_best_auc_of_its_images_and_survives_saving(name, images, columns):
    model, (X, y) = make_scheme(name, images).fit(*planted(0)), planted(1, n=2000)
    scores = model.predict_proba(X)
    assert roc_auc_score(y, scores[:, 1]) == pytest.approx(
        roc_auc_score(y, X[:, columns].sum(axis=1)), abs=0.04
    )
    assert set(columns) <= set(model.informative_columns())
    np.testing.assert_array_equal(
        make_scheme(name, images).restore(model.to_arrays()).predict_proba(X), scores
    )


def test_simple_fusion_is_of_scaled_features_which_only_the_paper_leaves_unoriented():
    X, y = planted(0)
    X[:, 15] *= -1
    scaled = ((X - X.mean(axis=0)) / (4 * X.std(axis=0, ddof=1)) + 0.5).clip(0, 1)
    for preset, other in (("paper", scaled[:, 15]), ("default", 1 - scaled[:, 15])):
        scores = make_scheme("maximum", preset=preset).fit(X, y).predict_proba(X)[:, 1]
        np.testing.assert_allclose(scores, np.maximum(scaled[:, 3], other), atol=1e-12)


def test_the_papers_two_stages_are_wekas_parts_on_in_sample_scores():
    X, y = planted(0)
    first = make_pipeline(ClippingScaler(), CfsSelector(), RbfNetwork(starts=1))
    scores = np.column_stack([first.fit(half, y).predict_proba(half)[:, 1] for half in np.hsplit(X, 2)])
    expected = RbfNetwork(starts=1).fit(scores, y).predict_proba(scores)
    np.testing.assert_allclose(make_scheme(preset="paper", seed=5).fit(X, y).predict_proba(X), expected)


def test_elastic_nets_match_scikit_learn():
    X, y = planted(0, n=150)
    used, penalties = np.c_[np.arange(150) < 100, np.arange(150) > 20], np.array([0.01, 0.1])
    for rows, penalty, ours in zip(
        used.T, penalties, elastic_nets(X, y == 1, used, penalties, 1e-9).T, strict=True
    ):
        peer = LogisticRegression(
            C=1 / (penalty * rows.sum()), l1_ratio=0.5, solver="saga", tol=1e-10, max_iter=9999
        )
        peer.fit(X[rows], y[rows])
        np.testing.assert_allclose(ours, np.r_[peer.intercept_, peer.coef_[0]], atol=1e-6)


def test_the_default_network_hardly_depends_on_its_seed():
    X, y = planted(0, n=140, strength=0.7)

    def spread(starts):
        networks = (RbfNetwork(starts=starts, seed=100 * seed).fit(X, y) for seed in range(8))
        return np.std([network.predict_proba(X) for network in networks], axis=0).mean()

    assert spread(RbfNetwork().starts) < spread(1) / 3


@pytest.mark.parametrize(("cases", "held_out"), [(83, [15, 15]), (9, [27, 3])])
def test_the_papers_split_is_138_to_30_by_woman(cases, held_out):
    women = np.arange(168).repeat(2)
    rows = paper_split(women < cases, women, seed=0)
    assert (rows[::2] == rows[1::2]).all() and np.bincount(women[rows][::2] < cases).tolist() == held_out


def test_shuffled_labels_give_chance_unless_selection_comes_before_the_split():
    honest, leaky = [], []
    for rng in map(np.random.default_rng, range(12)):
        X, y = rng.normal(size=(40, 400)), np.arange(40) % 2
        honest.append(cross_val_score(make_scheme(preset="paper"), X, y, cv=3, scoring="roc_auc").mean())
        leaked = CfsSelector().fit_transform(X, y)
        leaky.append(cross_val_score(RbfNetwork(starts=1), leaked, y, cv=3, scoring="roc_auc").mean())
    errors = [abs(np.mean(aucs) - 0.5) / stats.sem(aucs) for aucs in (honest, leaky)]
    assert errors[0] < 3 < errors[1]


def test_no_fold_scores_a_woman_whom_it_was_fitted_on(monkeypatch):
    X, y = planted(0, n=40)
    X[:, 0] = np.arange(40)
    X, y = X.repeat(3, axis=0), y.repeat(3)
    fitted, fit = [], ClippingScaler.fit
    monkeypatch.setattr(ClippingScaler, "fit", lambda self, X, y: fitted.append(X[:, 0]) or fit(self, X))
    TwoStageClassifier("gv").fit(X, y, groups=X[:, 0])
    assert [len(rows) for rows in fitted] == [96] * 5 + [120]
    assert all(len(rows) == 3 * len(set(rows)) for rows in fitted)


@pytest.mark.parametrize("name", ["one-stage", "two-stage", "elastic-net"])
def test_constant_features_give_the_base_rate_and_are_not_informative(name):
    model = make_scheme(name).fit(np.full((40, 6), 0.1), np.arange(40) % 4 == 0)
    np.testing.assert_allclose(model.predict_proba(np.ones((2, 6)))[:, 1], 0.25, atol=0.01)
    assert not model.informative_columns().size


@pytest.fixture(scope="module")
def cohort_folder(tmp_path_factory):
    study = tmp_path_factory.mktemp("bilateral")
    simulate(study / "s", women=30, rows=64, columns=48, seed=2)
    index(study / "s/dicom", study / "c", outcomes=study / "s/outcomes.csv")
    return str(study / "c")


def test_training_from_python_takes_strings_and_settings_by_name(cohort_folder, tmp_path):
    settings = BilateralSettings(scheme="mean", horizon_years=1)
    model = train_bilateral(cohort_folder, str(tmp_path / "m"), settings=settings, horizon_years=5)
    assert (model.card.scheme, model.card.horizon_years) == ("mean", 5)
    test = Cohort.of(cohort_folder).only("test")
    same = BilateralModel.train(cohort_folder, scheme="mean", horizon_years=5)
    pd.testing.assert_frame_equal(BilateralModel.load(str(tmp_path / "m")).predict(test), same.predict(test))


def test_settings_and_the_folder_are_checked_before_training(cohort_folder, tmp_path, monkeypatch):
    monkeypatch.delattr(BilateralModel, "train")
    with pytest.raises(InputError, match="did you mean horizon_years"):
        train_bilateral(cohort_folder, horizon=5)
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="file"):
        train_bilateral(cohort_folder, tmp_path / "file")


def test_the_settings_import_nothing_slow():
    code = "import sys, mammo_risk.bilateral_settings; assert not {'sklearn', 'numba'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_exams_with_known_scores_are_not_read_again(cohort_folder, monkeypatch):
    monkeypatch.setattr(view_scores, "LEAST_WOMEN_PER_CLASS", 2)
    cohort = Cohort.of(cohort_folder)
    scorer, held_out = view_scores.BilateralScores.fit(cohort.only("train"), "mean", seed=0)
    expected = scorer.scores(cohort)
    expected.update(held_out)
    measure = view_scores.feature_table

    def only_unknown(part, settings, view):
        exams = pd.MultiIndex.from_frame(part.exams[["patient_id", "exam_id"]])
        assert not exams.isin(held_out[view].dropna().index).any()
        return measure(part, settings, view)

    monkeypatch.setattr(view_scores, "feature_table", only_unknown)
    pd.testing.assert_frame_equal(scorer.scores(cohort, known=held_out), expected)
