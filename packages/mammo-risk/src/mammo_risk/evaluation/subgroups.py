"""Dividing exams by a column."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY

MOST_GROUPS, MOST_NUMBERED_GROUPS = 20, 6
MISSING, RARE = "missing", "other"
_IDENTIFYING = r"(?i)(^|_)(id|uid|mrn|name|accession|acc|empi|files?|path)(_|$)"


def as_numbers(values: pd.Series) -> pd.Series | None:
    """Return the column as numbers, unless some of it is text."""
    if values.dtype.kind == "M":
        return None
    stated = values.notna() & (values.astype(str) != "")
    numbers = pd.to_numeric(values.where(stated), errors="coerce").astype(float)
    return numbers if np.isfinite(numbers[stated]).all() else None


def _grouped(values: pd.Series, women: pd.Series, column: str) -> pd.Series:
    """Return an ordered category for each row."""
    numbers = as_numbers(values)
    if numbers is None:
        text = values.astype(str).where(values.notna(), "").str.strip()
        commonest = text.groupby(text.str.casefold()).transform(lambda spellings: spellings.mode().iloc[0])
        if (count := commonest.nunique()) > MOST_GROUPS:
            raise InputError(
                f"--by {column}: it has {count} values, and at most {MOST_GROUPS} make subgroups"
            )
        # Text that only one woman has could name her.
        alone = (women.groupby(commonest).transform("nunique") == 1) & (text != "")
        groups = commonest.mask(alone, RARE).replace("", None).astype("category")
    elif numbers.nunique() <= MOST_NUMBERED_GROUPS:
        groups = numbers.astype("category").cat.rename_categories("{:.10g}".format)
    else:
        cuts = np.unique(numbers.quantile([1 / 3, 2 / 3], interpolation="lower"))
        middle = [f"over {cuts[0]:.6g} to {cuts[-1]:.6g}"] * (len(cuts) - 1)
        groups = pd.cut(
            numbers,
            [-np.inf, *cuts, np.inf],
            labels=[f"up to {cuts[0]:.6g}", *middle, f"over {cuts[-1]:.6g}"],
        )
    if MISSING not in groups.cat.categories:
        groups = groups.cat.add_categories(MISSING)
    return groups.fillna(MISSING)


def subgroups(models: Mapping[str, pd.DataFrame], column: str) -> dict[str, pd.Series]:
    """Return each model's rows' groups. All share the cuts, and one that lacks the column borrows it."""
    having = {name: table for name, table in models.items() if column in table}
    if not having:
        raise InputError(f"no table has the column {column}")
    # A site_id is shared by many women, and an accession number is not.
    personal = any(2 * table[column].nunique() > table.patient_id.nunique() for table in having.values())
    if personal and re.search(_IDENTIFYING, column):
        raise InputError(f"--by {column}: the report must not name a woman or an exam")
    values = {name: table[column] for name, table in having.items()}
    for name, table in models.items():
        if name not in having:
            lender = next(iter(having.values()))
            key = [part for part in EXAM_KEY if part in table and part in lender]
            lent = lender.drop_duplicates([*key, column]).drop_duplicates(key, keep=False)
            values[name] = table[key].merge(lent[[*key, column]], how="left")[column].set_axis(table.index)
    women = pd.concat({name: table.patient_id for name, table in models.items()})
    groups = _grouped(pd.concat({name: values[name] for name in models}), women, column)
    return {name: groups.loc[name] for name in models}
