"""One scale of brightness for the breasts of every vendor."""

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

_BLOCK = (
    8  # Pixels. Blocks that touch the background hold the skin line, which vendors show most differently.
)
_DARK_SHARE = 0.01
_BRIGHT_SHARE = 0.998
_DARK = 0.1  # Above the background, so that the outline stays visible.
_BRIGHT = 0.95
_LEAST_RANGE = 1e-4
_EVERY = 2  # The percentiles are taken from every second row and column.


def _inner_pixels(canvas: Tensor) -> Tensor:
    """Return a sample of an ``(H, W)`` canvas's values away from the skin or, if none is, from all over."""
    is_breast = canvas > 0
    is_full = avg_pool2d(is_breast[None].float(), _BLOCK, ceil_mode=True)[0] == 1
    is_inner = is_full.repeat_interleave(_BLOCK, 0).repeat_interleave(_BLOCK, 1)
    is_inner = is_inner[: canvas.shape[0], : canvas.shape[1]]
    if not is_inner.any():
        return canvas.flatten()
    return canvas[::_EVERY, ::_EVERY][is_inner[::_EVERY, ::_EVERY]]


def comparable_brightness(canvas: Tensor) -> Tensor:
    """Stretch a breast's brightness so that its darkest and brightest tissue always get the same values.

    Args:
        canvas: ``(H, W)`` in 0..1, with a background of 0, which stays 0.
    """
    shares = torch.tensor([_DARK_SHARE, _BRIGHT_SHARE], device=canvas.device)
    dark, bright = torch.quantile(_inner_pixels(canvas), shares)
    position = (canvas - dark) / (bright - dark).clamp(min=_LEAST_RANGE)
    stretched = (_DARK + (_BRIGHT - _DARK) * position).clamp(0, 1)
    return stretched.where(canvas > 0, 0)
