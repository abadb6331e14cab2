"""A picture of the pixels that were counted."""

import re
import textwrap
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import cv2
import numpy as np

from mammo_features.density.measure import Density
from mammo_io import Mammogram
from mammo_io.image import bounding_box

# Lengths are in the picture's pixels.
_LONGER_SIDE = 800  # Of the image, before it is cropped to the breast.
_MARGIN = 20  # Beside the breast.
_NARROWEST = 720  # Room for a line of the caption.
_LINE_CHARACTERS = 70
_LINE_ROWS = 26
_INDENT = 10
_ROWS_BELOW_TEXT = 12
_FONT_SCALE = 0.55
_TINT = 0.35  # The share of yellow in a dense pixel.
# Blue, green, red, as `write_png` takes them.
_DENSE_COLOUR = (0, 200, 255)
_OUTLINE_COLOUR = (255, 200, 60)
_TEXT_COLOUR = (255, 255, 255)

_LONGEST_LABEL = 40  # In a file's name.


def picture_name(labels: Sequence[str], source: str | Path | None) -> str:
    """Return a file name for the picture of the image at ``source``, made of labels such as its exam's.

    A digest keeps apart the labels that differ only in what a file's name cannot hold. The name ends in
    ``.png``. ``source`` enters only the digest, and is ``None`` for an image with no file.
    """
    words = []
    for label in labels:
        safe = re.sub(r"[^A-Za-z0-9-]+", "-", label)
        word = safe[-_LONGEST_LABEL:].strip("-")
        if word:
            words.append(word)
    digest = sha256(repr([*labels, str(source)]).encode()).hexdigest()[:8]
    return "_".join([*words, digest]) + ".png"


def _caption_lines(density: Density) -> list[str]:
    """Return the lines under the picture: the result or "Not measured", any note, and any colour key."""
    sentence = density.note[:1].upper() + density.note[1:]
    note = textwrap.wrap(sentence, _LINE_CHARACTERS)
    if not density.density_class:
        return ["Not measured", *note]
    return [
        f"{density.percent:.1f}% dense, class {density.density_class}",
        *note,
        "Yellow is dense. The blue line is around the breast that was measured.",
    ]


def _caption(lines: list[str], columns: int) -> np.ndarray:
    """Return white text on black, as ``(H, columns, 3)`` uint8."""
    caption = np.zeros((_LINE_ROWS * len(lines) + _ROWS_BELOW_TEXT, columns, 3), np.uint8)
    for number, line in enumerate(lines, 1):
        origin = (_INDENT, number * _LINE_ROWS)
        cv2.putText(
            caption, line, origin, cv2.FONT_HERSHEY_SIMPLEX, _FONT_SCALE, _TEXT_COLOUR, 1, cv2.LINE_AA
        )
    return caption


def _resized_mask(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return a boolean mask with ``size`` columns and rows, in OpenCV's order."""
    return cv2.resize(mask.view(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0


def _windowed(pixels: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """Return ``(H, W, 3)`` uint8 greys that span the breast's, since some files use little of their range.

    ``pixels`` is ``(H, W)`` uint16, and ``breast`` a boolean mask of that shape. If it is empty, the greys
    span the whole image's.
    """
    tissue = pixels[breast] if breast.any() else pixels
    darkest, brightest = np.percentile(tissue, [1, 99.7])
    black = max(0, darkest - (brightest - darkest) / 4)  # Lower, so that fat stands out from the air.
    grey = 255 * ((pixels - black) / max(brightest - black, 1)).clip(0, 1)
    return cv2.cvtColor(grey.astype(np.uint8), cv2.COLOR_GRAY2BGR)


def _marked(plain: np.ndarray, breast: np.ndarray, dense: np.ndarray) -> np.ndarray:
    """Return a copy of a `_windowed` image, with ``breast`` outlined and ``dense`` tinted.

    Both are ``(H, W)`` boolean masks.
    """
    marked = plain.copy()
    marked[dense] = (1 - _TINT) * plain[dense] + _TINT * np.array(_DENSE_COLOUR)
    edges, _ = cv2.findContours(breast.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(marked, edges, contourIdx=-1, color=_OUTLINE_COLOUR, thickness=1, lineType=cv2.LINE_AA)
    return marked


def density_picture(image: Mammogram, density: Density) -> np.ndarray:
    """Return the image beside a copy with its dense tissue tinted, as ``(H, W, 3)`` uint8 for `write_png`.

    ``density`` is `measure_density` of this image. The channels are blue, green and red. The picture has a
    size of its own, with a caption below.
    """
    rows, columns = image.pixels.shape
    scale = _LONGER_SIDE / max(rows, columns)
    size = (max(1, round(columns * scale)), max(1, round(rows * scale)))
    pixels = cv2.resize(image.pixels, size, interpolation=cv2.INTER_AREA)
    breast = _resized_mask(density.breast, size)
    dense = _resized_mask(density.dense, size)
    plain = _windowed(pixels, breast)
    marked = _marked(plain, breast, dense)

    _, breast_columns = bounding_box(breast)
    shown = slice(max(0, breast_columns.start - _MARGIN), breast_columns.stop + _MARGIN)
    pair = np.hstack([plain[:, shown], marked[:, shown]])
    missing_columns = max(0, _NARROWEST - pair.shape[1])
    pair = np.pad(pair, ((0, 0), (0, missing_columns), (0, 0)))
    return np.vstack([pair, _caption(_caption_lines(density), pair.shape[1])])
