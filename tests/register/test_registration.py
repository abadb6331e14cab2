import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import SimpleITK
import torch
from samples import phantom
from scipy.ndimage import map_coordinates

from mammo_io import Canvas, Geometry, InputError, Mammogram, read
from mammo_io.image import write_png
from mammo_io.models import TrainedOn
from mammo_register import MammoRegNet, Quality, RegNetCard, RegNetModel, RegNetSettings, Transform, register
from mammo_register.export import save_registration
from mammo_register.quality import MEASURES, doubts


@pytest.fixture(scope="module")
def identity():
    torch.manual_seed(0)
    settings = RegNetSettings(canvas=Canvas(rows=64, columns=48))
    origin = TrainedOn(fingerprint="", simulated=True, women=0, exams=0)
    return RegNetModel(RegNetCard(trained_on=origin, settings=settings), MammoRegNet())


def test_a_mirrored_prior_of_twice_the_size_maps_back_to_its_source(identity, tmp_path):
    current = phantom()
    prior = Mammogram(current.pixels.repeat(2, axis=0).repeat(2, axis=1)[:, ::-1])
    (tmp_path / "p.csv").write_text("Name;X;Y\n=a;10,5;60\n")
    registration = register(current, prior, identity)
    (tmp_path / "q.csv").write_text("x,y\n157.5,120.5\n")
    save_registration(registration, tmp_path / "out", tmp_path / "p.csv", tmp_path / "q.csv")
    back = pd.read_csv(tmp_path / "out/prior_points.csv")
    assert [*back.current_x, *back.current_y] == pytest.approx([10.5, 60], abs=0.2)
    [row] = pd.read_csv(tmp_path / "out/points.csv").to_numpy().tolist()
    assert row == pytest.approx(["'=a", 10.5, 60, 179 - 21.5, 120.5], abs=0.2)
    assert np.abs(read(tmp_path / "out/warped.png").pixels / 1 - current.pixels).mean() < 30
    assert json.loads((tmp_path / "out/quality.json").read_text())["folded_percent"] == 0
    stored = Transform.load(tmp_path / "out/transform.npz")
    np.testing.assert_array_equal(stored.map_points([[3, 4]]), registration.map_points([[3, 4]]))


def test_every_path_may_be_a_string(identity, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_png(tmp_path / "image.png", phantom().pixels)
    identity.save("model")
    registration = register("image.png", "image.png", "model")
    image = read("image.png")
    assert registration.quality == register(image, image, identity).quality

    registration.transform.save("transform.npz")
    stored = Transform.load("transform.npz")
    np.testing.assert_array_equal(stored.displacement, registration.transform.displacement)
    stored.save_itk("field.mha", image.pixels.shape)
    assert (tmp_path / "field.mha").exists()
    with pytest.raises(InputError, match=r"missing\.png: no such file"):
        register("image.png", "missing.png")


def test_quality_has_fields_and_is_a_read_only_mapping():
    values = {name: float(number) for number, name in enumerate(MEASURES)}
    quality = Quality(**values)
    assert quality.breast_ncc_final == quality["breast_ncc_final"] == values["breast_ncc_final"]
    assert quality == dict(quality) == {**quality} == values
    assert "keys" not in quality
    with pytest.raises(AttributeError):
        quality.dice_final = 1


def test_a_measure_that_is_nan_is_a_doubt():
    assert len(doubts(Quality(**dict.fromkeys(MEASURES, np.nan)))) == 4


def test_points_and_pixels_follow_the_same_field():
    rng = np.random.default_rng(0)
    current, prior = np.array([[0.5, -0.4], [1, 14]]), np.array([[0.3, 0.2], [-4, -5]])
    transform = Transform(
        rng.normal(size=(2, 20, 12)).astype(np.float32), Geometry(*current), Geometry(*prior)
    )
    points = np.argwhere(np.ones((45, 30)))
    on_canvas = points * current[0] + current[1]
    moved = on_canvas + np.column_stack(
        [map_coordinates(u, on_canvas.T, order=1, mode="nearest") for u in transform.displacement]
    )
    np.testing.assert_allclose(transform.map_points(points), (moved - prior[1]) / prior[0], atol=1e-4)
    warped = [transform.warp(axis, (45, 30)).ravel() for axis in np.indices((150, 150), np.float32)]
    np.testing.assert_allclose(np.column_stack(warped), transform.map_points(points), atol=0.04)


@pytest.mark.parametrize("current", [[[0.3, -0.2], [1, 14]], [[-1.7, 0.4], [30, -2]]])
def test_simpleitk_gives_the_same_points_and_pixels(tmp_path, current):
    rng = np.random.default_rng(0)
    field = rng.normal(0, 0.15, (2, 20, 12)).astype(np.float32)
    transform, shape = (
        Transform(field, Geometry(*np.array(current)), Geometry(np.array([0.6, 0.2]), np.array([-30, -5]))),
        (45, 30),
    )
    transform.save_itk(tmp_path / "field.mha", shape)
    theirs = SimpleITK.DisplacementFieldTransform(SimpleITK.ReadImage(tmp_path / "field.mha"))
    points = np.argwhere(np.ones(shape)).astype(float)
    moved = np.array([theirs.TransformPoint(point[::-1])[::-1] for point in points])
    np.testing.assert_allclose(moved, transform.map_points(points), atol=1e-3)
    np.testing.assert_allclose(transform.map_points(moved, inverse=True), points, atol=0.01)
    prior = rng.random((150, 150), np.float32)
    resampled = SimpleITK.Resample(SimpleITK.GetImageFromArray(prior), shape[::-1], theirs)
    inside = ((moved >= 0) & (moved <= 149)).all(1).reshape(shape)
    np.testing.assert_allclose(
        SimpleITK.GetArrayFromImage(resampled)[inside], transform.warp(prior, shape)[inside], atol=0.03
    )


def test_opposite_sides_are_refused(identity):
    with pytest.raises(InputError, match=r"laterality is R.*`allow_mismatch=True`"):
        register(replace(phantom(), laterality="L"), replace(phantom(), laterality="R"), identity)


def test_a_point_outside_the_image_leaves_no_output(identity, tmp_path):
    (tmp_path / "p.csv").write_text("x,y\n110,10\n")
    with pytest.raises(InputError, match="line 2: x '110'"):
        save_registration(register(phantom(), phantom(), identity), tmp_path / "out", tmp_path / "p.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["p.csv"]


def test_weights_that_do_not_belong_to_the_model_are_refused(identity, tmp_path):
    identity.save(tmp_path)
    with (tmp_path / "weights.safetensors").open("r+b") as file:
        file.seek(-4, 2)
        file.write(b"oops")
    with pytest.raises(InputError, match="damaged"):
        RegNetModel.load(tmp_path)
