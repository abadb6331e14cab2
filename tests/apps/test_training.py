"""The networks' training: variants, resuming, several processes, and what a saved model promises."""

import json
import shutil
import subprocess
import sys
from contextlib import chdir
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pydicom
import pytest
from commands import mammo

from mammo_io.cohort import Cohort
from mammo_register.networks import trainer
from mammo_risk.deep.model import RiskModel
from mammo_risk.predictions import RISK_COLUMNS

SMALL = "--preset small --size 64x32"


@pytest.fixture(scope="module", autouse=True)
def study(tmp_path_factory):
    with chdir(tmp_path_factory.mktemp("training")):
        mammo("simulate s --women 24 --size 96x72 --seed 2")
        mammo("index s/dicom --outcomes s/outcomes.csv --out c")
        mammo(f"train risk c --out img {SMALL} --epochs 1")
        yield


def weights(model):
    return Path(model, "weights.safetensors").read_bytes()


@pytest.mark.parametrize(
    "options",
    [
        "--align none",
        "--align feat",
        "--align feat-reg --separate",
        "--align img-feat --difference signed",
        "--priors 0",
        "--priors 1 --fusion fixed",
    ],
)
def test_each_variant_trains_and_scores_every_exam(options):
    mammo(f"train risk c --out m {SMALL} --epochs 1 {options}")
    mammo("predict m c --out p.csv")
    risks = pd.read_csv("p.csv")
    assert len(risks) == len(Cohort.load(Path("c")).only("test").exams) and risks.risk_5.nunique() > 1
    assert (risks[RISK_COLUMNS].diff(axis=1).iloc[:, 1:] >= 0).all(axis=None)
    np.testing.assert_allclose(risks.cancer_free, 1 - risks.risk_5)
    assert list(Path("m/training").glob("*/events.out.tfevents.*")) and not list(
        Path("m").rglob("*.checkpoint")
    )


def test_a_separate_alignment_is_frozen_while_the_risk_trains(monkeypatch):
    after, fit = [], trainer.TrainingRun.fit

    def fit_and_note(run, module, data, identity):
        fit(run, module, data, identity)
        alignment = getattr(module, "network", module).alignment
        after.append(np.concatenate([value.flatten() for value in alignment.state_dict().values()]))

    monkeypatch.setattr(trainer.TrainingRun, "fit", fit_and_note)
    mammo(f"train risk c --out m {SMALL} --epochs 1 --align feat --separate")
    np.testing.assert_array_equal(*after)


def test_the_papers_protocol_scores_views_and_skips_the_healthy_breast():
    mammo(f"train risk c --out m {SMALL} --epochs 1 --unit view")
    mammo("predict m c --split all --out p.csv")
    views = pd.read_csv("p.csv")
    assert len(views) == len(pd.read_csv("c/images.csv"))
    assert views.event.isna().equals(views.cancer_side.notna() & (views.cancer_side != views.laterality))


@pytest.mark.parametrize("network", ["risk", "regnet"])
def test_a_stopped_run_resumes_to_the_same_weights(monkeypatch, network):
    # The learning rate halves after each stagnant epoch, so a lost step of its schedule would show.
    Path("s.toml").write_text(
        {"risk": "decay_patience = 1\nbatch_size = 16", "regnet": "pairs_per_epoch = 8\nsynthetic = 0.5"}[
            network
        ]
    )
    command = f"train {network} c {SMALL} --config s.toml --epochs {5 if network == 'risk' else 3} --out"
    mammo(f"{command} {network}-whole")
    monkeypatch.setattr("mammo_register.networks.loading.worker_count", lambda: 1)  # As on a GPU.
    for stop in (1, 2, 3)[: 3 if network == "risk" else 1]:

        def die(self, run, *_, stop=stop):
            if run.current_epoch == stop:
                raise OSError("killed")

        with monkeypatch.context() as patch:
            patch.setattr(trainer._Epochs, "on_train_batch_end", die)
            mammo(f"{command} {network}", status=1)
    assert not Path(network, "model.json").exists()
    shutil.copytree(network, early := f"{network}-early")
    mammo(f"{command} {early} --epochs 1 --seed 1")  # Another run leaves the checkpoint alone.
    assert "  epoch" not in mammo(f"{command} {early} --epochs 1")
    output = mammo(f"{command} {network}")
    assert (
        "Resuming" in output and "epoch 1/" not in output and weights(network) == weights(f"{network}-whole")
    )


