"""The frozen preset, labels, fine-tuning and embeddings, on a tiny encoder with random weights."""

import json
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from commands import mammo
from safetensors.numpy import load_file
from safetensors.torch import save_file
from samples import outline
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import Ridge as PeerRidge
from sklearn.metrics import roc_auc_score

from mammo_io import InputError, read
from mammo_io.cohort import index
from mammo_io.image import write_png
from mammo_io.simulate import simulate
from mammo_kernels.spatial import resize_displacement, warp
from mammo_risk import embed, load_model, train_risk
from mammo_risk.deep import ridge
from mammo_risk.deep.augmentation import Augmentation
from mammo_risk.deep.explanation import explain
from mammo_risk.deep.nn.encoder import Encoder
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.planting import plant_masses
from mammo_risk.deep.samples import Samples
from mammo_risk.predictions import RISK_COLUMNS, SEEN

TINY = {
    "preset": "frozen",
    "encoder": "test_vit",
    "encoder_weights": "vit.safetensors",
    "canvas": {"rows": 96, "columns": 64},
}
SMALL = {"preset": "small", "epochs": 1, "canvas": {"rows": 64, "columns": 32}}


@pytest.fixture(scope="module", autouse=True)
def cohort(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("frozen")):
        torch.manual_seed(0)
        save_file(timm.create_model("test_vit").state_dict(), "vit.safetensors")
        simulate("study", women=24, rows=96, columns=72, seed=2)
        yield index("study/dicom", "cohort", "study/outcomes.csv")


@pytest.fixture(scope="module")
def model(cohort):
    return train_risk(cohort, "model", **TINY, factors=["age_at_entry"])


def spotted(name, women, seed):
    """A case-control cohort in which a case has a small bright spot, anywhere, in one of her two breasts."""
    rng, rows = np.random.default_rng(seed), []
    places = np.indices((96, 64))
    for woman in range(women):
        spotted_side = rng.choice(["L", "R"]) if woman % 2 else ""
        for side in "LR":
            pixels = 0.4 + 0.25 * gaussian_filter(rng.normal(size=(96, 64)), 1)
            centre = np.array([rng.uniform(35, 60), rng.uniform(8, 24)])[:, None, None]
            pixels += 0.5 * (side == spotted_side) * np.exp(-((places - centre) ** 2).sum(0) / 12)
            path = f"{name}/{woman}{side}.png"
            write_png(path, np.uint16(pixels.clip(0.05, 1) * outline((96, 64)) * 65535))
            rows.append({"path": path, "patient_id": woman, "laterality": side, "view": "CC"})
    pd.DataFrame(rows).to_csv(f"{name}.csv", index=False)
    pd.DataFrame({"patient_id": range(women), "label": np.arange(women) % 2}).to_csv("y.csv", index=False)
    return index(f"{name}.csv", f"{name}-cohort", "y.csv")


@pytest.fixture(scope="module")
def labelled():
    return spotted("spots", 80, seed=0)


@pytest.fixture(scope="module")
def spot_model(labelled):
    return train_risk(labelled, "spot-model", **TINY)


def test_a_small_finding_in_one_breast_is_learned_from_labels(labelled, spot_model):
    table = load_model("spot-model").predict("spots-cohort")
    assert "score" in table and not set(RISK_COLUMNS) & set(table)
    assert roc_auc_score(table.label, table.score) > 0.9
    page = mammo("predict spot-model spots-cohort --explain why")
    assert "Explained" in page and "Her score is" in Path("why/explanation.html").read_text()


def test_test_women_play_no_part(labelled, spot_model):
    exams = labelled.exams.assign(label=labelled.exams.label.mask(labelled.exams.split == "test", 1.0))
    again = train_risk(type(labelled)(**vars(labelled) | {"exams": exams}), **TINY)
    assert torch.equal(again.network.fusion.weights, spot_model.network.fusion.weights)


@pytest.mark.parametrize("options", [SMALL, SMALL | {"fusion": "fixed", "unit": "view"}])
def test_labels_train_the_other_presets_too(labelled, options):
    table = train_risk(labelled, **options).predict(labelled.only("test"))
    assert table.score.between(0, 1).all() and table.score.nunique() > 1
    with pytest.raises(InputError, match="`incidence` needs dates"):
        train_risk(labelled, **options, incidence=0.01)


