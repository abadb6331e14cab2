"""What simpler things predict: age, density, and how the women were imaged."""

import logging
import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mammo_io.cohort import Cohort, acquisition_facts, acquisition_scores, deaths_in, shows_absolute_risk
from mammo_risk.factors import UnfitFactor, fit_factor
from mammo_risk.predictions import ENRICHED, RANKING, RISK_COLUMNS, SIMULATED
from mammo_risk.years import YEARS

ACQUISITION = "Acquisition alone"
_FOLDS = 5
_MONTHS = np.arange(12 * YEARS[-1] + 1) / 12
_NAMES = {
    "age": r"(patient_?)?age(_years|_at_(exam|study|screen|screening|mammogram|entry))?",
    "density": r"(.*_)?density",
}

log = logging.getLogger(__name__)


def factor_column(exams: pd.DataFrame, factor: str) -> str | None:
    """Return the column that holds ``"age"`` or ``"density"``, such as age_at_entry or percent_density."""
    return min((column for column in exams if re.fullmatch(_NAMES[factor], column)), key=len, default=None)


def _known(cohort: Cohort) -> Cohort:
    outcome = cohort.exams.get("event", cohort.exams.get("label", pd.Series(np.nan, cohort.exams.index)))
    return cohort.of_exams(cohort.exams[outcome.notna()])


def _is_wanted(exams: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
    return pd.MultiIndex.from_frame(exams[list(wanted)]).isin(pd.MultiIndex.from_frame(wanted))


def _has_training_cases(exams: pd.DataFrame) -> bool:
    is_case = exams.get("event", exams.get("label")) == 1
    return exams.patient_id[is_case & (exams.split == "train")].nunique() >= 2


def _fits(cohort: Cohort, wanted: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the rows to fit to and those to score. A training woman is left out of her own fit."""
    exams = cohort.exams
    training = (exams.split == "train").to_numpy()
    if (wanted & ~training).any():
        yield training, wanted & ~training
    woman = pd.factorize(cohort.women_of(exams.patient_id), sort=True)[0]
    has_cancer = np.bincount(woman, training & (exams.get("event", exams.get("label")) == 1)) > 0
    fold = (np.argsort(has_cancer, kind="stable").argsort() % _FOLDS)[woman]
    for number in np.unique(fold[wanted & training]):
        yield training & (fold != number), wanted & training & (fold == number)


def _table(cohort: Cohort, wanted: np.ndarray, scores: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    if cohort.info.simulated:
        notes = [SIMULATED, *notes]
    if cohort.info.sampling == "enriched":
        notes = [*notes, ENRICHED]
    exams = cohort.exams.drop(columns=["score", *RISK_COLUMNS], errors="ignore")
    return scores.join(exams).assign(notes="; ".join(notes))[wanted]


def _monthly_hazards(
    inputs: pd.DataFrame, years: pd.Series, happened: np.ndarray, fitting: np.ndarray, scoring: np.ndarray
) -> np.ndarray:
    """Return ``(months, scored rows)`` from a Cox model."""
    from lifelines import CoxPHFitter  # Slow to import.

    if not happened[fitting].any():
        return np.zeros((len(_MONTHS) - 1, scoring.sum()))
    inputs = inputs.loc[:, inputs[fitting].nunique() > 1]
    rows = inputs.assign(years=years, happened=happened)
    # The faint penalty keeps a category with no case finite.
    cox = CoxPHFitter(penalizer=1e-4).fit(rows[fitting], "years", "happened")
    cumulative = cox.predict_cumulative_hazard(inputs[scoring], times=_MONTHS[1:]).to_numpy()
    return np.diff(cumulative, axis=0, prepend=0)


def _cox_risks(
    inputs: pd.DataFrame, exams: pd.DataFrame, fitting: np.ndarray, scoring: np.ndarray
) -> np.ndarray:
    """Return ``(scored rows, 5)``. Deaths get a model of their own, and take women out of risk."""
    cancer, death = (
        _monthly_hazards(inputs, exams.years_to_event, happened, fitting, scoring)
        for happened in (exams.event.to_numpy() == 1, deaths_in(exams))
    )
    either = cancer + death
    leaving = -np.diff(np.exp(-either.cumsum(0)), axis=0, prepend=1)
    diagnosed = leaving * np.divide(cancer, either, out=np.zeros_like(cancer), where=either > 0)
    return diagnosed.cumsum(0)[11::12].T


def _cox_inputs(cohort: Cohort) -> dict[str, pd.DataFrame]:
    inputs = {}
    for name in _NAMES:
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
    """Return predictions by Cox models of age, density and both, fitted to the cohort's training women.

    Args:
        wanted: ``patient_id``, and perhaps ``exam_id``, of the exams to score.
    """
    if "event" not in cohort.exams:
        log.warning("No Cox baseline: the cohort has no times to a diagnosis")
        return {}
    notes = [] if shows_absolute_risk(cohort.info.sampling, cohort.exams) else [RANKING]
    cohort = _known(cohort)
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
        for fitting, scoring in _fits(cohort, is_wanted):
            risks[scoring] = _cox_risks(inputs, cohort.exams, fitting, scoring)
        baselines[f"Cox: {name}"] = _table(
            cohort, is_wanted, pd.DataFrame(risks, columns=RISK_COLUMNS), notes
        )
    return baselines


def acquisition_baseline(cohort: Cohort, wanted: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return, like `cox_baselines`, a score from how the women were imaged; nothing if that never varies."""
    cohort = _known(cohort)
    is_wanted = _is_wanted(cohort.exams, wanted)
    if not (is_wanted.any() and _has_training_cases(cohort.exams)):
        return {}
    facts = acquisition_facts(cohort)
    if facts.empty:
        return {}
    scores = np.zeros(len(facts))
    for fitting, scoring in _fits(cohort, is_wanted):
        scores[scoring] = acquisition_scores(facts, cohort.exams, fitting)[scoring].sum(1)
    return {ACQUISITION: _table(cohort, is_wanted, pd.DataFrame({"score": scores}), [])}
