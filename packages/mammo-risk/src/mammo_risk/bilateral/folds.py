"""Dividing rows by woman.

Throughout, ``is_case`` has a boolean for each row, and ``groups`` names each row's woman. Without ``groups``
each row is a woman of its own. A woman is a case if any of her rows is.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import StratifiedKFold

MIN_WOMEN_PER_CLASS = 2
_PAPER_WOMEN = 168
_PAPER_HELD_OUT = 30


class WomenCounts(NamedTuple):
    """How many women are in each class."""

    cases: int
    healthy: int

    @property
    def in_rarer_class(self) -> int:
        return min(self.cases, self.healthy)


class Fold(NamedTuple):
    """The positions of the rows to fit to, and of the others. Both ascend."""

    training: np.ndarray
    held_out: np.ndarray


class _Women(NamedTuple):
    of_row: np.ndarray  # Each row's woman, as a number from 0.
    is_case: np.ndarray  # For each woman.


def _number_women(is_case: np.ndarray, groups: np.ndarray | None) -> _Women:
    """Number the women in the order of their sorted names, and find which of them are cases."""
    if groups is None:
        woman_of_row = np.arange(len(is_case))
    else:
        _, woman_of_row = np.unique(groups, return_inverse=True)
    case_rows_of_woman = np.bincount(woman_of_row, weights=is_case)
    return _Women(woman_of_row, case_rows_of_woman > 0)


def count_women(is_case: np.ndarray, groups: np.ndarray | None) -> WomenCounts:
    """Count the women who have a row that is a case, and the others."""
    women = _number_women(is_case, groups)
    return WomenCounts(cases=int(women.is_case.sum()), healthy=int((~women.is_case).sum()))


def folds_by_woman(is_case: np.ndarray, groups: np.ndarray | None, folds: int, seed: int) -> Iterator[Fold]:
    """Yield stratified folds with each woman's rows on one side: fewer, if a class has fewer women.

    Each row is held out once. With under two women in a class, it raises `ValueError`.
    """
    in_rarer_class = count_women(is_case, groups).in_rarer_class
    if in_rarer_class < MIN_WOMEN_PER_CLASS:
        raise ValueError(f"each class needs {MIN_WOMEN_PER_CLASS} women, but one has {in_rarer_class}")
    women = _number_women(is_case, groups)
    splitter = StratifiedKFold(min(folds, in_rarer_class), shuffle=True, random_state=seed)
    for _, held_out_women in splitter.split(women.is_case, women.is_case):
        is_held_out = np.isin(women.of_row, held_out_women)
        yield Fold(training=np.flatnonzero(~is_held_out), held_out=np.flatnonzero(is_held_out))


def paper_split(is_case: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """Return whether to hold each row out: those of 30 in every 168 women, half of them cases.

    A class too rare for that gives a third of its women, and the other class the rest.
    """
    women = _number_women(is_case, groups)
    cases = np.flatnonzero(women.is_case)
    healthy = np.flatnonzero(~women.is_case)
    rarer, commoner = sorted((cases, healthy), key=len)

    total = round(len(women.is_case) * _PAPER_HELD_OUT / _PAPER_WOMEN)
    from_rarer = min(total // 2, len(rarer) // 3)
    from_commoner = total - from_rarer
    rng = np.random.default_rng(seed)
    chosen = np.concatenate([rng.permutation(rarer)[:from_rarer], rng.permutation(commoner)[:from_commoner]])
    return np.isin(women.of_row, chosen)


def row_mask(positions: np.ndarray, rows: int) -> np.ndarray:
    """Return ``(rows,)`` booleans that are true at these positions."""
    return np.isin(np.arange(rows), positions)
