"""Every model's metrics, by subgroup too, and the paired differences between models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mammo_io import InputError
from mammo_io.cohort import Cohort
from mammo_io.parallel import Work, parallel_map
from mammo_io.tables import Aliases
from mammo_risk.evaluation.baselines import acquisition_baseline, cox_baselines
from mammo_risk.evaluation.calibration import brier, calibration_slope, observed_over_expected
from mammo_risk.evaluation.discrimination import (
    at_threshold,
    auc,
    harrell_c_index,
    paper_c_index,
    uno_c_index,
)
from mammo_risk.evaluation.estimates import Estimate, estimate
from mammo_risk.evaluation.inputs import (
    Predictions,
    files_among,
    named_sources,
    read_predictions,
    subgroup_columns,
)
from mammo_risk.evaluation.notes import short_notes
from mammo_risk.evaluation.pairing import Judged, differences_table
from mammo_risk.evaluation.rows import Models, chosen_rows, judged_exams
from mammo_risk.evaluation.scored import LAST_YEAR, Scored
from mammo_risk.evaluation.statistics import Kind, Statistic
from mammo_risk.evaluation.subgroups import EVERYONE, Subgroup, groups_of_rows
from mammo_risk.predictions import NOTE_SEPARATOR
from mammo_risk.years import YEARS

_MOST_MODELS = 30
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """How the models did. Every mapping but ``subgroups`` is by the model's name.

    Attributes:
        metrics: `metrics.csv`: a row for each ``model``, ``subgroup`` and ``metric``, with its ``value``
            and the ``low`` and ``high`` ends of its 95% interval.
        differences: `differences.csv`: a row for each ``model``, ``reference`` and ``metric``.
        models: The rows that each model was judged on.
        scored: The same rows, as arrays.
        horizon: The year of the curves and of a threshold.
        thresholds: The score above which a case is called, for the models that have one.
        remarks: What was left out of each model's rows.
        subgroups: The ``column`` and ``group`` that each label in ``metrics.subgroup`` stands for, but "all".
        cox_models: The names of the Cox baselines that were added from a cohort.
        acquisition_model: The name of the baseline that knows only how women were imaged, if it was added.
        files: The files that predictions were read from, which a report must not replace.
    """

    metrics: pd.DataFrame
    differences: pd.DataFrame
    models: Mapping[str, pd.DataFrame]
    scored: Mapping[str, Scored]
    horizon: int
    thresholds: Mapping[str, float]
    remarks: Mapping[str, Sequence[str]]
    subgroups: Mapping[str, Subgroup]
    cox_models: Sequence[str]
    acquisition_model: str | None
    files: Sequence[Path]


class _Baselines(NamedTuple):
    """The predictions of the baselines from a cohort. There is at most one of ``acquisition``."""

    cox: Models
    acquisition: Models


class _Part(NamedTuple):
    """One model's rows in one subgroup. A ``subgroup`` of None means all of them."""

    model: str
    subgroup: Subgroup | None
    rows: Scored


def _check_options(horizon: int | None, threshold: float | None) -> None:
    """Refuse a horizon that has no risks, and a threshold that is not finite."""
    if threshold is not None and not np.isfinite(threshold):
        raise InputError(f"the threshold must be a number, not {threshold}")
    if horizon is not None and horizon not in YEARS:
        raise InputError(f"the horizon must be a year from 1 to {LAST_YEAR}, not {horizon}")


def _check_count(models: Models) -> None:
    """Refuse no models, or more than a report can show."""
    if not 0 < len(models) <= _MOST_MODELS:
        raise InputError(f"a report takes 1 to {_MOST_MODELS} models, not {len(models)}")


