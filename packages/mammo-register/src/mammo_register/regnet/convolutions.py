"""MammoRegNet's convolution block: twice a 3×3 convolution, a leaky ReLU and instance normalisation."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

_SLOPE, _EPSILON = 0.2, 1e-5


def _lines(maps: Tensor) -> Tensor:
    """View channels-last maps as ``(B, H, W * C)``. torch is slow on an inner axis of only 8 channels."""
    return maps.permute(0, 2, 3, 1).flatten(2)


def _pieces(*lines: Tensor) -> Iterator[tuple[Tensor, ...]]:
    """On a CPU, fresh memory for a whole map's temporary values costs more than computing them."""
    rows = max(1, (1 << 18) // lines[0][:, 0].numel()) if lines[0].is_cpu else lines[0].shape[1]
    return zip(*(tensor.split(rows, 1) for tensor in lines), strict=True)


def _means(sums: list[Tensor], maps: Tensor) -> Tensor:
    """Turn the pieces' sums over rows into each image's and channel's mean, repeated along a line."""
    batch, channels, rows, columns = maps.shape
    total = torch.cat(sums, 1).to(torch.promote_types(maps.dtype, torch.float32)).view(batch, -1, channels)
    return (total.sum(1, keepdim=True) / (rows * columns)).repeat(1, 1, columns).to(maps.dtype)


class _ActivateAndNormalise(torch.autograd.Function):
    """Overwrites its channels-last input, and keeps only the result, which the next layer keeps anyway."""

    @staticmethod
    def forward(ctx: Any, maps: Tensor) -> Tensor:
        maps = maps.detach()
        lines = _lines(maps)
        mean = _means([leaky_relu_(piece, _SLOPE).sum(1) for (piece,) in _pieces(lines)], maps)
        variance = _means([piece.sub_(mean).square().sum(1) for (piece,) in _pieces(lines)], maps)
        scale = (variance + _EPSILON).rsqrt().to(maps.dtype)
        lines.mul_(scale)
        ctx.save_for_backward(maps, -mean * scale, scale)
        return maps

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        maps, kink, scale = ctx.saved_tensors
        by_maps = torch.empty_like(maps)
        pieces = list(_pieces(_lines(grad), _lines(maps), _lines(by_maps)))
        sums = [(g.sum(1), (g * y).sum(1)) for g, y, _ in pieces]
        mean, slope = (_means(list(parts), maps) for parts in zip(*sums, strict=True))
        for g, y, out in pieces:
            by_activated = torch.addcmul(g, y, slope, value=-1).sub_(mean).mul_(scale)
            torch.ops.aten.leaky_relu_backward(by_activated, y - kink, _SLOPE, False, grad_input=out)
        return by_maps


class ConvBlock(nn.ModuleDict):
    def __init__(self, channels: int, width: int) -> None:
        # The keys are part of the stored weights' names.
        super().__init__(
            {"0": nn.Conv2d(channels, width, 3, padding=1), "3": nn.Conv2d(width, width, 3, padding=1)}
        )

    def forward(self, maps: Tensor) -> Tensor:
        for convolution in self.values():
            maps = _ActivateAndNormalise.apply(
                convolution(maps).contiguous(memory_format=torch.channels_last)
            )
        return maps
