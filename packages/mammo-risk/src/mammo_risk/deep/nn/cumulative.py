"""From features to the risk of a diagnosis within each year, and the loss on it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, softplus

from mammo_risk.years import YEARS

# Training starts at a plausible risk: 4% in the first year, rising to 18%.
_INITIAL_BASELINE = -3.5
_INITIAL_STEP = -0.7


class CumulativeRisk(nn.Module):
    """Logits of a diagnosis within each year, from ``width`` features: a baseline plus positive steps.

    The steps pass through softplus. With the paper's ReLU a year's step can die, and its risk then equals
    the year before's for everyone.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.baseline = _constant_layer(width, 1, _INITIAL_BASELINE)
        self.steps = _constant_layer(width, len(YEARS), _INITIAL_STEP)

    def forward(self, features: Tensor) -> Tensor:
        """Turn ``(N, width)`` into ``(N, 5)`` float32 logits, which rise from year to year."""
        with torch.autocast(features.device.type, enabled=False):  # Half precision would tie the risks.
            features = features.float()
            return self.baseline(features) + softplus(self.steps(features)).cumsum(1)


def _constant_layer(inputs: int, outputs: int, value: float) -> nn.Linear:
    """Return a layer whose outputs all equal ``value`` until it is trained."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.constant_(layer.bias, value)
    return layer


def mean_risk(logits: Tensor, members: Tensor) -> Tensor:
    """Return the ``(samples, 5)`` logits of each sample's mean risk over its views.

    Args:
        logits: ``(views, 5)``.
        members: ``(samples, views)`` booleans. Each sample has at least one view.
    """

    def log_total(log_odds: Tensor) -> Tensor:
        """Turn ``(views, 5)`` into ``(samples, 5)``: the log of the sum of each sample's probabilities."""
        return torch.where(members[..., None], logsigmoid(log_odds), -torch.inf).logsumexp(1)

    against = -logits
    return log_total(logits) - log_total(against)


def risk_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the cross-entropy, averaged over the last axis, which has the five years.

    ``targets`` and ``weights`` have the shape of ``logits``, and come from `Censoring.targets`.
    """
    return binary_cross_entropy_with_logits(logits, targets, weights, reduction="none").mean(-1)
