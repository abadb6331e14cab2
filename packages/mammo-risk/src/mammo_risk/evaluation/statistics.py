"""Each statistic as a function of resampled women. What can be sorted or summed once is."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, logit

from mammo_kernels.concordance import Concordance
from mammo_risk.evaluation.scored import LAST, Resamples, Scored, YearSums
from mammo_risk.years import YEARS

_NO_CASES, _NO_OTHERS = "no cases", "nobody to compare the cases with"


@dataclass(frozen=True)
class Statistic:
    """``rows`` marks those that it uses, and ``cases`` and ``others`` those that it contrasts.

    ``needs`` says whether it must have each of the two. ``undefined`` is the cause if it is NaN even so.
    """

    name: str
    values: Callable[[Resamples], np.ndarray]
    rows: np.ndarray
    cases: np.ndarray
    others: np.ndarray
    undefined: str = _NO_OTHERS
    needs: tuple[bool, bool] = (True, True)


def _share(pairs: list[np.ndarray]) -> np.ndarray:
    return np.divide(*np.sum(pairs, axis=0))


def _over_times(
    name: str, scored: Scored, values: Callable[[Resamples], np.ndarray], cases: np.ndarray
) -> Statistic:
    others = ~cases | (scored.time > scored.time[cases].min(initial=np.inf))
    return Statistic(name, values, np.ones_like(cases), cases, others)


def _at_year(name: str, scored: Scored, year: int, values: Callable[[Resamples], np.ndarray]) -> Statistic:
    status = scored.status(year)
    name = f"{name}_{year}" if scored.timed else name
    return Statistic(name, values, status >= 0, status == 1, status == 0)


def _ranking(scored: Scored, rows: np.ndarray, time: np.ndarray, event: np.ndarray, year: int) -> Concordance:
    return Concordance(time[rows], event[rows], scored.risks[rows, year - 1], scored.woman[rows])


def harrell(scored: Scored) -> Statistic:
    """A woman who died stays comparable, since she will never be diagnosed (Wolbers et al. 2009)."""
    cases = scored.status(LAST) == 1
    time = np.where(scored.died, LAST, np.minimum(scored.time, LAST))
    ranking = Concordance(time, cases, scored.risks[:, -1], scored.woman)
    return _over_times("c_index", scored, lambda drawn: _share([ranking.pairs(drawn.weights)]), cases)


def _pairs_with_the_dead(scored: Scored, year: int, is_case: np.ndarray) -> Callable[[Resamples], np.ndarray]:
    """Pair each case with the women who died before her diagnosis. Each of the two counts 1 / G times."""
    rows = scored.ended
    # With time reversed, earlier deaths outlast a case. So do earlier cases, whose pairs are taken off.
    time = np.where(scored.died[rows], np.nextafter(-scored.time[rows], -np.inf), -scored.time[rows])
    risks = scored.risks[rows, year - 1]
    cases = np.flatnonzero(is_case[rows])
    both = np.flatnonzero(is_case[rows] | scored.died[rows])
    with_dead, without = (
        Concordance(time[some], is_case[rows][some], risks[some], some) for some in (both, cases)
    )
    return lambda drawn: with_dead.pairs(drawn.ended_weights) - without.pairs(drawn.ended_weights)


def uno(scored: Scored) -> Statistic:
    """A pair is ranked by the risks for the year in which its case was diagnosed."""
    year_of_row = np.ceil(scored.time).clip(1)
    parts = []
    with_the_dead = []
    for year in YEARS:
        rows, event = year_of_row >= year, scored.event & (year_of_row == year)
        parts.append(
            (_ranking(scored, rows, np.minimum(scored.time, year), event, year), event[scored.ended])
        )
        if event.any() and scored.died.any():
            with_the_dead.append(_pairs_with_the_dead(scored, year, event))

    def values(drawn: Resamples) -> np.ndarray:
        pairs = [ranking.pairs(drawn.weights, drawn.ended_factors[own] ** 2) for ranking, own in parts]
        return _share(pairs + [more(drawn) for more in with_the_dead])

    return _over_times("c_index_uno", scored, values, scored.status(LAST) == 1)


def _whole_years(scored: Scored) -> tuple[np.ndarray, np.ndarray]:
    whole = np.floor(scored.time)
    return whole.clip(1, LAST), scored.event & (whole <= LAST)


def paper(scored: Scored, everyone: Scored) -> Statistic:
    """The alignment paper's: whole years, both risks read at the later row's year, and weights of 1 / S².

    S is the cancer-free survival of ``everyone``, and stays fixed across resamples and subgroups.
    """
    year_of_row, event = _whole_years(everyone)
    hazards = [(event & (year_of_row == year)).sum() / max((year_of_row >= year).sum(), 1) for year in YEARS]
    survival, (year_of_row, event), parts = np.cumprod(1 - np.array(hazards)), _whole_years(scored), []
    for year, free in zip(YEARS, survival, strict=True):
        earlier, now = event & (year_of_row < year), year_of_row == year
        for cases, others in ((earlier, now), (event & now, ~event & now)) if free else ():
            parts.append((_ranking(scored, cases | others, ~cases, cases, year), free**-2))

    def values(drawn: Resamples) -> np.ndarray:
        nothing = np.zeros((2, drawn.weights.shape[1]))
        return _share([nothing, *(weight * ranking.pairs(drawn.weights) for ranking, weight in parts)])

    return _over_times("c_index_paper", scored, values, event)


def auc(scored: Scored, year: int) -> Statistic:
    status = scored.status(year)
    ranking = _ranking(scored, status >= 0, status == 0, status == 1, year)
    return _at_year("auc", scored, year, lambda drawn: _share([ranking.pairs(drawn.weights)]))


def _ratio(name: str, scored: Scored, year: int, above: np.ndarray, below: np.ndarray) -> Statistic:
    sums = YearSums(scored, year, np.array([above, below], float))
    return replace(_at_year(name, scored, year, lambda drawn: np.divide(*sums(drawn))), needs=(False, True))


def brier(scored: Scored, year: int) -> Statistic:
    ill = scored.status(year) == 1
    return _ratio("brier", scored, year, (ill - scored.risks[:, year - 1]) ** 2, np.ones(len(ill)))


def observed_over_expected(scored: Scored, year: int) -> Statistic:
    """The count of cases, corrected for censoring, over the sum of every row's risk."""
    observed = YearSums(scored, year, scored.status(year)[None] == 1)
    expected = np.bincount(scored.woman, scored.risks[:, year - 1], scored.women)
    found = _at_year(
        "observed_over_expected", scored, year, lambda drawn: observed(drawn)[0] / (expected @ drawn.weights)
    )
    return replace(found, undefined="every risk is zero", needs=(False, True))


