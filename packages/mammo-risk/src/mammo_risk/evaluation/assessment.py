"""Every model's metrics, by subgroup too, and the paired differences between models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mammo_io import InputError
from mammo_io.parallel import parallel_map
from mammo_risk import YEARS
from mammo_risk.evaluation.estimates import Estimate, estimate
from mammo_risk.evaluation.pairing import DIFFERENCE_COLUMNS, differences
from mammo_risk.evaluation.scored import LAST, Scored, known_rows
from mammo_risk.evaluation.statistics import statistics
from mammo_risk.evaluation.subgroups import subgroups
from mammo_risk.predictions import VIEW_KEY, has_times, score_columns

ALL, MOST_MODELS, MOST_FULLY_PAIRED = "all", 30, 6


@dataclass(frozen=True, eq=False)
class Assessment:
    """``metrics`` and ``differences`` are the two CSV files. ``horizon`` is the year of the curves."""

    models: Mapping[str, pd.DataFrame]
    scored: Mapping[str, Scored]
    metrics: pd.DataFrame
    differences: pd.DataFrame
    horizon: int
    thresholds: Mapping[str, float]
    unknown_outcomes: Mapping[str, int]


def _checked(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows with a known outcome, and their identifiers as text."""
    scores, outcome = score_columns(table), "event" if has_times(table) else "label"
    if missing := [column for column in ("patient_id", *scores, outcome) if column not in table]:
        raise InputError(f"{name}: it has no column {missing[0]}")
    rows = known_rows(table).reset_index(drop=True)
    problems = {
        "no row has a known outcome": rows.empty,
        "a patient_id is missing": rows.patient_id.isna().any(),
        f"{outcome} must be 0 or 1": not rows[outcome].isin([0, 1]).all(),
        "a score is not a finite number": not np.isfinite(rows[scores].to_numpy(float)).all(),
        "years_to_event must lie between 0 and 100; is it in days or months?": outcome == "event"
        and not rows.years_to_event.between(0, 100).all(),
    }
    if problem := next((problem for problem, found in problems.items() if found), None):
        raise InputError(f"{name}: {problem}")
    return rows.astype(dict.fromkeys(rows.columns.intersection(VIEW_KEY), str))


def _rows(model: str, subgroup: str, found: dict[str, Estimate], scored: Scored) -> Iterator[dict[str, Any]]:
    for one in found.values():
        row = {"model": model, "subgroup": subgroup} | one.row()
        yield row
        if scored.single and one.metric == f"auc_{LAST}":
            yield row | {"metric": "auc"}


def assess(
    models: Mapping[str, pd.DataFrame],
    *,
    by: Sequence[str] = (),
    horizon: int | None = None,
    threshold: float | None = None,
    seed: int = 0,
) -> Assessment:
    """Judge tables like `read_models`'s. Higher scores mean higher risk.

    Args:
        by: Columns that make subgroups. A numeric one is cut into thirds.
        horizon: The year of the curves and of a threshold. By default the last that some follow-up reaches.
        threshold: A score or risk above it calls a case. By default 0.5, for one score between 0 and 1.
    """
    if not 0 < len(models) <= MOST_MODELS:
        raise InputError(f"a report takes 1 to {MOST_MODELS} models, not {len(models)}")
    if threshold is not None and not np.isfinite(threshold):
        raise InputError(f"the threshold must be a number, not {threshold}")
    if horizon not in (None, *YEARS):
        raise InputError(f"the horizon must be a year from 1 to {LAST}, not {horizon}")
    given, models = models, {name: _checked(name, table) for name, table in models.items()}
    unknown = {name: len(given[name]) - len(rows) for name, rows in models.items()}
    scored = {name: Scored.of(table) for name, table in models.items()}
    horizon = horizon or int(np.clip(min(one.time.max() for one in scored.values()), 1, LAST))
    thresholds = {
        name: 0.5 if threshold is None else threshold
        for name, one in scored.items()
        if threshold is not None or (one.single and one.within_0_and_1)
    }
    parts = [(name, ALL, one) for name, one in scored.items()]
    for column in dict.fromkeys(by):
        for name, groups in subgroups(models, column).items():
            parts += [
                (name, f"{column}: {group}", Scored.of(rows))
                for group, rows in models[name].groupby(groups, observed=True)
            ]

    def estimated(part: tuple[str, str, Scored]) -> dict[str, Estimate]:
        name, _, one = part
        return estimate(one, statistics(one, scored[name], horizon, thresholds.get(name)), seed)

    found = parallel_map(estimated, parts, "Resampling", local=True)
    metrics = [
        row
        for (name, group, one), each in zip(parts, found, strict=True)
        for row in _rows(name, group, each, one)
    ]
    pairs = list(combinations(models, 2))[: None if len(models) <= MOST_FULLY_PAIRED else len(models) - 1]
    compare = partial(differences, models, dict(zip(models, found, strict=False)), seed)
    compared = [row for rows in parallel_map(compare, pairs, "Comparing", local=True) for row in rows]
    differences_table = pd.DataFrame(compared, columns=DIFFERENCE_COLUMNS).astype({"n": "Int64"})
    return Assessment(models, scored, pd.DataFrame(metrics), differences_table, horizon, thresholds, unknown)
