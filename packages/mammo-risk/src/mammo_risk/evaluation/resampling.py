"""Resamples of women, as weights on rows that are sorted and summed only once.

G(t) is the chance that follow-up reaches t years (see `mammo_risk.censoring`).
"""

from functools import cached_property

import numpy as np

from mammo_risk.evaluation.scored import Scored


class Resamples:
    """K resamples of the women. Censoring is estimated again in each.

    Args:
        scored: The rows.
        weights: ``(women, K)``: how often each woman was drawn. By default K is 1, and each counts once.
    """

    def __init__(self, scored: Scored, weights: np.ndarray | None = None) -> None:
        self._scored = scored
        self.weights = np.ones((scored.women, 1)) if weights is None else weights

    @cached_property
    def _factors(self) -> np.ndarray:
        """``(ended + years, K)``: 1 / G, or 0 where G is 0.

        There is a row for the time of each of `Scored.ended`, and then one for each of `Scored.years`.
        """
        reached = self._scored.reach(self.weights)
        return np.divide(1, reached, out=np.zeros_like(reached), where=reached > 0)

    @property
    def ended_factors(self) -> np.ndarray:
        """``(ended, K)``: 1 / G at the diagnosis or death of each of `Scored.ended`."""
        return self._factors[: len(self._scored.ended)]

    def year_factor(self, year: float) -> np.ndarray:
        """Return ``(K,)``: 1 / G for a row that is followed to that year, or 0 if none is.

        ``year`` is one of `Scored.years`.
        """
        year_factors = self._factors[len(self._scored.ended) :]
        return year_factors[self._scored.years.index(year)]

    @cached_property
    def ended_weights(self) -> np.ndarray:
        """``(ended, K)``: `ended_factors`, times how often the row's woman was drawn."""
        women = self._scored.woman[self._scored.ended]
        return self.weights[women] * self.ended_factors


class YearSums:
    """Sums over the rows whose status at a year is known, in which each counts 1 / G times.

    Args:
        scored: N rows.
        year: One of ``scored.years``.
        terms: ``(M, N)``: what each row adds to each of M sums.
    """

    def __init__(self, scored: Scored, year: float, terms: np.ndarray) -> None:
        self._year = year
        has_ended = scored.has_ended_by(year)
        self._terms_of_ended = terms[:, scored.ended]
        self._terms_of_ended[:, ~has_ended[scored.ended]] = 0

        # Rows that were followed through the year share one factor, so a woman's can be added up now.
        is_followed = (scored.time >= year) & ~has_ended
        women = scored.woman[is_followed]
        self._terms_of_women = np.array(
            [np.bincount(women, term[is_followed], scored.women) for term in terms]
        )

    def __call__(self, resamples: Resamples) -> np.ndarray:
        """Return the ``(M, K)`` sums."""
        of_followed = (self._terms_of_women @ resamples.weights) * resamples.year_factor(self._year)
        of_ended = self._terms_of_ended @ resamples.ended_weights
        return of_ended + of_followed
