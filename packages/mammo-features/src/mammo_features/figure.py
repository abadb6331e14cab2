"""A picture of the steps from two mammograms to the regions that are measured."""

from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mammo_features.regions import FeatureSettings, Regions, breast_regions
from mammo_features.scales import GREY_VALUE, OPTICAL_DENSITY, Scale, look_up
from mammo_io import Mammogram, chest_wall

__all__ = ["steps_figure"]

_MOST_ROWS = 600  # Of the taller breast. Both are drawn at one scale.
_GAP_COLUMNS = 6  # Between the breasts.
_WHITE_PERCENTILE = 99.9  # Of the panel of the whole regions.
_STEP_TITLES = ("image", "whole region", "dense region")
_WIDTH_INCHES = 11
_MOST_PANEL_INCHES = 11
_PANEL_INCHES_IF_SQUARE = 6.4  # The height of both rows together.
_TEXT_INCHES = 0.9


class _Steps(NamedTuple):
    """Three ``(H, W)`` float32 panels. The last two are 0 outside their region."""

    image: np.ndarray
    whole: np.ndarray
    dense: np.ndarray


def _upright(regions: Regions, image: Mammogram) -> Regions:
    """Turn an image's regions upright, with the chest wall at the left."""
    wall = image.chest_wall or chest_wall(regions.whole)
    axes: tuple[int, ...] = ()
    if image.upside_down:
        axes += (0,)
    if wall == "right":
        axes += (1,)
    return Regions(np.flip(regions.grey, axes), np.flip(regions.whole, axes), np.flip(regions.dense, axes))


def _shrunk(panel: np.ndarray, factor: float) -> np.ndarray:
    """Return an ``(H, W)`` panel at ``factor`` times its size."""
    rows, columns = panel.shape
    size = (max(1, round(columns * factor)), max(1, round(rows * factor)))
    return cv2.resize(panel, size, interpolation=cv2.INTER_AREA)


def _steps_of(breast: Regions, scale: Scale, factor: float) -> _Steps:
    """Return one breast's panels on a scale, at ``factor`` times their size."""
    values = look_up(breast.grey, scale.values.astype(np.float32))
    return _Steps(
        image=_shrunk(values, factor),
        whole=_shrunk(np.where(breast.whole, values, 0), factor),
        dense=_shrunk(np.where(breast.dense, values, 0), factor),
    )


def _back_to_back(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Join two `_upright` panels as radiologists hang them: the right breast first, facing left.

    Their shapes may differ. The result is float32, with their tops level and zeros between and below.
    """
    left_rows, left_columns = left.shape
    right_rows, right_columns = right.shape
    hung = np.zeros((max(left_rows, right_rows), right_columns + _GAP_COLUMNS + left_columns), np.float32)
    hung[:right_rows, :right_columns] = np.fliplr(right)
    hung[:left_rows, -left_columns:] = left
    return hung


def _steps_of_both(left: Regions, right: Regions, scale: Scale) -> _Steps:
    """Return the panels of two `_upright` breasts, back to back.

    Both are shrunk alike, so that the taller has at most `_MOST_ROWS` rows.
    """
    factor = min(1, _MOST_ROWS / max(len(left.grey), len(right.grey)))
    of_left = _steps_of(left, scale, factor)
    of_right = _steps_of(right, scale, factor)
    return _Steps(
        image=_back_to_back(of_left.image, of_right.image),
        whole=_back_to_back(of_left.whole, of_right.whole),
        dense=_back_to_back(of_left.dense, of_right.dense),
    )


def _draw_row(figure: Figure, row: list[Axes], steps: _Steps, scale_title: str) -> None:
    """Draw the three steps into three axes, with one colour bar."""
    white = np.percentile(steps.whole, _WHITE_PERCENTILE)
    for axes, panel, step_title in zip(row, steps, _STEP_TITLES, strict=True):
        shown = axes.imshow(panel, cmap="gray", vmin=0, vmax=white)
        axes.set_title(f"{scale_title}: {step_title}", size=11)
        axes.set_axis_off()
    figure.colorbar(shown, ax=row, shrink=0.8, pad=0.01, extend="max")


def steps_figure(left: Mammogram, right: Mammogram, settings: FeatureSettings | None = None) -> Figure:
    """Draw the grey-value and optical-density images of both breasts, and their whole and dense regions.

    Args:
        left: A woman's left breast.
        right: The same view of her right breast.
        settings: By default ``FeatureSettings()``.

    Returns:
        A matplotlib figure, to keep with its ``savefig``.

    Raises:
        InputError: The images are of one side or of different views, or one is blank.
    """
    left_regions, right_regions = breast_regions(left, right, settings)
    left_regions = _upright(left_regions, left)
    right_regions = _upright(right_regions, right)
    grey_value = _steps_of_both(left_regions, right_regions, GREY_VALUE)
    optical_density = _steps_of_both(left_regions, right_regions, OPTICAL_DENSITY)

    rows, columns = grey_value.image.shape
    panel_inches = min(_PANEL_INCHES_IF_SQUARE * rows / columns, _MOST_PANEL_INCHES)
    figure = Figure((_WIDTH_INCHES, panel_inches + _TEXT_INCHES), layout="constrained")
    top_row, bottom_row = figure.subplots(2, 3)
    _draw_row(figure, top_row, grey_value, "Grey value")
    _draw_row(figure, bottom_row, optical_density, "Optical density")
    figure.supxlabel(
        "Her right breast is at the left. The whole region has no skin and no muscle; "
        "the dense region is brighter than the mean of both.",
        size=10,
    )
    return figure
