"""Differences between two models, on the rows that they share and in the same resamples."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from mammo_io import InputError
from mammo_risk.evaluation.estimates import FEW, Estimate, bootstrap_p, delong_p, estimate, interval
from mammo_risk.evaluation.rows import SAME_YEARS
from mammo_risk.evaluation.scored import LAST, Scored
from mammo_risk.evaluation.statistics import Statistic, auc, brier, harrell, uno
from mammo_risk.predictions import VIEW_KEY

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


def _shared(first: pd.DataFrame, second: pd.DataFrame) -> tuple[Scored, Scored] | str:
    """Return the common rows in one order, or why there are none. An exam's row serves each of its views."""
    key = [column for column in VIEW_KEY if column in first and column in second]
    for table in (first, second):
        if table.duplicated([column for column in VIEW_KEY if column in table]).any():
            return "patient_id and exam_id must tell the rows apart"
    if ("exam_id" in first) != ("exam_id" in second) and any(
        t.duplicated(key).any() for t in (first, second)
    ):
        return "both need an exam_id"
    common = first[key].reset_index().merge(second[key].reset_index(), on=key)
    if common.empty:
        return "they share no exam"
    a, b = Scored.of(first.loc[common.index_x]), Scored.of(second.loc[common.index_y])
    if a.timed != b.timed:
        return "one has times and the other labels"
    return a, b


def _disagreement(a: Scored, b: Scored) -> str:
    apart = np.abs(a.time.clip(max=LAST) - b.time.clip(max=LAST)) > SAME_YEARS
    rows = (apart | ((a.event != b.event) & (np.maximum(a.time, b.time) < LAST))).sum()
    return f"their outcomes disagree in {rows} of {len(apart)} rows" if rows else ""


def differences(
    models: Mapping[str, pd.DataFrame],
    whole: Mapping[str, dict[str, Estimate]],
    seed: int,
    own_outcomes: bool,
    names: tuple[str, str],
) -> list[dict[str, Any]]:
    """Return rows for the second name minus the first. ``whole`` has the estimates on all rows."""
    reference, model = names
    named, pair = {"model": model, "reference": reference}, _shared(models[model], models[reference])
    if isinstance(pair, str):
        return [named | {"remark": f"not compared: {pair}"}]
    a, b = pair
    if disagreement := _disagreement(a, b):
        if own_outcomes:
            return [named | {"remark": f"not compared: {disagreement}"}]
        raise InputError(
            f"{reference} and {model}: {disagreement}. Give both the same outcomes or, if these are "
            "different women with the same identifiers, pass --own-rows"
        )

    def compared(scored: Scored) -> list[Statistic]:
        kinds = [auc, *[brier] * (a.has_chances and b.has_chances)]
        ranks = [harrell(scored), uno(scored)] if scored.timed else []
        return ranks + [kind(scored, year) for kind in kinds for year in scored.years]

    sizes = [len(models[name]) for name in (model, reference)]
    if set(sizes) == {len(a.time)} and ("view" in models[model]) == ("view" in models[reference]):
        ours, theirs = whole[model], whole[reference]
    else:
        ours, theirs = (estimate(scored, compared(scored), seed) for scored in pair)
    delong, rows = {}, []
    for year in a.years if a.women == len(a.time) else ():
        known = (status := a.status(year)) >= 0
        scores = (scored.risks[known, year - 1] for scored in pair)
        delong[f"auc_{year}" if a.timed else "auc"] = delong_p(status[known] == 1, *scores)
    partly = "only {} of their {} and {} rows are shared".format(len(a.time), *sizes) * (
        len(a.time) < max(sizes)
    )
    for metric in (statistic.name for statistic in compared(a)):
        one, samples = ours[metric], ours[metric].samples - theirs[metric].samples
        low, high = interval(samples)
        found = {"metric": metric, "difference": one.value - theirs[metric].value, "low": low, "high": high}
        tests = {"p": bootstrap_p(samples), "p_delong": delong.get(metric, np.nan), "n": one.n}
        remark = one.remark if np.isnan(low) or one.remark == FEW else partly
        rows.append(named | found | tests | {"remark": remark})
    return rows
