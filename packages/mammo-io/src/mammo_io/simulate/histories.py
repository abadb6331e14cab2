"""Who the simulated women are, and what happens to them."""

from dataclasses import dataclass

import numpy as np

BASE_HAZARD = 0.05  # Per year. Far above a screening population's, so that small cohorts have cases.
GROWING_SHARE = 0.3


@dataclass(frozen=True)
class Woman:
    """Times are in years since her first exam. ``density`` and ``asymmetry`` are standard normal.

    Every woman has a patch in the breast on ``side``, which is also her denser one. It is either stable or
    ``growing``. Her hazard is constant, so her past does not foretell her outcome except through it.
    """

    age: float
    density: float
    asymmetry: float
    side: str
    growing: bool
    hazard: float
    exam_times: list[float]
    diagnosis: float | None
    followup: float


def draw_woman(rng: np.random.Generator, signal: float) -> Woman:
    age, (density, asymmetry) = rng.uniform(45, 70), rng.normal(size=2)
    growing = rng.random() < GROWING_SHARE
    log_ratio = 0.03 * (age - 57.5) + 0.6 * density + 0.6 * asymmetry + 1.5 * (growing - GROWING_SHARE)
    hazard = BASE_HAZARD * np.exp(signal * log_ratio)
    invitations = np.cumsum([0, *rng.uniform(1, 2.2, rng.integers(1, 3))])
    followup, onset = invitations[-1] + rng.uniform(2, 7), rng.exponential(1 / hazard)
    return Woman(
        age=age,
        density=density,
        asymmetry=asymmetry,
        side="LR"[rng.integers(2)],
        growing=growing,
        hazard=hazard,
        exam_times=invitations[invitations < onset].tolist(),
        diagnosis=onset if onset < followup else None,
        followup=followup,
    )
