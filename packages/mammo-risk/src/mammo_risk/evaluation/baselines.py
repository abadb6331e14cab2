"""What simpler things predict: age, density, and how the women were imaged."""

import logging
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from mammo_io.cohort import Cohort, acquisition_facts, acquisition_scores, deaths_in, shows_absolute_risk
from mammo_risk.factors import UnfitFactor, fit_factor
from mammo_risk.predictions import ENRICHED, NOTE_SEPARATOR, RANKING, RISK_COLUMNS, SIMULATED
from mammo_risk.years import YEARS

ACQUISITION = "Acquisition alone"
_FOLDS = 5
_MONTHS_IN_YEAR = 12
_MONTH_ENDS = np.arange(1, _MONTHS_IN_YEAR * YEARS[-1] + 1) / _MONTHS_IN_YEAR  # In years.
_COX_PENALTY = 1e-4  # Faint, but it keeps the coefficient of a category with no case finite.

FactorName = Literal["age", "density"]
_COLUMN_PATTERNS: dict[FactorName, str] = {
    "age": r"(patient_?)?age(_years|_at_(exam|study|screen|screening|mammogram|entry))?",
    "density": r"(.*_)?density",
}

log = logging.getLogger(__name__)


class _Fold(NamedTuple):
    """Masks over a cohort's exams: those that a model is fitted to, and those that it then scores."""

    fitted: np.ndarray
    scored: np.ndarray


def factor_column(exams: pd.DataFrame, factor: FactorName) -> str | None:
    """Return the column that holds age or density, or None. Of several, it is the one with the shortest name.

    Args:
        exams: A table with columns such as ``age_at_entry`` or ``percent_density``.
        factor: ``"age"`` or ``"density"``.
    """
    matches = [column for column in exams if re.fullmatch(_COLUMN_PATTERNS[factor], column)]
    return min(matches, key=len, default=None)


def _outcome(exams: pd.DataFrame) -> pd.Series:
    """Return each exam's event, or else its label: 1 for cancer, 0 for none, and NaN if unknown."""
    if "event" in exams:
        return exams.event
    if "label" in exams:
        return exams.label
    return pd.Series(np.nan, exams.index)


def _with_known_outcomes(cohort: Cohort) -> Cohort:
    """Return the part of the cohort whose exams have an outcome."""
    return cohort.of_exams(cohort.exams[_outcome(cohort.exams).notna()])


