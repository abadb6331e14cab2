"""Contact sheets of a cohort's images, most doubtful first."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from mammo_io.cohort.folder import Cohort, read_row
from mammo_io.cohort.image_keys import image_key
from mammo_io.cohort.overrides import ACTIONS, REVERSALS
from mammo_io.errors import InputError
from mammo_io.image.doubts import DOUBTFUL
from mammo_io.image.mammogram import OPPOSITE
from mammo_io.image.mask import Outline, bounding_box, enlarged
from mammo_io.image.pectoral import muscle_in
from mammo_io.image.rasters import write_png
from mammo_io.pages import PAGE_SIGNATURE, Picture, Section, write_page
from mammo_io.parallel import Work, parallel_map
from mammo_io.storage import ArrayProducer, Key
from mammo_io.storage.drafts import scratch_folder
from mammo_io.storage.outputs import OutputFolder
from mammo_io.tables import write_table
from mammo_io.tables.records import Record, records

# overrides.csv is not among these: it holds the reviewer's work, so it is never replaced.
REVIEW_FOLDER = OutputFolder("review.html", ("sheets",), PAGE_SIGNATURE)
TILE = (300, 240)
SHEET = (3, 6)
MOST_IMAGES = 20_000

_CAPTION_ROWS, _MARGIN = 24, 4
_GAMMA = (255 * np.linspace(0, 1, 256) ** 0.7).astype(np.uint8)  # Shows the faint tissue at the skin.
# Blue, green, red.
_BREAST, _MUSCLE, _WALL, _FRAME, _ALARM = (
    (0, 160, 255),
    (200, 110, 255),
    (255, 200, 60),
    (60, 48, 40),
    (50, 50, 190),
)


def _thumbnail(row: Any) -> np.ndarray:
    """Return the whole frame as the models see it: upright, with the chest wall at the left."""
    outline = Outline.of(read_row(row))
    scale = min(np.divide(TILE, outline.pixels.shape))
    shape = tuple(max(1, int(side * scale)) for side in outline.pixels.shape)
    grey = cv2.resize(outline.pixels[outline.upright], shape[::-1], interpolation=cv2.INTER_AREA)
    picture = cv2.cvtColor(cv2.LUT((grey // 256).astype(np.uint8), _GAMMA), cv2.COLOR_GRAY2BGR)
    regions = [(muscle_in(outline, row.view), _MUSCLE), (outline.mask, _BREAST)]
    for region, colour in regions:
        shown = enlarged(region[outline.upright], shape)
        edges, _ = cv2.findContours(shown.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
        cv2.drawContours(picture, edges, -1, colour, 1, cv2.LINE_AA)
    rows, columns = bounding_box(shown)
    picture[rows, columns.start : columns.start + 3] = _WALL
    return picture


def _thumbnail_key(row: Record) -> Key:
    return [TILE, image_key(row)]


_THUMBNAILS = ArrayProducer("thumbnails", 1, _thumbnail_key, _thumbnail, Work("Drawing images"))


def _tile(row: Record, picture: np.ndarray) -> np.ndarray:
    tile = np.empty((TILE[0] + _CAPTION_ROWS + 2 * _MARGIN, TILE[1] + 2 * _MARGIN, 3), np.uint8)
    tile[:] = _FRAME
    tile[_MARGIN:, _MARGIN:][: len(picture), : picture.shape[1]] = picture
    if row.doubt >= DOUBTFUL:
        tile[-_CAPTION_ROWS - _MARGIN : -_MARGIN, _MARGIN:-_MARGIN] = _ALARM
    caption = f"{row.number}   {row.laterality} {row.view}"
    cv2.putText(
        tile, caption, (10, len(tile) - 10), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (255,) * 3, 1, cv2.LINE_AA
    )
    return tile


def _write_sheet(tiles: list[np.ndarray], path: Path) -> None:
    tiles += [np.full_like(tiles[0], 255)] * (-len(tiles) % SHEET[1])
    write_png(path, np.vstack([np.hstack(tiles[i : i + SHEET[1]]) for i in range(0, len(tiles), SHEET[1])]))


def _overrides(cohort: Cohort, shown: pd.DataFrame) -> pd.DataFrame:
    """Return a row to fill in for each image shown. Earlier overrides are repeated, to be changed."""
    applied = cohort.applied_overrides
    applied = applied[applied.path.isin([*cohort.images.path, *cohort.excluded.path])]
    earlier = applied.groupby("path").action.agg(" ".join)
    rows = shown[["number", "path", "doubts"]].astype({"number": "Int64"})
    rows = pd.concat([rows, pd.DataFrame({"path": earlier.index.difference(shown.path)})], ignore_index=True)
    action = rows.path.map(earlier.to_dict()).astype(object).fillna("")
    images = cohort.images.drop_duplicates("path").set_index("path")
    for reversal, column in REVERSALS.items():
        state = rows.path.map(images[column]).astype(object if column == "chest_wall" else "Int64")
        opposite = state.map(OPPOSITE) if column == "chest_wall" else 1 - state
        rows[column] = state.mask(action.str.contains(reversal), opposite)
    return rows.assign(action=action)[["number", "action", "doubts", "path", *REVERSALS.values()]]


def review(cohort: Cohort | str | Path, out: str | Path, count: int = 180) -> pd.DataFrame:
    """Write ``review.html`` and ``sheets/`` for the ``count`` most doubtful images, and return their rows.

    A blank ``overrides.csv`` is added, unless the folder has one.
    """
    cohort = Cohort.of(cohort)
    out = Path(out)
    if not 0 < count <= MOST_IMAGES:
        raise InputError(f"a review shows from 1 to {MOST_IMAGES:,} images")
    images = cohort.images.sort_values(["doubt", "path"], ascending=[False, True]).head(count)
    images = images.assign(number=range(1, len(images) + 1))
    size, blank, table_path = SHEET[0] * SHEET[1], _overrides(cohort, images), out / "overrides.csv"
    REVIEW_FOLDER.check(out)
    if kept := table_path.exists():  # One that is just what would be written needs no notice.
        with scratch_folder(out) as scratch:
            write_table(blank, scratch / "blank.csv")
            kept = table_path.read_bytes() != (scratch / "blank.csv").read_bytes()
    sheets = [
        (range(start, min(start + size, len(images))), f"sheets/{start // size + 1:04}.png")
        for start in range(0, len(images), size)
    ]
    actions = "; ".join(f"{action} ({meaning})" for action, meaning in ACTIONS.items())
    sections = [
        Section(
            f"The {len(images):,} most doubtful of {len(cohort.images):,} images",
            notice="overrides.csv was already here and is unchanged: go by its paths, not its numbers."
            * kept,
            paragraphs=[
                "Each is turned as the models see it. The blue bar should lie along the chest wall, the "
                "orange line on the skin and the pink one on the edge of the pectoral muscle. A red caption "
                "marks a doubt.",
                f"To correct an image, write an action beside it in overrides.csv: {actions}. "
                "Then repeat mammo index with --overrides and that file.",
            ],
        )
    ]
    for positions, name in sheets:
        title = f"Images {positions.start + 1} to {positions.stop}"
        rows = images.iloc[positions][["number", "patient_id", "doubts", "path"]]
        table = rows.set_axis(["No.", "Woman", "Doubts", "File"], axis=1)
        sections += [Section(title, pictures=[Picture(name, name)]), Section("", table=table)]
    shown = list(records(images))
    thumbnails = cohort.cache.results(_THUMBNAILS, shown)
    with REVIEW_FOLDER.write(out) as draft:

        def draw(sheet: tuple[range, str]) -> None:
            positions, name = sheet
            _write_sheet([_tile(shown[i], thumbnails[i].open()) for i in positions], draft / name)

        parallel_map(draw, sheets, Work("Drawing sheets", local=True))
        write_page(draft / REVIEW_FOLDER.marker, "Review", sections)
    if not table_path.exists():
        write_table(blank, table_path)
    return images
