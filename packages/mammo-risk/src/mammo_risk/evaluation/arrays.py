"""Checking the arrays that `mammo_risk.metrics` is given. Each ``name`` is an argument's, for messages.

``rows`` is the number of rows, N. Whatever does not meet a function's description raises `InputError`.
"""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from mammo_io import InputError
from mammo_risk.evaluation.rows import could_be_years
from mammo_risk.evaluation.scored import LAST_YEAR, Scored, number_women, times_for_labels
from mammo_risk.years import YEARS


def _without_gaps(name: str, values: ArrayLike) -> np.ndarray:
    """Return the values as an array, of which none is NaN, None or masked."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must be an array, with rows of one length") from error
    missing = np.count_nonzero(pd.isna(array) | np.ma.getmask(values))
    if missing:
        raise InputError(f"{name} has missing values ({missing:,} of {array.size:,}); leave those rows out")
    return array


def _finite_numbers(name: str, values: ArrayLike) -> np.ndarray:
    """Return a copy of the values as floats."""
    array = _without_gaps(name, values)
    if array.dtype.kind in "mMc":  # Durations, dates and complex numbers would be converted in silence.
        raise InputError(f"{name} must be plain numbers, not {array.dtype}")
    try:
        numbers = array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers ({error})") from error
    if not np.isfinite(numbers).all():
        raise InputError(f"{name} must be finite numbers")
    return numbers


def _check_length(name: str, array: np.ndarray, rows: int) -> None:
    """Refuse an array that is not ``(rows,)``."""
    if array.shape != (rows,):
        raise InputError(
            f"{name} must have one value for each of the {rows:,} rows, but has shape {array.shape}"
        )


def _flags(name: str, values: ArrayLike) -> np.ndarray:
    """Return values of 0 and 1 as ``(N,)`` booleans."""
    numbers = _finite_numbers(name, values)
    if numbers.ndim != 1 or not len(numbers):
        raise InputError(f"{name} must have one value for each row, but has shape {numbers.shape}")
    others = numbers[(numbers != 0) & (numbers != 1)]
    if len(others):
        raise InputError(f"{name} must be 0 or 1, not {others[0]:g}")
    return numbers == 1


def _times(years: ArrayLike, rows: int, horizon: float) -> np.ndarray:
    """Return ``(rows,)`` times, none negative. They must look like years, unless ``horizon`` is infinite.

    Then their unit is not checked, since only their order counts.
    """
    times = _finite_numbers("years", years)
    _check_length("years", times, rows)
    if times.min() < 0:
        raise InputError("years must not be negative; leave out exams after a diagnosis")
    if math.isfinite(horizon) and not could_be_years(pd.Series(times)):
        raise InputError(
            f"years runs from {times.min():g} to {times.max():g}, so it seems to be in days or months; "
            "convert it to years. If it is in years, cut the times at a year past the horizon"
        )
    return times


def _deaths(died: ArrayLike | None, is_event: np.ndarray) -> np.ndarray:
    """Return whether each row ended in death with no diagnosis. A death after a diagnosis does not count.

    ``died`` has a 0 or 1 for each of the ``(N,)`` booleans ``is_event``. None means that nobody died.
    """
    if died is None:
        return np.zeros(len(is_event), bool)
    is_dead = _flags("died", died)
    _check_length("died", is_dead, len(is_event))
    return is_dead & ~is_event


def _women(groups: ArrayLike | None, rows: int) -> np.ndarray:
    """Return each row's woman as a number. Identifiers count as text, as they do in a predictions table.

    The numbers are from 0. Without ``groups``, each row is a woman of its own.
    """
    if groups is None:
        return np.arange(rows)
    identifiers = _without_gaps("groups", np.ma.array(groups, dtype=object))
    _check_length("groups", identifiers, rows)
    return number_women(pd.Series(identifiers).astype(str))


def _risks(name: str, risk: ArrayLike, rows: int, years: tuple[float, ...]) -> np.ndarray:
    """Return ``(rows, len(years))``, from one score for each row or from risks for years 1 to 5.

    ``years`` is the horizon of each column. One score is repeated in each, and yearly risks need ``years`` to
    be `YEARS`.
    """
    risks = _finite_numbers(name, risk)
    if risks.shape == (rows,):
        return np.column_stack([risks] * len(years))
    if risks.shape != (rows, len(YEARS)):
        raise InputError(
            f"{name} must have one value, or {len(YEARS)} yearly risks, for each of the {rows:,} rows, "
            f"but has shape {risks.shape}"
        )
    if years != YEARS:
        raise InputError(f"with yearly risks, horizon must be a whole year from 1 to {LAST_YEAR}")
    return risks


def scored_arrays(
    years: ArrayLike | None,
    event: ArrayLike,
    risk: ArrayLike,
    *,
    horizon: float = LAST_YEAR,
    groups: ArrayLike | None = None,
    died: ArrayLike | None = None,
    endless: bool = False,
    event_name: str = "event",
    risk_name: str = "risk",
) -> Scored:
    """Check the arguments of a function of `mammo_risk.metrics`, and return them as `Scored.of` would.

    ``endless`` allows an infinite horizon. The two names are what that function calls ``event`` and ``risk``.
    """
    if not horizon > 0 or (math.isinf(horizon) and not endless):
        raise InputError(f"horizon must be a positive number of years, not {horizon}")
    is_event = _flags(event_name, event)
    rows = len(is_event)
    if years is not None:
        times = _times(years, rows, horizon)
    elif died is None and horizon == LAST_YEAR:
        times = times_for_labels(is_event)
    else:
        raise InputError("horizon and died need years; labels have neither")

    # With all five years, sums are taken in the report's order, and so agree with it to the last bit.
    horizons = YEARS if horizon in YEARS else (horizon,)
    return Scored(
        woman=_women(groups, rows),
        time=times,
        event=is_event,
        died=_deaths(died, is_event),
        risks=_risks(risk_name, risk, rows, horizons),
        has_times=years is not None,
        has_one_score=np.ndim(risk) == 1,
        years=horizons,
    )
