"""The plain numbers that tell every back end what to compute."""

from typing import Literal, NamedTuple

# What the tensor ``where`` holds: shifts in pixels, an affine map minus the identity, (row, column) points in
# pixels, or (x, y) from -1 to 1 between the image's edges or between the centres of its corner pixels.
Frame = Literal["displacement", "affine", "points", "grid", "corner_grid"]

MAX_SIDE = 1 << 14
FAR_OUTSIDE = 1 << 16  # Larger shifts are cut to this before they become integers.

# Of window attention. csrc/attention.h has the same numbers.
HEAD_WIDTH = 16
MAX_TOKENS = 32
ZONE_PENALTY = 100  # Taken from the score between tokens of different zones.


class Rule(NamedTuple):
    """How the tensor ``where``, ``(B, 2, H, W)``, says where each output pixel reads the image.

    csrc/native.cpp reads these fields, and those of `Weights`, in this order.

    Attributes:
        affine: ``where`` is ``(B, 2, 1, 3)``, and the shift is its product with (row, column, 1).
            Otherwise the shift in pixels is ``where * scale + offset``, with the numbers of each axis.
        relative: The shift starts at the output pixel, not at the origin.
        swapped: Channel 0 of ``where`` is along columns.
        nearest: Take the nearest pixel, and do not interpolate.
        border: Beyond its edge the image repeats the edge, and is not zero.
    """

    affine: bool
    relative: bool
    swapped: bool
    nearest: bool
    border: bool
    row_scale: float = 1.0
    column_scale: float = 1.0
    row_offset: float = 0.0
    column_offset: float = 0.0


def rule_for(frame: str, nearest: bool, border: bool, rows: int, columns: int) -> Rule:
    """Return the rule of a `Frame`, for images of that size.

    ``rows`` and ``columns`` are those of the images that are read, not of the samples. ``nearest`` and
    ``border`` become the fields of those names.
    """
    if frame not in ("grid", "corner_grid"):
        return Rule(
            affine=frame == "affine",
            relative=frame != "points",
            swapped=False,
            nearest=nearest,
            border=border,
        )
    unspanned = 1 if frame == "corner_grid" else 0  # Half a pixel at each end.
    return Rule(
        affine=False,
        relative=False,
        swapped=True,
        nearest=nearest,
        border=border,
        row_scale=(rows - unspanned) / 2,
        column_scale=(columns - unspanned) / 2,
        row_offset=(rows - 1) / 2,
        column_offset=(columns - 1) / 2,
    )


class Weights(NamedTuple):
    """A field's penalty is the sum of four sums, with these weights.

    Attributes:
        down: Squared differences between rows.
        right: Squared differences between columns.
        area: Negative determinants, as positive numbers.
        folded: One for each cell whose determinant is not positive.
    """

    down: float
    right: float
    area: float
    folded: float
