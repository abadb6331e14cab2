"""Dividing rows by woman."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import StratifiedKFold

MIN_WOMEN_PER_CLASS = 2
PAPER_SPLIT = (138, 30)


def women_of(is_case: np.ndarray, groups: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's woman as a number, and whether each woman has a row that is a case."""
    woman = np.arange(len(is_case)) if groups is None else np.unique(groups, return_inverse=True)[1]
    return woman, np.bincount(woman, is_case) > 0


def folds_by_woman(
    is_case: np.ndarray, groups: np.ndarray | None, folds: int, seed: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield training and held-out rows, stratified, with each woman's rows on one side."""
    woman, cases = women_of(is_case, groups)
    rarer = min(cases.sum(), (~cases).sum())
    if rarer < MIN_WOMEN_PER_CLASS:
        raise ValueError(f"each class needs {MIN_WOMEN_PER_CLASS} women, but one has {rarer}")
    for _, women in StratifiedKFold(min(folds, rarer), shuffle=True, random_state=seed).split(cases, cases):
        held_out = np.isin(woman, women)
        yield np.flatnonzero(~held_out), np.flatnonzero(held_out)


def paper_split(is_case: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """Return the rows to hold out: 30 of every 168 women, half of them cases.

    A class too rare for that gives a third of its women, and the other class the rest.
    """
    woman, cases = women_of(is_case, groups)
    total, rng = round(len(cases) * PAPER_SPLIT[1] / sum(PAPER_SPLIT)), np.random.default_rng(seed)
    rarer, commoner = sorted((np.flatnonzero(cases), np.flatnonzero(~cases)), key=len)
    few = min(total // 2, len(rarer) // 3)
    return np.isin(woman, np.r_[rng.permutation(rarer)[:few], rng.permutation(commoner)[: total - few]])
