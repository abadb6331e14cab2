"""Every model's metrics, by subgroup too, and the paired differences between models."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from mammo_io import InputError
from mammo_io.parallel import Work, parallel_map
from mammo_risk.evaluation.estimates import Estimate, estimate
from mammo_risk.evaluation.notes import short_notes
from mammo_risk.evaluation.pairing import DIFFERENCE_COLUMNS, differences
from mammo_risk.evaluation.rows import chosen_rows
from mammo_risk.evaluation.scored import LAST, Scored
from mammo_risk.evaluation.statistics import statistics
from mammo_risk.evaluation.subgroups import subgroups
from mammo_risk.years import YEARS

ALL, MOST_MODELS, MOST_FULLY_PAIRED = "all", 30, 6


@dataclass(frozen=True, eq=False)
class Assessment:
    """How the models did.

    Attributes:
        models: The rows that each was judged on.
        metrics, differences: The two CSV files.
        horizon: The year of the curves.
        remarks: What was left out of each model's rows.
    """

    models: Mapping[str, pd.DataFrame]
    scored: Mapping[str, Scored]
    metrics: pd.DataFrame
    differences: pd.DataFrame
    horizon: int
    thresholds: Mapping[str, float]
    remarks: Mapping[str, Sequence[str]]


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
    own_rows: bool = False,
    seed: int = 0,
) -> Assessment:
    """Judge tables like `read_models`'s. Higher scores mean higher risk.

    Women whose notes say that they were seen during training are left out.

    Args:
        by: Columns that make subgroups. A numeric one is cut into thirds.
        horizon: The year of the curves and of a threshold. By default the last that some follow-up reaches.
        threshold: A score or risk above it calls a case. By default 0.5, for one score between 0 and 1.
        own_rows: Judge each model on all of its rows and by its own outcomes, not on those that all share.
    """
    if not 0 < len(models) <= MOST_MODELS:
        raise InputError(f"a report takes 1 to {MOST_MODELS} models, not {len(models)}")
    if threshold is not None and not np.isfinite(threshold):
        raise InputError(f"the threshold must be a number, not {threshold}")
    if horizon not in (None, *YEARS):
        raise InputError(f"the horizon must be a year from 1 to {LAST}, not {horizon}")
    models, remarks = chosen_rows(models, own_rows=own_rows)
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

    found = parallel_map(estimated, parts, Work("Resampling", local=True))
    metrics = [
        row
        for (name, group, one), each in zip(parts, found, strict=True)
        for row in _rows(name, group, each, one)
    ]
    pairs = list(combinations(models, 2))[: None if len(models) <= MOST_FULLY_PAIRED else len(models) - 1]
    compare = partial(differences, models, dict(zip(models, found, strict=False)), seed, own_rows)
    compared = [row for rows in parallel_map(compare, pairs, Work("Comparing", local=True)) for row in rows]
    differences_table = pd.DataFrame(compared, columns=DIFFERENCE_COLUMNS).astype({"n": "Int64"})
    metrics_table = pd.DataFrame(metrics)
    notes = {name: [*short_notes(rows), *remarks[name]] for name, rows in models.items()}
    metrics_table["notes"] = ["; ".join(notes[name]) for name in metrics_table.model]
    differences_table["notes"] = [
        "; ".join(dict.fromkeys(notes[row["model"]] + notes[row["reference"]])) for row in compared
    ]
    return Assessment(models, scored, metrics_table, differences_table, horizon, thresholds, remarks)
