"""Shifted-window attention (Liu et al. 2021) on channels-last maps of any size."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

WINDOW = 5


def _windows(maps: Tensor) -> Tensor:
    """``(B, H, W, C)`` to ``(B, windows, WINDOW², C)``."""
    tiles = maps.unflatten(2, (-1, WINDOW)).unflatten(1, (-1, WINDOW)).transpose(2, 3)
    return tiles.reshape(len(maps), -1, WINDOW**2, maps.shape[-1])


def _seam_mask(rows: int, columns: int, shift: int, device: torch.device) -> Tensor:
    """Return ``(windows, 1, WINDOW², WINDOW²)``: −100 between positions that only a cyclic shift joins."""
    low, right = (torch.arange(size, device=device) >= size - shift for size in (rows, columns))
    zones = _windows((2 * low[:, None] + right)[None, :, :, None])[0]
    return -100.0 * (zones != zones.mT)[:, None]


class SwinBlock(nn.Module):
    offsets: Tensor

    def __init__(self, width: int, heads: int, shift: int) -> None:
        super().__init__()
        self.heads, self.shift = heads, shift
        self.norm = nn.LayerNorm(width)
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)
        )
        span = 2 * WINDOW - 1
        self.position_bias = nn.Parameter(nn.init.trunc_normal_(torch.empty(heads, span**2), std=0.02))
        places = (torch.arange(WINDOW)[:, None] * span + torch.arange(WINDOW)).flatten()
        self.register_buffer("offsets", places[:, None] - places + span**2 // 2, persistent=False)

    def _attend(self, maps: Tensor) -> Tensor:
        batch, rows, columns, width = maps.shape
        bias = self.position_bias[:, self.offsets]
        if self.shift:
            maps = maps.roll((-self.shift, -self.shift), (1, 2))
            bias = bias + _seam_mask(rows, columns, self.shift, maps.device)
        queries, keys, values = (
            self.qkv(_windows(maps)).unflatten(3, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5)
        )
        scores = (queries * queries.shape[-1] ** -0.5) @ keys.mT
        mixed = (scores + bias.to(scores.dtype)).softmax(-1) @ values
        tiles = mixed.transpose(2, 3).reshape(batch, rows // WINDOW, columns // WINDOW, WINDOW, WINDOW, width)
        maps = tiles.transpose(2, 3).reshape(batch, rows, columns, width)
        return maps.roll((self.shift, self.shift), (1, 2)) if self.shift else maps

    def forward(self, maps: Tensor) -> Tensor:
        _, rows, columns, _ = maps.shape
        padded = pad(self.norm(maps), (0, 0, 0, -columns % WINDOW, 0, -rows % WINDOW))
        maps = maps + self.project(self._attend(padded)[:, :rows, :columns])
        return maps + self.mlp(maps)


class SwinStage(nn.Module):
    """A 1×1 convolution and four blocks, from ``(B, channels, H, W)`` to ``(B, width, H, W)``."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, width, 1)
        self.blocks = nn.Sequential(*(SwinBlock(width, width // 16, shift) for shift in (0, 2, 0, 2)))

    def forward(self, maps: Tensor) -> Tensor:
        return self.blocks(self.narrow(maps).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
