"""What each release stored, on simulated women, opens today and gives what it gave then."""

import json
import shutil
import tarfile
import zlib
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import mammo

from mammo_io import read
from mammo_io.cohort import Cohort
from mammo_io.image.mask import Outline
from mammo_register import Transform, register
from mammo_risk.predictions import VIEW_KEY

MODELS = {
    "e55e6da/bilateral": 1,
    "e55e6da/risk": 1,
    "5d6baa3/bilateral": 2,
    "5d6baa3/risk": 2,
    "5d6baa3/feat": 2,
    "c3d326d/bilateral": 3,
    "c3d326d/risk": 3,
    "c3d326d/full": 3,
}


@pytest.fixture(scope="module", autouse=True)
def study(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("released")):
        for archive in (Path(__file__).parents[1] / "released").glob("*.tar.xz"):
            with tarfile.open(archive) as opened:
                opened.extractall(filter="data")
        yield folder


def use_masks_of(release, monkeypatch):
    """Masks have been corrected since. Nothing else may change a result."""
    stored = dict(np.load(f"{release}/masks.npz"))
    todays = Outline.of

    def masks(pixels):
        return stored[str(zlib.crc32(pixels.tobytes()))]

    monkeypatch.setattr(Outline, "of", lambda image: replace(todays(image), mask=masks(image.pixels)[0]))
    monkeypatch.setattr("mammo_features.regions.muscle_in", lambda outline, _: masks(outline.pixels)[1])


@pytest.fixture
def cohort(study, tmp_path):
    """The stored cohort, as if it had been made here."""
    folder = shutil.copytree("c3d326d/cohort", tmp_path / "cohort")
    for table in folder.glob("*.csv"):
        table.write_text(table.read_text().replace("/data/study", str(study)))
    return folder


@pytest.mark.parametrize(("model", "version"), MODELS.items())
def test_a_released_model_predicts_what_it_did(model, version, tmp_path, monkeypatch):
    assert json.loads(Path(model, "model.json").read_text())["format_version"] == version
    mammo(f"index kept/dicom --outcomes kept/outcomes.csv --out {tmp_path}/c")
    use_masks_of(Path(model).parent, monkeypatch)
    mammo(f"predict {model} {tmp_path}/c --split all --jobs 1 --out {tmp_path}/p.csv")
    then = pd.read_csv(f"{model}.csv")
    key = [column for column in VIEW_KEY if column in then]
    then = then.set_index(key).sort_index().filter(regex="^(risk_|score)")
    now = pd.read_csv(tmp_path / "p.csv").set_index(key).sort_index()
    assert then.iloc[:, -1].nunique() == len(then) >= 8
    pd.testing.assert_frame_equal(now[then.columns], then, rtol=1e-3)
    assert now.notes.str.contains("unverified").all()


def test_a_released_cohort_opens_whole(cohort):
    loaded = Cohort.load(cohort)
    assert loaded.info.format_version == 1
    for name in ("images", "exams", "excluded", "splits", "applied_overrides"):
        stored = pd.read_csv(cohort / f"{name}.csv")
        getattr(loaded, name).to_csv(cohort / "again.csv", index=False)
        pd.testing.assert_frame_equal(
            pd.read_csv(cohort / "again.csv")[stored.columns], stored, check_dtype=False
        )
    mammo(f"predict c3d326d/full {cohort} --split all --out {cohort}/p.csv")
    assert len(pd.read_csv(cohort / "p.csv")) == len(loaded.exams)


def test_indexing_a_released_cohort_again_loses_nothing(cohort):
    before = Cohort.load(cohort)
    assert "would be lost" in mammo(f"index kept/dicom --out {cohort}", status=1)
    mammo(f"index kept/dicom --outcomes kept/outcomes.csv --out {cohort} --seed 3")
    after = Cohort.load(cohort)
    assert after.info.format_version == 2 and after.splits.equals(before.splits)
    assert after.images.upside_down.equals(before.images.upside_down) and after.images.upside_down.sum() == 1
    assert after.pixel_digests().equals(before.pixel_digests())


def test_a_released_transform_and_regnet_map_the_same_points(monkeypatch):
    points = pd.read_csv("c3d326d/registration/points.csv")
    given, expected = points[["y", "x"]].to_numpy(), points[["prior_y", "prior_x"]].to_numpy()
    stored = Transform.load(Path("c3d326d/registration/transform.npz"))
    np.testing.assert_allclose(stored.map_points(given), expected, atol=0.01)
    use_masks_of("c3d326d", monkeypatch)
    prior, current = map(read, sorted(Path("kept/dicom/SIM7-00002").glob("*-L-CC.dcm"))[:2])
    again = register(current, prior, Path("c3d326d/regnet"))
    np.testing.assert_allclose(again.map_points(given), expected, atol=0.01)


def test_a_released_regnet_from_another_cohort_must_be_vouched_for(cohort):
    command = f"train risk {cohort} --preset small --size 64x32 --regnet c3d326d/regnet --out no"
    assert "--unrelated-regnet" in mammo(command, status=1)


def test_a_released_report_is_replaced():
    mammo("evaluate c3d326d/full.csv --out c3d326d/report")
    assert set(pd.read_csv("c3d326d/report/metrics.csv").model) == {"full"}
