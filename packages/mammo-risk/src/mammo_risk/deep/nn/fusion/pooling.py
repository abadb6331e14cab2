"""Pooling one kind of evidence over a sample's pairs, by attention that each feature learns for itself."""

import torch
from torch import Tensor, nn

_MOMENTUM = 0.02  # The least weight of a new batch in the running statistics.
_OUTLIER_SD = 5
_LARGEST_EXPONENT = 30  # Keeps the attention's weights finite.


class AttentionPool(nn.Module):
    """It can learn a mean, a maximum, or a preference for a view or a time gap. It ignores the pairs' order.

    Args:
        width: How many features a pair has.
        context_width: How many numbers describe its view and gap.
        sharpness: Where training starts. 0 is the mean, and more leans towards the maximum.
    """

    def __init__(self, width: int, context_width: int, sharpness: float = 0.0) -> None:
        super().__init__()
        self.width = width
        self.pairs = _Standardiser(width)
        self.samples = _Standardiser(width)
        self.sharpness = nn.Parameter(torch.full((width,), sharpness))
        self.context = nn.Parameter(torch.zeros(context_width, width))

    def forward(self, features: Tensor, context: Tensor, members: Tensor) -> Tensor:
        """Return ``(samples, width)``. A sample with no member gets 0, as a typical one does.

        Args:
            features: ``(N, width)``.
            context: ``(N, context_width)``.
            members: ``(samples, N)`` booleans. Each pair is a member of one sample at most.
        """
        with torch.autocast(features.device.type, enabled=False):
            has_members = members.any(1)
            membership = members.float()
            tokens = self.pairs(features.float(), members.any(0)) + context @ self.context
            weights = (self.sharpness * tokens).clamp(-_LARGEST_EXPONENT, _LARGEST_EXPONENT).exp()
            weighted_sums = membership @ (weights * tokens)
            total_weights = (membership @ weights).where(has_members[:, None], 1)
            pooled = weighted_sums / total_weights
            return self.samples(pooled, has_members) * self.width**-0.5


class _Standardiser(nn.Module):
    """Scales each of ``width`` features to a mean of 0 and an SD of 1.

    It uses running statistics in training too, since a batch holds only a few women.
    """

    mean: Tensor
    square: Tensor  # The variance.
    batches: Tensor  # How many have been counted.

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("square", torch.zeros(width))
        self.register_buffer("batches", torch.zeros(1))

    def forward(self, features: Tensor, present: Tensor) -> Tensor:
        """Standardise ``(N, width)`` features. Rows where the ``(N,)`` ``present`` is false become 0.

        Results are clipped to ±`_OUTLIER_SD`. In training, the statistics are updated first.
        """
        if self.training:
            self._update(features, present)
        standard = (features - self.mean) * (self.square + 1e-6).rsqrt()
        return standard.clamp(-_OUTLIER_SD, _OUTLIER_SD).where(present[:, None], 0)

    @torch.no_grad()
    def _update(self, features: Tensor, present: Tensor) -> None:
        """Move the statistics towards those of the rows that are present. Early batches weigh alike.

        The arguments are as for `forward`. If no row is present, nothing changes.
        """
        any_present = present.any()  # It stays a tensor, since an `if` would wait for the GPU.
        self.batches += any_present.float()
        step = (1 / self.batches.clamp(min=1)).clamp(min=_MOMENTUM).where(any_present, 0)
        shares = (present.float() / present.sum().clamp(min=1))[:, None]
        self.mean.lerp_((shares * features).sum(0), step)
        self.square.lerp_((shares * (features - self.mean) ** 2).sum(0), step)
