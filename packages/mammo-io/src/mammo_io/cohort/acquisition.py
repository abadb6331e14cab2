"""How well the facts of acquisition alone predict the outcome.

A model can read these facts from the images. Where they differ between cases and other women, it scores well
without having learned anything about risk.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mammo_io.cohort.folder import Cohort
from mammo_io.cohort.outcomes import EXAM_KEY
from mammo_io.errors import InputError

HIGH_AUC = 0.65
TOGETHER = "all facts together"

_BEYOND_CHANCE = 3.5  # Standard errors, since several facts are tried.
_FOLDS = 5
_BINS = 8
_MOST_PRIORS = 4
_YEARS = 5
_PERIODS_IN_YEAR = 4
_PRIOR_CASES = 2  # Each value of a fact starts with this many cases, at the overall rate.
_OF_IMAGES = {"the vendor": "manufacturer", "the machine": "machine", "the window or bit depth": "display"}
_OF_EXAMS = {"the machine": "machine_id", "the site": "site_id"}


class Shortcut(NamedTuple):
    fact: str
    auc: float
    is_high: bool


def _binned(numbers: pd.Series) -> pd.Series:
    if numbers.nunique() <= 2 * _BINS:
        return numbers
    return pd.qcut(numbers, _BINS, labels=False, duplicates="drop")


def _sets(values: pd.Series, exam: np.ndarray) -> pd.Series:
    """Return a number for each exam, which stands for the set of its images' values."""
    distinct = pd.DataFrame({"exam": exam, "value": pd.util.hash_array(values.to_numpy(object)) >> 8})
    return distinct.drop_duplicates().groupby("exam").value.sum()


def acquisition_facts(cohort: Cohort) -> pd.DataFrame:
    """Return a whole number for each row of ``cohort.exams`` and each fact that varies among them."""
    exams = cohort.exams.reset_index(drop=True)
    images = cohort.images.merge(exams[EXAM_KEY].reset_index(names="exam"))
    exam = images.exam.to_numpy()
    visits = cohort.images_of_women.drop_duplicates(EXAM_KEY)
    earlier_visits = visits[EXAM_KEY].assign(priors=visits.groupby("patient_id").exam_date.rank("min") - 1)
    facts = {name: _sets(images[column], exam) for name, column in _OF_IMAGES.items()}
    for name, column in _OF_EXAMS.items():
        if column in exams:
            facts[name] = exams[column]
    facts |= {
        "the image size": _binned((images.rows * images["columns"]).groupby(exam).max()),
        "the pixel size": _binned(images.spacing_mm.groupby(exam).max()),
        "which views there are": _sets(images.laterality + images.view, exam),
        "the number of priors": exams[EXAM_KEY].merge(earlier_visits).priors.clip(upper=_MOST_PRIORS),
        "the date": _binned((exams.exam_date - pd.Timestamp("2000")).dt.days),
    }
    codes = {name: pd.factorize(values, use_na_sentinel=False)[0] for name, values in facts.items()}
    return pd.DataFrame({name: code for name, code in codes.items() if code.any()}, exams.index)


