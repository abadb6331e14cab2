"""Simulated predictions and outcomes, with no images."""

import numpy as np
import pandas as pd

from mammo_risk import YEARS
from mammo_risk.predictions import RISK_COLUMNS


def simulated_predictions(
    women: int, rows_each: int, seed: int, noises: tuple[float, ...] = (0.5,)
) -> list[pd.DataFrame]:
    """Return a table for each level of noise. A woman's rows share her outcome, and most of their error."""
    rng = np.random.default_rng(seed)
    log_hazard = rng.normal(-2.8, 0.9, women)
    onset, followup = rng.exponential(np.exp(-log_hazard)), rng.uniform(0.5, 10, women)
    woman = np.arange(women).repeat(rows_each)
    known = pd.DataFrame(
        {
            "patient_id": np.char.add("w", woman.astype(str)),
            "exam_id": np.arange(len(woman)).astype(str),
            "years_to_event": np.minimum(onset, followup)[woman],
            "event": (onset <= followup)[woman] * 1,
            "notes": "simulated",
            "density": np.array(list("ABCD"))[
                np.digitize(log_hazard + rng.normal(size=women), [-4, -2.8, -1.6])
            ][woman],
        }
    )
    tables = []
    for noise in noises:
        seen = (log_hazard + rng.normal(0, noise, women))[woman] + rng.normal(0, noise / 3, len(woman))
        tables.append(
            known.join(pd.DataFrame(-np.expm1(-np.outer(np.exp(seen), YEARS)), columns=RISK_COLUMNS))
        )
    return tables
