"""A reviewer's corrections to single images."""

from pathlib import Path

import pandas as pd

from mammo_io.cohort.sources import resolved
from mammo_io.tables import read_table

ACTIONS = {
    "drop": "leave the image out",
    "keep": "use it although its tags call it a spot view, a screenshot or the like",
    "flip": "the chest wall is on the other side",
    "turn": "top and bottom are swapped",
    "invert": "black and white are swapped",
}


def read_overrides(path: Path | None, files: list[str], source: Path) -> pd.DataFrame:
    """Return ``path`` and ``action``, one action a row. A cell may hold several, or none."""
    if path is None:
        return pd.DataFrame(columns=["path", "action"])
    table = read_table(path, ["path", "action"], allow_empty=True)
    actions = table.words("action").str.findall(r"[^\s,;+]+").explode().dropna()
    table.refuse(~actions.isin(ACTIONS), "action", f"is not one of {', '.join(ACTIONS)}")
    names = table.text("path")[actions.index.unique()]
    offered = set(files)
    found = names.where(names.isin(offered))
    for folder in (path.parent, source if source.is_dir() else source.parent):
        spelled = resolved(names, folder)
        found = found.fillna(spelled.where(spelled.isin(offered)))
    table.refuse(found.isna(), "path", f"is not among the files of {source}; correct it or delete the row")
    rows = pd.DataFrame({"path": found[actions.index].to_numpy(), "action": actions.to_numpy()})
    return rows.drop_duplicates().sort_values(["path", "action"], ignore_index=True)
