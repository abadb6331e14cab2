"""What a breast's outline says row by row: where it ends along the chest wall, and how it hangs.

A row's *reach* is how many of its pixels lie inside the outline. It is greatest at the nipple.
``reach`` has one for each row from the outline's first to its last, and rows are counted from that first.
"""

from typing import NamedTuple

import numpy as np

FARTHEST_NOTCH = 0.45  # From the chest wall, as a share of the nipple's distance.
SHALLOWEST_NOTCH = 0.05  # As a share of the breast's size, the root of its area.
# As shares of the whole outline. A smaller piece is the breast's own skin, where it meets the chest.
SMALLEST_NEIGHBOUR = 0.015
LARGEST_NEIGHBOUR = 0.3
NIPPLE_REACH = 0.9  # Rows with this share of the greatest reach count as the nipple's.


def _notch_depths(reach: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Return how deep a notch each candidate row would be, in pixels. The rows ascend, below the nipple.

    A notch lies behind the line from the breast's lower edge to some later point of the outline.

    ``candidates`` are indices into ``reach``, at least one.
    """
    lower_edge = max(reach.argmax(), candidates[0] - len(reach) // 20)
    down = candidates - lower_edge
    out = reach[candidates] - reach[lower_edge]
    # Element (i, j) is how far candidate i lies behind the line to candidate j.
    behind = (down[:, None] * out - out[:, None] * down) / np.hypot(down, out).clip(1)
    return np.triu(behind).max(axis=1)


def _rows_above_notch(reach: np.ndarray) -> int:
    """Return how many rows there are down to the notch below the nipple; all of them if there is none."""
    area = reach.sum()
    area_below = area - reach.cumsum()
    is_candidate = (reach < FARTHEST_NOTCH * reach.max()) & (area_below < LARGEST_NEIGHBOUR * area)
    nipple = reach.argmax()
    is_candidate[:nipple] = False
    candidates = np.flatnonzero(is_candidate)
    if len(candidates) < 2:
        return len(reach)
    depths = _notch_depths(reach, candidates)
    notch = int(candidates[depths.argmax()])
    is_deep = depths.max() >= SHALLOWEST_NOTCH * np.sqrt(area)
    has_neighbour = area_below[notch] > SMALLEST_NEIGHBOUR * area
    return notch + 1 if is_deep and has_neighbour else len(reach)


def rows_of_breast(mask: np.ndarray, *, both_ends: bool) -> slice:
    """Return the rows of an upright boolean mask that belong to the breast itself. It must not be empty.

    The outline has a notch where the abdomen, the cleavage or the other breast begins.

    Args:
        both_ends: Look for a notch above the nipple too. In an oblique view that would be the armpit.
    """
    reach = mask.sum(axis=1)
    occupied = np.flatnonzero(reach)
    top = occupied[0]
    bottom = occupied[-1] + 1
    reach = reach[top:bottom]
    stop = top + _rows_above_notch(reach)
    start = bottom - _rows_above_notch(reach[::-1]) if both_ends else top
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
        """Measure how a breast hangs.

        Args:
            mask: ``(H, W)`` booleans, upright and cropped to the breast.
        """
        reach = mask.sum(axis=1)
        width = reach / max(reach.max(), 1)
        end_rows = 1 + len(width) // 40
        widest_rows = np.flatnonzero(width >= NIPPLE_REACH * width.max())
        return cls(
            top=width[:end_rows].mean(),
            bottom=width[-end_rows:].mean(),
            nipple=widest_rows.mean() / len(width),
        )
