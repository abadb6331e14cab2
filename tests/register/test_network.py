import numpy as np
import pytest
import torch
from samples import phantom
from torch.testing import assert_close

from mammo_kernels.spatial import warp
from mammo_register import MammoRegNet
from mammo_register.losses import ncc, registration_loss
from mammo_register.network import Fields
from mammo_register.swin import SwinBlock
from mammo_register.tensors import brightness


def test_it_has_the_published_size_and_starts_at_the_identity():
    torch.manual_seed(0)
    network = MammoRegNet()
    assert sum(weight.numel() for weight in network.parameters()) == 4_836_136
    fields = network(*torch.rand(2, 1, 1, 48, 32))
    assert not fields.affine.any() and fields.final.abs().max() < 0.05


@pytest.mark.parametrize(
    ("shift", "point", "rows", "columns"), [(0, (6, 1), (5, 9), (0, 5)), (2, (1, 3), (0, 2), (2, 7))]
)
def test_attention_reaches_exactly_one_window(shift, point, rows, columns):
    torch.manual_seed(0)
    maps = torch.randn(1, 9, 12, 16, requires_grad=True)
    SwinBlock(16, 2, shift)(maps)[0][point].square().sum().backward()
    expected = torch.zeros(9, 12, dtype=bool)
    expected[slice(*rows), slice(*columns)] = True
    assert torch.equal(maps.grad[0].abs().sum(2) > 1e-20, expected)


def test_ncc_is_the_correlation_of_each_pair():
    a, b = np.random.default_rng(0).random((2, 3, 20))
    assert_close(ncc(torch.tensor(a), torch.tensor(b)).numpy(), np.corrcoef(a, b).diagonal(3).copy())


def test_the_loss_does_not_depend_on_the_rest_of_the_batch():
    torch.manual_seed(0)
    (fixed, moving), field = torch.rand(2, 3, 1, 8, 8), torch.randn(3, 2, 8, 8)
    whole = registration_loss(fixed, moving, Fields(field, field), 1, 0.1)
    assert_close(registration_loss(fixed[:1], moving[:1], Fields(field[:1], field[:1]), 1, 0.1), whole[:1])


def test_training_recovers_a_known_shift():
    torch.manual_seed(0)
    moving = brightness(phantom(shape=(48, 32)).pixels)[None, None]
    shift = torch.tensor([2.0, 1.0]).view(1, 2, 1, 1).expand(1, 2, 48, 32)
    fixed, network = warp(moving, shift), MammoRegNet()
    adam = torch.optim.Adam(network.parameters(), 2e-4, fused=True)
    for _ in range(40):
        fields = network(fixed, moving)
        adam.zero_grad()
        registration_loss(fixed, moving, fields, 1, 1e-5).backward()
        adam.step()
    assert (fields.final - shift).norm(dim=1, keepdim=True)[fixed > 0].mean() < 0.5
