"""Who the simulated women are, and what happens to them."""

from dataclasses import dataclass

import numpy as np

BASE_HAZARD = 0.05  # Per year. Far above a screening population's, so that small cohorts have cases.
GROWING_SHARE = 0.3
MISSED_ROUNDS = 0.1  # As a share of all invitations.
YOUNGEST = 45
OLDEST = 70
BRIGHTEST_PATCH = 0.45
SIDES = ("L", "R")

# Log hazard ratios.
PER_YEAR_OF_AGE = 0.03
PER_SD_OF_DENSITY = 0.6
PER_SD_OF_ASYMMETRY = 0.6
OF_GROWING = 1.5


@dataclass(frozen=True)
class Woman:
    """Times are in years since her first exam. ``density`` and ``asymmetry`` are standard normal.

    Every woman has a patch in the breast on ``side``, which is also her denser one. It is either ``growing``,
    or stable at a brightness that a growing one has at some exam. Her hazard is constant, so her past does
    not foretell her outcome except through it.

    ``age`` is in years at her first exam, and ``hazard`` is per year. ``patch_brightness`` has a value for
    each of ``exam_times``, which ascend. If no cancer is found before ``followup``, ``diagnosis`` is ``None``
    and ``cancer_side`` is empty. A side is ``"L"`` or ``"R"``.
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


def _log_hazard_ratio(age: float, density: float, asymmetry: float, growing: bool) -> float:
    """Return it relative to the average woman. The arguments are as in `Woman`."""
    mean_age = (YOUNGEST + OLDEST) / 2
    return (
        PER_YEAR_OF_AGE * (age - mean_age)
        + PER_SD_OF_DENSITY * density
        + PER_SD_OF_ASYMMETRY * asymmetry
        + OF_GROWING * (float(growing) - GROWING_SHARE)
    )


def _draw_visits(rng: np.random.Generator) -> np.ndarray:
    """Return the two to four times, in years from the first, at which she comes unless she has cancer."""
    gaps = rng.uniform(1, 2.2, size=rng.integers(1, 4))
    is_missed = rng.random(len(gaps)) < MISSED_ROUNDS
    gaps[is_missed] *= 2
    return np.cumsum([0, *gaps])


def _draw_patch_brightness(rng: np.random.Generator, visits: np.ndarray, growing: bool) -> np.ndarray:
    """Return the patch's brightness, from 0 to `BRIGHTEST_PATCH`, at each time from `_draw_visits`."""
    years_grown = visits if growing else np.full(len(visits), rng.choice(visits))
    growth_per_year = rng.uniform(0.04, 0.08)
    head_start = rng.uniform(0, 1.5)
    unbounded = growth_per_year * (years_grown + head_start)
    return BRIGHTEST_PATCH * np.tanh(unbounded / BRIGHTEST_PATCH)


def _draw_cancer_side(rng: np.random.Generator, patch_side: str, growing: bool, signal: float) -> str:
    """Return the side on which a cancer would arise. The patch's side is the likelier.

    A side is ``"L"`` or ``"R"``. At a ``signal`` of 0 they are equally likely, and above 1 it adds no more.
    """
    preference = 0.35 if growing else 0.1
    if rng.random() < 0.5 + min(signal, 1) * preference:
        return patch_side
    return "R" if patch_side == "L" else "L"


def draw_woman(rng: np.random.Generator, signal: float) -> Woman:
    """Return a woman and her history. ``signal`` is a factor on the log hazard ratios."""
    age = rng.uniform(YOUNGEST, OLDEST)
    density, asymmetry = rng.normal(size=2)
    growing = rng.random() < GROWING_SHARE
    side = SIDES[rng.integers(2)]
    hazard = BASE_HAZARD * np.exp(signal * _log_hazard_ratio(age, density, asymmetry, growing))

    visits = _draw_visits(rng)
    followup = visits[-1] + rng.uniform(1, 7)
    onset = rng.exponential(1 / hazard)
    patch_brightness = _draw_patch_brightness(rng, visits, growing)
    cancer_side = _draw_cancer_side(rng, side, growing, signal)

    is_attended = visits < onset
    is_diagnosed = onset < followup
    return Woman(
        age=age,
        density=density,
        asymmetry=asymmetry,
        side=side,
        growing=growing,
        hazard=hazard,
        exam_times=visits[is_attended].tolist(),
        patch_brightness=patch_brightness[is_attended].tolist(),
        diagnosis=onset if is_diagnosed else None,
        cancer_side=cancer_side if is_diagnosed else "",
        followup=followup,
    )
