"""A reviewer's corrections to single images."""

import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mammo_io.cohort.outcomes import EXAM_KEY
from mammo_io.cohort.sources import absolute_paths, chest_walls
from mammo_io.image.mammogram import OPPOSITE
from mammo_io.tables import Table, read_table

ACTIONS = {
    "drop": "leave the image out",
    "keep": "use it although its tags call it a spot view or the like, or its outline is not a breast's",
    "flip": "the chest wall is on the other side",
    "turn": "top and bottom are swapped",
    "rotate": "it lies on its side, so rows and columns are swapped",
    "invert": "black and white are swapped",
}
# The actions that reverse something, and the column that says how it stood before.
REVERSALS = {"flip": "chest_wall", "invert": "inverted", "turn": "upside_down", "rotate": "sideways"}
# All are text. ``table`` is the file that asked for the action, and ``checksum`` is the image's.
OVERRIDE_COLUMNS = ["path", "action", *REVERSALS.values(), "table", "checksum"]

# For what an image's column says after a reversal, what it said before, as text.
_STATE_BEFORE = OPPOSITE | {0: "1", 1: "0"}


class OverridesTable(NamedTuple):
    """A reviewer's table.

    Attributes:
        path: Of the table.
        actions: `OVERRIDE_COLUMNS`, with one action a row.
        named: The paths of all its images, also of those with no action.
    """

    path: Path
    actions: pd.DataFrame
    named: frozenset[str]


def no_overrides() -> pd.DataFrame:
    """Return a table with `OVERRIDE_COLUMNS` and no rows."""
    return pd.DataFrame(columns=OVERRIDE_COLUMNS, dtype=object)


def _offered_files(table: Table, files: list[str], source: Path) -> pd.Series:
    """Return each row's file as it is spelt among ``files``, or NaN.

    A relative path may start from the table's folder or from the source's.
    """
    names = table.text("path").astype(object)
    found = names.where(names.isin(files))
    by_real_path = {os.path.realpath(file): file for file in files} if found.isna().any() else {}
    source_folder = source if source.is_dir() else source.parent
    for folder in (table.path.parent, source_folder):
        found = found.fillna(absolute_paths(names, folder).map(by_real_path))
    return found


def _was_deleted(name: str) -> bool:
    """Return whether this is the path of a file that has gone, and not a mistyped one."""
    path = Path(name)
    return path.is_absolute() and path.parent.is_dir() and not path.exists()


def _state_shown(table: Table, column: str) -> pd.Series:
    """Return a column of `REVERSALS` as text: ``left`` or ``right``, or ``0`` or ``1``. Empty is NaN."""
    if column == "chest_wall":
        return chest_walls(table)
    return table.flags(column).map({0: "0", 1: "1"}).astype(object)


def read_overrides(path: Path, files: list[str], source: Path) -> OverridesTable:
    """Read a reviewer's table, in which a cell may hold several actions, or none.

    The columns of `REVERSALS` say how she was shown the image, if that is known.

    Args:
        path: The table.
        files: The paths that the source offers.
        source: The folder or the manifest.

    Raises:
        InputError: An action is unknown, or its path is neither among ``files`` nor that of a deleted file.
    """
    table = read_table(path, ["path", "action"], list(REVERSALS.values()), allow_empty=True)
    actions = table.words("action").str.findall(r"[^\s,;+]+").explode().dropna()
    table.refuse(~actions.isin(ACTIONS), "action", f"is not one of {', '.join(ACTIONS)}")

    found = _offered_files(table, files, source)
    has_action = found.index.isin(actions.index)
    strangers = table.text("path")[found.isna() & has_action]
    is_deleted = strangers.map(_was_deleted).astype(bool)
    table.refuse(~is_deleted, "path", f"is not among the files of {source}; correct it or delete the row")
    found = found.fillna(strangers)

    rows = actions.to_frame().join(found.rename("path"))
    rows = rows.assign(table=str(path.resolve()), checksum="")
    for action, column in REVERSALS.items():
        shown = _state_shown(table, column).reindex(rows.index)
        rows[column] = shown.where(rows.action == action).astype(object).fillna("")
    rows = rows[OVERRIDE_COLUMNS].astype(object).sort_values(OVERRIDE_COLUMNS)
    return OverridesTable(path, rows.drop_duplicates(["path", "action"]), frozenset(found.dropna()))


def with_states(overrides: pd.DataFrame, images: pd.DataFrame) -> pd.DataFrame:
    """Note what each action reversed in these corrected images, so that repeating it changes nothing.

    ``overrides`` has `OVERRIDE_COLUMNS`, and a copy of it is returned. ``images`` has ``path`` and the
    columns of `REVERSALS`.
    """
    overrides = overrides.astype(object)
    corrected = images[images.path.isin(overrides.path)].drop_duplicates("path").set_index("path")
    for action, column in REVERSALS.items():
        before = overrides.path.map(corrected[column]).map(_STATE_BEFORE)
        is_unnoted = (overrides.action == action) & (overrides[column] == "")
        overrides[column] = overrides[column].mask(is_unnoted & before.notna(), before)
    return overrides


def _image_numbers(files: pd.DataFrame) -> pd.Series:
    """Return a number for each header row, which only the copies of one image share."""
    identity = files.instance_uid.mask(files.instance_uid == "", files.path).rename("identity")
    return files.groupby([identity, *EXAM_KEY, "laterality", "view"], dropna=False).ngroup()


def overridden(files: pd.DataFrame, overrides: pd.DataFrame) -> pd.DataFrame:
    """Apply the actions to header rows, and to the rows of their copies.

    Args:
        files: From `header_table`: a row for each file.
        overrides: `OVERRIDE_COLUMNS`, with one action a row. Those for other paths are ignored.

    Returns:
        A copy of ``files``, with ``unsuitable`` and the columns of `REVERSALS` corrected. It gains three
            boolean columns: ``dropped``; ``insisted``, for the action keep; and ``flip``, where no side was
            given, so that the chest wall can be moved only once the pixels have shown it.
    """
    image = _image_numbers(files)
    asked = overrides.merge(files[["path"]].assign(image=image))
    has_action = {action: image.isin(asked.image[asked.action == action]) for action in ACTIONS}

    def state_before(action: str) -> pd.Series:
        """Return what each file showed before this reversal, as text: empty if unnoted, NaN if not asked."""
        by_image = asked[asked.action == action].groupby("image")
        return image.map(by_image[REVERSALS[action]].first())

    def reversed_flag(action: str, default: pd.Series | int) -> pd.Series:
        """Return the action's column, where its files have the opposite of what was shown, or stated.

        The values are 0.0, 1.0 or NaN. ``default`` is the state before, where it was neither shown nor
        stated.
        """
        stated = files[REVERSALS[action]].astype(float)
        shown = state_before(action).map({"0": 0, "1": 1}).astype(float)
        before = shown.fillna(stated).fillna(default)
        return stated.mask(has_action[action], 1 - before)

    wall = state_before("flip").map(OPPOSITE)
    return files.assign(
        upside_down=reversed_flag("turn", default=0).astype(int),
        # With no word on what was shown, `invert` reverses the file or the manifest, never our own guess.
        inverted=reversed_flag("invert", default=0),
        sideways=reversed_flag("rotate", default=files.tagged_sideways.astype(float)),
        unsuitable=files.unsuitable.mask(has_action["keep"], ""),
        chest_wall=files.chest_wall.mask(wall.notna(), wall),
        flip=has_action["flip"] & wall.isna(),
        insisted=has_action["keep"],
        dropped=has_action["drop"],
    )
