"""The table of differences: which models are compared, on which rows, and in which statistics."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mammo_io import InputError, argument
from mammo_io.parallel import Work, parallel_map
from mammo_risk.evaluation.calibration import brier
from mammo_risk.evaluation.differences import difference_between
from mammo_risk.evaluation.discrimination import auc, harrell_c_index, uno_c_index
from mammo_risk.evaluation.estimates import Estimate, estimate
from mammo_risk.evaluation.rows import SAME_YEARS
from mammo_risk.evaluation.scored import LAST_YEAR, Scored
from mammo_risk.evaluation.statistics import Statistic
from mammo_risk.predictions import VIEW_KEY

MOST_FULLY_PAIRED = 6  # More models than this are each compared only with the first.
_COLUMNS = ["model", "reference", "metric", "difference", "low", "high", "p", "p_delong", "n", "remark"]


class Judged(NamedTuple):
    """A model, the rows that it was judged on, and its estimates on all of them, by metric."""

    name: str
    table: pd.DataFrame
    estimates: Mapping[str, Estimate]


class _Pair(NamedTuple):
    """Two models. A difference is the model's statistic minus the reference's."""

    reference: Judged
    model: Judged


class _CannotPair(Exception):
    """Two models cannot be compared. The message is the reason, for their row of the table."""


def _check_keys(first: pd.DataFrame, second: pd.DataFrame, common_key: list[str]) -> None:
    """Raise `_CannotPair` unless it is clear which rows of the two tables belong together.

    The tables are predictions, and ``common_key`` is the columns of `VIEW_KEY` that both have.
    """
    for table in (first, second):
        own_key = [column for column in VIEW_KEY if column in table]
        if table.duplicated(own_key).any():
            raise _CannotPair("patient_id and exam_id must tell the rows apart")
    only_one_has_exam_ids = ("exam_id" in first) != ("exam_id" in second)
    if only_one_has_exam_ids and any(table.duplicated(common_key).any() for table in (first, second)):
        raise _CannotPair("both need an exam_id")


def _shared_rows(first: pd.DataFrame, second: pd.DataFrame) -> tuple[Scored, Scored]:
    """Return each table's part of the rows that both have, in one order. An exam serves each of its views.

    The tables are predictions with known outcomes, and each has a unique index. If no rows can be paired, it
    raises `_CannotPair`.
    """
    key = [column for column in VIEW_KEY if column in first and column in second]
    _check_keys(first, second, key)
    matches = (
        first[key].reset_index(names="in_first").merge(second[key].reset_index(names="in_second"), on=key)
    )
    if matches.empty:
        raise _CannotPair("they share no exam")
    first_rows = Scored.of(first.loc[matches.in_first])
    second_rows = Scored.of(second.loc[matches.in_second])
    if first_rows.has_times != second_rows.has_times:
        raise _CannotPair("one has times and the other labels")
    return first_rows, second_rows


def _count_disagreements(first: Scored, second: Scored) -> int:
    """Return how many of the same rows have different outcomes within the first five years.

    The two must have the same rows in the same order. Times within `SAME_YEARS` agree.
    """
    time_gaps = np.abs(first.time.clip(max=LAST_YEAR) - second.time.clip(max=LAST_YEAR))
    both_end_early = np.maximum(first.time, second.time) < LAST_YEAR
    events_differ = both_end_early & (first.event != second.event)
    return int(((time_gaps > SAME_YEARS) | events_differ).sum())


def _check_outcomes(pair: _Pair, model_rows: Scored, reference_rows: Scored, own_rows: bool) -> None:
    """Raise `InputError` if the outcomes disagree or, with ``own_rows``, only `_CannotPair`.

    The two `Scored` are the pair's `_shared_rows`.
    """
    count = _count_disagreements(model_rows, reference_rows)
    if not count:
        return
    problem = f"their outcomes disagree in {count} of {len(model_rows)} rows"
    if own_rows:
        raise _CannotPair(problem)
    raise InputError(
        f"{pair.reference.name} and {pair.model.name}: {problem}. Give both the same outcomes or, if these "
        f"are different women with the same identifiers, pass {argument('own_rows', True)}"
    )


def _compared_statistics(scored: Scored, with_brier: bool) -> list[Statistic]:
    """Return the statistics in which models are compared, in the order of the table."""
    statistics = []
    if scored.has_times:
        statistics += [harrell_c_index(scored), uno_c_index(scored)]
    statistics += [auc(scored, year) for year in scored.reported_years]
    if with_brier:
        statistics += [brier(scored, year) for year in scored.reported_years]
    return statistics


def _compare(pair: _Pair, seed: int, own_rows: bool) -> list[dict[str, Any]]:
    """Return the pair's rows of the table: one for each statistic, or one that says why there are none.

    A row is a dict by `_COLUMNS`. One that says why has only the two names and ``remark``. ``seed`` is as for
    `differences_table`, and ``own_rows`` as for `_check_outcomes`.
    """
    model = pair.model
    reference = pair.reference
    names = {"model": model.name, "reference": reference.name}
    try:
        model_rows, reference_rows = _shared_rows(model.table, reference.table)
        _check_outcomes(pair, model_rows, reference_rows, own_rows)
    except _CannotPair as reason:
        return [names | {"remark": f"not compared: {reason}"}]

    with_brier = model_rows.has_chances and reference_rows.has_chances
    statistics = _compared_statistics(model_rows, with_brier)
    shared = len(model_rows)
    have_same_unit = ("view" in model.table) == ("view" in reference.table)
    if have_same_unit and shared == len(model.table) == len(reference.table):
        of_model = model.estimates
        of_reference = reference.estimates
    else:
        of_model = estimate(model_rows, statistics, seed)
        of_reference = estimate(reference_rows, _compared_statistics(reference_rows, with_brier), seed)

    remark_on_rows = ""
    if shared < max(len(model.table), len(reference.table)):
        remark_on_rows = (
            f"only {shared} of their {len(model.table)} and {len(reference.table)} rows are shared"
        )

    rows = []
    for statistic in statistics:
        metric = statistic.name
        found = difference_between(of_model[metric], of_reference[metric], model_rows, reference_rows)
        remark = found.remark
        if not remark and not np.isnan(found.low):
            remark = remark_on_rows
        cells = {
            "metric": metric,
            "difference": found.value,
            "low": found.low,
            "high": found.high,
            "p": found.p,
            "p_delong": found.p_delong,
            "n": found.n,
            "remark": remark,
        }
        rows.append(names | cells)
    return rows


def differences_table(models: Sequence[Judged], *, seed: int, own_rows: bool) -> pd.DataFrame:
    """Return `differences.csv` without its notes. An earlier model is the reference for a later one.

    ``seed`` must be the one that the models' estimates were made with.

    Outcomes that disagree raise `InputError` or, with ``own_rows``, only leave that pair with a remark.
    """
    if len(models) <= MOST_FULLY_PAIRED:
        pairs = [_Pair(reference, model) for reference, model in combinations(models, 2)]
    else:
        pairs = [_Pair(models[0], model) for model in models[1:]]
    by_pair = parallel_map(lambda pair: _compare(pair, seed, own_rows), pairs, Work("Comparing", local=True))
    rows = [row for pair_rows in by_pair for row in pair_rows]
    return pd.DataFrame(rows, columns=_COLUMNS).astype({"n": "Int64"})
