"""Columns that say who has cancer, in the words that people use."""

import re
from collections.abc import Mapping

import pandas as pd

from mammo_io.errors import InputError, argument
from mammo_io.tables import Table, letters
from mammo_io.tables.table import FLAGS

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
_TICKED = ("x", "✓", "✔", "+", "ja", "oui", "si", "sí")
_UNTICKED = ("nein", "non")
_TICKS = dict.fromkeys(_TICKED, 1.0) | dict.fromkeys(_UNTICKED, 0.0)

# These match the letters of a column's name.
_CASE_FLAG = re.compile(
    r"(is|has|had|got|developed|incident|future|x)?(breast)?"
    r"(label|cancer|bc|case|casecontrol|event|outcome|diagnosed|diagnosis|dx|malignant|malignancy|pathology)"
    r"(case|flag|status|yn|01|ind|indicator|diagnosis|diagnosed|label|outcome|event)?"
)
_MAYBE_CASE_FLAG = re.compile("status|group|result|class|target|y|disease|tumou?r|histology")


def _looked_up(words: pd.Series, meanings: Mapping[str, float]) -> pd.Series:
    """Return each word's meaning, or NaN. A hyphen or an underscore within it counts as a space."""
    plain = words.str.replace(r"(?<=\w)[\s_-]+", " ", regex=True)
    return plain.astype(object).map(meanings).astype(float)


def read_labels(table: Table, own_words: Mapping[str, int] | None = None) -> pd.Series:
    """Return the ``label`` column as 1.0 for cancer, 0.0 for none, or NaN where it is empty.

    Args:
        table: Its labels may be numbers, or words such as yes, case, malignant or benign.
        own_words: The setting ``labels``, whose meanings come first. Pass it even if it is empty, so that
            an error suggests it. None means that the caller has no such setting.

    Raises:
        InputError: There is no such column, or a word's meaning is unknown.
    """
    if "label" not in table:
        renaming = argument("columns", {"label": "YOURS"})
        raise InputError(f"{argument('labels')} needs a column called label; pass {renaming}", table.path)
    # A word of the user's may be one that otherwise means "missing", such as None.
    own_meanings = {word.casefold(): value for word, value in (own_words or {}).items()}
    by_own_words = table.text("label").str.casefold().astype(object).map(own_meanings).astype(float)
    words = table.words("label")
    labels = by_own_words.fillna(_looked_up(words, FLAGS | _DIAGNOSES))
    problem = "is not 1 or 0, yes or no, case or control, malignant or benign"
    if own_words is not None:
        problem += f"; say what each word means, as in {argument('labels', {'M': 1, 'B': 0})}"
    table.refuse((words != "") & labels.isna(), "label", problem)
    return labels


def _case_flags(table: Table, column: str, has_date: pd.Series) -> pd.Series | None:
    """Return 1.0, 0.0 or NaN for each row, if a column's name and values show that it says who has cancer.

    1.0 is cancer. Any other column gives None. ``has_date`` has the table's index, and is true for the rows
    that have a date of diagnosis.
    """
    has_clear_name = _CASE_FLAG.fullmatch(letters(column))
    if not (has_clear_name or _MAYBE_CASE_FLAG.fullmatch(letters(column))):
        return None
    words = table.words(column)
    flags = _looked_up(words, FLAGS | _TICKS | _DIAGNOSES)
    is_other_number = flags.isna() & words.str.isdigit()
    if is_other_number.sum() > flags.count():  # Such as a case number.
        return None
    has_clear_words = _looked_up(words, _DIAGNOSES).notna().any()
    follows_dates = has_date.any() and (flags[has_date] == 1).all() and (flags == 0).any()
    return flags if has_clear_name or has_clear_words or follows_dates else None


def check_case_flags(table: Table, diagnosis: pd.Series, own_words: Mapping[str, int]) -> None:
    """Refuse a column that says cancer where there is no date of ``diagnosis``, or the reverse.

    ``diagnosis`` has the table's index, and NaT for no date. ``own_words`` is as for `read_labels`.
    """
    woman = table.text("patient_id")
    is_diagnosed = diagnosis.groupby(woman).transform("count") > 0
    flags_by_column = {column: _case_flags(table, column, diagnosis.notna()) for column in table.cells}
    if own_words:
        flags_by_column["label"] = read_labels(table, own_words)
    otherwise = "or rename the column if it means something else"
    for column, flags in flags_by_column.items():
        if flags is None:
            continue
        table.refuse(
            (flags == 1) & ~is_diagnosed,
            column,
            f"says cancer, but she has no diagnosis_date; add the date or delete her rows, {otherwise}",
        )
        # In a table of exams, the date may be repeated on the exams that did not show the cancer.
        is_confirmed = (flags == 1).groupby([woman, diagnosis], dropna=False).transform("any")
        table.refuse(
            (flags == 0) & diagnosis.notna() & ~is_confirmed,
            column,
            f"says no cancer, but has a diagnosis_date; give that date only for a cancer, {otherwise}",
        )
