"""What has changed in a breast since its aligned priors. Lengths are shares of the canvas's height."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, interpolate

_SKIN, _DETAIL, _BACKGROUND = 1 / 80, 1 / 45, 1 / 8
_WORKING_ROWS = 128


def _blur(images: Tensor, width: float) -> Tensor:
    def matrix(size: int) -> Tensor:
        places = torch.arange(size, device=images.device) / (width * images.shape[-2])
        squared = (places - places[:, None]) ** 2
        weights = torch.exp(-0.5 * squared.clamp(max=40))  # Subnormal numbers are slow.
        return weights / (2 * weights[0].sum() - 1)

    return matrix(images.shape[-2]) @ images @ matrix(images.shape[-1])


def _smooth(values: Tensor, known: Tensor, width: float, least: float = 0.9) -> Tensor:
    """Average over the ``known`` pixels. The result fades where under ``least`` of those nearby are."""
    return _blur(values * known, width) / _blur(known.float(), width).clamp(min=least) * known


def _brightening(current: Tensor, aligned: Tensor) -> tuple[Tensor, Tensor]:
    """Return how much brighter each place is now, and where that is known, on a grid of at most 128 rows.

    Both are ``(N, H, W)`` canvases. What exposure and processing explain is taken off: a line through the
    grey values, and a slow drift.
    """
    rows = min(_WORKING_ROWS, current.shape[1])
    both = torch.stack([current, aligned, (current > 0) & (aligned > 0)], 1).float()
    now, then, cover = adaptive_avg_pool2d(
        both, (rows, max(1, both.shape[3] * rows // both.shape[2]))
    ).unbind(1)
    known = _blur(cover, _SKIN) > 0.975

    def mean(values: Tensor, weights: Tensor) -> Tensor:
        return (values * weights).sum((1, 2), keepdim=True) / (weights.sum((1, 2), keepdim=True) + 1e-9)

    weights = known.float()
    for _ in range(3):  # The change itself must not tilt the line.
        grey, gain = (part - mean(part, weights) for part in (now + then, now - then))
        left = gain - grey * mean(grey * gain, weights) / (mean(grey**2, weights) + 1e-12)
        weights = known / (1 + (left / (2.5 * mean(left.abs(), weights) + 1e-9)) ** 2) ** 2
    local = left - _smooth(left, known, _BACKGROUND, 1e-3)
    return local * known / (mean(now, known) + 1e-9), known


def change_map(current: Tensor, priors: Tensor, gap_years: Sequence[float]) -> Tensor:
    """Return how much brighter each place has become since the earliest prior, on the trend through all.

    The unit is the breast's mean brightness. It is 0 near the skin, and where no prior shows the tissue.

    Args:
        current: An ``(H, W)`` canvas, zero outside the breast. The result has its shape.
        priors: ``(N, H, W)``, aligned to it.
    """
    if priors.shape != (len(gap_years), *current.shape) or not len(priors) or min(gap_years) <= 0:
        raise ValueError(f"need a positive gap for each of {priors.shape} priors like {current.shape}")
    gained, known = _brightening(current.expand_as(priors), priors)
    ago = priors.new_tensor(gap_years)[:, None, None] * known
    middle = ago.sum(0) / (1 + known.sum(0))  # The current image counts too, with no gain at no gap.
    spread = (ago**2).sum(0) - middle * ago.sum(0)
    trend = ((ago - middle) * gained).sum(0) / spread.clamp(min=1e-9) * ago.amax(0)
    return interpolate(_smooth(trend, known.any(0), _DETAIL)[None, None], current.shape, mode="bilinear")[
        0, 0
    ]
