"""A column of risk factors, such as age or family history, as inputs to a model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from mammo_io import InputError
from mammo_io.cohort import EXAM_KEY, OUTCOME_COLUMNS, UNKNOWN_CODES, Cohort, Outcomes, read_covariate
from mammo_io.tables import MISSING, Aliases, Table, letters, plain_numbers, read_table

MOST_CATEGORIES = 20
LEAST_WOMEN = 5  # A rarer category teaches nothing, and its name could identify a woman.
_FURTHEST = 4  # In SDs, so that a typing error cannot make a risk.
_LEAST_HEALTHY = 0.25  # The healthy share of the exams that have a value, over that of all exams.
_BETRAYING = 0.97  # An AUC or a rank correlation. The best risk factors reach 0.7.
_WOMEN_TO_JUDGE = 20
_STRAY = 0.05  # Text in fewer rows of a column of numbers is a mistake, and no category.
_UNKNOWN = {*MISSING, "n.a.", "unknown", "?"} - {"none"}  # "None" is an answer, as to a question on hormones.
_ANSWERS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
_NOT_FACTORS = {*EXAM_KEY, *OUTCOME_COLUMNS, "exam_date", "split", "cancer_side"}


class UnfitFactor(InputError):
    """A column that no model may take as an input, for this ``reason``."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(f"--factor {name}: {reason}")
        self.reason = reason


def _stated(values: pd.Series) -> pd.Series:
    text = values.astype(str).where(values.notna(), "").str.strip().str.casefold()
    whole = text.str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    return whole.mask(text.isin(_UNKNOWN), "").replace(_ANSWERS)


