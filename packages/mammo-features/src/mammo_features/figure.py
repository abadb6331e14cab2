"""A picture of the steps from two mammograms to the regions that are measured."""

import cv2
import numpy as np
from matplotlib.figure import Figure

from mammo_features.regions import FeatureSettings, breast_regions
from mammo_features.scales import GREY_VALUE, OPTICAL_DENSITY, look_up
from mammo_io import Mammogram, chest_wall

_ROWS = 600  # Of the taller breast. Both are drawn at one scale.


def _back_to_back(panels: list[np.ndarray], scale: float) -> np.ndarray:
    """Return the right breast facing left, then the left one facing right, as radiologists hang them."""
    left, right = (
        cv2.resize(
            panel,
            np.rint(np.multiply(panel.shape[::-1], scale)).clip(1).astype(int).tolist(),
            interpolation=cv2.INTER_AREA,
        )
        for panel in panels
    )
    hung = np.zeros((max(len(left), len(right)), right.shape[1] + 6 + left.shape[1]), np.float32)
    hung[: len(right), : right.shape[1]], hung[: len(left), -left.shape[1] :] = right[:, ::-1], left
    return hung


def steps_figure(left: Mammogram, right: Mammogram, settings: FeatureSettings | None = None) -> Figure:
    """Return the grey-value and optical-density images of both breasts, and their whole and dense regions."""
    sides = breast_regions(left, right, settings)
    turns = [
        np.s_[
            :: -1 if image.upside_down else 1,
            :: -1 if (image.chest_wall or chest_wall(side.whole)) == "right" else 1,
        ]
        for image, side in zip((left, right), sides, strict=True)
    ]
    shrink = min(1, _ROWS / max(len(side.grey) for side in sides))
    rows = []
    for scale in (GREY_VALUE, OPTICAL_DENSITY):
        values = [look_up(side.grey, scale.values.astype(np.float32)) for side in sides]
        masks = [(True, side.whole, side.dense) for side in sides]
        rows.append(
            [
                _back_to_back([(v * m)[turn] for v, m, turn in zip(values, step, turns, strict=True)], shrink)
                for step in zip(*masks, strict=True)
            ]
        )
    height, width = rows[0][0].shape
    figure = Figure((11, min(6.4 * height / width, 11) + 0.9), layout="constrained")
    for panels, row_axes, name in zip(
        rows, figure.subplots(2, 3), ("Grey value", "Optical density"), strict=True
    ):
        top = np.percentile(panels[1], 99.9)
        for axes, panel, step in zip(
            row_axes, panels, ("image", "whole region", "dense region"), strict=True
        ):
            shown = axes.imshow(panel, cmap="gray", vmin=0, vmax=top)
            axes.set_title(f"{name}: {step}", size=11)
            axes.set_axis_off()
        figure.colorbar(shown, ax=row_axes, shrink=0.8, pad=0.01, extend="max")
    figure.supxlabel(
        "Her right breast is at the left. The whole region has no skin and no muscle; "
        "the dense region is brighter than the mean of both.",
        size=10,
    )
    return figure
