"""From the evidence to dense pixels, by a logistic regression. ``tools/fit_density.py`` fits its weights."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel

from mammo_features.density.evidence import Evidence
from mammo_features.density.grid import Grid

CLASSES = "abcd"
STRETCH = 0.35
BRIGHTNESS_VOTE = 3  # In log-odds. Of the pixels that may be dense, a reader expects the brighter first.


class Term(BaseModel, frozen=True):
    """A measure is held within the range that real breasts have, and then weighted."""

    weight: float
    low: float
    high: float


class Judgement(NamedTuple):
    """How much of a breast is dense, and where.

    Attributes:
        share: The dense part of the tissue, from 0 to 1.
        scores: ``(H, W)`` on the grid. The dense pixels are those that score highest.
    """

    share: float
    scores: np.ndarray


def stretched(share: float) -> float:
    """Undo the pull toward the average that any regression has, which is worst for the densest breasts.

    ``share`` is the dense part of the tissue, from 0 to 1. The result is not capped, so may exceed 1.
    """
    return share * (1 + STRETCH * share)


class DensityModel(BaseModel, frozen=True):
    """``terms`` has each measure of `Evidence`. Classes b, c and d begin at ``class_limits`` percent."""

    intercept: float
    terms: dict[str, Term]
    class_limits: tuple[float, float, float]

    def density_class(self, percent: float) -> str:
        """Return ``a`` to ``d`` for a percent density.

        ``percent`` runs from 0 to 100, and must not be NaN.
        """
        return CLASSES[np.searchsorted(self.class_limits, percent, side="right")]

    def _log_odds(self, evidence: Evidence) -> np.ndarray:
        """Return the ``(H, W)`` log odds that each pixel is dense."""
        total = np.full(evidence.ceiling.shape, self.intercept, np.float32)
        for name, values in (evidence.overall | evidence.local).items():
            term = self.terms[name]
            total += term.weight * np.clip(values, term.low, term.high)
        return total

    def judge(self, grid: Grid, evidence: Evidence) -> Judgement:
        """Add up each pixel's chance of being dense, and rank the pixels.

        ``evidence`` is `gather_evidence` of ``grid``. The share is of `Grid.tissue`, and never exceeds the
        part that is countable and brighter than fat.
        """
        area = np.count_nonzero(grid.tissue)
        log_odds = self._log_odds(evidence)
        chance = evidence.ceiling * (1 + np.tanh(log_odds / 2)) / 2  # The logistic function, by tanh.
        share = stretched(chance[grid.countable].sum() / area)
        brighter_than_fat = np.count_nonzero(evidence.ceiling[grid.countable]) / area
        brightness = 2 * evidence.local["brightness_2"] + evidence.local["excess_2"] / 2
        scores = log_odds + BRIGHTNESS_VOTE * brightness
        return Judgement(share=min(share, float(brighter_than_fat)), scores=scores)


@cache
def fitted_model() -> DensityModel:
    """Return the weights that come with mammo."""
    weights = files("mammo_features.density") / "weights.json"
    return DensityModel.model_validate_json(weights.read_bytes())
