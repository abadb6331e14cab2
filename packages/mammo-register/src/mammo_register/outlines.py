"""Aligning one breast to the other. They share no texture, so only their outlines count."""

import torch
from torch import Tensor


def _frame(breasts: Tensor) -> Tensor:
    """Return ``(B, 3, 3)`` maps from a breast of unit height and depth, with no droop, to each of these."""
    (_, height, width), device = breasts.shape, breasts.device
    share = (breasts + 1e-6) / (breasts + 1e-6).sum((1, 2), keepdim=True)
    y, x = torch.arange(height, device=device)[:, None], torch.arange(width, device=device) + 0.5

    def mean(values: Tensor) -> Tensor:
        return (share * values).sum((1, 2), keepdim=True)

    centre, depth = mean(y), mean(x)
    droop = mean((y - centre) * (x - depth)) / (mean((x - depth) ** 2) + 1 / 12)
    tall = (mean((y - centre - droop * (x - depth)) ** 2) + 1 / 12).sqrt()
    zero = torch.zeros_like(tall)
    rows = [tall, droop * depth, centre - droop * depth], [zero, depth, zero - 0.5], [zero, zero, zero + 1]
    return torch.cat([torch.cat(row, 2) for row in rows], 1)


def match_outlines(fixed: Tensor, moving: Tensor) -> Tensor:
    """Return the ``(B, 2, 3)`` matrices for `affine_warp` that lay one breast over another.

    Both are ``(B, H, W)`` shares of tissue with the chest wall at the left, where it stays. The map matches
    their depth, height, position and droop.
    """
    with torch.autocast(fixed.device.type, enabled=False):
        return torch.linalg.solve(_frame(fixed.float()), _frame(moving.float()), left=False)[:, :2]
