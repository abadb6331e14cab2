"""Shifted-window attention (Liu et al. 2021) on maps of any size."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.utils.checkpoint import checkpoint

from mammo_kernels.spatial import window_attention
from mammo_register.regnet.windows import SHIFTS, WINDOW, Windows, padding, plan_windows, reorder

_HEAD_WIDTH = 16
_MLP_EXPANSION = 4
_OFFSETS_PER_AXIS = 2 * WINDOW - 1  # From one token of a window to another.

# A block works through its windows in pieces of about this many values, which on a CPU fit the cache.
_CPU_PIECE_VALUES = 1 << 18
_GPU_PIECE_VALUES = 1 << 25
_WIDEST_COUNTED = 64  # Wider tokens do not make a piece any shorter.
_RECOMPUTE_FROM = 1 << 20  # With more values than this, a block saves memory by computing its MLP twice.


def _offset_numbers() -> Tensor:
    """Return ``(WINDOW², WINDOW²)``: for two tokens of a window, the number of the offset between them.

    It indexes the last axis of a block's ``position_bias``. Tokens are counted row by row.
    """
    steps = torch.arange(WINDOW)
    places = (steps[:, None] * _OFFSETS_PER_AXIS + steps).flatten()
    no_offset = _OFFSETS_PER_AXIS**2 // 2
    return places[:, None] - places + no_offset


def _windows_per_piece(width: int, device: torch.device) -> int:
    """Return how many windows of tokens with ``width`` channels a block takes at a time."""
    values = _CPU_PIECE_VALUES if device.type == "cpu" else _GPU_PIECE_VALUES
    return values // (WINDOW**2 * min(width, _WIDEST_COUNTED))


class SwinBlock(nn.Module):
    """Attention within each window, then an MLP on each token. ``width`` is a multiple of 16 channels."""

    offsets: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width)
        self.project = nn.Linear(width, width)
        hidden = _MLP_EXPANSION * width
        self.mlp = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width)
        )
        heads = width // _HEAD_WIDTH
        self.position_bias = nn.Parameter(torch.empty(heads, _OFFSETS_PER_AXIS**2))
        nn.init.trunc_normal_(self.position_bias, std=0.02)
        self.register_buffer("offsets", _offset_numbers(), persistent=False)

    def _attention(self, tokens: Tensor, bias: Tensor, real: Tensor, zones: Tensor) -> Tensor:
        """Return what attention adds to ``(windows, WINDOW², width)`` tokens.

        ``bias`` is ``(heads, WINDOW², WINDOW²)``. ``real`` and ``zones`` are as in `Windows`.
        """
        qkv = self.qkv(self.norm(tokens) * real)
        return self.project(window_attention(qkv, bias, zones))

    def _feed_forward(self, tokens: Tensor, recompute: bool) -> Tensor:
        """Return what the MLP adds to ``(..., width)`` tokens. ``recompute`` trades time for memory."""
        if recompute:
            # The wide layer is over half of a block's memory, and a ninth of its work to compute again.
            return checkpoint(self.mlp, tokens, use_reentrant=False, preserve_rng_state=False)
        return self.mlp(tokens)

    def forward(self, tokens: Tensor, windows: Windows) -> Tensor:
        """Take ``(N, width)`` tokens in the order of the block before, and return them in this one's."""
        width = tokens.shape[1]
        bias = self.position_bias[:, self.offsets]
        tokens = reorder(tokens, windows.order).view(-1, WINDOW**2, width)
        recompute = torch.is_grad_enabled() and tokens.numel() > _RECOMPUTE_FROM

        size = _windows_per_piece(width, tokens.device)
        pieces = zip(tokens.split(size), windows.real.split(size), windows.zones.split(size), strict=True)
        results = []
        for piece, real, zones in pieces:
            piece = piece + self._attention(piece, bias, real, zones)
            piece = piece + self._feed_forward(piece, recompute)
            results.append(piece)
        return torch.cat(results).view(-1, width)


class SwinStage(nn.Module):
    """A 1×1 convolution from ``channels`` to ``width`` channels, and four blocks."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(channels, width, 1)
        self.blocks = nn.ModuleList(SwinBlock(width) for _ in SHIFTS)

    def forward(self, maps: Tensor) -> Tensor:
        """Turn ``(B, channels, H, W)`` maps into channels-last ``(B, width, H, W)`` ones."""
        batch, _, rows, columns = maps.shape
        plan = plan_windows(batch, rows, columns, maps.device)
        maps = self.narrow(maps).permute(0, 2, 3, 1)
        maps = pad(maps, (0, 0, 0, padding(columns), 0, padding(rows)))

        tokens = maps.flatten(0, 2)
        for block, windows in zip(self.blocks, plan.blocks, strict=True):
            tokens = block(tokens, windows)

        maps = reorder(tokens, plan.restore).view(maps.shape)
        return maps[:, :rows, :columns].contiguous().permute(0, 3, 1, 2)
