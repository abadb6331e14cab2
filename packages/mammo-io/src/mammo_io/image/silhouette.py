"""What a breast's outline says row by row: where it ends along the chest wall, and how it hangs."""

from typing import NamedTuple

import numpy as np

FARTHEST_NOTCH = 0.45  # From the chest wall, as a share of the nipple's distance.
SHALLOWEST_NOTCH = 0.05  # As a share of the breast's size, the root of its area.
# As shares of the whole outline. A smaller piece is the breast's own skin, where it meets the chest.
SMALLEST_NEIGHBOUR = 0.015
LARGEST_NEIGHBOUR = 0.3


def _notch_row(reach: np.ndarray) -> int:
    """Return the first row below the notch, or the number of rows if there is no notch.

    Args:
        reach: For each row, how many pixels are inside the outline.
    """
    area = reach.sum()
    below = area - reach.cumsum()
    is_candidate = (reach < FARTHEST_NOTCH * reach.max()) & (below < LARGEST_NEIGHBOUR * area)
    is_candidate[: reach.argmax()] = False
    candidates = np.flatnonzero(is_candidate)
    if len(candidates) < 2:
        return len(reach)
    # A notch lies behind the line from the breast's lower edge to some later point of the outline.
    start = max(reach.argmax(), candidates[0] - len(reach) // 20)
    down = candidates - start
    out = reach[candidates] - reach[start]
    behind = (down[:, None] * out - out[:, None] * down) / np.hypot(down, out).clip(1)
    depth = np.triu(behind).max(axis=1)
    if depth.max() < SHALLOWEST_NOTCH * np.sqrt(area):
        return len(reach)
    notch = int(candidates[depth.argmax()])
    return notch + 1 if below[notch] > SMALLEST_NEIGHBOUR * area else len(reach)


def rows_of_breast(mask: np.ndarray, *, both_ends: bool) -> slice:
    """Return the rows of an upright boolean mask that belong to the breast itself.

    The outline has a notch where the abdomen, the cleavage or the other breast begins.

    Args:
        both_ends: Look for a notch above the nipple too. In an oblique view that would be the armpit.
    """
    reach = mask.sum(axis=1)
    occupied = np.flatnonzero(reach)
    top, bottom = occupied[0], occupied[-1] + 1
    reach = reach[top:bottom]
    stop = top + _notch_row(reach)
    start = bottom - _notch_row(reach[::-1]) if both_ends else top
    return slice(start, stop)


class Posture(NamedTuple):
    """An oblique view is wide at the top, at the armpit, and its nipple hangs low. A CC view is symmetric.

    Attributes:
        top: The width of the first rows, as a share of the greatest.
        bottom: The same for the last rows.
        nipple: Where the widest rows lie, from 0 at the top to 1 at the bottom.
    """

    top: float
    bottom: float
    nipple: float

    @classmethod
    def of(cls, mask: np.ndarray) -> "Posture":
        """``mask`` is boolean, upright, and cropped to the breast."""
        reach = mask.sum(axis=1)
        width = reach / max(reach.max(), 1)
        end = 1 + len(width) // 40
        widest_rows = np.flatnonzero(width >= 0.9 * width.max())
        return cls(width[:end].mean(), width[-end:].mean(), widest_rows.mean() / len(width))
