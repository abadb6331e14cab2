"""How the kernels live with the rest of PyTorch."""

from functools import partial

import pytest
import torch
from torch.testing import assert_close

from mammo_kernels.spatial import (
    affine_warp,
    backends,
    compose_displacements,
    default_backend,
    folded_percent,
    grid_sample,
    jacobian_determinant,
    library,
    regulariser,
    resize_displacement,
    warp,
)

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
new = partial(torch.randn, device=DEVICE, requires_grad=True)
compiled_only = pytest.mark.skipif(default_backend(DEVICE) == "torch", reason="no compiled back end")


@pytest.fixture
def deterministic():
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(False)


@compiled_only
def test_opcheck():
    torch.manual_seed(0)
    name, field, images = default_backend(DEVICE), new(2, 2, 5, 7), new(2, 3, 5, 7)
    last = images.detach().contiguous(memory_format=torch.channels_last).requires_grad_()
    plain = images.detach(), last.detach(), field.detach()
    for operator, arguments in [
        (library.sample, (images, field, 5, 7, "displacement", False, False, name)),
        (library.sample, (last, new(2, 2, 1, 3), 4, 9, "affine", False, True, name)),
        (library.sample_gradients, (*plain, True, True, "grid", False, False, name)),
        (library.sample_gradients, (*plain, True, False, "points", True, False, name)),
        (library.determinants, (field, name)),
        (library.penalty, (field, 0.1, 0.2, 0.3, 0.0, name)),
        (library.determinants_gradient, (plain[2][:, 0, 1:, 1:], plain[2], name)),
        (library.penalty_gradient, (plain[2][:, 0, 0, 0], plain[2], 0.1, 0.2, 0.3, 0.0, name)),
    ]:
        assert set(torch.library.opcheck(operator, arguments).values()) == {"SUCCESS"}


def everything(images, field, matrix):
    field = compose_displacements(field, resize_displacement(field[..., :3, :3], field.shape[2:]))
    moved = warp(images, field) + affine_warp(images, matrix) + grid_sample(images, field.permute(0, 2, 3, 1))
    return (
        moved.sum() + jacobian_determinant(field).mean() + (regulariser(field) + folded_percent(field)).sum()
    )


@pytest.mark.parametrize("dynamic", [False, True])
def test_compiles_to_one_graph(dynamic):
    torch.manual_seed(0)
    # On the CPU, Inductor would spend a minute in the C++ compiler on the operations between ours.
    backend = "inductor" if DEVICE == "cuda" else "aot_eager"
    compiled = torch.compile(everything, fullgraph=True, dynamic=dynamic, backend=backend)
    inputs = new(2, 3, 6, 9), new(2, 2, 6, 9), new(2, 2, 3)
    ours, expected = (
        [loss, *torch.autograd.grad(loss, inputs)] for loss in (compiled(*inputs), everything(*inputs))
    )
    assert_close(ours, expected, atol=1e-3, rtol=1e-3)


def test_autocast_leaves_positions_in_float32():
    torch.manual_seed(0)
    images, field = new(1, 4, 6, 600), 30 * new(1, 2, 6, 600)
    with torch.autocast(DEVICE, torch.bfloat16):
        features = torch.conv2d(images, torch.eye(4, device=DEVICE)[..., None, None])
        warped, penalty = warp(features, field), regulariser(field)
    assert_close(warped, warp(features.float(), field).bfloat16())
    assert_close(penalty, regulariser(field))
    assert torch.autograd.grad(warped.sum(), images)[0].dtype == torch.float32


@pytest.mark.parametrize("wanted", [0, 1])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_only_the_wanted_gradient_is_computed(monkeypatch, backend, device, wanted, layout):
    inputs = [torch.randn(2, 2, 3, 4).to(device, memory_format=layout).requires_grad_() for _ in range(2)]
    both = torch.autograd.grad(warp(*inputs, backend=backend).sum(), inputs)
    computed, operator = [], library.sample_gradients
    monkeypatch.setattr(
        library, "sample_gradients", lambda *args: computed.extend(operator(*args)) or computed
    )
    inputs[1 - wanted].requires_grad_(False)
    warp(*inputs, backend=backend).sum().backward()
    assert_close(inputs[wanted].grad, both[wanted])
    assert computed[1 - wanted].numel() == 0


@compiled_only
def test_second_derivatives_need_the_reference():
    inputs = [new(1, 2, 3, 4, dtype=torch.float64) for _ in range(2)]
    assert torch.autograd.gradgradcheck(partial(warp, backend="torch"), inputs, nondet_tol=1e-12)
    (gradient,) = torch.autograd.grad(warp(*inputs).sum(), inputs[1], create_graph=True)
    with pytest.raises(RuntimeError, match="first derivatives only"):
        gradient.sum().backward()


@pytest.mark.filterwarnings("ignore:invalid value")
def test_deterministic_backward(backend, device, matches_reference, deterministic):
    torch.manual_seed(0)
    images = torch.randn(1, 3, 4, 4, device=device, requires_grad=True)
    grid = torch.randn(1, 1, 3000, 2, device=device) / 2  # Hundreds of samples meet in each pixel.
    upstream = torch.randn(1, 3, 1, 3000, device=device) * torch.tensor([1e-20, 0, 1e20]).view(3, 1, 1).to(
        device
    )

    def gradient(order=slice(None), backend=backend):
        sampled = grid_sample(images, grid[:, :, order], backend=backend)
        return torch.autograd.grad(sampled, images, upstream[..., order])[0]

    assert torch.equal(gradient(), gradient())
    assert_close(gradient(), gradient(backend="torch"), rtol=1e-3, atol=0)
    if backend == "triton":  # A GPU adds in any order, so no order may matter.
        assert torch.equal(gradient(), gradient(torch.randperm(3000)))
    upstream[0, 0, 0] = torch.inf
    assert not gradient()[0, 0].isfinite().any()
    matches_reference(warp, [torch.randn(2, 3, 7, 9), torch.randn(2, 2, 7, 9)])


@pytest.mark.skipif(default_backend("cpu") != "cpp", reason="the C++ back end is not built")
def test_the_number_of_threads_changes_no_bit():
    torch.manual_seed(0)
    inputs, results = [torch.randn(1, channels, 70, 90, requires_grad=True) for channels in (5, 2)], []
    threads = torch.get_num_threads()
    for count in (1, 3):
        torch.set_num_threads(count)
        warped = warp(*inputs)
        results.append([warped, *torch.autograd.grad(warped, inputs, warped)])
    torch.set_num_threads(threads)
    assert_close(results[0], results[1], rtol=0, atol=0)


def test_a_missing_backend_falls_back_only_if_none_is_named(monkeypatch):
    monkeypatch.setitem(backends._INSTALLED, "cpp", False)
    field = torch.zeros(1, 2, 3, 3)
    assert default_backend("cpu") == "torch" and jacobian_determinant(field).eq(1).all()
    with pytest.raises(RuntimeError, match="not installed"):
        jacobian_determinant(field, backend="cpp")
