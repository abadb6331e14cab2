"""Small pictures of a cohort's images with what was found in them, and sheets of such pictures.

Pictures are ``(H, W, 3)`` bytes, and colours are blue, green, red.
"""

import cv2
import numpy as np

from mammo_io.cohort.image_keys import image_key
from mammo_io.cohort.image_rows import read_row
from mammo_io.image.doubts import DOUBTFUL
from mammo_io.image.mask import Outline, bounding_box, enlarged
from mammo_io.image.pectoral import muscle_in
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, Key
from mammo_io.tables import Record

THUMBNAIL_SHAPE = (300, 240)  # At most.
TILES_IN_ROW = 6

_CAPTION_ROWS = 24
_MARGIN = 4
_TEXT_INSET = 10
_FONT_SCALE = 0.55
_WALL_WIDTH = 3
_GAMMA = (255 * np.linspace(0, 1, 256) ** 0.7).astype(np.uint8)  # Shows the faint tissue at the skin.

_BREAST_COLOUR = (0, 160, 255)
_MUSCLE_COLOUR = (200, 110, 255)
_WALL_COLOUR = (255, 200, 60)
_FRAME_COLOUR = (60, 48, 40)
_DOUBT_COLOUR = (50, 50, 190)
_WHITE = (255, 255, 255)


def _draw_edge(picture: np.ndarray, region: np.ndarray, colour: tuple[int, int, int]) -> None:
    """Draw on ``picture``, in place, round a boolean ``(H, W)`` mask of its size."""
    edges, _ = cv2.findContours(region.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    cv2.drawContours(picture, edges, contourIdx=-1, color=colour, thickness=1, lineType=cv2.LINE_AA)


def _thumbnail(row: Record) -> np.ndarray:
    """Return the whole frame of a row's image as the models see it: upright, the chest wall at the left.

    ``row`` is of ``Cohort.images``. The picture fits `THUMBNAIL_SHAPE`, and has the breast, the muscle and
    the chest wall marked.
    """
    outline = Outline.of(read_row(row))
    scale = min(np.divide(THUMBNAIL_SHAPE, outline.pixels.shape))
    height = max(1, int(outline.pixels.shape[0] * scale))
    width = max(1, int(outline.pixels.shape[1] * scale))
    grey = cv2.resize(outline.pixels[outline.upright], (width, height), interpolation=cv2.INTER_AREA)
    grey_bytes = (grey // 256).astype(np.uint8)
    picture = cv2.cvtColor(cv2.LUT(grey_bytes, _GAMMA), cv2.COLOR_GRAY2BGR)

    muscle = enlarged(muscle_in(outline, row.view)[outline.upright], (height, width))
    breast = enlarged(outline.mask[outline.upright], (height, width))
    _draw_edge(picture, muscle, _MUSCLE_COLOUR)
    _draw_edge(picture, breast, _BREAST_COLOUR)
    rows, columns = bounding_box(breast)
    picture[rows, columns.start : columns.start + _WALL_WIDTH] = _WALL_COLOUR
    return picture


def _thumbnail_key(row: Record) -> Key:
    return [THUMBNAIL_SHAPE, image_key(row)]


THUMBNAILS = ArrayProducer("thumbnails", 1, _thumbnail_key, _thumbnail, Work("Drawing images"))


def captioned_tile(row: Record, thumbnail: np.ndarray) -> np.ndarray:
    """Frame a thumbnail, and write its row's ``number``, side and view below, on red if it is doubtful.

    ``row`` is of ``Cohort.images``, with ``number`` added. ``thumbnail`` must fit `THUMBNAIL_SHAPE`. All
    tiles have one size.
    """
    most_rows, most_columns = THUMBNAIL_SHAPE
    tile = np.empty((most_rows + _CAPTION_ROWS + 2 * _MARGIN, most_columns + 2 * _MARGIN, 3), np.uint8)
    tile[:] = _FRAME_COLOUR
    inside = tile[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
    rows, columns, _ = thumbnail.shape
    inside[:rows, :columns] = thumbnail
    if row.doubt >= DOUBTFUL:
        inside[-_CAPTION_ROWS:] = _DOUBT_COLOUR
    caption = f"{row.number}   {row.laterality} {row.view}"
    start = (_TEXT_INSET, len(tile) - _TEXT_INSET)
    cv2.putText(
        tile, caption, start, cv2.FONT_HERSHEY_SIMPLEX, _FONT_SCALE, _WHITE, thickness=1, lineType=cv2.LINE_AA
    )
    return tile


def sheet_of(tiles: list[np.ndarray]) -> np.ndarray:
    """Lay out one or more tiles of one size in rows, of which the last is filled up with white."""
    gaps = -len(tiles) % TILES_IN_ROW
    tiles = tiles + [np.full_like(tiles[0], _WHITE)] * gaps
    rows = [np.hstack(tiles[start : start + TILES_IN_ROW]) for start in range(0, len(tiles), TILES_IN_ROW)]
    return np.vstack(rows)
