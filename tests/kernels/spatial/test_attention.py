from functools import partial

import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention
from torch.testing import assert_close

from mammo_kernels.spatial import window_attention


def inputs(windows, tokens, heads):
    torch.manual_seed(0)
    zones = torch.randint(3, (windows, tokens)) * torch.randint(2, (windows, 1))
    return 2 * torch.randn(windows, tokens, 48 * heads), torch.randn(heads, tokens, tokens), zones


@pytest.mark.parametrize("shape", [(1, 1, 1), (35, 25, 2), (3, 32, 3), (2, 9, 1)])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float64, 1e-10), (torch.float32, 2e-5), (torch.half, 5e-3)]
)
def test_matches_reference(matches_reference, shape, dtype, tolerance):
    qkv, bias, zones = inputs(*shape)

    def attend(qkv, bias, backend):
        return window_attention(qkv, bias, zones.to(qkv.device), backend=backend)

    matches_reference(attend, [qkv.to(dtype), bias.double()], tolerance)


def test_bfloat16(backend, device):
    if backend == "triton" and device == "cpu":
        pytest.skip("Triton's interpreter cannot multiply bfloat16 matrices")
    qkv, bias, zones = (x.to(device) for x in inputs(5, 25, 2))
    mixed = window_attention(qkv.bfloat16(), bias, zones, backend=backend)
    assert_close(
        mixed.float(),
        window_attention(qkv.bfloat16().float(), bias, zones, backend="torch"),
        atol=0.04,
        rtol=0,
    )


def test_the_reference_is_pytorchs_attention():
    qkv, bias, zones = inputs(4, 25, 2)
    mask = bias.masked_fill((zones[:, :, None] != zones[:, None])[:, None], -torch.inf)
    expected = scaled_dot_product_attention(*qkv.view(4, 25, 3, 2, 16).permute(2, 0, 3, 1, 4), mask)
    assert_close(window_attention(qkv, bias, zones, backend="torch"), expected.transpose(1, 2).flatten(2))


def test_it_compiles_to_one_graph():
    qkv, bias, zones = inputs(4, 25, 2)
    attend = partial(window_attention, zones=zones)
    results = (
        f(qkv.requires_grad_(), bias)
        for f in (attend, torch.compile(attend, fullgraph=True, backend="aot_eager"))
    )
    assert_close(*(torch.autograd.grad(result.square().sum(), qkv) for result in results))


def test_a_large_window_is_refused():
    with pytest.raises(ValueError, match="1 to 32 tokens"):
        window_attention(*inputs(1, 49, 1))
