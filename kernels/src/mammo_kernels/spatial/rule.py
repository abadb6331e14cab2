"""The plain numbers that tell every back end what to compute."""

from typing import Literal, NamedTuple

Frame = Literal["displacement", "affine", "points", "grid", "corner_grid"]

MAX_SIDE = 1 << 14
FAR_OUTSIDE = 1 << 16  # Larger shifts are cut to this before they become integers.
HEAD_WIDTH, MAX_TOKENS = 16, 32  # Of window attention.


class Rule(NamedTuple):
    """How the tensor ``where``, ``(B, 2, H, W)``, says where each output pixel reads the image.

    Attributes:
        affine: ``where`` is ``(B, 2, 1, 3)``, and the shift is its product with (row, column, 1).
            Otherwise the shift is ``where * scale + offset``.
        relative: The shift starts at the output pixel, not at the origin.
        swapped: Channel 0 of ``where`` is along columns.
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
    """Return the rule of a `Frame`, for images of that size."""
    if frame not in ("grid", "corner_grid"):
        return Rule(frame == "affine", frame != "points", False, nearest, border)
    lost = frame == "corner_grid"
    scales, centre = ((rows - lost) / 2, (columns - lost) / 2), ((rows - 1) / 2, (columns - 1) / 2)
    return Rule(False, False, True, nearest, border, *scales, *centre)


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