def _outcomes(exams: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return whether each exam is a case, its years at risk, and the period in which those end."""
    if "label" in exams:
        is_case = exams.label.to_numpy() == 1
        return is_case, np.ones(len(exams)), np.where(is_case, 0, 1)
    years = exams.years_to_event.fillna(0).to_numpy()
    at_risk = years.clip(0, _YEARS)
    return (exams.event.to_numpy() == 1) & (years < _YEARS), at_risk, (at_risk * _PERIODS_IN_YEAR).astype(int)


def acquisition_scores(facts: pd.DataFrame, exams: pd.DataFrame, fitting: np.ndarray) -> np.ndarray:
    """Return ``(exams, facts)``: the log rate ratio that each exam's value has among the ``fitting`` rows.

    Args:
        facts: From `acquisition_facts`.
        exams: Their outcomes.
        fitting: ``(exams,)`` booleans. These rows' outcomes must be known.
    """
    is_case, at_risk, _ = _outcomes(exams)
    cases = is_case * fitting
    expected = at_risk * fitting * cases.sum() / max((at_risk * fitting).sum(), 1e-9)
    scores = np.zeros(facts.shape)
    for column, codes in enumerate(facts.to_numpy().T):
        ratio = (np.bincount(codes, cases) + _PRIOR_CASES) / (np.bincount(codes, expected) + _PRIOR_CASES)
        scores[:, column] = np.log(ratio)[codes]
    return scores


def _pairs(scores: np.ndarray, is_case: np.ndarray, period: np.ndarray) -> np.ndarray:
    """Return the concordant and all pairs of a case with an exam that was followed into a later period.

    A plain AUC would blame the date in any cohort, since of the latest exams only cases have an outcome.
    """
    levels, level = np.unique(scores, return_inverse=True)
    shape = period.max() + 1, len(levels)
    cell = period * len(levels) + level
    cases = np.bincount(cell, is_case, np.prod(shape)).reshape(shape)
    ended = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
    later = ended[::-1].cumsum(0)[::-1] - ended
    beaten = later.cumsum(1) - later / 2
    return np.array([(cases * beaten).sum(), cases.sum(1) @ later.sum(1)])


def measure_shortcuts(cohort: Cohort) -> list[Shortcut]:
    """Return each fact's AUC by cross-validation, highest first; nothing without cases and other women."""
    outcome = cohort.exams.get("event", cohort.exams.get("label"))
    if outcome is None or outcome.nunique() < 2:
        return []
    cohort = cohort.of_exams(cohort.exams[outcome.notna()])
    exams = cohort.exams
    facts = acquisition_facts(cohort)
    is_case, _, period = _outcomes(exams)
    woman = pd.factorize(cohort.women_of(exams.patient_id), sort=True)[0]
    has_cancer = np.bincount(woman, is_case) > 0
    if facts.empty or has_cancer.all() or not has_cancer.any():
        return []

    names = [*facts, TOGETHER] if facts.shape[1] > 1 else list(facts)
    shuffled = np.random.default_rng(0).permutation(len(has_cancer))
    fold = (np.lexsort((shuffled, has_cancer)).argsort() % _FOLDS)[woman]
    pairs = np.zeros((len(names), 2))
    for held_out in (fold == number for number in np.unique(fold)):
        scores = acquisition_scores(facts, exams, ~held_out)[held_out]
        scores = np.column_stack([scores, scores.sum(1)])[:, : len(names)]
        pairs += [_pairs(column, is_case[held_out], period[held_out]) for column in scores.T]
    if not pairs[0, 1]:
        return []

    error = np.sqrt((1 / has_cancer.sum() + 1 / (~has_cancer).sum()) / 12)
    least_high = max(HIGH_AUC, 0.5 + _BEYOND_CHANCE * error)
    aucs = (pairs[:, 0] / pairs[:, 1]).tolist()
    found = [Shortcut(name, auc, bool(auc > least_high)) for name, auc in zip(names, aucs, strict=True)]
    return sorted(found, key=lambda shortcut: (shortcut.fact == TOGETHER, -shortcut.auc))


def check_shortcuts(cohort: Cohort, *, accepted: bool) -> tuple[str, ...]:
    """Return the facts that give the outcome away. Unless they are ``accepted``, any is refused."""
    high = [shortcut for shortcut in measure_shortcuts(cohort) if shortcut.is_high]
    if high and not accepted:
        listed = ", ".join(f"{shortcut.fact} (AUC {shortcut.auc:.2f})" for shortcut in high)
        raise InputError(
            f"the outcome can be told from how the women were imaged: {listed}. A model may learn that "
            "instead of risk. Choose cases and other women who were imaged alike, or pass --accept-shortcuts"
        )
    return tuple(shortcut.fact for shortcut in high)
