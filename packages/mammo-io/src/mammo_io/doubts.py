"""Signs in the pixels that an image was read or outlined wrongly."""

import cv2
import numpy as np

from mammo_io.mammogram import WHITE
from mammo_io.mask import Outline, bounding_box, lean

DOUBTFUL = 0.5  # From this doubt on, its cause is named.
CLEAR_LEAN = 0.08  # Below this, the outline hardly says where the chest wall is.


def _between(value: float, usual: float, wrong: float) -> float:
    return float(np.clip((value - usual) / (wrong - usual), 0, 1))


def _solidity(mask: np.ndarray) -> float:
    outline = np.concatenate(
        cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    )
    return np.count_nonzero(mask) / max(cv2.contourArea(cv2.convexHull(outline)), 1)


def pixel_doubts(outline: Outline, view: str | None) -> dict[str, float]:
    """Return possible faults, each with a doubt from 0 (looks usual) to 1, which is not a probability."""
    box = bounding_box(outline.mask)
    breast, pixels = outline.mask[box][outline.upright], outline.pixels[box][outline.upright]
    rows, columns = breast.shape
    middle, brighter, brightest = np.percentile(pixels[breast][::7], [50, 75, 99])
    # Air has no texture, and fills the mask of a negative. The muscle brightens an MLO view's top corner.
    flatness = 1 - (brightest - middle) / max(middle - outline.pixels.min(), 1)
    at_wall = (pixels * breast)[:, : 1 + columns // 6]
    top, bottom = at_wall[: 1 + rows // 4].mean(), at_wall[-1 - rows // 4 :].mean()
    return {
        "it may be inverted": _between(flatness, 0.88, 0.97),
        "it may be upside down": 0.9
        * _between((bottom - top) / max(middle, 1), -0.15, 0.2)
        * (view == "MLO"),
        "no straight chest wall is at its side": _between(
            breast[:, : 1 + columns // 30].any(axis=1).mean(), 0.8, 0.4
        ),
        "the chest wall's side is unclear": _between(abs(lean(breast)), 2 * CLEAR_LEAN, 0),
        "the outline is not a breast's": _between(_solidity(outline.mask), 0.9, 0.7),
        "the breast is very small": _between(outline.mask.mean(), 0.08, 0.02),
        "the breast fills the frame": _between(outline.mask.mean(), 0.8, 0.98),
        "it is very dark; check the window or bits": _between(brightest / WHITE, 0.35, 0.17),
        "it is washed out; check the window or bits": 0.8 * _between(brighter / WHITE, 0.96, 1),
    }
