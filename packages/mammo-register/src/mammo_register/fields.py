"""What a method of alignment is, and what it returns."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

import torch
from torch import Tensor

if TYPE_CHECKING:
    from mammo_io import Canvas


def pixel_matrix(change: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Return the identity plus ``change``, which acts on coordinates from -1 to 1, as a matrix in pixels."""
    (rows, columns), (by_row, by_column, shift) = shape, change.unbind(2)
    slopes = by_row * (2 / rows), by_column * (2 / columns)
    shifts = torch.stack([*slopes, shift + by_row * (1 / rows - 1) + by_column * (1 / columns - 1)], 2)
    in_pixels = torch.stack([shifts[:, 0] * (rows / 2), shifts[:, 1] * (columns / 2)], 1)
    return in_pixels + torch.eye(2, 3, device=change.device)


class Fields(NamedTuple):
    """``final`` is the whole ``(B, 2, H, W)`` displacement. ``change`` is its affine stage, for any grid."""

    change: Tensor
    final: Tensor

    @property
    def matrix(self) -> Tensor:
        """The affine stage on the grid of ``final``."""
        return pixel_matrix(self.change, self.final.shape[2:])


class Aligner(Protocol):
    """A trained MammoRegNet, or the method with no weights."""

    @property
    def canvas(self) -> "Canvas":
        """What it works best on."""

    @property
    def simulated(self) -> bool:
        """Whether it learned from simulated images."""

    @property
    def identity(self) -> str:
        """Text that changes with its results, for the cache."""

    def fields(self, pairs: Tensor) -> Fields:
        """Align ``(B, 2, H, W)`` canvases of any size, current then prior, on their own grid and device."""