def test_two_processes_score_each_validation_exam_once():
    Path("run.py").write_text(
        """
import json, os, sys
from pathlib import Path
from mammo_apps import cli
from mammo_register.networks.trainer import TrainingRun

def fit(run, module, data, identity, fit=TrainingRun.fit):
    fit(run, module, data, identity)
    seen = [module.validated.index.tolist(), data.validation, len(data.val_dataloader().sampler)]
    checksum = sum(weight.double().sum().item() for weight in module.parameters())
    Path(f"rank{os.environ['RANK']}.json").write_text(json.dumps([*seen, checksum]))

TrainingRun.fit = fit
cli.main()
"""
    )
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    command = f"run.py train risk c --out ddp {SMALL} --epochs 2 --align feat-reg --batch-size 8"
    done = subprocess.run([*torchrun, *command.split()], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and done.stdout.count("epoch 2/2") == 1, done.stderr
    (scored, wanted, first, checksum), (*_, second, other) = (
        json.loads(Path(f"rank{n}.json").read_text()) for n in "01"
    )
    assert scored == wanted and first + second == len(wanted) and second > 0 and checksum == other
    mammo("predict ddp c --out p.csv")


def test_predictions_hold_in_a_new_process_and_at_any_batch_size():
    subprocess.run(
        [
            sys.executable,
            "-c",
            "import mammo_apps.cli as c; c.main()",
            *["predict", "img", "c", "--out", "new.csv"],
        ],
        check=True,
    )
    model, test = RiskModel.load(Path("img")), Cohort.load(Path("c")).only("test")
    for size in (1, 100):
        ours = model.score_cohort(test, batch_size=size)
        np.testing.assert_allclose(ours[RISK_COLUMNS], pd.read_csv("new.csv")[RISK_COLUMNS], rtol=1e-5)


def test_new_dicoms_are_named_and_an_unseen_vendor_and_spacing_flagged():
    woman = pd.read_csv("c/images.csv").dropna(subset="prior_exam_id").patient_id.iloc[0]
    first, *others = sorted(Path(shutil.copytree(f"s/dicom/{woman}", "new")).glob("*-L-CC.dcm"))
    dataset = pydicom.dcmread(first)
    dataset.Manufacturer, dataset.ImagerPixelSpacing = "Other", [2.0, 2.0]
    dataset.save_as(first)
    assert "unseen vendor" in mammo("predict img new --out p.csv")
    for row in pd.read_csv("p.csv").itertuples():
        assert ("unseen vendor; unseen spacing" in row.notes) == (first.name in row.files.split("; "))
    assert any(first.name in files and others[0].name in files for files in pd.read_csv("p.csv").files)


def test_absolute_risks_need_a_screening_cohort_or_an_incidence(monkeypatch):
    monkeypatch.setattr("mammo_risk.deep.calibration.MIN_CASES", 1)
    mammo("index s/dicom --outcomes s/outcomes.csv --out screening --screening")
    for cohort, options, absolute in [
        ("c", "", False),
        ("screening", "", True),
        ("c", "--incidence 0.005", True),
    ]:
        mammo(f"train risk {cohort} --out m {SMALL} --epochs 1 --priors 0 {options}")
        assert ("ranking only" not in mammo(f"predict m {cohort} --out p.csv")) == absolute
    assert pd.read_csv("p.csv").risk_5.median() < 0.06
    assert "not a screening" in mammo(
        "index s/dicom --outcomes s/outcomes.csv --out no --screening --min-followup 5", 1
    )


@pytest.mark.parametrize(
    ("options", "toml", "message"),
    [
        ("", "epoch = 3", "epoch: there is no such setting"),
        ("", "epochs: 3", "not TOML"),
        ("--separate", "", "separate training is for"),
        ("--asymmetry --fusion fixed", "", "asymmetry needs"),
        ("--encoder local-dir:a", "", "Unknown model"),
        ("--encoder nonesuch", "", "Unknown model"),
        ("", "canvas = { row = 64 }", "no such setting"),
        ("--size 72x32", "", "multiples of 16"),
        ("--priors 5", "", "priors"),
        ("--incidence 6", "", "incidence"),
        ("--learning-rate nan", "", "learning_rate"),
    ],
)
def test_bad_settings_are_refused(options, toml, message):
    Path("bad.toml").write_text(toml)
    assert (
        message in mammo(f"train risk c --out no --preset small --config bad.toml {options}", 1)
        and not Path("no").exists()
    )


@pytest.mark.parametrize("benchmark", ["regnet_step", "risk_steps"])
def test_the_gpu_checks_steps_run(benchmark, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [benchmark, "--tiny"])
    import_module(benchmark).main()
    assert capsys.readouterr().out.count("\n") >= 4


def test_another_kind_of_model_and_a_scored_image_are_never_replaced():
    assert "holds a risk model" in mammo("train regnet c --out img", status=1)
    image = pd.read_csv("c/images.csv").path[0]
    assert "this is an input" in mammo(f"predict img {Path(image).parent} --out {image}", status=1)
    assert "its folder" in mammo(f"predict img {image} --out p.csv", status=1)


def test_undated_exams_are_noted():
    images = pd.read_csv("c/images.csv").query("patient_id == patient_id[prior_exam_id.notna()].iloc[0]")
    for number, path in enumerate(images.path):
        dataset = pydicom.dcmread(path)
        dataset.StudyDate = ""
        Path("undated").mkdir(exist_ok=True)
        dataset.save_as(f"undated/{number}.dcm")
    assert "undated, so no prior" in mammo("predict img undated --out p.csv")
