"""The method with no weights, against the simulator's true fields and real images."""

from dataclasses import replace

import deformed
import numpy as np
import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file

from mammo_io import Mammogram, read
from mammo_io.cohort import index
from mammo_io.simulate import SimulationSettings, simulate
from mammo_kernels.spatial import folded_percent
from mammo_register import Matcher, register, register_cohort
from mammo_register.matching.plate import spread, unfold
from mammo_register.matching.search import Search


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matching")
    simulate(folder, SimulationSettings(women=3, seed=4))
    cohort = index(folder / "dicom", folder / "c")
    return folder, cohort, register_cohort(cohort)


def test_the_true_fields_are_found_on_both_sides_and_across_vendors(study):
    folder, cohort, registered = study
    lattice = np.dstack(np.meshgrid(np.linspace(0, 255, 25), np.linspace(0, 191, 19), indexing="ij"))
    vendors = cohort.images.set_index("path").manufacturer
    assert (vendors[registered.table.path].to_numpy() != vendors[registered.table.prior_path]).any()
    for row in registered.table.itertuples():
        truth = load_file(folder / f"truth/fields/{row.patient_id}.safetensors")[read(row.path).path.stem]
        inside = read(row.path).pixels[*lattice.astype(int).transpose(2, 0, 1)] > 15000
        points, shifts = lattice[inside], truth[:, inside].T
        misses = np.linalg.norm(registered.transform(row.Index).map_points(points) - points - shifts, axis=1)
        assert np.median(misses) < 1.2 and not row.doubts and row.folded_percent == 0


def test_a_cohort_is_aligned_once_and_summarised(study, monkeypatch):
    folder, _, registered = study
    monkeypatch.delattr(Matcher, "fields")
    pd.testing.assert_frame_equal(register_cohort(str(folder / "c")).table, registered.table)
    summary = registered.summary().set_index("measure")
    assert summary.low["breast_ncc_final"] > summary.high["breast_ncc_before"]
    assert summary["mean"]["dice_final"] == pytest.approx(registered.table.dice_final.mean())


def test_another_size_spacing_and_facing_change_little(study):
    row = next(study[2].table.itertuples())
    current, prior = read(row.path), read(row.prior_path)
    larger = Mammogram(
        prior.pixels.repeat(2, 0).repeat(2, 1)[:, ::-1], spacing_mm=tuple(np.divide(prior.spacing_mm, 2))
    )
    points = np.argwhere(current.pixels > 25000)[::97]
    expected = register(current, prior).map_points(points) * [2, -2] + [0.5, 382.5]
    assert np.abs(register(current, larger).map_points(points) - expected).mean() < 1


def test_another_womans_image_is_doubted(study):
    first, *_, last = study[1].images.query("laterality == 'L' and view == 'CC'").path
    current, other = read(first), replace(read(last), laterality="R")
    assert register(current, other, allow_mismatch=True).quality["texture_agreement"] < 1.5


def test_a_folded_plate_is_smoothed_only_near_the_fold():
    nodes = np.zeros((32, 16, 2))
    nodes[5, 5] = 70
    folded, unfolded = (torch.from_numpy(spread(n, (1024, 512)))[None] for n in (nodes, unfold(nodes)))
    assert (
        folded_percent(folded) > 0
        and folded_percent(unfolded) == 0
        and unfolded[..., 600:, :].abs().max() < 0.01
    )


@pytest.mark.parametrize("shape", [(64, 32), (100, 300), (17, 1100)])
def test_noise_blanks_and_odd_shapes_never_fold(shape):
    rng = np.random.default_rng(0)
    noise, specks = rng.random(shape), rng.random(shape) > 0.6
    for pair in [(noise, noise[::-1]), (noise * specks, np.ones(shape)), (noise, 0 * noise)]:
        assert folded_percent(torch.from_numpy(Search(*np.float32(pair)).displacement())[None]) == 0


def test_real_images_under_known_deformations(shared):
    for pair in deformed.pairs(deformed.sources(shared / "data", "develop")[-3:], seed=5):
        assert pair.error(Search(pair.current, pair.prior).displacement()) < min(4, pair.error(0) / 10)
