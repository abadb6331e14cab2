"""How a map's pixels, or tokens, are sorted into the windows that attention works in.

A map is padded once and then travels as a list of tokens. One gather stands for each block's roll, partition
and their reverses.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

WINDOW = 5  # The side of a window, in tokens.
SHIFTS = (0, 2, 0, 2)  # How far each block's windows are moved down and across.


class Order(NamedTuple):
    """A permutation of N tokens.

    Attributes:
        source: ``(N,)``: for each new position, where its token was.
        target: ``(N,)``: for each old position, where its token goes.
    """

    source: Tensor
    target: Tensor


class Windows(NamedTuple):
    """One block's windows.

    Attributes:
        order: From the order of the block before to this one's, which is window by window.
        real: ``(windows, WINDOW², 1)``: false for padding.
        zones: ``(windows, WINDOW²)`` integers. The shift wraps around, which puts tokens from opposite edges
            in one window. They get different zones, and do not attend to each other.
    """

    order: Order
    real: Tensor
    zones: Tensor


class Plan(NamedTuple):
    """The windows of each block in turn, and the order that restores the padded map after the last."""

    blocks: list[Windows]
    restore: Order


class _Reorder(torch.autograd.Function):
    """A gather whose gradient is a gather too. Autograd's own would be a slow, unordered scatter."""

    @staticmethod
    def forward(ctx: Any, tokens: Tensor, order: Order) -> Tensor:
        """Return ``(N, width)`` tokens in the new order."""
        ctx.order = order
        return tokens.index_select(0, order.source)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        """Return the ``(N, width)`` gradient in the old order. The order itself has none."""
        return grad.index_select(0, ctx.order.target), None


def reorder(tokens: Tensor, order: Order) -> Tensor:
    """Return ``(N, width)`` tokens in a new order. It is differentiable."""
    return _Reorder.apply(tokens, order)


def padding(size: int) -> int:
    """Return how many tokens must be added to a side of this size to fill its last window."""
    return -size % WINDOW


@lru_cache(16)
@torch.inference_mode(False)  # The result is kept, and training may use it next.
def plan_windows(batch: int, rows: int, columns: int, device: torch.device) -> Plan:
    """Return the plan for maps of this size before padding. Their tokens start image by image, row by row.

    The plan is cached, so do not modify it.
    """
    height = rows + padding(rows)
    width = columns + padding(columns)
    numbers = torch.arange(batch * height * width, device=device)  # A token's place in the padded maps.
    positions = numbers  # Where each of those tokens is in the list by now.
    blocks = []
    for shift in SHIFTS:
        rolled = numbers.view(batch, height, width).roll((-shift, -shift), (1, 2))
        by_window = rolled.unfold(1, WINDOW, WINDOW).unfold(2, WINDOW, WINDOW).reshape(-1, WINDOW**2)
        row = by_window // width % height
        column = by_window % width
        real = (row < rows) & (column < columns)
        zones = torch.where(row < shift, 2, 0) + torch.where(column < shift, 1, 0)

        listed = by_window.flatten()
        source = positions[listed]
        blocks.append(Windows(Order(source, source.argsort()), real[..., None], zones.int()))
        positions = listed.argsort()
    return Plan(blocks, restore=Order(source=positions, target=listed))
