"""A review: contact sheets of a cohort's images, most doubtful first, and a table for corrections.

``shown`` as a table is rows of ``Cohort.images``, most doubtful first, each with its ``number`` from 1.
"""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mammo_io.cohort.cohort import Cohort
from mammo_io.cohort.overrides import ACTIONS, REVERSALS
from mammo_io.cohort.thumbnails import THUMBNAILS, TILES_IN_ROW, captioned_tile, sheet_of
from mammo_io.errors import InputError
from mammo_io.image.mammogram import OPPOSITE
from mammo_io.image.rasters import write_png
from mammo_io.pages import PAGE_SIGNATURE, Picture, Section, write_page
from mammo_io.parallel import Work, parallel_map
from mammo_io.storage.drafts import scratch_folder
from mammo_io.storage.outputs import OutputFolder
from mammo_io.tables import write_table
from mammo_io.tables.records import records

# overrides.csv is not among these: it holds the reviewer's work, so it is never replaced.
REVIEW_FOLDER = OutputFolder("review.html", ("sheets",), PAGE_SIGNATURE)
MOST_IMAGES = 20_000

_TILES_IN_SHEET = 3 * TILES_IN_ROW
_HEADINGS = {"number": "No.", "patient_id": "Woman", "doubts": "Doubts", "path": "File"}


class _Sheet(NamedTuple):
    """One picture of the review: its path in the folder, and the positions of its images among all shown."""

    name: str
    positions: range


def _plan_sheets(images: int) -> list[_Sheet]:
    """Return the sheets for this many images, in order. The last may not be full."""
    sheets = []
    for number, start in enumerate(range(0, images, _TILES_IN_SHEET), start=1):
        stop = min(start + _TILES_IN_SHEET, images)
        sheets.append(_Sheet(f"sheets/{number:04}.png", range(start, stop)))
    return sheets


def _state_before(now: pd.Series, is_reversed: pd.Series, column: str) -> pd.Series:
    """Take a column of `REVERSALS` as the images have it now. Undo the reversal where there was one.

    ``now`` and the booleans ``is_reversed`` share an index. The result is ``left`` or ``right`` for
    ``chest_wall``, and else 0 or 1. A missing value stays missing.
    """
    if column == "chest_wall":
        side = now.astype(object)
        return side.mask(is_reversed, side.map(OPPOSITE))
    flag = now.astype("Int64")
    return flag.mask(is_reversed, 1 - flag)


def _overrides_form(cohort: Cohort, shown: pd.DataFrame) -> pd.DataFrame:
    """Return a row to fill in for each image shown. Earlier overrides are repeated, to be changed.

    The columns are ``number``, ``action``, ``doubts``, ``path``, and those of `REVERSALS` as they were before
    any override. Overridden files that are not shown come last, with no ``number``.
    """
    applied = cohort.applied_overrides
    applied = applied[applied.path.isin([*cohort.images.path, *cohort.excluded.path])]
    actions_by_path = applied.groupby("path").action.agg(" ".join)
    numbered = shown[["number", "path", "doubts"]].astype({"number": "Int64"})
    not_shown = pd.DataFrame({"path": actions_by_path.index.difference(shown.path)})
    rows = pd.concat([numbered, not_shown], ignore_index=True)
    rows["action"] = rows.path.map(actions_by_path.to_dict()).astype(object).fillna("")
    images = cohort.images.drop_duplicates("path").set_index("path")
    for action, column in REVERSALS.items():
        is_reversed = rows.path.isin(applied.path[applied.action == action])
        rows[column] = _state_before(rows.path.map(images[column]), is_reversed, column)
    return rows[["number", "action", "doubts", "path", *REVERSALS.values()]]


def _holds_other_table(path: Path, form: pd.DataFrame) -> bool:
    """Return whether there is a file, and it is not just what writing ``form`` would give."""
    if not path.exists():
        return False
    with scratch_folder(path.parent) as scratch:
        write_table(form, scratch / "blank.csv")
        return path.read_bytes() != (scratch / "blank.csv").read_bytes()


def _introduction(shown: int, total: int, *, has_other_table: bool) -> Section:
    """Return the instructions for a review of ``shown`` images out of ``total``.

    ``has_other_table`` adds a notice that the folder's own overrides.csv was kept.
    """
    notice = ""
    if has_other_table:
        notice = "overrides.csv was already here and is unchanged: go by its paths, not its numbers."
    actions = "; ".join(f"{action} ({meaning})" for action, meaning in ACTIONS.items())
    return Section(
        f"The {shown:,} most doubtful of {total:,} images",
        notice=notice,
        paragraphs=[
            "Each is turned as the models see it. The blue bar should lie along the chest wall, the "
            "orange line on the skin and the pink one on the edge of the pectoral muscle. A red caption "
            "marks a doubt.",
            f"To correct an image, write an action beside it in overrides.csv: {actions}. "
            "Then repeat mammo index with --overrides and that file.",
        ],
    )


def _sheet_sections(sheet: _Sheet, shown: pd.DataFrame) -> list[Section]:
    """Return a sheet's picture, and the table that names its images."""
    title = f"Images {sheet.positions.start + 1} to {sheet.positions.stop}"
    table = shown.iloc[sheet.positions][list(_HEADINGS)].rename(columns=_HEADINGS)
    return [Section(title, pictures=[Picture(sheet.name, sheet.name)]), Section("", table=table)]


def _write_review(cohort: Cohort, shown: pd.DataFrame, introduction: Section, out: Path) -> None:
    """Write the files of `REVIEW_FOLDER` for these numbered rows of the cohort's images."""
    sheets = _plan_sheets(len(shown))
    sections = [introduction]
    for sheet in sheets:
        sections += _sheet_sections(sheet, shown)
    rows = list(records(shown))
    thumbnails = cohort.cache.results(THUMBNAILS, rows)
    with REVIEW_FOLDER.write(out) as draft:

        def draw(sheet: _Sheet) -> None:
            tiles = [captioned_tile(rows[i], thumbnails[i].open()) for i in sheet.positions]
            write_png(draft / sheet.name, sheet_of(tiles))

        parallel_map(draw, sheets, Work("Drawing sheets", local=True))
        write_page(draft / REVIEW_FOLDER.marker, "Review", sections)


def review(cohort: Cohort | str | Path, out: str | Path, count: int = 180) -> pd.DataFrame:
    """Write ``review.html``, which shows the most doubtful images with their outlines and chest walls.

    A blank ``overrides.csv`` is added, unless the folder has one. Fill it in, and pass it to `index`.

    Args:
        cohort: A cohort, or its folder.
        out: The folder to write.
        count: How many images to show, up to 20,000.

    Returns:
        The rows of ``Cohort.images`` that are shown, most doubtful first, with each one's ``number`` from 1.
    """
    cohort = Cohort.of(cohort)
    out = Path(out)
    if not 0 < count <= MOST_IMAGES:
        raise InputError(f"a review shows from 1 to {MOST_IMAGES:,} images")
    shown = cohort.images.sort_values(["doubt", "path"], ascending=[False, True]).head(count)
    shown = shown.assign(number=range(1, len(shown) + 1))
    form = _overrides_form(cohort, shown)
    form_path = out / "overrides.csv"
    REVIEW_FOLDER.check(out)
    has_other_table = _holds_other_table(form_path, form)
    introduction = _introduction(len(shown), len(cohort.images), has_other_table=has_other_table)
    _write_review(cohort, shown, introduction, out)
    if not form_path.exists():
        write_table(form, form_path)
    return shown
