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
from mammo_risk.evaluation.estimates import Estimate, bootstrap_p, delong_p, estimate, interval
from mammo_risk.evaluation.scored import LAST, Scored, known_rows
from mammo_risk.evaluation.statistics import auc, brier, harrell, statistics, uno
from mammo_risk.evaluation.subgroups import subgroups
from mammo_risk.predictions import VIEW_KEY

ALL, MOST_MODELS, MOST_FULLY_PAIRED = "all", 30, 6
DIFFERENCE_COLUMNS = [
    "model",
    "reference",
    "metric",
    "difference",
    "low",
    "high",
    "p",
    "p_delong",
    "n",
    "remark",
]


@dataclass(frozen=True, eq=False)
class Assessment:
    """``metrics`` and ``differences`` are the two CSV files. ``horizon`` is the year of the curves."""

    models: Mapping[str, pd.DataFrame]
    scored: Mapping[str, Scored]
    metrics: pd.DataFrame
    differences: pd.DataFrame
    horizon: int
    thresholds: Mapping[str, float]


def _shared(first: pd.DataFrame, second: pd.DataFrame) -> tuple[Scored, Scored] | str:
    """Return the rows that both models scored, in one order; or why they cannot be paired."""
    key = [column for column in VIEW_KEY if column in first and column in second]
    if any(table.duplicated(key).any() for table in (first, second)):
        return f"{' and '.join(key)} must tell the rows apart"
    common = first[key].merge(second[key])
    if common.empty:
        return "they share no exam"
    a, b = (Scored.of(common.merge(table)) for table in (first, second))
    if a.timed != b.timed or (a.event != b.event).any() or not np.allclose(a.time, b.time, rtol=0, atol=0.01):
        return "their outcomes disagree"
    return a, b


def _differences(
    models: Mapping[str, pd.DataFrame],
    whole: Mapping[str, dict[str, Estimate]],
    seed: int,
    names: tuple[str, str],
) -> list[dict[str, Any]]:
    reference, model = names
    named, pair = {"model": model, "reference": reference}, _shared(models[model], models[reference])
    if isinstance(pair, str):
        return [named | {"remark": f"not compared: {pair}"}]
    a, b = pair

    def compared(scored: Scored) -> list[Any]:
        kinds = [auc, *[brier] * (a.has_chances and b.has_chances)]
        ranks = [harrell(scored), uno(scored)] if scored.timed else []
        return ranks + [kind(scored, year) for kind in kinds for year in scored.years]

    ours, theirs = (
        whole[name] if len(scored.time) == len(models[name]) else estimate(scored, compared(scored), seed)
        for name, scored in ((model, a), (reference, b))
    )
    delong = {}
    for year in a.years if a.women == len(a.time) else ():
        known = (status := a.status(year)) >= 0
        delong[f"auc_{year}" if a.timed else "auc"] = delong_p(
            status[known] == 1, a.risks[known, year - 1], b.risks[known, year - 1]
        )
    rows = []
    for metric in (statistic.name for statistic in compared(a)):
        samples, remark = ours[metric].samples - theirs[metric].samples, ours[metric].remark
        low, high = interval(samples)
        found = {"difference": ours[metric].value - theirs[metric].value, "low": low, "high": high}
        tests = {"p": bootstrap_p(samples), "p_delong": delong.get(metric, np.nan)}
        rows.append(
            named
            | {"metric": metric}
            | found
            | tests
            | {"n": ours[metric].n, "remark": remark * bool(np.isnan(low))}
        )
    return rows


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
        threshold: A single score above it calls a case. By default 0.5, for scores between 0 and 1.
    """
    if not 0 < len(models) <= MOST_MODELS:
        raise InputError(f"a report takes 1 to {MOST_MODELS} models, not {len(models)}")
    if threshold is not None and not np.isfinite(threshold):
        raise InputError(f"the threshold must be a number, not {threshold}")
    models = {name: known_rows(table).reset_index(drop=True) for name, table in models.items()}
    if empty := [name for name, table in models.items() if table.empty]:
        raise InputError(f"{empty[0]}: no row has a known outcome")
    scored = {name: Scored.of(table) for name, table in models.items()}
    horizon = horizon or int(np.clip(min(one.time.max() for one in scored.values()), 1, LAST))
    thresholds = {
        name: 0.5 if threshold is None else threshold
        for name, one in scored.items()
        if one.single and (threshold is not None or 0 <= one.risks.min() <= one.risks.max() <= 1)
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

    found = parallel_map(estimated, parts, "Resampling")
    metrics = [
        row
        for (name, group, one), each in zip(parts, found, strict=True)
        for row in _rows(name, group, each, one)
    ]
    pairs = list(combinations(models, 2))[: None if len(models) <= MOST_FULLY_PAIRED else len(models) - 1]
    compare = partial(_differences, models, dict(zip(models, found, strict=False)), seed)
    differences = [row for rows in parallel_map(compare, pairs, "Comparing") for row in rows]
    differences_table = pd.DataFrame(differences, columns=DIFFERENCE_COLUMNS).astype({"n": "Int64"})
    return Assessment(models, scored, pd.DataFrame(metrics), differences_table, horizon, thresholds)
