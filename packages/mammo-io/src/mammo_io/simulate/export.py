"""Writing a simulated cohort as a hospital would export it."""

from datetime import date, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mammo_io.cohort.outcomes import DAYS_PER_YEAR
from mammo_io.parallel import Work, parallel_map
from mammo_io.simulate.exams import ImageTruth, study_uid, write_exams
from mammo_io.simulate.histories import Woman, draw_woman
from mammo_io.simulate.settings import SimulationSettings
from mammo_io.storage.outputs import OutputFolder
from mammo_io.tables import write_table

SIMULATION_FOLDER = OutputFolder(
    "simulation.json", ("dicom", "outcomes.csv", "truth"), rb'"format_version".*"women".*"signal"'
)
FIRST_ENTRY = date(2003, 1, 1)
ENTRY_DAYS = 1000  # The women have their first exams within this many days.
RISK_YEARS = range(1, 6)

_OUTCOME_DATES = ["diagnosis_date", "last_followup_date"]
_OUTCOME_COLUMNS = ["patient_id", *_OUTCOME_DATES, "cancer_side", "age_at_entry"]


class _Truth(NamedTuple):
    """One woman's rows in the tables of women, exams and images."""

    woman: dict[str, Any]
    exams: list[dict[str, Any]]
    images: list[ImageTruth]


def _date_after(entry: date, years: float) -> date:
    return entry + timedelta(round(years * DAYS_PER_YEAR))


def _woman_row(patient_id: str, woman: Woman, entry: date) -> dict[str, Any]:
    """Return her outcome and what caused it. ``entry`` is the day of her first exam."""
    return {
        "patient_id": patient_id,
        "diagnosis_date": _date_after(entry, woman.diagnosis) if woman.diagnosis else None,
        "last_followup_date": _date_after(entry, woman.followup),
        "cancer_side": woman.cancer_side,
        "age_at_entry": int(woman.age),
        "hazard": woman.hazard,
        "density": woman.density,
        "asymmetry": woman.asymmetry,
        "growing": woman.growing,
        "side": woman.side,
    }


def _exam_row(patient_id: str, woman: Woman, entry: date, exam_date: date) -> dict[str, Any]:
    """Return an exam's true risks and its outcome, as in a table of predictions.

    ``entry`` is the day of her first exam. ``risk_k`` is her chance of cancer within k years.
    """
    risks = {f"risk_{year}": -np.expm1(-woman.hazard * year) for year in RISK_YEARS}
    end = _date_after(entry, woman.diagnosis or woman.followup)
    return {
        "patient_id": patient_id,
        "exam_id": study_uid(patient_id, exam_date),
        **risks,
        "years_to_event": (end - exam_date).days / DAYS_PER_YEAR,
        "event": 1 if woman.diagnosis else 0,
        "notes": "simulated",
    }


def _simulate_woman(out: Path, settings: SimulationSettings, number: int) -> _Truth:
    """Write one woman's files. They depend on her number and the seed, and not on the other women.

    ``out`` is the simulation's folder, in which ``truth/fields`` must exist.
    """
    rng = np.random.default_rng([settings.seed, number])
    patient_id = f"SIM{settings.seed}-{number:05}"
    woman = draw_woman(rng, settings.signal)
    entry = FIRST_ENTRY + timedelta(int(rng.integers(ENTRY_DAYS)))
    dates = [_date_after(entry, years) for years in woman.exam_times]
    return _Truth(
        woman=_woman_row(patient_id, woman, entry),
        exams=[_exam_row(patient_id, woman, entry, exam_date) for exam_date in dates],
        images=write_exams(rng, out, patient_id, woman, dates, (settings.rows, settings.columns)),
    )


def _write_tables(out: Path, truths: list[_Truth]) -> None:
    """Write ``outcomes.csv``, and the tables of women, risks and images in ``truth/``, under ``out``."""
    women = pd.DataFrame([truth.woman for truth in truths])
    exams = pd.DataFrame([exam for truth in truths for exam in truth.exams])
    images = pd.DataFrame([image for truth in truths for image in truth.images])
    write_table(women[_OUTCOME_COLUMNS], out / "outcomes.csv")
    write_table(women.drop(columns=_OUTCOME_DATES), out / "truth/women.csv")
    write_table(exams, out / "truth/risks.csv")
    write_table(images, out / "truth/images.csv")


def simulate(out: str | Path, settings: SimulationSettings | None = None, **changes: Any) -> None:
    """Write simulated DICOMs, their outcomes, and the truth behind them.

    Args:
        out: The folder, which gets ``dicom/``, ``outcomes.csv`` and ``truth/``. An earlier simulation there
            is replaced.
        settings: The size of the cohort and of its images.
        **changes: Any of the `SimulationSettings` by name, as in ``simulate("study", women=4)``. They
            override ``settings``. Without ``settings``, ``women`` is required.

    Raises:
        InputError: A setting is unknown or impossible, or other files would be replaced.
    """
    settings = SimulationSettings(**changes) if settings is None else settings.replace(**changes)
    with SIMULATION_FOLDER.write(Path(out)) as draft:
        (draft / "truth/fields").mkdir(parents=True)
        job = partial(_simulate_woman, draft.absolute(), settings)
        numbers = range(1, settings.women + 1)
        truths = parallel_map(job, numbers, Work("Simulating", processes_from=60))
        _write_tables(draft, truths)
        settings.save(draft / SIMULATION_FOLDER.marker)
