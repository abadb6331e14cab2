"""Training, loading and predicting from Python, with strings for paths."""

import re
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
import torch
from commands import mammo
from lightning import Trainer
from torch.utils.data import DataLoader

from mammo_features.table import one_pair
from mammo_io import Canvas, InputError, fit_on_canvas, read
from mammo_io.cohort import IndexSettings, index
from mammo_io.simulate import simulate
from mammo_register import RegNetSettings, train_regnet
from mammo_risk import load_model, train_bilateral, train_risk
from mammo_risk.bilateral import BilateralSettings
from mammo_risk.deep.dataset import VIEWS, ExamDataset
from mammo_risk.deep.settings import PRESETS, RiskSettings
from mammo_risk.predictions import RISK_COLUMNS, SEEN

DOCS = Path(__file__).parents[2] / "docs"
QUICK = {"preset": "small", "epochs": 1, "canvas": {"rows": 64, "columns": 32}}
CANVAS = Canvas(rows=64, columns=32, crop=True)


@pytest.fixture(scope="module", autouse=True)
def cohort(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("library")):
        simulate("study", women=24, rows=96, columns=72, seed=2)
        indexed = index("study/dicom", "cohort", "study/outcomes.csv")
        repeated = indexed.exams.patient_id.value_counts().idxmax()
        shutil.copytree(f"study/dicom/{repeated}", "dicoms")
        yield indexed


@pytest.fixture(scope="module")
def risk_model(cohort):
    return train_risk("cohort", out="risk", **QUICK)


@pytest.fixture(scope="module")
def bilateral_model(cohort):
    return train_bilateral("cohort", out="bilateral", horizon_years=5)


@pytest.fixture(params=["risk", "bilateral"])
def folder(request):
    request.getfixturevalue(f"{request.param}_model")
    return request.param


def scores(table):
    return table.sort_values("exam_id").filter(regex="^(risk_|score)").to_numpy()


def new_images():
    return [read(path) for path in sorted(Path("dicoms").iterdir())]


def test_python_and_the_command_train_the_same_model(risk_model):
    mammo("train risk cohort --out typed --preset small --epochs 1 --size 64x32")
    assert Path("typed/model.json").read_text() == Path("risk/model.json").read_text()
    pd.testing.assert_frame_equal(risk_model.predict("cohort"), load_model("typed").predict("cohort"))


