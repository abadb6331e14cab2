"""A table's rows as plain objects, which are far quicker than data frames to make and to send to a worker."""

from collections.abc import Iterator, Sequence
from types import SimpleNamespace

import numpy as np
import pandas as pd

Record = SimpleNamespace
"""One row of a table: an attribute for each column, and the row's label as ``Index``."""


def records(table: pd.DataFrame) -> Iterator[Record]:
    """Yield each row, with its label as ``Index``."""
    names = ["Index", *table.columns]
    for row in table.itertuples(name=None):
        yield Record(**dict(zip(names, row, strict=True)))


def _plain_values(column: pd.Series) -> np.ndarray:
    """Return an array whose ``tolist`` gives the values that iterating over the column would."""
    is_plain_number = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    return column.to_numpy() if is_plain_number else column.to_numpy(object)


class RecordGroups(Sequence[list[Record]]):
    """A table's rows in groups. A group's records are made only when it is asked for.

    Args:
        table: Within a group, its rows keep their order.
        by: The columns that a group's rows share, with no value missing. The groups are sorted by them.

    Examples:
        >>> groups = RecordGroups(pd.DataFrame({"woman": ["b", "a", "b"], "age": [50, 60, 52]}), ["woman"])
        >>> [[row.age for row in group] for group in groups]
        [[60], [50, 52]]
    """

    def __init__(self, table: pd.DataFrame, by: Sequence[str]) -> None:
        group_numbers = table.groupby(list(by)).ngroup().to_numpy()
        self._order = group_numbers.argsort(kind="stable")
        # Where each group starts in that order, and where the last one ends.
        self._edges = np.r_[0, np.bincount(group_numbers).cumsum()]
        self._names = ["Index", *table.columns]
        self._columns = [table.index.to_numpy(), *(_plain_values(table[name]) for name in table)]

    def __len__(self) -> int:
        return len(self._edges) - 1

    def __getitem__(self, number: int) -> list[Record]:  # type: ignore[override]
        """Return one group's rows. Slices are not supported."""
        if not -len(self) <= number < len(self):
            raise IndexError(f"there is no group {number} among {len(self)}")
        number %= len(self)
        positions = self._order[self._edges[number] : self._edges[number + 1]]
        columns = [column[positions].tolist() for column in self._columns]
        return [Record(**dict(zip(self._names, row, strict=True))) for row in zip(*columns, strict=True)]
