"""Shifted-window attention (Liu et al. 2021) on maps of any size.

A map is padded once and then travels as a list of windows. One gather stands for each block's roll, partition
and their reverses, and a block works through the list in pieces that fit the cache.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from mammo_kernels.spatial import window_attention

WINDOW, SHIFTS = 5, (0, 2, 0, 2)
_PIECE_VALUES = {"cpu": 1 << 18}
_LARGE_PIECE, _RECOMPUTE_FROM = 1 << 25, 1 << 20


class _Order(NamedTuple):
    """For a block's ``(windows, WINDOW²)`` tokens: where each was before, and the reverse."""

    source: Tensor
    target: Tensor


class _Windows(NamedTuple):
    """``real`` is false for padding. Tokens of different ``zones`` meet only by the cyclic shift."""

    order: _Order
    real: Tensor
    zones: Tensor


class _Reorder(torch.autograd.Function):
    """A gather whose gradient is a gather too. Autograd's own would be a slow, unordered scatter."""

    @staticmethod
    def forward(ctx: Any, tokens: Tensor, order: _Order) -> Tensor:
        ctx.order = order
        return tokens.index_select(0, order.source)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return grad.index_select(0, ctx.order.target), None


@lru_cache(16)
@torch.inference_mode(False)  # The result is kept, and training may use it next.
def _plan(batch: int, rows: int, columns: int, device: torch.device) -> tuple[list[_Windows], _Order]:
    """Return each block's windows of a padded map, and the order that restores the map after the last."""
    height, width = rows + -rows % WINDOW, columns + -columns % WINDOW
    numbers = torch.arange(batch * height * width, device=device)
    plan, places = [], numbers
    for shift in SHIFTS:
        rolled = numbers.view(batch, height, width).roll((-shift, -shift), (1, 2))
        tokens = rolled.unfold(1, WINDOW, WINDOW).unfold(2, WINDOW, WINDOW).reshape(-1, WINDOW**2)
        row, column, source = tokens // width % height, tokens % width, places[tokens.flatten()]
        real, zones = (row < rows) & (column < columns), 2 * (row < shift) + (column < shift)
        plan.append(_Windows(_Order(source, source.argsort()), real[..., None], zones.int()))
        places = tokens.flatten().argsort()
    return plan, _Order(places, tokens.flatten())


class SwinBlock(nn.Module):
    offsets: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        span = 2 * WINDOW - 1
        self.position_bias = nn.Parameter(nn.init.trunc_normal_(torch.empty(width // 16, span**2), std=0.02))
        places = (torch.arange(WINDOW)[:, None] * span + torch.arange(WINDOW)).flatten()
        self.register_buffer("offsets", places[:, None] - places + span**2 // 2, persistent=False)

    def _piece(self, tokens: Tensor, bias: Tensor, real: Tensor, zones: Tensor, recompute: bool) -> Tensor:
        tokens = tokens + self.project(window_attention(self.qkv(self.norm(tokens) * real), bias, zones))
        if not recompute:
            return tokens + self.mlp(tokens)
        # The wide layer is over half of a block's memory, and a ninth of its work to compute again.
        return tokens + checkpoint(self.mlp, tokens, use_reentrant=False, preserve_rng_state=False)

    def forward(self, tokens: Tensor, windows: _Windows) -> Tensor:
        """Take ``(N, width)`` tokens in the last block's order, and return them in this one's."""
        width, bias = tokens.shape[1], self.position_bias[:, self.offsets]
        tokens = _Reorder.apply(tokens, windows.order).view(-1, WINDOW**2, width)
        size = _PIECE_VALUES.get(tokens.device.type, _LARGE_PIECE) // (WINDOW**2 * min(width, 64))
        recompute = torch.is_grad_enabled() and tokens.numel() > _RECOMPUTE_FROM
        pieces = zip(*(part.split(size) for part in (tokens, windows.real, windows.zones)), strict=True)
        return torch.cat(
            [self._piece(some, bias, real, zones, recompute) for some, real, zones in pieces]
        ).view(-1, width)


class SwinStage(nn.Module):
    """A 1×1 convolution and four blocks, from ``(B, channels, H, W)`` to ``(B, width, H, W)``."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, width, 1)
        self.blocks = nn.ModuleList(SwinBlock(width) for _ in SHIFTS)

    def forward(self, maps: Tensor) -> Tensor:
        batch, _, rows, columns = maps.shape
        padded = pad(self.narrow(maps).permute(0, 2, 3, 1), (0, 0, 0, -columns % WINDOW, 0, -rows % WINDOW))
        (plan, restore), tokens = _plan(batch, rows, columns, maps.device), padded.flatten(0, 2)
        for block, windows in zip(self.blocks, plan, strict=True):
            tokens = block(tokens, windows)
        maps = _Reorder.apply(tokens, restore).view(padded.shape)[:, :rows, :columns]
        return maps.contiguous().permute(0, 3, 1, 2)
