"""Plain PyTorch. It defines the answers, and serves devices that have no compiled back end."""

import torch
from torch import Tensor

from mammo_kernels.spatial.rule import FAR_OUTSIDE, HEAD_WIDTH, Rule, Weights


def affine_shifts(change: Tensor, rows: int, columns: int) -> Tensor:
    """Return the ``(B, 2, rows, columns)`` products of ``(B, 2, 1, 3)`` with (row, column, 1)."""
    row, column = (torch.arange(size, device=change.device, dtype=change.dtype) for size in (rows, columns))
    by_row, by_column, shift = change.split(1, dim=3)
    return by_column * column + (by_row * row[:, None] + shift)


def _neighbours(base: Tensor | int, shift: Tensor, size: int, rule: Rule) -> tuple[Tensor, Tensor]:
    """Return the lower neighbour along one axis, and the fraction of the way to the upper one."""
    shift = torch.where(shift > -FAR_OUTSIDE, shift.clamp(max=FAR_OUTSIDE), -FAR_OUTSIDE)  # NaN too.
    # Splitting before the base is added keeps the fraction exact far from the origin.
    whole = shift.detach().floor()
    low, fraction = base + whole.long(), shift - whole
    if rule.nearest:
        low, fraction = low + torch.where(fraction == 0.5, low % 2 == 1, fraction > 0.5), fraction * 0
    if rule.border:
        held = (low < 0) | (low >= size - 1) | ((low == 0) & (fraction == 0))
        low, fraction = low.clamp(0, size - 1), torch.where(held, 0, fraction)
    return low, fraction


def sample(images: Tensor, where: Tensor, rows: int, columns: int, rule: Rule) -> Tensor:
    batch, channels, height, width = images.shape
    if rule.affine:
        down, across = affine_shifts(where, rows, columns).split(1, dim=1)
    else:
        down, across = (where.flip(1) if rule.swapped else where).split(1, dim=1)
        down, across = (
            down * rule.row_scale + rule.row_offset,
            across * rule.column_scale + rule.column_offset,
        )
    row, column = (torch.arange(size, device=where.device) * rule.relative for size in (rows, columns))
    (y, fy), (x, fx) = _neighbours(row[:, None], down, height, rule), _neighbours(column, across, width, rule)
    pixels = images.to(where.dtype).flatten(2)

    def at(y: Tensor, x: Tensor) -> Tensor:
        index = (y.clamp(0, height - 1) * width + x.clamp(0, width - 1)).flatten(2).expand(-1, channels, -1)
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        return torch.where(inside, pixels.gather(2, index).view(batch, channels, rows, columns), 0)

    if rule.nearest:
        return (at(y, x) + fy + fx).to(images.dtype)  # The fractions are 0, and give the zero gradient.
    upper, lower = (at(line, x).lerp(at(line, x + 1), fx) for line in (y, y + 1))
    return upper.lerp(lower, fy).to(images.dtype)


def determinants(field: Tensor) -> Tensor:
    corner = field[..., :-1, :-1]
    down, right = field[..., 1:, :-1] - corner, field[..., :-1, 1:] - corner
    return (1 + down[:, 0]) * (1 + right[:, 1]) - right[:, 0] * down[:, 1]


def penalty(field: Tensor, weights: Weights) -> Tensor:
    cells = determinants(field)
    terms = (
        field.diff(dim=2).square(),
        field.diff(dim=3).square(),
        (-cells).relu(),
        (cells <= 0).to(field.dtype),
    )
    return torch.stack([w * term.flatten(1).sum(1) for w, term in zip(weights, terms, strict=True)]).sum(0)


def attention(qkv: Tensor, bias: Tensor, zones: Tensor) -> Tensor:
    queries, keys, values = qkv.unflatten(2, (3, len(bias), HEAD_WIDTH)).permute(2, 0, 3, 1, 4)
    apart = (zones[:, :, None] != zones[:, None, :])[:, None]
    scores = queries @ keys.mT * HEAD_WIDTH**-0.5 + bias - 100 * apart
    return (scores.softmax(3).to(qkv.dtype) @ values).transpose(1, 2).flatten(2)
