import numpy as np
import pytest
import torch

from mammo_risk.deep.network import CumulativeRisk, RiskNetwork, gap_encoding
from mammo_risk.deep.settings import PRESETS
from mammo_risk.deep.targets import Censoring


def test_weighted_targets_give_the_true_cumulative_risk_under_heavy_censoring():
    rng = np.random.default_rng(0)
    onset, followup = rng.exponential(1 / 0.1, 100_000), rng.integers(1, 8, 100_000)
    outcomes = np.minimum(onset, followup), (onset <= followup) * 1.0
    targets, weights = Censoring(*outcomes).targets(*outcomes)
    truth = 1 - np.exp(-0.1 * np.arange(1, 6))
    assert np.average(targets, 0, weights) == pytest.approx(truth, rel=0.03)
    assert np.average(targets, 0, weights > 0)[-1] > 1.2 * truth[-1]


def test_risk_never_falls_from_one_year_to_the_next():
    torch.manual_seed(0)
    head = CumulativeRisk(8)
    torch.nn.init.normal_(head.steps.weight)
    assert (head(torch.randn(200, 8)).diff() >= 0).all()


def test_a_step_that_was_pushed_down_can_still_learn():
    head = CumulativeRisk(8)
    torch.nn.init.constant_(head.steps.bias, -3)
    head(torch.zeros(1, 8)).sum().backward()
    assert (head.steps.bias.grad > 0).all()


def test_the_gap_is_encoded_as_sines_and_cosines_and_capped():
    expected = [np.sin(5), np.cos(5), np.sin(0.05), np.cos(0.05)]
    assert gap_encoding(torch.tensor([9.0]), 4)[0].tolist() == pytest.approx(expected, abs=1e-6)


def test_the_papers_network_fuses_three_resnet18_maps():
    network = RiskNetwork(PRESETS["paper"]).eval()
    one_channel_less = 2 * 64 * 7 * 7
    assert sum(weight.numel() for weight in network.encoder.parameters()) == 11_176_512 - one_channel_less
    assert network.fused.steps.in_features == 1536
    assert network.all_heads(torch.rand(2, 3, 64, 32), torch.ones(2)).shape == (2, 3, 5)