def test_each_image_is_encoded_once_and_the_cache_gives_what_the_encoder_does(cohort, model, monkeypatch):
    cached = model.samples(cohort)
    direct = Samples(cohort, model.card.settings, inputs=model.inputs)
    assert len(set(cached._maps.current + cached._maps.prior)) == len(cohort.images)
    views, canvases = (samples.batch(range(len(direct))).views for samples in (cached, direct))
    with torch.no_grad():
        encoded = model.network.encoder(canvases.pairs[:, 0])
    assert (views.current_maps - encoded).abs().max() < 0.002 * (encoded.max() - encoded.min())

    # A prior at its own scale, moved by the converted field, lies where the pair's prior does.
    own = torch.tensor(np.array([pair.of_prior.painting().pixels() for pair in cached.pairs.stored]) / 65535)
    own, paired = own.float()[:, None], canvases.pairs[:, 1:]
    expected = warp(paired, canvases.fields)
    rescaled = (own != paired).flatten(1).any(1)
    error = (warp(own, views.fields) - expected)[rescaled].abs().mean()
    assert rescaled.sum() > 4 and error < 0.3 * (warp(own, canvases.fields) - expected)[rescaled].abs().mean()

    monkeypatch.delattr(Encoder, "forward")
    risks = load_model("model").predict("cohort")[RISK_COLUMNS]
    assert (risks.diff(axis=1).iloc[:, 1:] > 0).all(axis=None) and risks.risk_5.nunique() == len(risks)
    train_risk(cohort, **TINY, priors=1)


def test_scores_do_not_depend_on_the_batch_and_an_explanation_adds_up(cohort, model):
    one, many = (model.score_cohort(cohort.only("test"), batch_size=size) for size in (1, 50))
    np.testing.assert_allclose(one[RISK_COLUMNS], many[RISK_COLUMNS], rtol=1e-4)
    explanation = explain(model, cohort, cohort.exams.patient_id.value_counts().idxmax())
    assert {"Left against right", "Priors, and change since"} <= set(explanation.contributions.evidence)
    assert explanation.contributions.risk.iloc[-1] == pytest.approx(explanation.prediction.risk_5, rel=1e-4)


@pytest.mark.parametrize(
    "options",
    [
        {"align": "none"},
        {"align": "feat-reg", "separate": True},
        {"align": "feat"},
        {"align": "attention", "fusion": "learned"},
        {"fusion": "fixed", "unit": "view"},
    ],
)
def test_every_head_trains_on_the_cached_maps(cohort, model, options, monkeypatch):
    model.predict("cohort")
    monkeypatch.delattr(Encoder, "forward")
    trained = train_risk(cohort, **TINY, epochs=1, priors=1, batch_size=64, **options)
    assert trained.predict("cohort").risk_5.nunique() > 1
    if trained.card.settings.unit == "exam":
        assert explain(trained, cohort).contributions.risk.notna().all()


def encoder_weights(folder):
    weights = load_file(Path(folder, "weights.safetensors"))
    return np.concatenate([weights[name].ravel() for name in sorted(weights) if ".encoder." in name])


def test_fine_tuning_starts_from_the_model_and_remembers_its_women(labelled, spot_model):
    spotted("other", 20, seed=1)
    mammo("train risk other-cohort --from spot-model --out kept")
    mammo("train risk other-cohort --from spot-model --no-freeze --epochs 1 --out tuned")
    start = encoder_weights("spot-model")
    assert np.array_equal(encoder_weights("kept"), start)
    assert 0 < np.abs(encoder_weights("tuned") - start).max() < 1e-3
    for folder in ("kept", "tuned"):
        table = load_model(folder).predict(labelled)
        unseen = table[~table.notes.str.contains(SEEN)]
        assert len(unseen) == len(labelled.only("test").exams)
        assert roc_auc_score(unseen.label, unseen.score) > 0.9
    assert "priors stays 4" in mammo("train risk other-cohort --from kept --priors 1 --out no", 1)
    assert "this is an input" in mammo("train risk other-cohort --from kept --out kept", 1)


def test_going_on_learns_from_priors_that_the_first_cohort_lacked(cohort, spot_model):
    prior_and_change = slice(2 * spot_model.network.encoder.width, 4 * spot_model.network.encoder.width)
    assert not spot_model.network.fusion.weights[prior_and_change].any()
    assert train_risk(cohort, start_from=spot_model).network.fusion.weights[prior_and_change].all()


def test_attention_trains_on_batches_with_no_prior(labelled):
    assert train_risk(labelled, **TINY, align="attention", epochs=1, batch_size=64).card.outcome == "label"


