from functools import partial

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional
from torch.testing import assert_close

from mammo_kernels.spatial import affine_displacement, affine_warp, grid_sample, sample_points, warp

LAYOUTS = {
    "planar": lambda x: x,
    "channels last": lambda x: x.contiguous(memory_format=torch.channels_last),
    "transposed": lambda x: x.mT.contiguous().mT,
    "cropped": lambda x: functional.pad(x, (1, 2, 1, 1, 1, 0))[:, 1:, 1:-1, 1:-2],
    "some of the last channels": lambda x: LAYOUTS["channels last"](torch.cat([x, x], 1))[:, : x.shape[1]],
    "broadcast": lambda x: x[:1, :, :1].expand_as(x),
}
layouts = st.sampled_from(list(LAYOUTS))
options = st.fixed_dictionaries(
    {
        "mode": st.sampled_from(["bilinear", "bilinear", "nearest"]),
        "padding": st.sampled_from(["zeros", "border"]),
    }
)
heights, widths = st.sampled_from([1, 2, 5, 11]), st.sampled_from([1, 2, 3, 8, 17, 53])
shapes = st.tuples(st.integers(1, 3), st.sampled_from([1, 1, 2, 3, 13, 21]), heights, widths)
seeds = st.integers(0, 999)
few = settings(max_examples=25)


def on_lattice(values):
    """Multiples of 1/64 add and multiply exactly, so both precisions pick the same neighbours. Ties occur."""
    return (64 * values).round() / 64


@few
@given(shapes, layouts, layouts, st.sampled_from([0, 0.4, 3, 40]), options, seeds)
def test_warp_matches_reference(matches_reference, shape, layout, field_layout, reach, options, seed):
    torch.manual_seed(seed)
    field = on_lattice(reach * torch.randn(shape[0], 2, *shape[2:]))
    matches_reference(
        partial(warp, **options), [LAYOUTS[layout](torch.randn(shape)), LAYOUTS[field_layout](field)]
    )


@few
@given(shapes, layouts, heights, widths, options, seeds)
def test_affine_warp_matches_reference(matches_reference, shape, layout, rows, columns, options, seed):
    torch.manual_seed(seed)
    matrix = on_lattice(torch.eye(2, 3) + torch.randn(shape[0], 2, 3) / 3)
    operation = partial(affine_warp, shape=(rows, columns), **options)
    matches_reference(operation, [LAYOUTS[layout](torch.randn(shape)), matrix])


@few
@given(shapes, layouts, heights, widths, options, st.booleans(), seeds)
def test_grid_sample_matches_pytorch(backend, device, shape, layout, rows, columns, options, corners, seed):
    torch.manual_seed(seed)
    images = LAYOUTS[layout](torch.randn(shape, dtype=torch.float64, device=device)).requires_grad_()
    grid = torch.randn(shape[0], rows, columns, 2, dtype=torch.float64, device=device, requires_grad=True)
    upstream = torch.randn(*shape[:2], rows, columns, dtype=torch.float64, device=device)

    def results(function):
        result = function(images, grid, options["mode"], options["padding"], corners)
        return result, *torch.autograd.grad(result, [images, grid], upstream)

    expected = results(functional.grid_sample)
    assert_close(results(partial(grid_sample, backend=backend)), expected)
    assert_close(results(partial(grid_sample, backend="torch")), expected)


@pytest.mark.parametrize("layout", ["planar", "channels last"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.bfloat16, 1e-2), (torch.float16, 1e-3)])
def test_half_precision(matches_reference, layout, dtype, tolerance):
    torch.manual_seed(0)
    images = LAYOUTS[layout](torch.randn(2, 29, 9, 37).to(dtype))
    matches_reference(warp, [images, 2 * torch.randn(2, 2, 9, 37)], tolerance)


@pytest.mark.parametrize("layout", ["planar", "channels last"])
@pytest.mark.parametrize("shape", [(1, 512, 8, 4), (1, 35, 30, 20), (3, 1, 130, 67)])
def test_many_channels_and_many_tiles(matches_reference, shape, layout):
    torch.manual_seed(0)
    field = functional.interpolate(8 * torch.randn(shape[0], 2, 3, 3), shape[2:], mode="bicubic")
    matches_reference(warp, [LAYOUTS[layout](torch.randn(shape)), field])


@pytest.mark.parametrize("padding", ["zeros", "border"])
def test_gradcheck(backend, device, padding):
    torch.manual_seed(0)
    new = partial(torch.randn, dtype=torch.float64, device=device, requires_grad=True)
    for function, where in [
        (warp, new(2, 2, 3, 5)),
        (affine_warp, new(2, 2, 3)),
        (sample_points, new(2, 7, 2)),
    ]:
        operation = partial(function, padding=padding, backend=backend)
        assert torch.autograd.gradcheck(operation, [new(2, 3, 3, 5), where], fast_mode=True, nondet_tol=1e-12)


