"""From features to the risk of a diagnosis within each year, and the loss on it."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, logsigmoid, softplus

from mammo_risk.years import YEARS


class CumulativeRisk(nn.Module):
    """Logits of a diagnosis within each year: a baseline plus positive steps.

    The steps pass through softplus. With the paper's ReLU a year's step can die, and its risk then equals
    the year before's for everyone.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.baseline, self.steps = nn.Linear(width, 1), nn.Linear(width, len(YEARS))
        # Start at a plausible risk: 4% in the first year, rising to 18%.
        for layer, bias in ((self.baseline, -3.5), (self.steps, -0.7)):
            nn.init.zeros_(layer.weight)
            nn.init.constant_(layer.bias, bias)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):  # Half precision would tie the risks.
            features = features.float()
            return self.baseline(features) + softplus(self.steps(features)).cumsum(1)


def mean_risk(logits: Tensor, members: Tensor) -> Tensor:
    """Return the logits of each sample's mean risk over its views.

    Args:
        logits: ``(views, 5)``.
        members: ``(samples, views)`` booleans.
    """
    ill, well = (
        torch.where(members[..., None], logsigmoid(x), -torch.inf).logsumexp(1) for x in (logits, -logits)
    )
    return ill - well


def risk_loss(logits: Tensor, targets: Tensor, weights: Tensor) -> Tensor:
    """Return the cross-entropy, averaged over the years, with the weights of `Censoring.targets`."""
    return binary_cross_entropy_with_logits(logits, targets, weights, reduction="none").mean(-1)
