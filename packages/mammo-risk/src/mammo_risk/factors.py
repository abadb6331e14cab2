"""A column of risk factors, such as age or family history, as inputs to a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from mammo_io import InputError, argument
from mammo_io.cohort import EXAM_KEY, OUTCOME_COLUMNS, UNKNOWN_CODES, Cohort, Outcomes, read_covariate
from mammo_io.tables import MISSING, Aliases, Table, letters, plain_numbers, read_table

MOST_CATEGORIES = 20
LEAST_WOMEN = 5  # A rarer category teaches nothing, and its name could identify a woman.
_FURTHEST_SDS = 4  # Values are clipped here, so that a typing error cannot make a risk.
_LEAST_HEALTHY = 0.25  # The healthy share of the exams that have a value, over that of all exams.
_TOO_GOOD = 0.97  # An AUC or a rank correlation. The best risk factors reach 0.7.
_WOMEN_TO_JUDGE = 20  # With fewer, a column can match the outcome by chance.
_WOMEN_PER_CATEGORY = 3  # Likewise.
_STRAY_SHARE = 0.05  # Text in fewer rows of a column of numbers is a mistake, and no category.
_UNKNOWN = {*MISSING, "n.a.", "unknown", "?"} - {"none"}  # "None" is an answer, as to a question on hormones.
_ANSWERS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
_NOT_FACTORS = {*EXAM_KEY, *OUTCOME_COLUMNS, "exam_date", "split", "cancer_side"}


class UnfitFactor(InputError):
    """A column that no model may take as an input, for this ``reason``."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"{argument('factors', name)}: {reason}")
        self.reason = reason


def _plain_text(values: pd.Series) -> pd.Series:
    """Return the values in one spelling: lower case, 2.0 as 2, yes and no as 1 and 0, unknown as empty."""
    text = values.astype(str).where(values.notna(), "").str.strip().str.casefold()
    without_zero_decimals = text.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    return without_zero_decimals.mask(text.isin(_UNKNOWN), "").replace(_ANSWERS)


