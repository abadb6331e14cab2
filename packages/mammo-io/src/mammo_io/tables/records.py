"""A table's rows as plain objects, which are far quicker than data frames to make and to send to a worker."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

Record = SimpleNamespace


def records(table: "pd.DataFrame") -> Iterator[Record]:
    """Yield each row, with its label as ``Index``."""
    names = ["Index", *table.columns]
    return (Record(**dict(zip(names, row, strict=True))) for row in table.itertuples(name=None))


def record_groups(table: "pd.DataFrame", group: np.ndarray) -> Iterator[list[Record]]:
    """Yield the rows of group 0, then of group 1, and so on."""
    rows = records(table.iloc[group.argsort(kind="stable")])
    return ([next(rows) for _ in range(size)] for size in np.bincount(group))
