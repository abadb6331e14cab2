import numpy as np
import pytest
import torch
from plain_regnet import PlainRegNet, plain_loss
from samples import phantom
from torch.testing import assert_close

from mammo_kernels.spatial import affine_displacement, warp
from mammo_register import MammoRegNet
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_register.regnet import swin
from mammo_register.regnet.losses import known_field_loss, ncc, registration_loss
from mammo_register.regnet.synthetic import Repositioning


def loss_of(network, fixed, moving):
    return registration_loss(fixed, moving, network(fixed, moving), 1, 1e-5)


def test_it_has_the_published_size_and_starts_at_the_identity():
    torch.manual_seed(0)
    network = MammoRegNet()
    assert sum(weight.numel() for weight in network.parameters()) == 4_836_136
    fields = network(*torch.rand(2, 1, 1, 48, 32))
    assert not affine_displacement(fields.matrix, (48, 32)).any() and fields.final.abs().max() < 0.05


@pytest.mark.parametrize("in_pieces", [False, True])
def test_loss_and_gradients_equal_those_of_plain_pytorch(monkeypatch, in_pieces):
    if in_pieces:
        monkeypatch.setattr(swin, "_CPU_PIECE_VALUES", 5000)
        monkeypatch.setattr(swin, "_RECOMPUTE_FROM", 0)
    torch.manual_seed(0)
    plain, ours = PlainRegNet().double(), MammoRegNet().double()
    ours.load_state_dict(plain.state_dict())
    fixed, moving = torch.rand(2, 2, 1, 48, 32).double()
    losses = loss_of(ours, fixed, moving), plain_loss(plain, fixed, moving)
    assert_close(*losses)
    sum(losses).sum().backward()
    assert_close(*({name: w.grad for name, w in network.named_parameters()} for network in (ours, plain)))


def test_bfloat16_keeps_the_field_in_float32_and_close():
    torch.manual_seed(0)
    network, (fixed, moving) = MammoRegNet(), torch.rand(2, 1, 1, 32, 32)
    network.load_state_dict(PlainRegNet().state_dict())
    with torch.autocast("cpu", torch.bfloat16):
        field = network(fixed, moving).final
    field.square().mean().backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())
    exact = network(fixed, moving).final
    assert field.dtype == torch.float32 and (field - exact).abs().mean() < 0.1 * exact.abs().mean()


def test_ncc_is_the_correlation_of_each_pair():
    a, b = np.random.default_rng(0).random((2, 3, 20))
    assert_close(ncc(torch.tensor(a), torch.tensor(b)).numpy(), np.corrcoef(a, b).diagonal(3).copy())


def test_accumulated_gradients_equal_those_of_the_whole_batch():
    torch.manual_seed(0)
    network, (fixed, moving) = MammoRegNet().double(), torch.rand(2, 2, 1, 32, 32).double()
    network.load_state_dict(PlainRegNet().state_dict())  # Its fields fold.
    whole = torch.autograd.grad(loss_of(network, fixed, moving).mean(), list(network.parameters()))
    for one in zip(fixed.split(1), moving.split(1), strict=True):
        (loss_of(network, *one).mean() / 2).backward()
    assert_close([weight.grad for weight in network.parameters()], list(whole))


@pytest.mark.parametrize("seed", range(3))
def test_a_synthetic_pairs_field_is_true(seed):
    image = canvas_to_tensor(phantom(shape=(128, 96)).pixels)
    (current, prior), truth = Repositioning.draw(np.random.default_rng(seed)).apply(image)
    before, after = prior, warp(prior[None, None], truth[None])[0, 0]
    both = (current > 0) & (after > 0)
    assert ncc(current[None, both], after[None, both]) > max(
        0.9, ncc(current[None, both], before[None, both])
    )


def test_training_recovers_a_known_shift():
    torch.manual_seed(0)
    moving = canvas_to_tensor(phantom(shape=(48, 32)).pixels)[None, None]
    shift = torch.tensor([2.0, 1.0]).view(1, 2, 1, 1).expand(1, 2, 48, 32)
    fixed, network = warp(moving, shift), MammoRegNet()
    assert known_field_loss(fixed, network(fixed, moving), shift).item() == pytest.approx(
        2 * 5**0.5 / 48, rel=0.01
    )
    assert known_field_loss(fixed, network(fixed, moving), shift * torch.nan) == 0
    adam = torch.optim.Adam(network.parameters(), 2e-4, fused=True)
    for _ in range(40):
        adam.zero_grad()
        loss_of(network, fixed, moving).backward()
        adam.step()
    assert (network(fixed, moving).final - shift).norm(dim=1, keepdim=True)[fixed > 0].mean() < 0.5
