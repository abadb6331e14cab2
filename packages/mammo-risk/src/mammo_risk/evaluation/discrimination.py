"""Statistics of how well risks tell the women who get cancer from those who do not.

A C-index or an AUC is the share of concordant pairs: those in which the case has the higher risk. Equal
risks count a half. Counts of pairs are ``(2, K)``: the concordant ones and all, in each of K resamples.
G(t) is the chance that follow-up reaches t years (see `mammo_risk.censoring`).

A ``year`` or a ``horizon`` is in years after the exam, and is one of ``scored.years``. A case has a diagnosis
by then, and the risk that is compared with a ``threshold`` is the one for that year.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from mammo_kernels.concordance import Concordance
from mammo_risk.evaluation.resampling import Resamples
from mammo_risk.evaluation.scored import LAST_YEAR, Scored
from mammo_risk.evaluation.statistics import Kind, Statistic, Values, ratio_of_sums, statistic_at_year
from mammo_risk.years import YEARS

PairCounter = Callable[[Resamples], np.ndarray]
"""Takes K resamples, and returns the ``(2, K)`` counts of some of the pairs."""


def _concordant_share(counters: list[PairCounter]) -> Values:
    """Return a function that gives the share of concordant pairs among all that these count.

    The share is NaN in a resample that has no pair.
    """

    def values(resamples: Resamples) -> np.ndarray:
        counts = np.zeros((2, resamples.weights.shape[1]))
        for count_pairs in counters:
            counts += count_pairs(resamples)
        concordant, comparable = counts
        return concordant / comparable

    return values


def _c_statistic(
    kind: Kind, scored: Scored, horizon: float, is_case: np.ndarray, counters: list[PairCounter]
) -> Statistic:
    """Return a C-index. It uses all rows, and a case also serves as the other for any earlier case.

    ``is_case`` is the ``(N,)`` mask of its cases. The ``counters`` must together cover each comparable pair
    once.
    """
    first_diagnosis = scored.time[is_case].min(initial=np.inf)
    return Statistic(
        name=kind.value,
        kind=kind,
        horizon=horizon,
        values=_concordant_share(counters),
        rows=np.ones(len(scored), bool),
        cases=is_case,
        others=~is_case | (scored.time > first_diagnosis),
    )


def _pairs_between(
    scored: Scored, cases: np.ndarray, others: np.ndarray, year: float, weight: float = 1
) -> PairCounter:
    """Pair every case with every other, by their risks for that year. The ``(N,)`` masks do not overlap.

    Each pair counts ``weight`` times.
    """
    rows = cases | others
    # As if the cases were all diagnosed at time 0, and the others censored at time 1.
    ranking = Concordance(others[rows], cases[rows], scored.risk(year)[rows], scored.woman[rows])
    return lambda resamples: weight * ranking.pairs(resamples.weights)


def auc(scored: Scored, year: float) -> Statistic:
    """Return the AUC: rows with a diagnosis by that year against those known to have none, unweighted."""
    status = scored.status(year)
    pairs = _pairs_between(scored, cases=status == 1, others=status == 0, year=year)
    return statistic_at_year(Kind.AUC, scored, year, _concordant_share([pairs]))


def harrell_c_index(scored: Scored, horizon: float = LAST_YEAR) -> Statistic:
    """Return Harrell's C-index of the risks for the horizon, with follow-up cut there.

    A woman who died stays comparable, since she will never be diagnosed (Wolbers et al. 2009).
    """
    is_case = scored.status(horizon) == 1
    time = np.where(scored.died, horizon, np.minimum(scored.time, horizon))
    ranking = Concordance(time, is_case, scored.risk(horizon), scored.woman)

    def count_pairs(resamples: Resamples) -> np.ndarray:
        return ranking.pairs(resamples.weights)

    return _c_statistic(Kind.C_INDEX, scored, horizon, is_case, [count_pairs])


def _pairs_with_later_rows(
    scored: Scored, year: float, in_study: np.ndarray, cases: np.ndarray
) -> PairCounter:
    """Pair one year's cases with the rows that outlast them. A pair counts 1 / G² times, at the diagnosis.

    ``in_study`` masks the rows that were still followed when that year began, and ``cases`` its cases.
    """
    time = np.minimum(scored.time, year)
    ranking = Concordance(
        time[in_study], cases[in_study], scored.risk(year)[in_study], scored.woman[in_study]
    )
    cases_among_ended = cases[scored.ended]

    def count_pairs(resamples: Resamples) -> np.ndarray:
        return ranking.pairs(resamples.weights, resamples.ended_factors[cases_among_ended] ** 2)

    return count_pairs


def _pairs_with_earlier_deaths(scored: Scored, year: float, cases: np.ndarray) -> PairCounter:
    """Pair one year's cases with the women who died before them. Each of the two counts 1 / G times.

    ``cases`` is an ``(N,)`` mask of the rows that were diagnosed during that year, whose risks rank the
    pairs.
    """
    is_case = cases[scored.ended]
    died = scored.died[scored.ended]
    risk = scored.risk(year)[scored.ended]
    # With time reversed, earlier deaths outlast a case. A death at the same time is already paired with her
    # as a later row, so it is nudged out of reach.
    reversed_time = -scored.time[scored.ended]
    reversed_time = np.where(died, np.nextafter(reversed_time, -np.inf), reversed_time)

    def ranking_of(mask: np.ndarray) -> Concordance:
        return Concordance(reversed_time[mask], is_case[mask], risk[mask], np.flatnonzero(mask))

    cases_and_deaths = ranking_of(is_case | died)
    cases_alone = ranking_of(is_case)

    def count_pairs(resamples: Resamples) -> np.ndarray:
        # Earlier cases outlast a case too, so the pairs of two cases are taken off.
        return cases_and_deaths.pairs(resamples.ended_weights) - cases_alone.pairs(resamples.ended_weights)

    return count_pairs


def uno_c_index(scored: Scored, horizon: float = LAST_YEAR) -> Statistic:
    """Return Uno's C. A pair is ranked by the risks for the year in which its case was diagnosed."""
    column_of_row = np.searchsorted(scored.years, scored.time)  # The first year that is not before its end.
    with_later_rows = []
    with_earlier_deaths = []
    for column, year in enumerate(scored.years):
        if year > horizon:
            break
        in_study = column_of_row >= column
        cases = scored.event & (column_of_row == column)
        with_later_rows.append(_pairs_with_later_rows(scored, year, in_study, cases))
        if cases.any() and scored.died.any():
            with_earlier_deaths.append(_pairs_with_earlier_deaths(scored, year, cases))
    is_case = scored.status(horizon) == 1
    return _c_statistic(Kind.UNO_C_INDEX, scored, horizon, is_case, with_later_rows + with_earlier_deaths)