def calibration_slope(scored: Scored, year: int) -> Statistic:
    """Of a logistic regression on the risk's logit. A resample takes one Newton step from the whole fit."""
    risks, ill = scored.risks[:, year - 1], scored.status(year) == 1
    # A 0 or a 1 has been rounded, so it goes halfway to the nearest other value.
    low, high = (gaps[gaps > 0].min(initial=0.5) / 2 for gaps in (risks, 1 - risks))
    x = logit(risks.clip(low, 1 - max(high, 1e-15)))
    x, whole = x - x.sum() / max(len(x), 1), Resamples(scored)

    def newton(at: np.ndarray) -> Callable[[Resamples], np.ndarray]:
        fitted = expit(at[0] + at[1] * x)
        miss, spread = ill - fitted, fitted * (1 - fitted)
        sums = YearSums(scored, year, np.array([miss, miss * x, spread, spread * x, spread * x * x]))

        def step(drawn: Resamples) -> np.ndarray:
            g0, g1, a, b, c = sums(drawn)
            return np.array([c * g0 - b * g1, a * g1 - b * g0]) / (a * c - b * b)

        return step

    at = np.zeros(2)
    for _ in range(30):
        change = newton(at)(whole)[:, 0]
        at = at + change
        if not np.abs(change).max() > 1e-9:
            break
    settled = np.abs(change).max() <= 1e-9 and np.ptp(x) > 0
    step = newton(at if settled else np.full(2, np.nan))
    found = _at_year("calibration_slope", scored, year, lambda drawn: at[1] + step(drawn)[1])
    return replace(found, undefined="the risks are all equal, or part the cases from the others completely")


def at_threshold(scored: Scored, year: int, threshold: float) -> Iterator[Statistic]:
    ill, called = scored.status(year) == 1, scored.risks[:, year - 1] > threshold
    for name, among in (("accuracy", ill | ~ill), ("sensitivity", ill), ("specificity", ~ill)):
        yield replace(
            _ratio(name, scored, year, among & (called == ill), among),
            name=name,
            needs=(among is ill, among is not ill),
        )


def statistics(
    scored: Scored, everyone: Scored, horizon: int, threshold: float | None
) -> Iterator[Statistic]:
    """Yield all that applies. ``everyone`` is the table of which ``scored`` is a subgroup, or itself."""
    if scored.timed:
        yield from (harrell(scored), uno(scored), paper(scored, everyone))
    kinds = [auc, *[brier, observed_over_expected, calibration_slope] * everyone.has_chances]
    yield from (kind(scored, year) for kind in kinds for year in scored.years)
    if threshold is not None:
        yield from at_threshold(scored, horizon if scored.timed else LAST, threshold)


def cause_if_undefined(statistic: Statistic, value: float) -> str:
    for rows, needed, cause in zip(
        (statistic.cases, statistic.others), statistic.needs, (_NO_CASES, _NO_OTHERS), strict=True
    ):
        if needed and not rows.any():
            return cause
    return "" if np.isfinite(value) else statistic.undefined
