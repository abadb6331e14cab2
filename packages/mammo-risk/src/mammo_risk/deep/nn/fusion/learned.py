"""Learned fusion of an exam's views and priors, and the difference between its breasts."""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from mammo_kernels.spatial import affine_warp
from mammo_register import match_outlines
from mammo_risk.deep.nn.views import Views

_MOMENTUM, _OUTLIER = 0.02, 5
_WINDOW = 1 / 4  # Of the map's height. Finer detail differs between any two breasts.


def tissue_mean(maps: Tensor, tissue: Tensor) -> Tensor:
    return (maps * tissue).sum((2, 3)) / tissue.sum((2, 3)).clamp(min=1e-3)


class _Standardiser(nn.Module):
    """Uses running statistics in training too, since a batch holds only a few women."""

    mean: Tensor
    square: Tensor
    batches: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        for name, size in (("mean", width), ("square", width), ("batches", 1)):
            self.register_buffer(name, torch.zeros(size))

    def forward(self, features: Tensor, present: Tensor) -> Tensor:
        if self.training:
            with torch.no_grad():
                self.batches += present.any()
                step = present.any() * (1 / self.batches.clamp(min=1)).clamp(min=_MOMENTUM)
                shares = (present / present.sum().clamp(min=1))[:, None]
                self.mean.lerp_((shares * features).sum(0), step)
                self.square.lerp_((shares * (features - self.mean) ** 2).sum(0), step)
        standard = (features - self.mean) * (self.square + 1e-6).rsqrt()
        return standard.clamp(-_OUTLIER, _OUTLIER) * present[:, None]


class Fusion(nn.Module):
    """Pools one kind of evidence over a sample's pairs, by attention that each feature learns for itself.

    That may be a mean, a maximum, or a preference for a view or a time gap. It ignores the pairs' order.
    A sample without this evidence gets 0, as a typical one does.
    """

    def __init__(self, width: int, context: int, sharpness: float) -> None:
        super().__init__()
        self.pairs, self.samples = _Standardiser(width), _Standardiser(width)
        self.sharpness = nn.Parameter(torch.full((width,), sharpness))
        self.context = nn.Parameter(torch.zeros(context, width))

    def forward(self, features: Tensor, context: Tensor, members: Tensor) -> Tensor:
        """Turn ``(N, C)`` into ``(samples, C)``. Each pair is a member of one sample at most."""
        with torch.autocast(features.device.type, enabled=False):
            tokens = self.pairs(features.float(), members.any(0)) + context @ self.context
            weights, shares = (self.sharpness * tokens).clamp(-30, 30).exp(), members.float()
            pooled = shares @ (weights * tokens) / (shares @ weights + ~members.any(1, keepdim=True))
            return self.samples(pooled, members.any(1)) * len(self.sharpness) ** -0.5


def left_right(maps: Tensor, tissue: Tensor, views: Views) -> tuple[Tensor, Tensor]:
    """Return how each image differs from that view of the other breast, and which samples have the two.

    Canvases are mirrored already. The first half of the ``(N, 2C)`` features is the difference of the whole
    breasts, taken over both views, and the second the greatest local one. Swapping sides changes neither.
    """
    assert views.right is not None and views.oblique is not None
    owner = views.members.int().argmax(0)
    place = 4 * owner + 2 * views.oblique + views.right
    rows = torch.full((4 * len(views.members),), -1, device=maps.device)
    rows[place[views.first]] = views.first.nonzero()[:, 0]
    members = views.members & views.first & (rows[place ^ 1] >= 0)
    own = members.any(0).nonzero()[:, 0]
    other = rows[place[own] ^ 1]
    matrix = match_outlines(tissue[own, 0], tissue[other, 0])
    both = tissue[own] * affine_warp(tissue[other], matrix, padding="border")
    difference = maps[own] - affine_warp(maps[other], matrix, padding="border")

    reach = round(_WINDOW * maps.shape[2] / 2)
    window = [min(2 * reach + 1, size) for size in maps.shape[2:]]
    local = avg_pool2d(difference * both, window, max(1, reach // 2)).abs().amax((2, 3))
    left_minus_right = tissue_mean(difference, both) * (1 - 2 * views.right[own, None].float())
    whole = (members[:, own, None] * left_minus_right).sum(1) / members.sum(1, keepdim=True).clamp(min=1)
    features = torch.cat([whole[owner[own]].abs(), local], 1)
    return features.new_zeros(len(maps), features.shape[1]).index_put((own,), features), members
