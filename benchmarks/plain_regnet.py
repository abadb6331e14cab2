"""MammoRegNet and its loss in plain eager PyTorch: the baseline for speed, and the tests' oracle.

Its weights have the names that a model folder stores.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample, interpolate, pad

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


def conv_block(channels: int, width: int) -> nn.Sequential:
    layers = [
        (nn.Conv2d(c, width, 3, padding=1), nn.LeakyReLU(0.2), nn.InstanceNorm2d(width))
        for c in (channels, width)
    ]
    return nn.Sequential(*layers[0], *layers[1])


def grid_of(change: Tensor, like: Tensor) -> Tensor:
    theta = (change + torch.eye(2, 3, device=change.device)).flip(1)[..., [1, 0, 2]]
    return affine_grid(theta, list(like.shape), align_corners=False)


def in_pixels(grid: Tensor) -> Tensor:
    return grid.flip(3).permute(0, 3, 1, 2) * grid.new_tensor(grid.shape[1:3]).view(2, 1, 1) / 2


def warp(images: Tensor, field: Tensor) -> Tensor:
    with torch.autocast(images.device.type, enabled=False):
        shift = (2 * field / field.new_tensor(field.shape[2:]).view(2, 1, 1)).flip(1).permute(0, 2, 3, 1)
        grid = grid_of(field.new_zeros(len(field), 2, 3), field) + shift
        return grid_sample(images.to(field.dtype), grid, align_corners=False)


class Refinement(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        width = 2 * channels
        self.expand, self.norm = nn.ConvTranspose2d(2 * width, width, 2, stride=2), nn.LayerNorm(width)
        self.process = (conv_block if channels == 8 else SwinStage)(2 * width, width)
        self.head = nn.Conv2d(width, 2, 3, padding=1)


class PlainRegNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(conv_block(*step) for step in pairwise((1, 8, 16, 32, 64, 128)))
        self.coarsest = SwinStage(256, 256)
        first, last = nn.Linear(256, 128, bias=False), nn.Linear(128, 6, bias=False)
        self.affine_head = nn.Sequential(first, nn.ReLU(), last, nn.Tanh())
        self.refinements = nn.ModuleList(map(Refinement, (64, 32, 16, 8)))

    def forward(self, fixed: Tensor, moving: Tensor) -> tuple[Tensor, Tensor]:
        """Return the affine and the final field."""
        pyramid = [self.encoder[0](torch.cat([fixed, moving]))]
        for block in self.encoder[1:]:
            pyramid.append(block(avg_pool2d(pyramid[-1], 2)))
        decoded = self.coarsest(torch.cat(pyramid.pop().chunk(2), 1))
        change = self.affine_head(decoded.mean((2, 3))).to(fixed.dtype).view(-1, 2, 3)
        deformation = fixed.new_zeros(len(fixed), 2, *decoded.shape[2:])
        for step in self.refinements:
            here, there = pyramid.pop().chunk(2)
            with torch.autocast(fixed.device.type, enabled=False):
                affine = in_pixels(grid_of(change, here) - grid_of(0 * change, here))
            deformation = 2 * interpolate(deformation, scale_factor=2, mode="bilinear")
            expanded = step.norm(step.expand(decoded).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            decoded = step.process(torch.cat([here, expanded, warp(there, affine + deformation)], 1))
            deformation = deformation + step.head(decoded)
        return affine, affine + deformation


def plain_regulariser(field: Tensor) -> Tensor:
    down, right = field.diff(dim=2), field.diff(dim=3)
    smoothness = (down.square().mean((1, 2, 3)) + right.square().mean((1, 2, 3))) / 2
    down, right = down[..., :-1], right[..., :-1, :]
    negated = right[:, 0] * down[:, 1] - (1 + down[:, 0]) * (1 + right[:, 1])
    return smoothness + 1e-5 * negated.relu().sum((1, 2))


def plain_loss(network: PlainRegNet, fixed: Tensor, moving: Tensor) -> Tensor:
    def mismatch(field: Tensor) -> Tensor:
        a, b = (x - x.mean((1, 2, 3), keepdim=True) for x in (fixed, warp(moving, field)))
        return 1 - torch.cosine_similarity(a.flatten(1), b.flatten(1))

    affine, final = network(fixed, moving)
    return mismatch(affine) + mismatch(final) + plain_regulariser(final)
