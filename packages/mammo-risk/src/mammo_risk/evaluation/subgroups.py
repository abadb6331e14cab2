"""Dividing exams by a column.

``values`` is a column's cells, and ``women`` the ``patient_id`` of each, with the same index. Beside those,
``column`` is only the name for messages.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammo_io import InputError, argument
from mammo_io.cohort import EXAM_KEY

EVERYONE = "all"  # In the column `subgroup` of `metrics.csv`.

_MOST_GROUPS = 20
_MOST_NUMBERED_GROUPS = 6  # A column with more different numbers is cut into thirds.
_MISSING = "missing"
_RARE = "other"
_IDENTIFYING_NAME = re.compile(r"(^|_)(id|uid|mrn|name|accession|acc|empi|files?|path)(_|$)", re.IGNORECASE)


class Subgroup(NamedTuple):
    """The rows that fall into one ``group`` of a ``column``, such as "A" of "density"."""

    column: str
    group: str

    @property
    def label(self) -> str:
        """Its name in `metrics.csv`."""
        return f"{self.column}: {self.group}"


def _as_numbers(values: pd.Series) -> pd.Series | None:
    """Return the column as numbers, with NaN where it is empty, or None if it has text or dates."""
    if pd.api.types.is_datetime64_any_dtype(values):
        return None
    is_stated = values.notna() & (values.astype(str) != "")
    numbers = pd.to_numeric(values.where(is_stated), errors="coerce").astype(float)
    return numbers if np.isfinite(numbers[is_stated]).all() else None


def _groups_of_text(values: pd.Series, women: pd.Series, column: str) -> pd.Series:
    """Return a category for each row. Spellings that differ in letter case all become the commonest one.

    Text that only one woman has becomes "other", and an empty value NaN. Too many different values raise
    `InputError`.
    """
    text = values.astype(str).where(values.notna(), "").str.strip()
    spelled = text.groupby(text.str.casefold()).transform(lambda spellings: spellings.mode().iloc[0])
    count = spelled.nunique()
    if count > _MOST_GROUPS:
        raise InputError(
            f"{argument('by', column)}: it has {count} values, and at most {_MOST_GROUPS} make subgroups"
        )
    # Text that only one woman has could name her.
    is_hers_alone = (women.groupby(spelled).transform("nunique") == 1) & (text != "")
    return spelled.mask(is_hers_alone, _RARE).replace("", None).astype("category")


def _thirds(numbers: pd.Series) -> pd.Series:
    """Return each row's third as a category. If both cuts fall on one value, there is no middle one.

    A value on a cut belongs to the lower third, and NaN stays NaN. At least one number must be known.
    """
    cuts = np.unique(numbers.quantile([1 / 3, 2 / 3], interpolation="lower"))
    labels = [f"up to {cuts[0]:.6g}"]
    if len(cuts) > 1:
        labels.append(f"over {cuts[0]:.6g} to {cuts[1]:.6g}")
    labels.append(f"over {cuts[-1]:.6g}")
    return pd.cut(numbers, [-np.inf, *cuts, np.inf], labels=labels)


def _groups(values: pd.Series, women: pd.Series, column: str) -> pd.Series:
    """Return a category for each row, from its value in the column. Empty values are a group too.

    Text and a few different numbers are groups as they are, and more numbers are cut into `_thirds`.
    """
    numbers = _as_numbers(values)
    if numbers is None:
        groups = _groups_of_text(values, women, column)
    elif numbers.nunique() <= _MOST_NUMBERED_GROUPS:
        groups = numbers.astype("category").cat.rename_categories("{:.10g}".format)
    else:
        groups = _thirds(numbers)
    if _MISSING not in groups.cat.categories:
        groups = groups.cat.add_categories(_MISSING)
    return groups.fillna(_MISSING)


def _identifies_women(table: pd.DataFrame, column: str) -> bool:
    """Return whether a column is named like an identifier, and has a value for every other woman or more.

    So a site_id, which many women share, does not, and an accession number does.
    """
    is_personal = 2 * table[column].nunique() > table.patient_id.nunique()
    return is_personal and bool(_IDENTIFYING_NAME.search(column))


def _borrowed(table: pd.DataFrame, lender: pd.DataFrame, column: str) -> pd.Series:
    """Return the lender's value for each row of the table, or NaN where it has none or more than one.

    Rows are matched by ``patient_id``, and by ``exam_id`` if both have it. The result has the table's index.
    """
    key = [identifier for identifier in EXAM_KEY if identifier in table and identifier in lender]
    distinct = lender[[*key, column]].drop_duplicates()
    unambiguous = distinct.drop_duplicates(key, keep=False)
    return table[key].merge(unambiguous, how="left")[column].set_axis(table.index)


def groups_of_rows(models: Mapping[str, pd.DataFrame], column: str) -> dict[str, pd.Series]:
    """Return, for each model, the group of each of its rows, as a category.

    All models share the cuts. One that lacks the column borrows it from the first that has it.

    Each series has its table's index, and "missing" for an empty value. It raises `InputError` if no table
    has the column, if it identifies women, or if it has too many different texts.
    """
    with_column = [table for table in models.values() if column in table]
    if not with_column:
        raise InputError(f"no table has the column {column}")
    if any(_identifies_women(table, column) for table in with_column):
        raise InputError(f"{argument('by', column)}: the report must not name a woman or an exam")

    values = {}
    for name, table in models.items():
        values[name] = table[column] if column in table else _borrowed(table, with_column[0], column)
    women = {name: table.patient_id for name, table in models.items()}
    groups = _groups(pd.concat(values), pd.concat(women), column)
    return {name: groups.loc[name] for name in models}
