"""Plain PyTorch. It defines the answers, and serves devices that have no compiled back end.

Nothing is checked here. A displacement is in pixels, with channel 0 along rows. `Rule` describes ``where``.
"""

import torch
from torch import Tensor

from mammo_kernels.spatial.rule import FAR_OUTSIDE, HEAD_WIDTH, ZONE_PENALTY, Rule, Weights


def affine_shifts(change: Tensor, rows: int, columns: int) -> Tensor:
    """Return the ``(B, 2, rows, columns)`` products of ``(B, 2, 1, 3)`` with (row, column, 1).

    ``change`` is a `matrix_change`, so the result is a displacement.
    """
    row = torch.arange(rows, device=change.device, dtype=change.dtype)
    column = torch.arange(columns, device=change.device, dtype=change.dtype)
    per_row, per_column, shift = change.split(1, dim=3)
    return per_column * column + (per_row * row[:, None] + shift)


def _shifts(where: Tensor, rows: int, columns: int, rule: Rule) -> tuple[Tensor, Tensor]:
    """Return each sample's shift in pixels down and across, both ``(B, 1, rows, columns)``."""
    if rule.affine:
        down, across = affine_shifts(where, rows, columns).split(1, dim=1)
        return down, across
    if rule.swapped:
        where = where.flip(1)
    down, across = where.split(1, dim=1)
    return down * rule.row_scale + rule.row_offset, across * rule.column_scale + rule.column_offset


def _lower_neighbour(base: Tensor, shift: Tensor, size: int, rule: Rule) -> tuple[Tensor, Tensor]:
    """Return the pixel at or before ``base + shift``, and the fraction of the way to the next.

    This is along one axis, of ``size`` pixels. ``base`` is integers. It broadcasts against ``shift``, whose
    shape both results have. The pixel is int64, and may lie outside the image unless ``rule.border``. With
    ``rule.nearest`` it is the nearest one, and the fraction is 0.
    """
    shift = torch.where(shift > -FAR_OUTSIDE, shift.clamp(max=FAR_OUTSIDE), -FAR_OUTSIDE)  # NaN too.
    # Splitting before the base is added keeps the fraction exact far from the origin.
    whole = shift.detach().floor()
    low = base + whole.long()
    fraction = shift - whole
    if rule.nearest:
        rounds_up = torch.where(fraction == 0.5, low % 2 == 1, fraction > 0.5)
        low = low + rounds_up
        fraction = fraction * 0  # Still in the graph, so its gradient is zero and not missing.
    if rule.border:
        is_held = (low < 0) | (low >= size - 1) | ((low == 0) & (fraction == 0))
        low = low.clamp(0, size - 1)
        fraction = torch.where(is_held, 0, fraction)
    return low, fraction


def sample(images: Tensor, where: Tensor, rows: int, columns: int, rule: Rule) -> Tensor:
    """Return ``(B, C, rows, columns)`` samples of ``(B, C, H, W)`` images, as the `Rule` says.

    They are computed in the dtype of ``where``, and returned in that of ``images``.
    """
    batch, channels, height, width = images.shape
    down, across = _shifts(where, rows, columns, rule)
    if rule.relative:
        base_row = torch.arange(rows, device=where.device)[:, None]
        base_column = torch.arange(columns, device=where.device)
    else:
        base_row = base_column = torch.zeros((), dtype=torch.int64, device=where.device)
    top, row_fraction = _lower_neighbour(base_row, down, height, rule)
    left, column_fraction = _lower_neighbour(base_column, across, width, rule)
    pixels = images.to(where.dtype).flatten(2)

    def at(row: Tensor, column: Tensor) -> Tensor:
        """Return every channel at ``(B, 1, rows, columns)`` whole positions; zero outside the image."""
        index = row.clamp(0, height - 1) * width + column.clamp(0, width - 1)
        values = pixels.gather(2, index.flatten(2).expand(-1, channels, -1))
        inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
        return torch.where(inside, values.view(batch, channels, rows, columns), 0)

    if rule.nearest:  # The fractions are 0, and give the zero gradient.
        return (at(top, left) + row_fraction + column_fraction).to(images.dtype)
    upper = at(top, left).lerp(at(top, left + 1), column_fraction)
    lower = at(top + 1, left).lerp(at(top + 1, left + 1), column_fraction)
    return upper.lerp(lower, row_fraction).to(images.dtype)


def determinants(field: Tensor) -> Tensor:
    """Return det(I + ∇field), ``(B, H-1, W-1)``, of a ``(B, 2, H, W)`` displacement."""
    corner = field[..., :-1, :-1]
    down = field[..., 1:, :-1] - corner
    right = field[..., :-1, 1:] - corner
    return (1 + down[:, 0]) * (1 + right[:, 1]) - right[:, 0] * down[:, 1]


def penalty(field: Tensor, weights: Weights) -> Tensor:
    """Return the ``(B,)`` penalties of ``(B, 2, H, W)`` displacements, as `Weights` defines them."""
    cells = determinants(field)
    terms = [
        (weights.down, field.diff(dim=2).square()),
        (weights.right, field.diff(dim=3).square()),
        (weights.area, (-cells).relu()),
        (weights.folded, (cells <= 0).to(field.dtype)),
    ]
    return torch.stack([weight * term.flatten(1).sum(1) for weight, term in terms]).sum(0)


def attention(qkv: Tensor, bias: Tensor, zones: Tensor) -> Tensor:
    """Return what `window_attention` does, for inputs that it has checked."""
    by_head = qkv.unflatten(2, (3, len(bias), HEAD_WIDTH))
    queries, keys, values = by_head.permute(2, 0, 3, 1, 4)  # Each (windows, heads, tokens, HEAD_WIDTH).
    are_apart = zones[:, None, :, None] != zones[:, None, None, :]
    scores = queries @ keys.mT * HEAD_WIDTH**-0.5 + bias - torch.where(are_apart, ZONE_PENALTY, 0)
    mixed = scores.softmax(3).to(qkv.dtype) @ values
    return mixed.transpose(1, 2).flatten(2)
