"""MammoRegNet's convolution block: twice a 3×3 convolution, a leaky ReLU and instance normalisation."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_

_NEGATIVE_SLOPE = 0.2
_EPSILON = 1e-5
_CPU_PIECE_VALUES = 1 << 18


def _as_lines(maps: Tensor) -> Tensor:
    """View channels-last ``(B, C, H, W)`` maps as ``(B, H, W * C)``. torch is slow on a short inner axis."""
    return maps.permute(0, 2, 3, 1).flatten(2)


def _pieces(lines: Tensor) -> tuple[Tensor, ...]:
    """Return views of ``(B, H, W * C)`` lines, a few rows at a time on a CPU and whole on a GPU.

    On a CPU, fresh memory for a whole map's temporary values costs more than computing them.
    """
    if not lines.is_cpu:
        return (lines,)
    batch, _, line_length = lines.shape
    rows = max(1, _CPU_PIECE_VALUES // (batch * line_length))
    return lines.split(rows, 1)


def _channel_means(sums: list[Tensor], maps: Tensor) -> Tensor:
    """Return ``(B, 1, W * C)``: the mean of each image and channel, repeated along a line.

    Args:
        sums: Each piece's ``(B, W * C)`` sum over its rows.
        maps: The ``(B, C, H, W)`` maps, for their shape and type.
    """
    batch, channels, rows, columns = maps.shape
    at_least_float32 = torch.promote_types(maps.dtype, torch.float32)
    by_channel = torch.cat(sums, 1).to(at_least_float32).view(batch, -1, channels)
    means = by_channel.sum(1, keepdim=True) / (rows * columns)
    return means.repeat(1, 1, columns).to(maps.dtype)


class _ActivateAndNormalise(torch.autograd.Function):
    """A leaky ReLU and then instance normalisation, of channels-last ``(B, C, H, W)`` maps.

    It overwrites its input, and keeps only the result, which the next layer keeps anyway.
    """

    @staticmethod
    def forward(ctx: Any, maps: Tensor) -> Tensor:
        """Return the normalised maps, in the memory of ``maps``."""
        maps = maps.detach()
        lines = _as_lines(maps)
        pieces = _pieces(lines)

        sums = []
        for piece in pieces:
            leaky_relu_(piece, _NEGATIVE_SLOPE)
            sums.append(piece.sum(1))
        mean = _channel_means(sums, maps)

        sums_of_squares = []
        for piece in pieces:
            piece.sub_(mean)
            sums_of_squares.append(piece.square().sum(1))
        variance = _channel_means(sums_of_squares, maps)

        scale = (variance + _EPSILON).rsqrt().to(maps.dtype)
        lines.mul_(scale)
        kink = -mean * scale  # What an input of zero became. Results below it were on the leaky side.
        ctx.save_for_backward(maps, kink, scale)
        return maps

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        """Return the gradient of the input, from that of the result. Both are ``(B, C, H, W)``."""
        normalised, kink, scale = ctx.saved_tensors
        input_grad = torch.empty_like(normalised)
        grad_pieces = _pieces(_as_lines(grad))
        result_pieces = _pieces(_as_lines(normalised))
        input_grad_pieces = _pieces(_as_lines(input_grad))

        grad_sums = []
        product_sums = []
        for upstream, result in zip(grad_pieces, result_pieces, strict=True):
            grad_sums.append(upstream.sum(1))
            product_sums.append((upstream * result).sum(1))
        mean_grad = _channel_means(grad_sums, normalised)
        mean_product = _channel_means(product_sums, normalised)

        for upstream, result, out in zip(grad_pieces, result_pieces, input_grad_pieces, strict=True):
            # (upstream - result * mean_product - mean_grad) * scale, with one temporary.
            activation_grad = torch.addcmul(upstream, result, mean_product, value=-1)
            activation_grad.sub_(mean_grad).mul_(scale)
            torch.ops.aten.leaky_relu_backward(
                activation_grad, result - kink, _NEGATIVE_SLOPE, self_is_result=False, grad_input=out
            )
        return input_grad


class ConvBlock(nn.ModuleDict):
    """Two convolutions, each activated and normalised, from ``channels`` to ``width`` channels."""

    def __init__(self, channels: int, width: int) -> None:
        first = nn.Conv2d(channels, width, 3, padding=1)
        second = nn.Conv2d(width, width, 3, padding=1)
        super().__init__({"0": first, "3": second})  # The keys are part of the stored weights' names.

    def forward(self, maps: Tensor) -> Tensor:
        """Turn ``(B, channels, H, W)`` maps into channels-last ``(B, width, H, W)`` ones."""
        for convolution in self.values():
            maps = convolution(maps).contiguous(memory_format=torch.channels_last)
            maps = _ActivateAndNormalise.apply(maps)
        return maps
