"""Kills, full disks, rivals and damage. `benchmarks/faults.py` tries every fault on every long command."""

import json
import os
import shutil
from hashlib import sha256
from pathlib import Path

import faults
import numpy as np
import pytest
from commands import mammo
from safetensors import numpy as safetensors


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = faults.prepare(tmp_path_factory.mktemp("faults") / "study")
    mammo(f"train bilateral {root}/c --horizon 5 --scheme one-stage --out {root}/bilateral")
    return root


@pytest.mark.parametrize(
    ("command", "chosen"),
    [
        ("index", faults.FAULTS),
        ("features", ["kill", "no space", "twice at once", "damaged cache"]),
        ("register", ["kill at a write", "damaged cache"]),
        ("train risk", ["kill at a write", "short write"]),
    ],
)
def test_a_result_is_whole_or_absent_and_a_rerun_gives_the_same(root, command, chosen):
    assert faults.torment(root, command, chosen) > 0


def rewritten(folder, card=None, weights=None):
    """Edit a model as a stranger could, with a checksum to match."""
    described = json.loads((folder / "model.json").read_text())
    if weights is not None:
        (folder / "weights.safetensors").write_bytes(weights)
        described["weights_sha256"] = sha256(weights).hexdigest()
    described["settings"] = described.get("settings", {}) | (card or {})
    (folder / "model.json").write_text(json.dumps(described))


def with_arrays(folder, change):
    rewritten(folder, weights=safetensors.save(change(safetensors.load_file(folder / "weights.safetensors"))))


def linked_out(folder, name):
    (folder / name).symlink_to((folder / name).rename(folder.parent / "outside"))


def as_pipe(folder):
    (folder / "weights.safetensors").unlink()
    os.mkfifo(folder / "weights.safetensors")


PICKLE = b"cos\nmkdir\n(Vran\ntR."
EDITS = {
    "cut off": (lambda m: os.truncate(m / "weights.safetensors", 999), "damaged, or from another"),
    "no weights": (lambda m: (m / "weights.safetensors").unlink(), "no such file"),
    "cut card": (lambda m: os.truncate(m / "model.json", 99), "damaged"),
    "huge card": (lambda m: os.truncate(m / "model.json", 1 << 34), "larger than"),
    "huge weights": (lambda m: os.truncate(m / "weights.safetensors", 1 << 34), "at most 8 GiB"),
    "a pickle": (lambda m: rewritten(m, weights=PICKLE), "do not fit"),
    "a weight less": (lambda m: with_arrays(m, lambda a: dict(sorted(a.items())[3:])), "do not fit"),
    "a method": (lambda m: with_arrays(m, lambda a: a | {"model.get_params": np.ones(1)}), "do not fit"),
    "linked weights": (lambda m: linked_out(m, "weights.safetensors"), "leaves the model's folder"),
    "linked card": (lambda m: linked_out(m, "model.json"), "leaves the model's folder"),
    "a pipe": (as_pipe, "not a file"),
}
NETWORK_EDITS = {
    "a hub": (lambda m: rewritten(m, {"encoder": "hf-hub:a/b"}), "should match"),
    "a path": (lambda m: rewritten(m, {"encoder": "local-dir:../outside"}), "should match"),
    "a huge canvas": (lambda m: rewritten(m, {"canvas": {"rows": 10**6, "columns": 64}}), "6000"),
    "a huge encoder": (lambda m: rewritten(m, {"encoder_widths": [10**6] * 5}), "2048"),
    "no numbers": (
        lambda m: with_arrays(m, lambda a: a | {"risk.fused.steps.bias": np.full(5, np.nan)}),
        "not numbers",
    ),
}


@pytest.mark.parametrize(
    ("model", "edit"), [*(("bilateral", e) for e in EDITS), *(("model", e) for e in EDITS | NETWORK_EDITS)]
)
def test_a_damaged_or_hostile_model_is_refused(root, tmp_path, monkeypatch, model, edit):
    monkeypatch.chdir(tmp_path)
    change, message = (EDITS | NETWORK_EDITS)[edit]
    change(Path(shutil.copytree(root / model, tmp_path / "m")))
    assert message in mammo(f"predict m {root}/c --out p.csv", status=1)
    assert {path.name for path in tmp_path.iterdir()} <= {"m", "outside"}


def test_training_does_not_write_through_a_link(root, tmp_path):
    linked_out(Path(shutil.copytree(root / "model", tmp_path / "m")), "training")
    assert "leaves the model's folder" in mammo(f"train risk {root}/c --out {tmp_path}/m", status=1)


def test_an_interrupted_index_is_refused_and_keeps_its_split(root, tmp_path, monkeypatch):
    cohort, replace = Path(shutil.copytree(root / "c", tmp_path / "c")), Path.replace
    command = f"index {root}/s/dicom --outcomes {root}/s/outcomes.csv --out {cohort} --seed 9"
    with monkeypatch.context() as patch:
        patch.setattr(
            Path, "replace", lambda a, b: Path("gone").stat() if b == cohort / "exams.csv" else replace(a, b)
        )
        mammo(command, status=1)
    assert "interrupted; repeat `mammo index`" in mammo(
        f"predict {root}/model {cohort} --out {tmp_path}/p.csv", 1
    )
    mammo(command)
    assert (cohort / "splits.csv").read_text() == (root / "c/splits.csv").read_text()