def test_a_model_that_saw_the_test_women_is_refused_but_its_untouched_encoder_is_not(cohort, model):
    other = index("study/dicom", "resplit", "study/outcomes.csv", seed=1)
    small = train_risk(cohort, "small", **SMALL, priors=1)
    train_risk(cohort, "held", start_from="small", frozen=True)
    assert np.array_equal(encoder_weights("held"), encoder_weights("small"))
    for options in ({"start_from": "model"}, {"preset": "frozen", "encoder": "small"}):
        with pytest.raises(InputError, match="of these test women"):
            train_risk(other, **options)
    reused = train_risk(other, "reused", preset="frozen", encoder="model", canvas=TINY["canvas"], priors=0)
    assert np.array_equal(encoder_weights("reused"), encoder_weights("model"))
    assert not reused.card.encoder_trained and small.card.encoder_trained
    assert json.loads(Path("reused/model.json").read_text())["settings"]["encoder"] == "test_vit"


def test_embeddings_agree_across_sources_and_files(cohort, model):
    mammo("embed cohort --encoder model --out e.npz")
    stored = np.load("e.npz")
    assert stored["vectors"].shape == (len(cohort.images), model.network.encoder.width)
    first = cohort.images.iloc[0]
    mammo(f"embed {Path(first.path).parent} --encoder model --out e.csv")
    hers = pd.read_csv("e.csv")
    in_cohort = stored["vectors"][stored["patient_id"] == first.patient_id]
    np.testing.assert_allclose(hers.filter(like="feature_")[: len(in_cohort)], in_cohort, atol=1e-6)
    assert hers.files[0] == Path(first.path).name
    alone = embed(first.path, "model").filter(like="feature_")
    np.testing.assert_allclose(alone, embed([read(first.path)], "model").filter(like="feature_"), atol=0.01)
    assert ".csv, for pandas" in mammo("embed cohort --encoder model --out e.parquet", 1)


def test_ridge_equals_scikit_learns_and_shrinks_noise_most():
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.normal(size=(600, 30)) / 5, np.zeros(600)])
    weights, folds = rng.uniform(0, 2, 600), np.arange(600) % ridge.FOLDS
    penalties = []
    for signal in (0, 1):
        targets = 3 + signal * features.sum(1) + rng.normal(size=600)
        fitter = ridge.Ridge(31)
        for part in np.array_split(np.arange(600), 7):
            fitter.add(features[part], targets[part], weights[part], folds[part])
        fit = fitter.fit()
        errors = []
        for penalty in ridge._PENALTIES:
            predicted = np.zeros(600)
            for out in (folds == fold for fold in range(ridge.FOLDS)):
                peer = PeerRidge(penalty).fit(features[~out], targets[~out], weights[~out])
                predicted[out] = peer.predict(features[out])
            errors.append(weights @ (predicted - targets) ** 2)
        assert fit.penalty == ridge._PENALTIES[np.argmin(errors)]
        peer = PeerRidge(fit.penalty).fit(features, targets, weights)
        np.testing.assert_allclose([*fit.weights, fit.intercept], [*peer.coef_, peer.intercept_], atol=1e-9)
        penalties.append(fit.penalty)
    assert penalties[0] > 20 * penalties[1]


def test_masses_are_planted_only_where_they_are_marked():
    canvas = np.float32(outline((280, 224)) * np.random.default_rng(0).uniform(0.2, 0.5, (280, 224)))
    planted = plant_masses(canvas, np.random.default_rng(1))
    added = planted.canvas - canvas
    assert np.array_equal(planted.canvas > 0, canvas > 0) and (planted.halo >= planted.core).all()
    assert added[planted.core].mean() > 0.02 and np.abs(added[~planted.halo]).mean() < 1e-4


def test_an_augmented_prior_is_still_aligned_by_its_augmented_field():
    torch.manual_seed(0)
    prior = torch.tensor(
        gaussian_filter(np.random.default_rng(0).normal(size=(128, 64)), 4) * 3 + 0.5
    ).float()
    prior = prior.clamp(0.05, 1).expand(3, 1, 128, 64)
    fields = torch.tensor([4.0, -3.0])[:, None, None].expand(3, 2, 64, 32)
    current = warp(prior, resize_displacement(fields, (128, 64)))
    members = torch.tensor([[True, True, False], [False, False, True]])
    views = Views(torch.cat([current, prior], 1), torch.ones(3), fields, members)
    change = Augmentation(torch.tensor([0.3, -0.1]), torch.full((2, 2), 0.02), torch.tensor([1.2, 0.9]))
    changed = change.apply(views)
    aligned = warp(changed.pairs[:, 1:], resize_displacement(changed.fields, (128, 64)))
    middle = np.s_[:, 0, 40:88, 24:44]
    assert (aligned - changed.pairs[:, :1])[middle].abs().max() < 0.02
    assert (changed.pairs - views.pairs)[middle].abs().max() > 0.2
    assert torch.equal(changed.pairs[0], changed.pairs[1]) and not torch.equal(*changed.pairs[1:])