def _baselines(cohort: Cohort | str | Path | None, models: Models, own_rows: bool) -> _Baselines:
    """Return the cohort's baselines for the exams that the models will be judged on.

    Without a cohort there are none. ``own_rows`` is as for `assess`. A model that has a baseline's name
    raises `InputError`.
    """
    if cohort is None:
        return _Baselines(cox={}, acquisition={})
    exams = judged_exams(models, own_rows=own_rows)
    if not isinstance(cohort, Cohort):
        folder = Path(cohort)
        cohort = Cohort.load(folder, cache=folder / "cache")  # Nothing is cached, so it may be read-only.
    baselines = _Baselines(cox=cox_baselines(cohort, exams), acquisition=acquisition_baseline(cohort, exams))
    for name in baselines.cox | baselines.acquisition:
        if name in models:
            raise InputError(f"{name}: a baseline from the cohort has this name; give the model another")
    return baselines


def _last_year_reached(scored: Mapping[str, Scored]) -> int:
    """Return the last whole year, from 1 to 5, that some follow-up of every model reaches.

    It is 1 even if follow-up is shorter.
    """
    reached = min(rows.time.max() for rows in scored.values())
    return int(np.clip(reached, 1, LAST_YEAR))


def _thresholds(scored: Mapping[str, Scored], threshold: float | None) -> dict[str, float]:
    """Return each model's threshold. If none was given, only single scores between 0 and 1 get one."""
    if threshold is not None:
        return dict.fromkeys(scored, threshold)
    return {
        name: DEFAULT_THRESHOLD for name, rows in scored.items() if rows.has_one_score and rows.within_0_and_1
    }


def _subgroup_parts(models: Models, column: str) -> list[_Part]:
    """Return each model's rows in each group of the column in which it has any."""
    parts = []
    for name, groups in groups_of_rows(models, column).items():
        for group, rows in models[name].groupby(groups, observed=True):
            parts.append(_Part(name, Subgroup(column, group), Scored.of(rows)))
    return parts


def applicable_statistics(
    scored: Scored, everyone: Scored, horizon: int, threshold: float | None
) -> list[Statistic]:
    """Return all the statistics that these rows allow, in the order of `metrics.csv`.

    ``everyone`` is the rows of which ``scored`` is a subgroup, or ``scored`` itself.

    ``threshold`` is applied to the risks for the year ``horizon``. If it is None, there is no accuracy,
    sensitivity or specificity.
    """
    statistics = []
    if scored.has_times:
        statistics += [harrell_c_index(scored), uno_c_index(scored), paper_c_index(scored, everyone)]
    yearly = [auc]
    if everyone.has_chances:
        yearly += [brier, observed_over_expected, calibration_slope]
    for statistic_at in yearly:
        statistics += [statistic_at(scored, year) for year in scored.reported_years]
    if threshold is not None:
        statistics += at_threshold(scored, scored.year_for(horizon), threshold)
    return statistics


def _metric_rows(part: _Part, estimates: Mapping[str, Estimate]) -> list[dict[str, Any]]:
    """Return a part's rows of `metrics.csv`. A single score's five-year AUC is repeated as plain ``auc``."""
    names = {"model": part.model, "subgroup": part.subgroup.label if part.subgroup else EVERYONE}
    rows = []
    for metric, found in estimates.items():
        row = names | found.row()
        rows.append(row)
        if part.rows.has_one_score and metric == Kind.AUC.at(LAST_YEAR):
            rows.append(row | {"metric": Kind.AUC.value})
    return rows


def _joined_notes(notes: Mapping[str, list[str]], *models: str) -> str:
    """Return the notes of these models as one cell, each note once.

    ``notes`` is by the model's name.
    """
    distinct = dict.fromkeys(note for model in models for note in notes[model])
    return NOTE_SEPARATOR.join(distinct)