def _is_wanted(exams: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
    """Return whether each exam matches some row of ``wanted`` in all of that table's columns."""
    keys = pd.MultiIndex.from_frame(exams[wanted.columns])
    return keys.isin(pd.MultiIndex.from_frame(wanted))


def _has_training_cases(exams: pd.DataFrame) -> bool:
    """Return whether at least two training women have a diagnosis.

    ``exams`` is rows of ``Cohort.exams``.
    """
    is_training_case = (_outcome(exams) == 1) & (exams.split == "train")
    return exams.patient_id[is_training_case].nunique() >= 2


def _fold_numbers(cohort: Cohort, is_training: np.ndarray) -> np.ndarray:
    """Return each exam's fold, from 0 to ``_FOLDS - 1``. A woman's exams share one.

    Women are dealt out in turn, those with cancer last, so folds are balanced. ``is_training`` is a mask over
    ``cohort.exams``, and only a cancer among those exams counts.
    """
    woman, _ = pd.factorize(cohort.women_of(cohort.exams.patient_id), sort=True)
    has_cancer = np.bincount(woman, is_training & (_outcome(cohort.exams) == 1)) > 0
    women_in_line = np.argsort(has_cancer, kind="stable")
    place_in_line = women_in_line.argsort()
    return place_in_line[woman] % _FOLDS


def _folds(cohort: Cohort, is_wanted: np.ndarray) -> Iterator[_Fold]:
    """Yield folds that score each wanted exam once. A training woman is left out of her own fit.

    ``is_wanted`` is a mask over ``cohort.exams``.
    """
    is_training = (cohort.exams.split == "train").to_numpy()
    wanted_new = is_wanted & ~is_training
    if wanted_new.any():
        yield _Fold(fitted=is_training, scored=wanted_new)

    wanted_training = is_wanted & is_training
    fold_of_exam = _fold_numbers(cohort, is_training)
    for number in np.unique(fold_of_exam[wanted_training]):
        in_fold = fold_of_exam == number
        yield _Fold(fitted=is_training & ~in_fold, scored=wanted_training & in_fold)


def _as_predictions(
    cohort: Cohort, scores: pd.DataFrame, is_wanted: np.ndarray, *, only_ranks: bool = False
) -> pd.DataFrame:
    """Return the predictions table of the wanted exams.

    Args:
        cohort: Its exams' columns are copied, and it decides the notes on simulation and sampling.
        scores: ``score``, or ``risk_1`` to ``risk_5``, with the rows and the index of ``cohort.exams``.
        is_wanted: A mask over those rows.
        only_ranks: Add the note that the numbers rank women, and are not absolute risks.
    """
    notes = []
    if cohort.info.simulated:
        notes.append(SIMULATED)
    if only_ranks:
        notes.append(RANKING)
    if cohort.info.sampling == "enriched":
        notes.append(ENRICHED)
    exams = cohort.exams.drop(columns=["score", *RISK_COLUMNS], errors="ignore")
    return scores.join(exams).assign(notes=NOTE_SEPARATOR.join(notes))[is_wanted]


def _monthly_hazards(inputs: pd.DataFrame, years: pd.Series, happened: np.ndarray, fold: _Fold) -> np.ndarray:
    """Return ``(60, scored exams)``: the hazard in each month after the exam, from a Cox model.

    The model is of the ``years`` until something ``happened``. If it happened in no fitted exam, the hazards
    are 0. ``inputs``, ``years`` and the mask ``happened`` have a row for each exam; the first two share an
    index.
    """
    from lifelines import CoxPHFitter  # Slow to import, and needed only with a cohort.

    if not happened[fold.fitted].any():
        return np.zeros((len(_MONTH_ENDS), fold.scored.sum()))
    varying = inputs.loc[:, inputs[fold.fitted].nunique() > 1]
    rows = varying.assign(years=years, happened=happened)
    cox = CoxPHFitter(penalizer=_COX_PENALTY).fit(rows[fold.fitted], "years", "happened")
    cumulative = cox.predict_cumulative_hazard(varying[fold.scored], times=_MONTH_ENDS).to_numpy()
    return np.diff(cumulative, axis=0, prepend=0)


def _cox_risks(inputs: pd.DataFrame, exams: pd.DataFrame, fold: _Fold) -> np.ndarray:
    """Return ``(scored exams, 5)`` risks. Deaths get a model of their own, and take women out of risk.

    ``exams`` has ``years_to_event`` and ``event``, and ``inputs`` has numbers with the same index.
    """
    cancer = _monthly_hazards(inputs, exams.years_to_event, exams.event.to_numpy() == 1, fold)
    death = _monthly_hazards(inputs, exams.years_to_event, deaths_in(exams), fold)
    either = cancer + death
    alive_and_free = np.exp(-either.cumsum(0))
    leaving = -np.diff(alive_and_free, axis=0, prepend=1)
    share_by_cancer = np.divide(cancer, either, out=np.zeros_like(cancer), where=either > 0)
    risks_by_month = (leaving * share_by_cancer).cumsum(0)
    last_months = [_MONTHS_IN_YEAR * year - 1 for year in YEARS]
    return risks_by_month[last_months].T


def _cox_inputs(cohort: Cohort) -> dict[str, pd.DataFrame]:
    """Return the inputs of each Cox model that can be fitted, by its columns' names. A row is an exam.

    The names are like ``age``, ``density`` and ``age and density``. Rows are numbered from 0, in the order of
    ``cohort.exams``, and hold `Factor.inputs` without the first category. The log says why a factor is left
    out.
    """
    inputs = {}
    for name in _COLUMN_PATTERNS:
        column = factor_column(cohort.exams, name)
        if not column:
            log.warning("No Cox baseline of %s: the cohort has no such column", name)
            continue
        try:
            factor = fit_factor(column, cohort.only("train"))
        except UnfitFactor as error:
            log.warning("No Cox baseline of %s: %s", column, error.reason)
            continue
        values = factor.inputs(cohort.exams)
        if factor.shares:  # The first category is the reference.
            values = values[:, 1:]
        inputs[column] = pd.DataFrame(values).add_prefix(f"{name} ")
    if len(inputs) > 1:
        inputs[" and ".join(inputs)] = pd.concat(inputs.values(), axis=1)
    return inputs


def cox_baselines(cohort: Cohort, wanted: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Predict with Cox models of age, of density and of both. `assess` does this if it is given a cohort.

    Args:
        cohort: The models are fitted to its training women. One of those is scored by a fit without her.
        wanted: ``patient_id``, and perhaps ``exam_id``, of the exams to score.

    Returns:
        Predictions tables by names like ``Cox: age``. If a model cannot be fitted, the log says why.
    """
    if "event" not in cohort.exams:
        log.warning("No Cox baseline: the cohort has no times to a diagnosis")
        return {}
    only_ranks = not shows_absolute_risk(cohort.info.sampling, cohort.exams)
    cohort = _with_known_outcomes(cohort)
    is_wanted = _is_wanted(cohort.exams, wanted)
    if not is_wanted.any():
        log.warning("No baseline: the cohort has none of these exams")
        return {}
    if not _has_training_cases(cohort.exams):
        log.warning("No baseline: fewer than two of the cohort's training women have a diagnosis")
        return {}

    baselines = {}
    for name, inputs in _cox_inputs(cohort).items():
        risks = np.zeros((len(inputs), len(YEARS)))
        for fold in _folds(cohort, is_wanted):
            risks[fold.scored] = _cox_risks(inputs, cohort.exams, fold)
        scores = pd.DataFrame(risks, columns=RISK_COLUMNS)
        baselines[f"Cox: {name}"] = _as_predictions(cohort, scores, is_wanted, only_ranks=only_ranks)
    return baselines


def acquisition_baseline(cohort: Cohort, wanted: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Score exams only by how they were imaged. `assess` does this if it is given a cohort.

    Args:
        cohort: The score is fitted to its training women. One of those is scored by a fit without her.
        wanted: ``patient_id``, and perhaps ``exam_id``, of the exams to score.

    Returns:
        One predictions table, as ``Acquisition alone``. There is none if all were imaged alike, or if the
        cohort lacks these exams or training cases.
    """
    cohort = _with_known_outcomes(cohort)
    is_wanted = _is_wanted(cohort.exams, wanted)
    if not is_wanted.any() or not _has_training_cases(cohort.exams):
        return {}
    facts = acquisition_facts(cohort)
    if facts.empty:
        return {}
    scores = np.zeros(len(facts))
    for fold in _folds(cohort, is_wanted):
        by_fact = acquisition_scores(facts, cohort.exams, fold.fitted)
        scores[fold.scored] = by_fact[fold.scored].sum(1)
    return {ACQUISITION: _as_predictions(cohort, pd.DataFrame({"score": scores}), is_wanted)}
