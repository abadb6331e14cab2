"""Which models get which curves, and those curves as the tables that are saved with a report."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammo_risk.evaluation.assessment import Assessment
from mammo_risk.evaluation.curves import calibration_curve, decision_curve
from mammo_risk.evaluation.notes import has_note
from mammo_risk.evaluation.scored import Scored
from mammo_risk.predictions import ENRICHED, RANKING

# Decision curves end where few risks are higher, within these limits.
_TOP_QUANTILE = 0.98
_TOP_LIMITS = (0.01, 0.9)
_THRESHOLD_COUNT = 60


class AtYear(NamedTuple):
    """A model's rows, and the year at which its curves are drawn."""

    scored: Scored
    year: int


class CurveTables(NamedTuple):
    """The points of all models' curves, each with its ``model`` and ``notes``. None if no model has one.

    The other columns are those of `calibration_curve` and of `decision_curve`.
    """

    calibration: pd.DataFrame | None
    decision: pd.DataFrame | None


def models_with_curves(assessment: Assessment) -> dict[str, AtYear]:
    """Return the models that have both cases and others at the horizon, by name."""
    found = {}
    for name, scored in assessment.scored.items():
        year = scored.year_for(assessment.horizon)
        status = scored.status(year)
        if (status == 1).any() and (status == 0).any():
            found[name] = AtYear(scored, year)
    return found


def _could_guide_decisions(assessment: Assessment, name: str) -> bool:
    """Return whether a model's risks and the women are a population's, as net benefit assumes."""
    is_enriched = any(has_note(table, ENRICHED).any() for table in assessment.models.values())
    only_ranks = has_note(assessment.models[name], RANKING).any()
    return assessment.scored[name].has_times and not is_enriched and not only_ranks


def _decision_thresholds(models: Mapping[str, AtYear]) -> np.ndarray:
    """Return evenly spaced thresholds above 0, which cover nearly all of these models' risks.

    They ascend, and stay below 1. There must be at least one model.
    """
    top = max(np.quantile(scored.risk(year), _TOP_QUANTILE) for scored, year in models.values())
    return np.linspace(0, np.clip(top, *_TOP_LIMITS), _THRESHOLD_COUNT + 1)[1:]


def _stacked(curves: Mapping[str, pd.DataFrame], assessment: Assessment) -> pd.DataFrame | None:
    """Return the models' curves as one table, with each model's name and notes, or None if there are none."""
    if not curves:
        return None
    table = pd.concat(curves, names=["model", None]).reset_index("model")
    notes = assessment.metrics.groupby("model").notes.first()
    return table.join(notes, on="model")


def curve_tables(assessment: Assessment) -> CurveTables:
    """Return the calibration and decision curves of the models whose numbers are chances."""
    models = {
        name: model for name, model in models_with_curves(assessment).items() if model.scored.has_chances
    }
    if not models:
        return CurveTables(calibration=None, decision=None)
    thresholds = _decision_thresholds(models)
    calibration = {}
    decision = {}
    for name, (scored, year) in models.items():
        calibration[name] = calibration_curve(scored, year)
        if _could_guide_decisions(assessment, name):
            decision[name] = decision_curve(scored, year, thresholds)
    return CurveTables(_stacked(calibration, assessment), _stacked(decision, assessment))