def _numbers(text: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(plain_numbers(text).str.replace(",", "."), errors="coerce").astype(float)
    return numbers.where(np.isfinite(numbers))


def _column(exams: pd.DataFrame, name: str) -> str | None:
    return next(
        (column for column in (name, *exams) if column in exams and letters(column) == letters(name)), None
    )


def _unknown_code(numbers: pd.Series) -> float | None:
    """Return a usual code for "unknown", if one lies far outside a column of measurements."""
    is_code = numbers.isin(UNKNOWN_CODES)
    others = numbers[~is_code].dropna()
    if others.nunique() <= MOST_CATEGORIES:
        return None
    reach = others.max() - others.min()
    codes = numbers[is_code & ~numbers.between(others.min() - reach, others.max() + reach)]
    return codes.iloc[0] if len(codes) else None


def _gives_outcome_away(text: pd.Series, numbers: pd.Series, exams: pd.DataFrame) -> bool:
    """Return whether values tell cases from the others, or the time to the event, as no risk factor does."""
    is_case = exams.event == 1
    known = exams.event.notna()
    women = exams.patient_id[known].groupby(is_case).nunique()
    if len(women) < 2 or women.min() < 2 or women.sum() < _WOMEN_TO_JUDGE:
        return False
    if numbers.nunique() > 2 and abs(numbers.corr(exams.years_to_event, "spearman")) > _BETRAYING:
        return True
    if text.nunique() <= min(MOST_CATEGORIES, women.sum() / 3):
        numbers = is_case[known].groupby(text).transform("mean")
    ranks = numbers[known].rank(pct=True)
    auc = 0.5 + ranks[is_case].mean() - ranks[~is_case].mean()
    return max(auc, 1 - auc) > _BETRAYING


class Factor(BaseModel, frozen=True, allow_inf_nan=False):
    """A number with its ``mean`` and ``sd``, or the ``shares`` of categories, among the training exams.

    A missing value counts as a typical one. That it is missing is no input: it may betray the outcome.
    """

    name: str
    mean: float = 0
    sd: float = Field(default=1, gt=0)
    shares: dict[str, float] = {}

    @classmethod
    def fit(cls, name: str, exams: pd.DataFrame) -> "Factor":
        """``exams`` are the training rows of ``Cohort.exams``."""
        column, offered = _column(exams, name), [c for c in exams if c not in _NOT_FACTORS]
        if column in _NOT_FACTORS or (column or "").startswith("outcomes_"):
            raise UnfitFactor(name, "this is an outcome or an identifier, not a risk factor")
        if column is None:
            raise UnfitFactor(name, f"no such column (the cohort has {', '.join(offered) or 'none'})")
        text = _stated(exams[column])
        stated, text = exams[text != ""], text[text != ""]
        healthy, of_all = ((rows.event == 0).sum() / max(len(rows), 1) for rows in (stated, exams))
        if len(stated) and healthy < _LEAST_HEALTHY * of_all:
            raise UnfitFactor(name, "hardly a woman without a diagnosis has it, so it betrays the outcome")
        numbers = _numbers(text)
        if _gives_outcome_away(text, numbers, stated):
            raise UnfitFactor(name, "it tells who gets cancer, so it is an outcome and no risk factor")
        if code := _unknown_code(numbers):
            raise UnfitFactor(name, f"{code:g} looks like a code for unknown; leave such cells empty")
        if numbers.notna().all() and numbers.nunique() > 2:
            return cls(name=column, mean=numbers.mean(), sd=numbers.std())
        if text.nunique() > MOST_CATEGORIES or 0 < numbers.isna().mean() < _STRAY:
            raise UnfitFactor(
                name,
                f"{text[numbers.isna()].iloc[0]!r} is no number; give numbers or up to "
                f"{MOST_CATEGORIES} categories, and leave a cell empty if its value is unknown",
            )
        common = text[stated.patient_id.groupby(text).transform("nunique") >= LEAST_WOMEN]
        if common.nunique() < 2:
            raise UnfitFactor(name, f"it needs two values that {LEAST_WOMEN} training women each have")
        return cls(name=column, shares=common.value_counts(normalize=True).sort_index().to_dict())

    @property
    def width(self) -> int:
        return len(self.shares) or 1

    def text(self, exams: pd.DataFrame) -> pd.Series:
        """Return each exam's value, empty if it is missing, as it is for all if the column is."""
        column = _column(exams, self.name)
        return _stated(exams[column] if column else pd.Series("", exams.index))

    def _standard(self, text: pd.Series) -> pd.Series:
        numbers = _numbers(text)
        if (wrong := text[numbers.isna() & (text != "")]).any():
            raise InputError(f"{self.name}: {wrong.iloc[0]!r} is no number; leave it empty if it is unknown")
        return (numbers - self.mean) / self.sd

    def inputs(self, exams: pd.DataFrame) -> np.ndarray:
        """Return ``(exams, width)``, centred."""
        text = self.text(exams)
        if self.shares:
            return np.column_stack(
                [((text == k) - s) * text.isin(self.shares) for k, s in self.shares.items()]
            )
        return self._standard(text).fillna(0).clip(-_FURTHEST, _FURTHEST).to_numpy()[:, None]

    def notes(self, exams: pd.DataFrame) -> dict[str, pd.Series]:
        """Return which exams lack a value, and which have one unlike any in training."""
        text = self.text(exams)
        unseen = ~text.isin(["", *self.shares]) if self.shares else self._standard(text).abs() > _FURTHEST
        return {f"no {self.name}": text == "", f"unusual {self.name}": unseen}


def fit_factor(name: str, train: Cohort) -> Factor:
    """Describe a column among the training women. One that may tell the future is refused."""
    if _column(train.exams, name) in train.info.varying_covariates:
        raise UnfitFactor(
            name,
            "it differs among a woman's rows of the outcomes, so an exam may have a value from its future; "
            "give that table an exam_id column, and index again",
        )
    return Factor.fit(name, train.exams)


def read_factors(path: Path, names: Sequence[str], aliases: Aliases = ()) -> tuple[Outcomes, Table]:
    """Read a table that has a row for each woman, or for each exam, and at least one of these columns."""
    table = read_table(path, ["patient_id"], ["exam_id", *names], aliases=aliases, others=False)
    if not (found := [name for name in names if name in table]):
        raise InputError(
            f"no column called {' or '.join(names)}; if it has another name, pass --column {names[0]}=YOURS",
            path,
        )
    key = EXAM_KEY if table.text("exam_id").any() else EXAM_KEY[:1]
    rows = pd.DataFrame({c: table.filled(c) for c in key} | {n: read_covariate(table, n) for n in found})
    rows = rows.drop_duplicates()
    table.refuse(rows.duplicated(key), key[-1], "already has a different row; keep one, or add exam_id")
    return Outcomes(path, rows[key], rows), table


def with_factors(cohort: Cohort, given: Outcomes) -> Cohort:
    """Return the cohort with the columns of `read_factors`, in place of any that it has of those names."""
    given.unmatched(cohort.exams)
    names = given.covariates.columns.difference(EXAM_KEY)
    replaced = [column for name in names if (column := _column(cohort.exams, name))]
    return replace(cohort, exams=given.added_to(cohort.exams.drop(columns=replaced)))