def test_every_kind_of_source_gives_the_same_scores_and_leaves_nothing(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    model, images = load_model(folder), new_images()
    rows = [{"file": image.path, "patient_id": "007", "exam_id": image.exam_id} for image in images]
    pd.DataFrame(rows).to_csv("manifest.csv", index=False)
    from_folder = model.predict("dicoms/")
    assert len(from_folder) > 1 and from_folder.files.str.match(r"[^/]+\.dcm").all()
    kept = index("dicoms", "new", keep_detected=True)
    for table in (
        model.predict("manifest.csv", columns={"path": "file"}),
        model.predict(images[::-1]),
        model.predict(kept),
        model.predict("new", split="all"),
    ):
        np.testing.assert_allclose(scores(table), scores(from_folder), rtol=1e-6)
        assert table.notes.tolist() == from_folder.notes.tolist()
    assert not list(tmp_path.iterdir())


def test_a_cohorts_folder_gives_unseen_women_and_a_cohort_all_that_it_holds(cohort, folder):
    model = load_model(folder)
    unseen, everyone = model.predict("cohort"), model.predict(cohort)
    assert set(unseen.patient_id) == set(cohort.only("test").exams.patient_id) and "files" not in unseen
    assert everyone.notes.str.contains(SEEN).equals(~everyone.patient_id.isin(unseen.patient_id))


def test_bare_images_are_one_exam_unless_that_is_ambiguous(risk_model):
    images = new_images()
    first = [image for image in images if image.exam_id == min(images, key=lambda i: i.exam_date).exam_id]
    bare = [replace(image, patient_id=None, exam_id=None, exam_date=None, path=None) for image in first]
    np.testing.assert_allclose(scores(risk_model.predict(bare)), scores(risk_model.predict(first)))
    spot = pydicom.dcmread(first[0].path)
    spot.PaddleDescription = "SPOT"
    spot.save_as("spot.dcm")
    for source, message in [
        ([read("spot.dcm")], "no screening view .*spot"),
        ([replace(bare[0], exam_date="01/02/2020")], "must be a datetime.date"),
        ([replace(bare[0], view="ML")], "^no usable image .* starting with image 0$"),
        ([], "empty"),
        ([*bare, bare[0]], "image 0 and image 4 are both"),
        ([replace(bare[0], view=None)], "image 0 has no view"),
        ([first[0], bare[1]], "image 1 has no patient_id"),
    ]:
        with pytest.raises(InputError, match=message):
            risk_model.predict(source)


def test_a_callers_trainer_decides_the_steps_and_nothing_is_written(cohort):
    before = set(Path().iterdir())
    options = {"max_steps": 2, "logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(**options, accelerator="cpu")
    model = train_risk(cohort, trainer=trainer, **QUICK, priors=0)
    assert trainer.global_step == 2 and model.predict(cohort.only("test")).risk_5.between(0, 1).all()
    trainer = Trainer(**options, accelerator="cpu")
    regnet = train_regnet("cohort", trainer=trainer, **QUICK, pairs_per_epoch=16)
    assert trainer.global_step == 2 and regnet.canvas == CANVAS
    assert set(Path().iterdir()) == before


def test_the_library_guards_as_the_command_does_and_names_arguments(cohort, risk_model):
    regnet = train_regnet(cohort, **QUICK, pairs_per_epoch=8)
    other = index("study/dicom", "resplit", "study/outcomes.csv", seed=1)
    with pytest.raises(InputError, match=r"`regnet` model was trained on \d+ of these test women"):
        train_risk(other, regnet=regnet, **QUICK)
    with pytest.raises(InputError, match="of these test women"):
        ExamDataset(other, "test", regnet=regnet)
    with pytest.raises(InputError, match="pass `overwrite=True`"):
        train_risk(other, "risk", **QUICK)
    assert "pass --overwrite" in mammo("train risk resplit --out risk", status=1)
    with pytest.raises(InputError, match="`split` needs a cohort"):
        risk_model.predict("dicoms", split="test")


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: IndexSettings(keep_detect=True), "did you mean keep_detected"),
        (lambda: PRESETS["small"].model_copy(update={"align": "feat_reg"}), "align: .*'feat-reg'"),
        (lambda: PRESETS["small"].replace(canvas={"row": 64}), "canvas: row: there is no such setting"),
        (lambda: BilateralSettings(horizon_years=float("nan")), "horizon_years"),
        (lambda: RegNetSettings.from_preset("tiny"), "`preset` must be paper or small"),
        (lambda: train_risk("cohort", epoch=2), "did you mean epochs"),
        (lambda: train_risk("cohort", settings=PRESETS["small"], preset="paper"), "give `settings`, or"),
    ],
)
def test_settings_are_strict(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_changes_outrank_the_file_which_outranks_the_preset():
    Path("s.toml").write_text("separate = true\nepochs = 7\ncanvas = { rows = 512, columns = 256 }")
    settings = RiskSettings.from_preset("small", "s.toml", align="feat", epochs=3, canvas={"rows": 256})
    assert (settings.separate, settings.epochs, settings.priors) == (True, 3, 4)
    assert settings.canvas == Canvas(rows=256, columns=256, crop=True)
    pretrained = RiskSettings.from_preset("small", pretrained=True, learning_rate=0.5)
    assert (pretrained.encoder, pretrained.learning_rate) == (PRESETS["paper"].encoder, 0.5)


def test_the_dataset_has_each_exams_canvases_aligned_priors_and_targets(cohort):
    dataset = ExamDataset("cohort", "all", canvas=CANVAS, priors=2)
    batch = next(iter(DataLoader(dataset, len(dataset))))
    exams = dataset.exams
    assert batch.priors.shape == (len(cohort.exams), 4, 2, 64, 32)
    assert torch.equal(batch.priors.flatten(3).any(3), batch.gap_years > 0)
    for number, (side, view) in enumerate(VIEWS):
        images = cohort.images[(cohort.images.laterality == side) & (cohort.images.view == view)]
        has_image = exams.exam_id.isin(images.exam_id)
        assert batch.has_image[:, number].tolist() == has_image.tolist()
        dates = exams[has_image].groupby("patient_id").exam_date
        for lag in (1, 2):
            gaps = dates.diff(lag).dt.days.reindex(exams.index).fillna(0) / 365.25
            np.testing.assert_allclose(batch.gap_years[:, number, lag - 1], gaps, rtol=1e-6)
    assert batch.targets[:, 2].tolist() == ((exams.event == 1) & (exams.years_to_event <= 3)).tolist()
    assert (batch.weights[:, 2] == 0).tolist() == ((exams.event == 0) & (exams.years_to_event < 3)).tolist()

    paths = cohort.of_exams(exams.head(1)).images.set_index(["laterality", "view"]).path
    painted = [pixels / 65535 for pixels, _ in fit_on_canvas([read(paths[view]) for view in VIEWS], CANVAS)]
    np.testing.assert_allclose(batch.images[0], painted, atol=1e-6)
    with_prior = batch.gap_years[:, :, 0] > 0
    current, prior = batch.images[with_prior] > 0.05, batch.priors[:, :, 0][with_prior] > 0.05
    assert 2 * (current & prior).sum() / (current.sum() + prior.sum()) > 0.95


def test_the_dataset_takes_labels_missing_views_and_one_score(cohort):
    images = cohort.images.query("view == 'MLO' and laterality == 'R'").drop_duplicates("patient_id")
    images[["path", "patient_id"]].to_csv("single.csv", index=False)
    labels = images[["patient_id"]].assign(label=np.arange(len(images)) % 2)
    labels.to_csv("labels.csv", index=False)
    dataset = ExamDataset(index("single.csv", "labelled", "labels.csv"), "all", canvas=CANVAS, priors=0)
    batch = next(iter(DataLoader(dataset, len(dataset))))
    assert batch.has_image.tolist() == [[False, False, False, True]] * len(images)
    assert batch.targets[:, 0].tolist() == labels.label.tolist() and batch.weights.all()
    table = dataset.predictions(batch.targets)
    assert table.score.tolist() == table.label.tolist() and not set(RISK_COLUMNS) & set(table)
    with pytest.raises(ValueError, match="risks must be"):
        dataset.predictions([0.5])


def test_the_manuals_examples_that_start_from_a_cohort_run():
    sections = re.split(r"^## ", (DOCS / "python.md").read_text(), flags=re.MULTILINE)
    wanted = [text for text in sections if text.startswith(("Training and predicting", "A network of your"))]
    names = {}
    for block in re.findall(r"```python\n(.*?)```", "".join(wanted), re.DOTALL):
        exec(block, names)
    assert names["result"].low <= names["result"].value <= names["result"].high
    assert names["explanation"].views and "c_index" in set(names["assessment"].metrics.metric)


def test_an_exam_without_a_pair_is_not_called_unknown(cohort):
    images = cohort.images[cohort.images.view == "CC"]
    single = images.drop_duplicates("exam_id", keep=False).iloc[0]
    with pytest.raises(InputError, match="has no left and right CC image"):
        one_pair(cohort, single.patient_id, single.exam_id, "CC")
