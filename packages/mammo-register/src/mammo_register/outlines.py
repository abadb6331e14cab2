"""Aligning one breast to the other. They share no texture, so only their outlines count."""

import torch
from torch import Tensor

_LEAST_TISSUE = 1e-6  # An empty image counts as evenly filled.
_PIXEL_VARIANCE = 1 / 12  # Of a point anywhere within one pixel.


def _from_unit_breast(breasts: Tensor) -> Tensor:
    """Return ``(B, 3, 3)`` maps from a breast of unit height and depth, with no droop, to each of these.

    They act on (row, column, 1), and give pixels.

    Args:
        breasts: ``(B, H, W)`` shares of tissue, with the chest wall at the left.
    """
    _, rows, columns = breasts.shape
    weights = (breasts + _LEAST_TISSUE) / (breasts + _LEAST_TISSUE).sum((1, 2), keepdim=True)
    row = torch.arange(rows, device=breasts.device)[:, None]
    from_wall = torch.arange(columns, device=breasts.device) + 0.5

    def mean(values: Tensor) -> Tensor:
        """Return the ``(B, 1, 1)`` mean over each breast's tissue, of what broadcasts to ``(B, H, W)``."""
        return (weights * values).sum((1, 2), keepdim=True)

    centre = mean(row)
    depth = mean(from_wall)
    # The droop is the slope of a line fitted through the tissue, and the height is the spread about it.
    covariance = mean((row - centre) * (from_wall - depth))
    droop = covariance / (mean((from_wall - depth) ** 2) + _PIXEL_VARIANCE)
    off_line = row - centre - droop * (from_wall - depth)
    height = (mean(off_line**2) + _PIXEL_VARIANCE).sqrt()

    zero = torch.zeros_like(height)
    matrix = [
        [height, droop * depth, centre - droop * depth],
        [zero, depth, zero - 0.5],
        [zero, zero, zero + 1],
    ]
    return torch.cat([torch.cat(entries, 2) for entries in matrix], 1)


def match_outlines(fixed: Tensor, moving: Tensor) -> Tensor:
    """Return the affine maps that lay one breast over another, by depth, height, position and droop.

    Args:
        fixed: ``(B, H, W)`` shares of tissue in 0..1. The chest wall is at the left, where it stays.
        moving: The same for the breasts that are to be moved.

    Returns:
        ``(B, 2, 3)`` matrices for `affine_warp`, from the pixels of ``fixed`` to those of ``moving``.
    """
    with torch.autocast(fixed.device.type, enabled=False):
        to_fixed = _from_unit_breast(fixed.float())
        to_moving = _from_unit_breast(moving.float())
        fixed_to_moving = torch.linalg.solve(to_fixed, to_moving, left=False)
    return fixed_to_moving[:, :2]