def _numbers(text: pd.Series) -> pd.Series:
    """Return the number that each text states, or NaN if it states none. A decimal comma is allowed.

    ``text`` is from `_plain_text`. Infinity also gives NaN.
    """
    numbers = pd.to_numeric(plain_numbers(text).str.replace(",", "."), errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def _find_column(exams: pd.DataFrame, name: str) -> str | None:
    """Return the column of that name, or else the first that differs only in case, spaces or punctuation.

    If there is neither, return None.
    """
    if name in exams:
        return name
    for column in exams:
        if letters(column) == letters(name):
            return column
    return None


def _factor_column(exams: pd.DataFrame, name: str) -> str:
    """Return the column that is meant by ``name``. It must exist, and be no outcome or identifier.

    Otherwise it raises `UnfitFactor`.
    """
    column = _find_column(exams, name)
    if column is None:
        offered = [other for other in exams if other not in _NOT_FACTORS]
        raise UnfitFactor(name, f"no such column (the cohort has {', '.join(offered) or 'none'})")
    if column in _NOT_FACTORS or column.startswith("outcomes_"):
        raise UnfitFactor(name, "this is an outcome or an identifier, not a risk factor")
    return column


def _healthy_share(exams: pd.DataFrame) -> float:
    """Return the share of the exams that are known to have had no diagnosis: their ``event`` is 0."""
    return (exams.event == 0).sum() / max(len(exams), 1)


def _unknown_code(numbers: pd.Series) -> float | None:
    """Return a usual code for "unknown", such as 999, if one lies far outside a column of measurements.

    ``numbers`` may have NaNs. The result is None if there is no such code, or if there are so few distinct
    values that they could be categories.
    """
    is_code = numbers.isin(UNKNOWN_CODES)
    measured = numbers[~is_code].dropna()
    if measured.nunique() <= MOST_CATEGORIES:
        return None
    span = measured.max() - measured.min()
    is_plausible = numbers.between(measured.min() - span, measured.max() + span)
    codes = numbers[is_code & ~is_plausible]
    return codes.iloc[0] if len(codes) else None


def _gives_outcome_away(text: pd.Series, numbers: pd.Series, exams: pd.DataFrame) -> bool:
    """Return whether values tell cases from the others, or the time to the event, as no risk factor does.

    ``text`` and ``numbers`` are the same values, one for each of the ``exams``, which have ``patient_id``,
    ``event`` and ``years_to_event``. All three share an index.
    """
    is_case = exams.event == 1
    is_known = exams.event.notna()
    women_by_class = exams.patient_id[is_known].groupby(is_case).nunique()
    women = women_by_class.sum()
    if len(women_by_class) < 2 or women_by_class.min() < 2 or women < _WOMEN_TO_JUDGE:
        return False
    if numbers.nunique() > 2 and abs(numbers.corr(exams.years_to_event, "spearman")) > _TOO_GOOD:
        return True

    if text.nunique() <= min(MOST_CATEGORIES, women / _WOMEN_PER_CATEGORY):
        scores = is_case[is_known].groupby(text).transform("mean")  # Each category's share of cases.
    else:
        scores = numbers
    ranks = scores[is_known].rank(pct=True)
    auc = 0.5 + ranks[is_case].mean() - ranks[~is_case].mean()
    return max(auc, 1 - auc) > _TOO_GOOD


def _category_shares(name: str, text: pd.Series, numbers: pd.Series, women: pd.Series) -> dict[str, float]:
    """Return the share of each category that enough women have, among the exams in those categories.

    The series share an index, with a row for each exam that has a value: its `_plain_text`, its `_numbers`
    and its ``patient_id``. Raises `UnfitFactor`, for the factor ``name``, if there are too many or too few
    categories, or stray words among numbers.
    """
    is_word = numbers.isna()
    if text.nunique() > MOST_CATEGORIES or 0 < is_word.mean() < _STRAY_SHARE:
        raise UnfitFactor(
            name,
            f"{text[is_word].iloc[0]!r} is no number; give numbers or up to "
            f"{MOST_CATEGORIES} categories, and leave a cell empty if its value is unknown",
        )
    women_in_category = women.groupby(text).transform("nunique")
    common = text[women_in_category >= LEAST_WOMEN]
    if common.nunique() < 2:
        raise UnfitFactor(name, f"it needs two values that {LEAST_WOMEN} training women each have")
    return common.value_counts(normalize=True).sort_index().to_dict()


class Factor(BaseModel, frozen=True, allow_inf_nan=False):
    """A risk factor, as it was among the training exams.

    A missing value counts as a typical one. That it is missing is no input: it may betray the outcome.

    Attributes:
        name: Its column.
        mean: The mean, if it is a number.
        sd: The standard deviation, if it is a number.
        shares: The share of each category. Empty if it is a number.
    """

    name: str
    mean: float = 0
    sd: float = Field(default=1, gt=0)
    shares: dict[str, float] = {}

    @classmethod
    def fit(cls, name: str, exams: pd.DataFrame) -> "Factor":
        """Describe a column of ``exams``, which are the training rows of ``Cohort.exams``.

        Raises:
            UnfitFactor: The column is missing, cannot be read, or gives the outcome away.
        """
        column = _factor_column(exams, name)
        text = _plain_text(exams[column])
        has_value = text != ""
        stated = exams[has_value]
        text = text[has_value]
        numbers = _numbers(text)

        if len(stated) and _healthy_share(stated) < _LEAST_HEALTHY * _healthy_share(exams):
            raise UnfitFactor(name, "hardly a woman without a diagnosis has it, so it betrays the outcome")
        if _gives_outcome_away(text, numbers, stated):
            raise UnfitFactor(name, "it tells who gets cancer, so it is an outcome and no risk factor")
        if code := _unknown_code(numbers):
            raise UnfitFactor(name, f"{code:g} looks like a code for unknown; leave such cells empty")

        if numbers.notna().all() and numbers.nunique() > 2:
            return cls(name=column, mean=numbers.mean(), sd=numbers.std())
        return cls(name=column, shares=_category_shares(name, text, numbers, stated.patient_id))

    @property
    def width(self) -> int:
        """How many inputs it gives: one for each category, or one for a number."""
        return len(self.shares) or 1

    def text(self, exams: pd.DataFrame) -> pd.Series:
        """Return each exam's value as text. It is empty where the value, or the whole column, is missing."""
        column = _find_column(exams, self.name)
        values = exams[column] if column else pd.Series("", exams.index)
        return _plain_text(values)

    def _in_sds(self, text: pd.Series) -> pd.Series:
        """Return how many SDs each value lies above the mean, or NaN where it is empty.

        ``text`` is from `text`. A value that is no number raises `InputError`.
        """
        numbers = _numbers(text)
        words = text[numbers.isna() & (text != "")]
        if len(words):
            raise InputError(f"{self.name}: {words.iloc[0]!r} is no number; leave it empty if it is unknown")
        return (numbers - self.mean) / self.sd

    def inputs(self, exams: pd.DataFrame) -> np.ndarray:
        """Return ``(exams, width)`` centred inputs. A missing value or a new category gives zeros.

        A number is in SDs from the mean, clipped to ±4. Categories are in the order of ``shares``, each as 1
        or 0 less its share. Text in place of a number raises `InputError`.
        """
        text = self.text(exams)
        if not self.shares:
            sds = self._in_sds(text).fillna(0).clip(-_FURTHEST_SDS, _FURTHEST_SDS)
            return sds.to_numpy()[:, None]
        is_known = text.isin(self.shares)
        columns = []
        for category, share in self.shares.items():
            centred = (text == category).astype(float) - share
            columns.append(centred.where(is_known, 0.0))
        return np.column_stack(columns)

    def notes(self, exams: pd.DataFrame) -> dict[str, pd.Series]:
        """Return, by the note's text, which exams lack a value, and which have one unlike any in training."""
        text = self.text(exams)
        if self.shares:
            is_unusual = ~text.isin(["", *self.shares])
        else:
            is_unusual = self._in_sds(text).abs() > _FURTHEST_SDS
        return {f"no {self.name}": text == "", f"unusual {self.name}": is_unusual}


def fit_factor(name: str, train: Cohort) -> Factor:
    """Describe a column among the training women. One that may tell the future is refused.

    ``train`` holds only those women. It raises `UnfitFactor` for that, and where `Factor.fit` does.
    """
    if _find_column(train.exams, name) in train.info.varying_covariates:
        raise UnfitFactor(
            name,
            "it differs among a woman's rows of the outcomes, so an exam may have a value from its future; "
            "give that table an exam_id column, and index again",
        )
    return Factor.fit(name, train.exams)


class FactorFile(NamedTuple):
    """A file of risk factors: its ``values``, for `with_factors`, and the ``table`` as it was read."""

    values: Outcomes
    table: Table


def read_factors(path: str | Path, names: Sequence[str], aliases: Aliases = ()) -> FactorFile:
    """Read a table that has a row for each woman, or for each exam.

    Args:
        path: A CSV file or a workbook, with ``patient_id`` and perhaps ``exam_id``.
        names: The factors to look for. It must have at least one.
        aliases: Our name for a column, and the file's.
    """
    path = Path(path)
    table = read_table(path, ["patient_id"], ["exam_id", *names], aliases=aliases, others=False)
    found = [name for name in names if name in table]
    if not found:
        fix = argument("columns", {names[0]: "YOURS"})
        raise InputError(f"no column called {' or '.join(names)}; if it has another name, pass {fix}", path)

    key = EXAM_KEY if table.text("exam_id").any() else ["patient_id"]
    identifiers = {column: table.filled(column) for column in key}
    factors = {name: read_covariate(table, name) for name in found}
    rows = pd.DataFrame(identifiers | factors).drop_duplicates()
    table.refuse(rows.duplicated(key), key[-1], "already has a different row; keep one, or add exam_id")
    return FactorFile(Outcomes(path, rows[key], rows), table)


def with_factors(cohort: Cohort, given: Outcomes) -> Cohort:
    """Return the cohort with the values from `read_factors`, in place of any columns of those names.

    ``given`` is `FactorFile.values`. Identifiers that do not fit the cohort's raise `InputError`.
    """
    given.unmatched(cohort.exams)  # It refuses identifiers that do not fit the cohort's.
    columns = [_find_column(cohort.exams, name) for name in given.covariates.columns.difference(EXAM_KEY)]
    kept = cohort.exams.drop(columns=[column for column in columns if column])
    return replace(cohort, exams=given.added_to(kept))