def assess(
    predictions: Predictions,
    *,
    by: str | Sequence[str] = (),
    cohort: Cohort | str | Path | None = None,
    columns: Mapping[str, str] | Aliases = (),
    horizon: int | None = None,
    threshold: float | None = None,
    own_rows: bool = False,
    seed: int = 0,
) -> Assessment:
    """Judge how well models rank and are calibrated, and how they differ. Nothing is written.

    Rows with no known outcome are left out, and so are women whose notes say "seen during training".

    Args:
        predictions: Tables or files, with a row for each exam or view. Each needs ``patient_id``; the risks
            ``risk_1`` … ``risk_5`` or one ``score``, where higher means higher risk; and ``years_to_event``
            with ``event``, or a ``label``. Pairing two models also takes ``exam_id``.
        by: Columns that make subgroups. One with over six different numbers is cut into thirds.
        cohort: Adds baselines of age, density and acquisition, which are fitted to its training women.
        columns: The files' names for our columns, such as ``{"patient_id": "MRN"}``.
        horizon: The year, from 1 to 5, of the curves and of a threshold. By default the last that is reached.
        threshold: A score or risk above it calls a case. By default 0.5, for one score between 0 and 1.
        own_rows: Judge each model on all of its rows and by its own outcomes, not on those that all share.
        seed: Fixes the resamples of women.

    Raises:
        InputError: A table lacks a column or has impossible values, or the tables' outcomes disagree.

    Examples:
        >>> table = pd.DataFrame({"patient_id": [*"abcd"], "score": [1, 4, 3, 8], "label": [0, 0, 1, 1]})
        >>> float(assess({"ours": table}).metrics.set_index("metric").value["auc"])
        0.75
    """
    _check_options(horizon, threshold)
    sources = named_sources(predictions)
    by = subgroup_columns(by, sources)
    given = read_predictions(sources, by, columns)
    _check_count(given)
    baselines = _baselines(cohort, given, own_rows)
    with_baselines = given | baselines.cox | baselines.acquisition
    _check_count(with_baselines)

    models, remarks = chosen_rows(with_baselines, own_rows=own_rows)
    scored = {name: Scored.of(table) for name, table in models.items()}
    year = _last_year_reached(scored) if horizon is None else int(horizon)
    thresholds = _thresholds(scored, threshold)
    parts = [_Part(name, None, rows) for name, rows in scored.items()]
    for column in by:
        parts += _subgroup_parts(models, column)

    def estimate_part(part: _Part) -> dict[str, Estimate]:
        statistics = applicable_statistics(part.rows, scored[part.model], year, thresholds.get(part.model))
        return estimate(part.rows, statistics, seed)

    estimates_by_part = parallel_map(estimate_part, parts, Work("Resampling", local=True))
    metric_rows = []
    judged = []
    for part, estimates in zip(parts, estimates_by_part, strict=True):
        metric_rows += _metric_rows(part, estimates)
        if part.subgroup is None:
            judged.append(Judged(part.model, models[part.model], estimates))
    metrics = pd.DataFrame(metric_rows)
    differences = differences_table(judged, seed=seed, own_rows=own_rows)

    notes = {name: short_notes(table) + remarks[name] for name, table in models.items()}
    metrics["notes"] = [_joined_notes(notes, model) for model in metrics.model]
    differences["notes"] = [
        _joined_notes(notes, row.model, row.reference) for row in differences.itertuples()
    ]
    return Assessment(
        metrics=metrics,
        differences=differences,
        models=models,
        scored=scored,
        horizon=year,
        thresholds=thresholds,
        remarks=remarks,
        subgroups={part.subgroup.label: part.subgroup for part in parts if part.subgroup},
        cox_models=list(baselines.cox),
        acquisition_model=next(iter(baselines.acquisition), None),
        files=list(files_among(sources).values()),
    )


def evaluate(predictions: Predictions, out: str | Path, **options: Any) -> pd.DataFrame:
    """Judge the models and write their report, as ``mammo evaluate`` does.

    Args:
        predictions: Tables or files, as for `assess`.
        out: The folder for ``report.html`` and its tables and figures. Only an earlier report is replaced.
        **options: Any options of `assess`, such as ``by`` and ``cohort``.

    Returns:
        `Assessment.metrics`. For the whole assessment, call `mammo_risk.report.assess_and_report` instead.
    """
    # The report needs matplotlib, which `assess` and `mammo_risk.metrics` must not wait for.
    from mammo_risk.report import assess_and_report

    return assess_and_report(predictions, out, **options).metrics
