"""A picture of the pixels that were counted."""

import textwrap

import cv2
import numpy as np

from mammo_features.density.measure import Density
from mammo_io import Mammogram
from mammo_io.image import bounding_box

ROWS = 800
LINE_ROWS = 26
NARROWEST = 720
# Blue, green, red, as `write_png` takes them.
_DENSE = (0, 200, 255)
_OUTLINE = (255, 200, 60)


def _caption(density: Density, columns: int) -> np.ndarray:
    lines = textwrap.wrap(density.note[:1].upper() + density.note[1:], 70)
    if density.density_class:
        lines.insert(0, f"{density.percent:.1f}% dense, class {density.density_class}")
        lines.append("Yellow is dense. The blue line is around the breast that was measured.")
    else:
        lines.insert(0, "Not measured")
    caption = np.zeros((LINE_ROWS * len(lines) + 12, columns, 3), np.uint8)
    for number, line in enumerate(lines, 1):
        origin = (10, number * LINE_ROWS)
        cv2.putText(caption, line, origin, cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    return caption


def density_picture(image: Mammogram, density: Density) -> np.ndarray:
    """Return the image beside a copy with its dense tissue tinted, as ``(H, W, 3)`` uint8 for `write_png`."""
    rows, columns = image.pixels.shape
    scale = min(ROWS / rows, ROWS / columns)
    size = (max(1, round(columns * scale)), max(1, round(rows * scale)))
    pixels = cv2.resize(image.pixels, size, interpolation=cv2.INTER_AREA)
    breast, dense = (
        cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT)
        for mask in (density.breast, density.dense)
    )
    # Some files use a small part of the grey range for all their tissue.
    darkest, brightest = np.percentile(pixels[breast > 0] if breast.any() else pixels, [1, 99.7])
    darkest = max(0, darkest - (brightest - darkest) / 4)
    grey = 255 * ((pixels - darkest) / max(brightest - darkest, 1)).clip(0, 1)
    plain = cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2BGR)

    marked = plain.copy()
    marked[dense > 0] = 0.65 * plain[dense > 0] + 0.35 * np.array(_DENSE)
    edges, _ = cv2.findContours(breast, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(marked, edges, -1, _OUTLINE, 1, cv2.LINE_AA)

    _, occupied = bounding_box(breast > 0)
    shown = slice(max(0, occupied.start - 20), occupied.stop + 20)
    pair = np.hstack([plain[:, shown], marked[:, shown]])
    pair = np.pad(pair, ((0, 0), (0, max(0, NARROWEST - pair.shape[1])), (0, 0)))
    return np.vstack([pair, _caption(density, pair.shape[1])])