@given(st.integers(2, 9), st.integers(2, 9), seeds)
def test_warps_agree_with_pytorchs_affine_grid(rows, columns, seed):
    torch.manual_seed(seed)
    images, theta = (
        torch.randn(2, 3, rows, columns).double(),
        torch.eye(2, 3) + torch.randn(2, 2, 3).double() / 3,
    )
    grid = functional.affine_grid(theta, images.shape, align_corners=True)
    expected = functional.grid_sample(images, grid, align_corners=True)
    y, x = (rows - 1) / 2, (columns - 1) / 2
    to_pixels = torch.tensor([[0, y, y], [x, 0, x], [0, 0, 1]]).double()
    matrix = to_pixels[:2, :2] @ theta @ to_pixels.inverse()
    matrix[..., 2] += to_pixels[:2, 2]
    assert_close(affine_warp(images, matrix), expected)
    assert_close(warp(images, affine_displacement(matrix, (rows, columns))), expected)


@pytest.mark.parametrize("layout", ["planar", "channels last"])
@pytest.mark.parametrize("padding", ["zeros", "border"])
def test_wild_displacements_stay_in_bounds(matches_reference, layout, padding):
    torch.manual_seed(0)
    wild = torch.tensor([torch.nan, torch.inf, -torch.inf, 3e9, -1e30, 2.0**31, 65535.5, 0.25])
    field = wild[torch.randint(len(wild), (2, 2, 6, 37))]
    matches_reference(partial(warp, padding=padding), [LAYOUTS[layout](torch.randn(2, 5, 6, 37)), field])


def test_a_nan_pixel_spoils_only_the_samples_beside_it(backend, device):
    images = torch.zeros(1, 1, 8, 40, device=device)
    images[0, 0, 4, 0] = torch.nan
    field = torch.full((1, 2, 8, 40), 0.5, device=device)
    assert warp(images, field, backend=backend)[0, 0].isnan().nonzero().tolist() == [[3, 0], [4, 0]]


def test_half_precision_images_keep_full_precision_positions(backend, device):
    images = (torch.arange(2000, device=device) % 2).view(1, 1, 1, -1).bfloat16()
    field = torch.tensor([0, 0.25], device=device).bfloat16().view(1, 2, 1, 1).expand(1, 2, 1, 2000)
    assert warp(images, field, backend=backend)[0, 0, 0, 1990] == 0.25


@pytest.mark.parametrize("strides", [(1, 2**30 + 64, 5, 1), (1, 5, 2**30 + 64, 1), (1, 1, 2**30 + 64, 3)])
def test_offsets_beyond_32_bits(backend, device, strides):
    torch.manual_seed(0)
    small, field = torch.randn(1, 3, 3, 5, device=device).bfloat16(), torch.randn(1, 2, 3, 5, device=device)
    # Only the pages that are written take memory.
    spread = torch.empty_strided(small.shape, strides, dtype=small.dtype, device=device).copy_(small)
    assert_close(warp(spread, field, backend=backend), warp(small, field, backend=backend))


def test_the_result_keeps_a_channels_last_layout(backend, device):
    images = LAYOUTS["channels last"](torch.randn(2, 8, 4, 6, device=device))
    assert warp(images, images[:, :2], backend=backend).stride() == images.stride()


def test_nothing_to_sample():
    assert warp(torch.zeros(0, 3, 4, 5), torch.zeros(0, 2, 4, 5)).shape == (0, 3, 4, 5)
    assert sample_points(torch.zeros(2, 3, 4, 5), torch.zeros(2, 0, 2)).shape == (2, 3, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: warp(x, x.mT), "images must be"),
        (lambda x: warp(x.long(), x), "floats"),
        (lambda x: warp(x, x[:1]), "positions for 1"),
        (lambda x: warp(x, x.to("meta")), "positions are on meta"),
        (lambda x: affine_warp(x, x[:, :, 0]), r"matrix must be \(B, 2, 3\)"),
        (lambda x: affine_warp(x, x[:, :, 0, :3], (1, 99999)), "between 1 and 16384"),
        (lambda x: grid_sample(x, x), "grid must be"),
        (lambda x: grid_sample(x, x[..., :2], padding_mode="reflection"), "'zeros' or 'border'"),
        (lambda x: warp(x.to("meta"), x.to("meta"), backend="cpp"), "cannot run on meta"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(torch.zeros(2, 2, 3, 4))
