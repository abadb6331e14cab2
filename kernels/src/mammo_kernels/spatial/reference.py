"""Plain PyTorch. It defines the answers, and serves devices that have no compiled back end."""

import torch
from torch import Tensor


def _neighbours(shift: Tensor, position: Tensor, size: int) -> list[tuple[Tensor, Tensor]]:
    """Return the index and weight of both neighbours along one axis; outside, the weight is 0."""
    shift = torch.where(shift.abs() < size + 1, shift, -1.0 - size)
    # Splitting before the position is added keeps the fraction exact far from the origin.
    whole = shift.detach().floor()
    fraction, low = shift - whole, position + whole.long()
    return [
        (index.clamp(0, size - 1), weight * ((index >= 0) & (index < size)))
        for index, weight in ((low, 1 - fraction), (low + 1, fraction))
    ]


def warp(images: Tensor, field: Tensor) -> Tensor:
    _, channels, height, width = images.shape
    rows = _neighbours(field[:, :1], torch.arange(height, device=field.device)[:, None], height)
    columns = _neighbours(field[:, 1:], torch.arange(width, device=field.device), width)
    warped = torch.zeros_like(images)
    for row, row_weight in rows:
        for column, column_weight in columns:
            index = (row * width + column).flatten(2).expand(-1, channels, -1)
            warped = warped + row_weight * column_weight * images.flatten(2).gather(2, index).view_as(images)
    return warped


def jacobian_determinant(field: Tensor) -> Tensor:
    corner = field[..., :-1, :-1]
    down, right = field[..., 1:, :-1] - corner, field[..., :-1, 1:] - corner
    return (1 + down[:, 0]) * (1 + right[:, 1]) - right[:, 0] * down[:, 1]
