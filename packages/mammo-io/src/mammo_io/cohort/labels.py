"""Columns that say who has cancer, in the words that people use."""

import re
from collections.abc import Mapping

import pandas as pd

from mammo_io.errors import InputError
from mammo_io.tables import Table
from mammo_io.tables.table import FLAGS, letters

_CANCER = (
    *("case", "cases", "cancer", "breast cancer", "malignant", "malignancy", "positive", "pos", "diagnosed"),
    *("carcinoma", "invasive", "invasive cancer", "in situ", "dcis", "idc", "ilc"),
    *("interval cancer", "screen detected", "screen detected cancer"),
)
_NO_CANCER = (
    *("control", "controls", "healthy", "normal", "benign", "benign without callback", "negative", "neg"),
    *("no cancer", "non cancer", "noncancer", "cancer free", "non case", "noncase", "censored"),
)
_DIAGNOSES = dict.fromkeys(_CANCER, 1.0) | dict.fromkeys(_NO_CANCER, 0.0)
_TICKS = dict.fromkeys(["x", "✓", "✔", "+", "ja", "oui", "si", "sí"], 1.0) | dict.fromkeys(
    ["nein", "non"], 0.0
)

# These match the letters of a column's name.
_CASE_FLAG = re.compile(
    r"(is|has|had|got|developed|incident|future|x)?(breast)?"
    r"(label|cancer|bc|case|casecontrol|event|outcome|diagnosed|diagnosis|dx|malignant|malignancy|pathology)"
    r"(case|flag|status|yn|01|ind|indicator|diagnosis|diagnosed|label|outcome|event)?"
)
_MAYBE_CASE_FLAG = re.compile("status|group|result|class|target|y|disease|tumou?r|histology")


def _flags(words: pd.Series, meanings: Mapping[str, float]) -> pd.Series:
    plain = words.str.replace(r"(?<=\w)[\s_-]+", " ", regex=True)
    return plain.astype(object).map(meanings).astype(float)


def read_labels(table: Table, own_words: Mapping[str, int] | None = None) -> pd.Series:
    """Return the ``label`` column as 1.0, 0.0 or NaN.

    A command that has the ``--label`` option passes ``own_words``, even if there are none. They come first.
    """
    if "label" not in table:
        raise InputError("--label needs a column called label; pass --column label=YOURS", table.path)
    # A word of the user's may be one that otherwise means "missing", such as None.
    typed = table.text("label").str.casefold().astype(object)
    own = typed.map({word.casefold(): value for word, value in (own_words or {}).items()})
    words = table.words("label")
    labels = own.astype(float).fillna(_flags(words, FLAGS | _DIAGNOSES))
    problem = "is not 1 or 0, yes or no, case or control, malignant or benign"
    if own_words is not None:
        problem += "; say what each word means, as in --label M=1 --label B=0"
    table.refuse((words != "") & labels.isna(), "label", problem)
    return labels


def _case_flags(table: Table, column: str, has_date: pd.Series) -> pd.Series | None:
    """Return who has cancer according to a column, if its name and its values show that it says so."""
    is_plain = _CASE_FLAG.fullmatch(letters(column))
    if not (is_plain or _MAYBE_CASE_FLAG.fullmatch(letters(column))):
        return None
    words = table.words(column)
    flags = _flags(words, FLAGS | _TICKS | _DIAGNOSES)
    if (flags.isna() & words.str.isdigit()).sum() > flags.count():  # Such as a case number.
        return None
    if is_plain or _flags(words, _DIAGNOSES).notna().any():
        return flags
    follows_dates = has_date.any() and (flags[has_date] == 1).all() and (flags == 0).any()
    return flags if follows_dates else None


def check_case_flags(table: Table, diagnosis: pd.Series, own_words: Mapping[str, int]) -> None:
    """Refuse a column that says cancer where there is no date of ``diagnosis``, or the reverse."""
    woman = table.text("patient_id")
    is_diagnosed = diagnosis.groupby(woman).transform("count") > 0
    flagged = {column: _case_flags(table, column, diagnosis.notna()) for column in table.cells}
    if own_words:
        flagged["label"] = read_labels(table, own_words)
    for column, flags in flagged.items():
        if flags is None:
            continue
        otherwise = "or rename the column if it means something else"
        table.refuse(
            (flags == 1) & ~is_diagnosed,
            column,
            f"says cancer, but she has no diagnosis_date; add the date or delete her rows, {otherwise}",
        )
        # In a table of exams, the date may be repeated on the exams that did not show the cancer.
        confirmed = (flags == 1).groupby([woman, diagnosis], dropna=False).transform("any")
        table.refuse(
            (flags == 0) & diagnosis.notna() & ~confirmed,
            column,
            f"says no cancer, but has a diagnosis_date; give that date only for a cancer, {otherwise}",
        )
