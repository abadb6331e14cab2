"""How well the facts of acquisition alone predict the outcome.

A model can read these facts from the images. Where they differ between cases and other women, it scores well
without having learned anything about risk.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from mammo_io.cohort.cohort import Cohort
from mammo_io.cohort.outcomes import EXAM_KEY, event_or_label
from mammo_io.errors import InputError, argument

HIGH_AUC = 0.65
TOGETHER = "all facts together"

_BEYOND_CHANCE = 3.5  # Standard errors, since several facts are tried.
_FOLDS = 5
_BINS = 8
_MOST_PRIORS = 4
_YEARS = 5
_PERIODS_IN_YEAR = 4
_PRIOR_CASES = 2  # Each value of a fact starts with this many cases, at the overall rate.
_LEAST_YEARS_AT_RISK = 1e-9  # In place of none, by which a rate cannot be divided.
_SPARE_BITS = 8  # So that a sum of hashes does not overflow.
# Facts that are columns of the images, and of the exams. The latter outrank the former.
_OF_IMAGES = {"the vendor": "manufacturer", "the machine": "machine", "the window or bit depth": "display"}
_OF_EXAMS = {"the machine": "machine_id", "the site": "site_id"}


class Shortcut(NamedTuple):
    """How well one fact predicts the outcome, and whether that is both high and beyond chance."""

    fact: str
    auc: float
    is_high: bool


class _FollowUp(NamedTuple):
    """``(exams,)`` arrays for the first `_YEARS` years. ``period`` is that in which the time at risk ends."""

    is_case: np.ndarray
    years_at_risk: np.ndarray
    period: np.ndarray


class _PairCounts(NamedTuple):
    """How many pairs of a case and another exam there are, and in how many the case scores higher."""

    concordant: float
    comparable: float


def _binned(numbers: pd.Series) -> pd.Series:
    """Return numbers as they are if few differ, and else the quantile that each is in, from 0. NaN stays."""
    if numbers.nunique() <= 2 * _BINS:
        return numbers
    return pd.qcut(numbers, _BINS, labels=False, duplicates="drop")


def _set_by_exam(values: pd.Series, exam: np.ndarray) -> pd.Series:
    """Take each image's value and exam. Return a number for each exam, which stands for its set of values.

    ``exam`` has a whole number for each of ``values``, in order. The result is indexed by those, ascending.
    """
    hashes = pd.util.hash_array(values.to_numpy(object)) >> _SPARE_BITS
    distinct = pd.DataFrame({"exam": exam, "value": hashes}).drop_duplicates()
    return distinct.groupby("exam").value.sum()


def _earlier_visits(cohort: Cohort) -> pd.Series:
    """Return how many of her exams came before each of ``cohort.exams``, NaN if it is undated.

    The result has their order, numbered from 0.
    """
    visits = cohort.images_of_women.drop_duplicates(EXAM_KEY)
    earlier = visits.groupby("patient_id").exam_date.rank("min") - 1
    return cohort.exams[EXAM_KEY].merge(visits[EXAM_KEY].assign(earlier=earlier)).earlier


def acquisition_facts(cohort: Cohort) -> pd.DataFrame:
    """Return how each exam was acquired: its vendor, machine, image size, date and so on.

    Args:
        cohort: Facts that are the same for all its exams are left out.

    Returns:
        ``(exams, facts)`` whole numbers from 0, which stand for a fact's values. The rows are in the order of
            ``cohort.exams``.
    """
    exams = cohort.exams.reset_index(drop=True)
    images = cohort.images.merge(exams[EXAM_KEY].reset_index(names="exam"))
    exam = images.exam.to_numpy()
    facts = {name: _set_by_exam(images[column], exam) for name, column in _OF_IMAGES.items()}
    for name, column in _OF_EXAMS.items():
        if column in exams:
            facts[name] = exams[column]
    pixels = images["rows"] * images["columns"]
    days = (exams.exam_date - pd.Timestamp("2000")).dt.days
    facts |= {
        "the image size": _binned(pixels.groupby(exam).max()),
        "the pixel size": _binned(images.spacing_mm.groupby(exam).max()),
        "which views there are": _set_by_exam(images.laterality + images.view, exam),
        "the number of priors": _earlier_visits(cohort).clip(upper=_MOST_PRIORS),
        "the date": _binned(days),
    }
    varying = {}
    for name, values in facts.items():
        codes, distinct = pd.factorize(values, use_na_sentinel=False)
        if len(distinct) > 1:
            varying[name] = codes
    return pd.DataFrame(varying, exams.index)


def _follow_up(exams: pd.DataFrame) -> _FollowUp:
    """Return the follow-up of exams that have ``label``, or else ``event`` and ``years_to_event``.

    With labels, all count as followed for a year, and the other exams as having outlasted the cases.
    """
    if "label" in exams:
        is_case = exams.label.to_numpy() == 1
        return _FollowUp(is_case, years_at_risk=np.ones(len(exams)), period=np.where(is_case, 0, 1))
    years = exams.years_to_event.fillna(0).to_numpy()
    is_case = (exams.event.to_numpy() == 1) & (years < _YEARS)
    years_at_risk = years.clip(0, _YEARS)
    return _FollowUp(is_case, years_at_risk, period=(years_at_risk * _PERIODS_IN_YEAR).astype(int))


def acquisition_scores(facts: pd.DataFrame, exams: pd.DataFrame, fitting: np.ndarray) -> np.ndarray:
    """Return ``(exams, facts)``: the log rate ratio that each exam's value has among the ``fitting`` rows.

    Args:
        facts: From `acquisition_facts`.
        exams: The same rows, with ``label``, or else ``event`` and ``years_to_event``.
        fitting: ``(exams,)`` booleans. These rows' outcomes must be known.
    """
    follow_up = _follow_up(exams)
    cases = np.where(fitting, follow_up.is_case, 0)
    years = np.where(fitting, follow_up.years_at_risk, 0)
    expected_cases = years * cases.sum() / max(years.sum(), _LEAST_YEARS_AT_RISK)
    scores = np.zeros(facts.shape)
    for column, codes in enumerate(facts.to_numpy().T):
        observed = np.bincount(codes, weights=cases) + _PRIOR_CASES
        expected = np.bincount(codes, weights=expected_cases) + _PRIOR_CASES
        scores[:, column] = np.log(observed / expected)[codes]
    return scores


def _count_pairs(scores: np.ndarray, is_case: np.ndarray, period: np.ndarray) -> _PairCounts:
    """Pair each case with each exam that was followed into a later period. A tie is half concordant.

    The arguments are ``(exams,)``, the last two as in `_FollowUp`. A higher score means a higher risk. A
    plain AUC would blame the date in any cohort, since of the latest exams only cases have an outcome.
    """
    levels, level = np.unique(scores, return_inverse=True)
    # These tables have a row for each period, and a column for each score, lowest first.
    shape = (period.max() + 1, len(levels))
    cell = period * len(levels) + level
    cases = np.bincount(cell, weights=is_case, minlength=np.prod(shape)).reshape(shape)
    ended = np.bincount(cell, minlength=np.prod(shape)).reshape(shape)
    ended_later = ended[::-1].cumsum(axis=0)[::-1] - ended
    outscored = ended_later.cumsum(axis=1) - ended_later / 2
    return _PairCounts((cases * outscored).sum(), cases.sum(axis=1) @ ended_later.sum(axis=1))


def _stratified_folds(has_cancer: np.ndarray) -> np.ndarray:
    """Return each woman's fold, dealt in turn to the shuffled healthy women and then to the cases.

    ``has_cancer`` is ``(women,)`` booleans. Folds are numbered from 0, and are the same on every run.
    """
    shuffled = np.random.default_rng(0).permutation(len(has_cancer))
    order = np.lexsort((shuffled, has_cancer))
    turn = order.argsort()
    return turn % _FOLDS


def _cross_validated_aucs(facts: pd.DataFrame, exams: pd.DataFrame, fold: np.ndarray) -> list[float]:
    """Return the AUC of each fact, and last of all together; nothing if no pair of exams is comparable.

    ``facts`` is from `acquisition_facts`. ``exams`` has the same rows, all with a known outcome, and ``fold``
    has a number for each.
    """
    follow_up = _follow_up(exams)
    concordant = np.zeros(len(facts.columns) + 1)
    comparable = np.zeros_like(concordant)
    for number in np.unique(fold):
        held_out = fold == number
        scores = acquisition_scores(facts, exams, fitting=~held_out)[held_out]
        for position, column in enumerate([*scores.T, scores.sum(axis=1)]):
            pairs = _count_pairs(column, follow_up.is_case[held_out], follow_up.period[held_out])
            concordant[position] += pairs.concordant
            comparable[position] += pairs.comparable
    if not comparable.any():
        return []
    return (concordant / comparable).tolist()


def _least_high_auc(has_cancer: np.ndarray) -> float:
    """Return the AUC above which a fact is a shortcut, which is higher where there are few women.

    ``has_cancer`` is ``(women,)`` booleans, among which both values must occur.
    """
    cases = has_cancer.sum()
    others = (~has_cancer).sum()
    error_by_chance = np.sqrt((1 / cases + 1 / others) / 12)  # As in the Mann-Whitney test.
    return max(HIGH_AUC, 0.5 + _BEYOND_CHANCE * error_by_chance)


def measure_shortcuts(cohort: Cohort) -> list[Shortcut]:
    """Return each fact's AUC by cross-validation, highest first, and then that of `TOGETHER`.

    `TOGETHER` is left out if only one fact varies. The list is empty if none does, or if the cohort lacks
    cases and other women that can be compared. Exams with no outcome are ignored.
    """
    outcome = event_or_label(cohort.exams)
    if outcome is None or outcome.nunique() < 2:
        return []
    cohort = cohort.of_exams(cohort.exams[outcome.notna()])
    exams = cohort.exams
    facts = acquisition_facts(cohort)
    woman_of_exam, _ = pd.factorize(cohort.women_of(exams.patient_id), sort=True)
    has_cancer = np.bincount(woman_of_exam, weights=_follow_up(exams).is_case) > 0
    if facts.empty or has_cancer.all() or not has_cancer.any():
        return []
    fold_of_exam = _stratified_folds(has_cancer)[woman_of_exam]
    aucs = _cross_validated_aucs(facts, exams, fold_of_exam)
    if not aucs:
        return []
    least_high = _least_high_auc(has_cancer)
    *singles, together = [
        Shortcut(fact, auc, is_high=bool(auc > least_high))
        for fact, auc in zip([*facts, TOGETHER], aucs, strict=True)
    ]
    singles.sort(key=lambda shortcut: -shortcut.auc)
    return [*singles, together] if len(singles) > 1 else singles


def check_shortcuts(cohort: Cohort, *, accepted: bool) -> tuple[str, ...]:
    """Return the facts of acquisition that give the outcome away, such as ``"the vendor"``.

    Args:
        cohort: The women whom a model is to learn from.
        accepted: The caller's ``accept_shortcuts``: whether to go on in spite of such facts.

    Raises:
        InputError: There are such facts, and they are not accepted.
    """
    high = [shortcut for shortcut in measure_shortcuts(cohort) if shortcut.is_high]
    if high and not accepted:
        listed = ", ".join(f"{shortcut.fact} (AUC {shortcut.auc:.2f})" for shortcut in high)
        raise InputError(
            f"the outcome can be told from how the women were imaged: {listed}. A model may learn that "
            "instead of risk. Choose cases and other women who were imaged alike, or pass "
            f"{argument('accept_shortcuts', True)}"
        )
    return tuple(shortcut.fact for shortcut in high)