class _WholeYears(NamedTuple):
    """Outcomes as the alignment paper counts them: each row's ``year``, from 1 to 5, and ``is_case``.

    Both are ``(N,)``.
    """

    year: np.ndarray
    is_case: np.ndarray


def _in_whole_years(scored: Scored) -> _WholeYears:
    """Round the times down. So a diagnosis after 5.9 years still makes a case.

    The years are then clipped to 1 to 5.
    """
    rounded = np.floor(scored.time)
    return _WholeYears(year=rounded.clip(1, LAST_YEAR), is_case=scored.event & (rounded <= LAST_YEAR))


def _cancer_free_survival(outcomes: _WholeYears) -> np.ndarray:
    """Return Kaplan–Meier's ``(5,)`` chances of no diagnosis by each year."""
    hazards = []
    for year in YEARS:
        diagnosed = (outcomes.is_case & (outcomes.year == year)).sum()
        at_risk = (outcomes.year >= year).sum()
        hazards.append(diagnosed / max(at_risk, 1))
    return np.cumprod(1 - np.array(hazards))


def paper_c_index(scored: Scored, everyone: Scored) -> Statistic:
    """Return the alignment paper's C-index.

    Times are whole years. A pair is ranked by the risks for the later row's year, and counts 1 / S² times.
    S is the cancer-free survival of ``everyone`` at that year, and stays fixed in resamples and subgroups.

    ``everyone`` is the rows of which ``scored`` is a subgroup, or ``scored`` itself. Both must have times,
    and risks for years 1 to 5.
    """
    survival_by_year = _cancer_free_survival(_in_whole_years(everyone))
    year_of_row, is_case = _in_whole_years(scored)
    counters = []
    for year, survival in zip(YEARS, survival_by_year, strict=True):
        if survival == 0:
            continue
        weight = survival**-2
        ends_now = year_of_row == year
        earlier_cases = is_case & (year_of_row < year)
        counters.append(_pairs_between(scored, earlier_cases, ends_now, year, weight))
        counters.append(_pairs_between(scored, is_case & ends_now, ~is_case & ends_now, year, weight))
    return _c_statistic(Kind.PAPER_C_INDEX, scored, LAST_YEAR, is_case, counters)


def accuracy(scored: Scored, year: float, threshold: float) -> Statistic:
    """Return the share of rows that are rightly called, if a risk above the threshold calls a case.

    Rows whose status at that year is unknown are left out, and each of the rest counts 1 / G times.
    """
    is_case = scored.status(year) == 1
    is_called = scored.risk(year) > threshold
    values = ratio_of_sums(scored, year, is_called == is_case, np.ones(len(scored)))
    return statistic_at_year(Kind.ACCURACY, scored, year, values, needs_cases=False)


def sensitivity(scored: Scored, year: float, threshold: float) -> Statistic:
    """Return the share of that year's cases whose risk is above the threshold. Each counts 1 / G times."""
    is_case = scored.status(year) == 1
    is_called = scored.risk(year) > threshold
    values = ratio_of_sums(scored, year, is_case & is_called, is_case)
    return statistic_at_year(Kind.SENSITIVITY, scored, year, values, needs_others=False)


def specificity(scored: Scored, year: float, threshold: float) -> Statistic:
    """Return the share of the rows with no diagnosis by that year whose risk is not above the threshold.

    Rows whose status at that year is unknown are left out, and each of the rest counts 1 / G times.
    """
    is_free = scored.status(year) == 0
    is_called = scored.risk(year) > threshold
    values = ratio_of_sums(scored, year, is_free & ~is_called, is_free)
    return statistic_at_year(Kind.SPECIFICITY, scored, year, values, needs_cases=False)


def at_threshold(scored: Scored, year: float, threshold: float) -> list[Statistic]:
    """Return the accuracy, the sensitivity and the specificity."""
    return [share(scored, year, threshold) for share in (accuracy, sensitivity, specificity)]
