import math

import pytest
import torch
from torch.nn.functional import interpolate
from torch.testing import assert_close

from mammo_kernels.spatial import (
    affine_displacement,
    compose_displacements,
    folded_percent,
    invert_displacement,
    map_points,
    resize_displacement,
    warp,
)

SHAPE = (40, 30)


def about_centre(degrees, zoom):
    cos, sin = (zoom * f(math.radians(degrees)) for f in (math.cos, math.sin))
    linear, centre = torch.tensor([[cos, -sin], [sin, cos]]), (torch.tensor(SHAPE) - 1) / 2
    return torch.cat([linear, (centre - linear @ centre)[:, None]], 1)[None]


def smooth_field(seed, reach):
    torch.manual_seed(seed)
    return interpolate(reach * torch.randn(2, 2, 4, 3), SHAPE, mode="bicubic")


@pytest.mark.parametrize("shape", [(20, 10), (80, 90), (10, 60)])
def test_a_resized_field_moves_the_same_places(shape):
    field, scale = (
        affine_displacement(about_centre(10, 1.2), SHAPE),
        torch.tensor(shape) / torch.tensor(SHAPE),
    )
    points = torch.tensor([[[12.0, 9.0], [25.5, 20.25]]])
    moved = map_points(resize_displacement(field, shape), (points + 0.5) * scale - 0.5)
    assert_close((moved + 0.5) / scale - 0.5, map_points(field, points))


def test_shrinking_keeps_a_small_patch():
    field = torch.zeros(1, 2, 64, 64)
    field[:, 0, :8, :8] = 16
    assert resize_displacement(field, (2, 128))[0, 0, 0, 0] == 16 / 4 / 32


def test_composing_is_warping_twice():
    first, second = smooth_field(0, 2), smooth_field(1, 2)
    ramps = affine_displacement(2 * torch.eye(2, 3).expand(2, 2, 3), SHAPE)  # These interpolate exactly.
    twice, once = warp(warp(ramps, first), second), warp(ramps, compose_displacements(first, second))
    assert_close(once[..., 10:-10, 10:-10], twice[..., 10:-10, 10:-10])


@pytest.mark.parametrize(("degrees", "zoom"), [(0, 3), (30, 1.7), (150, 2)])
def test_inverse_of_a_large_turn_and_zoom(degrees, zoom):
    field = affine_displacement(about_centre(degrees, zoom), SHAPE)
    expected = affine_displacement(about_centre(-degrees, 1 / zoom), SHAPE)
    assert_close(invert_displacement(field), expected, atol=2e-3, rtol=0)


@pytest.mark.parametrize("seed", range(5))
def test_a_field_and_its_inverse_cancel(seed):
    field = smooth_field(seed, 1.8)
    assert not folded_percent(field).any()
    assert compose_displacements(field, invert_displacement(field)).abs().max() < 2e-3


def test_gradient_of_inverse_points():
    field, points = smooth_field(0, 1.5).double(), torch.tensor([[[7.3, 11.6]], [[30.1, 4.4]]]).double()
    there_and_back = map_points(
        field.requires_grad_(), map_points(field, points.requires_grad_(), inverse=True)
    )
    by_field, by_points = torch.autograd.grad(there_and_back.sum(), [field, points])
    assert_close([by_field, by_points], [torch.zeros_like(field), torch.ones_like(points)])


@pytest.mark.parametrize("wild", [math.nan, math.inf])
def test_one_wild_value_spoils_an_inverse_only_beside_it(wild):
    field = smooth_field(0, 1)
    clean = invert_displacement(field)
    field[0, 1, 20, 15] = wild
    found = invert_displacement(field)
    is_known = found.isfinite()
    assert 0 < (~is_known[0, 0]).sum() <= 9 and is_known[1].all()
    assert_close(found[is_known], clean[is_known], atol=0.01, rtol=0)
