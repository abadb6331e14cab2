"""A reviewer's corrections to single images."""

import logging
import os
from pathlib import Path

import pandas as pd

from mammo_io.cohort.outcomes import EXAM_KEY
from mammo_io.cohort.sources import chest_walls, resolved
from mammo_io.mammogram import OPPOSITE
from mammo_io.tables import read_table

ACTIONS = {
    "drop": "leave the image out",
    "keep": "use it although its tags call it a spot view or the like, or its outline is not a breast's",
    "flip": "the chest wall is on the other side",
    "turn": "top and bottom are swapped",
    "rotate": "it lies on its side, so rows and columns are swapped",
    "invert": "black and white are swapped",
}
OVERRIDE_COLUMNS = ["path", "action", "chest_wall", "inverted"]

log = logging.getLogger(__name__)


def read_overrides(path: Path | None, files: list[str], source: Path) -> pd.DataFrame:
    """Return `OVERRIDE_COLUMNS`, one action a row. A cell may hold several, or none.

    ``chest_wall`` is where the reviewer was shown it, if known, and so what ``flip`` reverses. Likewise
    ``inverted`` is "1" if she was shown it with black and white swapped, and "0" if not.
    """
    if path is None:
        return pd.DataFrame(columns=OVERRIDE_COLUMNS)
    table = read_table(path, ["path", "action"], ["chest_wall", "inverted"], allow_empty=True)
    actions = table.words("action").str.findall(r"[^\s,;+]+").explode().dropna()
    table.refuse(~actions.isin(ACTIONS), "action", f"is not one of {', '.join(ACTIONS)}")
    names = table.text("path")[actions.index.unique()]
    found = names.where(names.isin(files))
    offered = {os.path.realpath(file): file for file in files} if found.isna().any() else {}
    for folder in (path.parent, source if source.is_dir() else source.parent):
        found = found.fillna(resolved(names, folder).map(offered))
    deleted = names.map(
        lambda name: Path(name).is_absolute() and Path(name).parent.is_dir() and not Path(name).exists()
    )
    table.refuse(
        found.isna() & ~deleted.astype(bool),
        "path",
        f"is not among the files of {source}; correct it or delete the row",
    )
    for name in names[found.isna()]:
        log.warning("%s: its override is dropped, since the file is gone", name)
    shown = chest_walls(table).where(table.words("action").str.contains("flip")).fillna("")
    polarity = table.flags("inverted").map({0: "0", 1: "1"}).astype(object)
    polarity = polarity.where(table.words("action").str.contains("invert")).fillna("")
    rows = actions.to_frame().assign(path=found, chest_wall=shown, inverted=polarity)
    rows = rows.dropna()[OVERRIDE_COLUMNS]
    return rows.sort_values(OVERRIDE_COLUMNS).drop_duplicates(["path", "action"], ignore_index=True)


def overridden(files: pd.DataFrame, overrides: pd.DataFrame) -> pd.DataFrame:
    """Apply the actions to the files and to their copies. ``flip`` remains to do where no side was given."""
    identity = files.instance_uid.mask(files.instance_uid == "", files.path).rename("identity")
    image = files.groupby([identity, *EXAM_KEY, "laterality", "view"], dropna=False).ngroup()
    asked = overrides.merge(files[["path"]].assign(image=image))
    has = {action: image.isin(asked.image[asked.action == action]) for action in ACTIONS}
    wall = image.map(asked[asked.action == "flip"].groupby("image").chest_wall.first().map(OPPOSITE))
    # With no word on what was shown, `invert` reverses the file or the manifest, never our own guess.
    shown = asked[asked.action == "invert"].groupby("image").inverted.first().map({"0": 0, "1": 1})
    inverted = files.inverted.astype(float)
    reversed_polarity = 1 - image.map(shown).astype(float).fillna(inverted).fillna(0)
    return files.assign(
        upside_down=(files.upside_down.astype(bool) ^ has["turn"]).astype(int),
        inverted=inverted.mask(has["invert"], reversed_polarity),
        sideways=files.sideways.mask(
            has["rotate"], 1 - files.sideways.fillna(files.tagged_sideways.astype(float))
        ),
        unsuitable=files.unsuitable.mask(has["keep"], ""),
        chest_wall=files.chest_wall.mask(wall.notna(), wall),
        flip=has["flip"] & wall.isna(),
        insisted=has["keep"],
        dropped=has["drop"],
    )
