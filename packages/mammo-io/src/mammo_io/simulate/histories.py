"""Who the simulated women are, and what happens to them."""

from dataclasses import dataclass

import numpy as np

BASE_HAZARD = 0.05  # Per year. Far above a screening population's, so that small cohorts have cases.
GROWING_SHARE = 0.3


@dataclass(frozen=True)
class Woman:
    """Times are in years since her first exam. ``density`` and ``asymmetry`` are standard normal.

    Every woman has a patch in the breast on ``side``, which is also her denser one. It is either ``growing``,
    or stable at a brightness that a growing one has at some exam. Her hazard is constant, so her past does
    not foretell her outcome except through it.
    """

    age: float
    density: float
    asymmetry: float
    side: str
    growing: bool
    hazard: float
    exam_times: list[float]
    patch_brightness: list[float]
    diagnosis: float | None
    cancer_side: str
    followup: float


def draw_woman(rng: np.random.Generator, signal: float) -> Woman:
    age, (density, asymmetry) = rng.uniform(45, 70), rng.normal(size=2)
    growing, side = rng.random() < GROWING_SHARE, rng.integers(2)
    log_ratio = 0.03 * (age - 57.5) + 0.6 * density + 0.6 * asymmetry + 1.5 * (growing - GROWING_SHARE)
    hazard = BASE_HAZARD * np.exp(signal * log_ratio)
    gaps = rng.uniform(1, 2.2, rng.integers(1, 4))
    invitations = np.cumsum(
        [0, *gaps * np.where(rng.random(len(gaps)) < 0.1, 2, 1)]
    )  # Some rounds are missed.
    followup, onset = invitations[-1] + rng.uniform(1, 7), rng.exponential(1 / hazard)
    grown_for = np.full(len(invitations), rng.choice(invitations)) if not growing else invitations
    brightness = rng.uniform(0.04, 0.08) * (grown_for + rng.uniform(0, 1.5))
    same_side = rng.random() < 0.5 + min(signal, 1) * (0.35 if growing else 0.1)
    return Woman(
        age=age,
        density=density,
        asymmetry=asymmetry,
        side="LR"[side],
        growing=growing,
        hazard=hazard,
        exam_times=invitations[invitations < onset].tolist(),
        patch_brightness=(0.45 * np.tanh(brightness / 0.45))[invitations < onset].tolist(),
        diagnosis=onset if onset < followup else None,
        cancer_side="LR"[side if same_side else 1 - side] * int(onset < followup),
        followup=followup,
    )
