import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import affine_grid, grid_sample
from torch.testing import assert_close

from mammo_kernels.spatial import (
    affine_displacement,
    default_backend,
    jacobian_determinant,
    resize_displacement,
    warp,
)

DEVICES = {"cpp": "cpu", "triton": "cuda" if torch.cuda.is_available() else "cpu"}
compiled = pytest.mark.parametrize("backend", DEVICES)
widths = st.sampled_from([2, 3, 17, 129, 260])
seeds = st.integers(0, 999)


@pytest.fixture(autouse=True)
def _skip_missing_backend(request):
    backend = request.node.callspec.params.get("backend") if hasattr(request.node, "callspec") else None
    if backend == "triton":
        pytest.importorskip("triton")
    if backend == "cpp":
        pytest.importorskip("mammo_kernels._native")


def assert_matches_reference(operation, backend, inputs):
    """Compare values and all gradients in float32 with the reference in float64."""
    exact_inputs = [x.double().requires_grad_() for x in inputs]
    exact = operation(*exact_inputs, backend="torch")
    upstream = torch.randn_like(exact)
    inputs = [x.to(DEVICES[backend]).requires_grad_() for x in inputs]
    result = operation(*inputs, backend=backend)
    assert_close(
        [result, *torch.autograd.grad(result, inputs, upstream.to(result))],
        [exact, *torch.autograd.grad(exact, exact_inputs, upstream)],
        rtol=1e-4,
        atol=1e-4,
        check_dtype=False,
        check_device=False,
    )


@compiled
@settings(max_examples=30)
@given(
    batch=st.integers(1, 2),
    channels=st.integers(1, 3),
    rows=st.integers(1, 5),
    columns=widths | st.just(1),
    reach=st.sampled_from([0, 0.4, 3, 300]),
    seed=seeds,
)
def test_warp_matches_reference(backend, batch, channels, rows, columns, reach, seed):
    torch.manual_seed(seed)
    images = torch.randn(batch, channels, columns, rows).mT  # Non-contiguous on purpose.
    assert_matches_reference(warp, backend, [images, reach * torch.randn(batch, 2, columns, rows).mT])


@compiled
@settings(max_examples=30)
@given(batch=st.integers(1, 2), rows=st.integers(2, 6), columns=widths, seed=seeds)
def test_jacobian_matches_reference(backend, batch, rows, columns, seed):
    torch.manual_seed(seed)
    assert_matches_reference(jacobian_determinant, backend, [torch.randn(batch, 2, columns, rows).mT])


@given(rows=st.integers(2, 9), columns=st.integers(2, 9), seed=seeds)
def test_reference_and_affine_field_match_pytorch(rows, columns, seed):
    torch.manual_seed(seed)
    images, change = torch.randn(2, 3, rows, columns).double(), torch.randn(2, 2, 3).double() / 3
    theta = (change + torch.eye(2, 3)).flip(1)[..., [1, 0, 2]]
    expected = grid_sample(images, affine_grid(theta, images.shape, align_corners=False), align_corners=False)
    assert_close(warp(images, affine_displacement(change, (rows, columns)), backend="torch"), expected)


@compiled
@pytest.mark.parametrize("shift", [float("nan"), float("inf"), -float("inf"), 3e9, -1e30])
def test_wild_displacements_sample_outside(backend, shift):
    images = torch.ones(1, 2, 4, 5, device=DEVICES[backend], requires_grad=True)
    warped = warp(images, torch.full_like(images, shift), backend=backend)
    warped.sum().backward()
    assert not warped.any() and not images.grad.any()


@compiled
@pytest.mark.parametrize(
    ("matrix", "expected"), [([[1, 0], [0, -1]], -1), ([[1.2, 0], [0, 1.2]], 1.44), ([[1, 1.5], [0, 1]], 1)]
)
def test_determinant_of_mirror_zoom_and_shear(backend, matrix, expected):
    points = torch.stack(torch.meshgrid(torch.arange(4.0), torch.arange(6.0), indexing="ij"))
    field = torch.einsum("ij,jhw->ihw", torch.tensor(matrix) - torch.eye(2), points)[None]
    determinant = jacobian_determinant(field.to(DEVICES[backend]), backend=backend)
    assert_close(determinant, torch.full_like(determinant, expected))


def test_resizing_a_field_keeps_its_deformation():
    change = torch.tensor([[[0.1, -0.2, 0.05], [0.3, 0.1, -0.1]]])
    fine, coarse = affine_displacement(change, (16, 24)), affine_displacement(change, (8, 6))
    assert_close(resize_displacement(fine, (8, 6)), coarse)
    assert_close(resize_displacement(coarse, (16, 24))[..., 2:-2, 2:-2], fine[..., 2:-2, 2:-2])


def test_half_precision_images_keep_full_precision_positions():
    images = (torch.arange(2000) % 2).view(1, 1, 1, -1).bfloat16()
    field = torch.tensor([0, 0.25]).view(1, 2, 1, 1).expand(1, 2, 1, 2000)
    warped = warp(images, field)
    assert warped.dtype == torch.bfloat16 and warped[0, 0, 0, 1990] == 0.25


def test_a_named_backend_never_falls_back():
    assert default_backend("meta") == "torch"
    with pytest.raises(ValueError, match="cannot run on meta"):
        jacobian_determinant(torch.zeros(1, 2, 3, 3, device="meta"), backend="cpp")


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match="images must be"):
        warp(torch.zeros(1, 1, 3, 4), torch.zeros(1, 2, 4, 3))
