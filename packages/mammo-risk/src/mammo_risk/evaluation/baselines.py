"""What age and density alone predict: Cox models, fitted to a cohort's training women."""

import logging
import re

import pandas as pd

from mammo_io import InputError
from mammo_io.cohort import Cohort
from mammo_io.tables.table import plain_numbers
from mammo_risk import YEARS
from mammo_risk.evaluation.subgroups import MOST_GROUPS, as_numbers
from mammo_risk.predictions import RISK_COLUMNS, SEEN, SIMULATED

_NAMES = {
    "age": r"(patient_?)?age(_years|_at_(exam|study|screen|screening|mammogram|entry))?",
    "density": r"(.*_)?density",
}

log = logging.getLogger(__name__)


def factor_column(exams: pd.DataFrame, factor: str) -> str | None:
    """Return the column that holds ``"age"`` or ``"density"``, such as age_at_entry or percent_density."""
    return min((column for column in exams if re.fullmatch(_NAMES[factor], column)), key=len, default=None)


def _inputs(values: pd.Series, training: pd.Series) -> pd.DataFrame:
    """A missing number becomes the training median. Text gets a column for each category but the first."""
    numbers = as_numbers(plain_numbers(values))
    if numbers is None and values.nunique() > MOST_GROUPS:
        raise InputError(
            f"the cohort's {values.name} is neither numbers nor at most {MOST_GROUPS} categories"
        )
    if numbers is not None:
        inputs = numbers.fillna(numbers[training].median()).to_frame()
    else:
        text = values.str.casefold()
        common = text[training].value_counts().index
        inputs = pd.DataFrame(
            {f"{values.name} {n}": text == kind for n, kind in enumerate(common[1:])},
            values.index,
            dtype=float,
        )
    return inputs.loc[:, inputs[training].nunique() > 1]


def cox_baselines(cohort: Cohort, wanted: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Return predictions for the cohort's exams that the identifiers in ``wanted`` name."""
    from lifelines import CoxPHFitter  # Slow to import.

    if "event" not in cohort.exams:
        log.warning("There are no baselines, because the cohort has no times to a diagnosis")
        return {}
    exams = cohort.exams.dropna(subset="event").reset_index(drop=True)
    training, scored = exams.split == "train", exams.reset_index().merge(wanted.drop_duplicates())["index"]
    inputs = {}
    for name in _NAMES:
        column = factor_column(exams, name)
        if column and not (found := _inputs(exams[column], training)).empty:
            inputs[column] = found
    if not (inputs and len(scored) and exams.event[training].any()):
        log.warning(
            "There are no baselines: the cohort lacks these exams, training cases, or an age or density "
            "column"
        )
        return {}
    if len(inputs) > 1:
        inputs[" and ".join(inputs)] = pd.concat(inputs.values(), axis=1)
    notes = [SIMULATED] * cohort.info.simulated + [SEEN] * bool(training[scored].any())
    baselines = {}
    for name, columns in inputs.items():
        rows = columns.join(exams[["years_to_event", "event"]])
        # The faint penalty keeps a category with no case finite.
        cox = CoxPHFitter(penalizer=1e-4).fit(rows[training], "years_to_event", "event")
        risks = 1 - cox.predict_survival_function(rows.loc[scored], times=YEARS).T.set_axis(
            RISK_COLUMNS, axis=1
        )
        baselines[f"Cox: {name}"] = risks.join(
            exams.drop(columns=["score", *RISK_COLUMNS], errors="ignore")
        ).assign(notes="; ".join(notes))
    return baselines
