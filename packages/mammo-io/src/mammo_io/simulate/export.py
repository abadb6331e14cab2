"""Writing a simulated cohort as a hospital would export it."""

from datetime import date, timedelta
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field
from pydicom import Dataset, uid

from mammo_io.cohort.outcomes import DAYS_PER_YEAR
from mammo_io.dicom import SIMULATOR
from mammo_io.outputs import OutputFolder
from mammo_io.parallel import parallel_map
from mammo_io.simulate.anatomy import FRAME_MM, draw_projection, expose
from mammo_io.simulate.histories import Woman, draw_woman
from mammo_io.stored import Versioned
from mammo_io.tables import write_table

SIMULATION_FOLDER = OutputFolder("simulation.json", ("dicom", "outcomes.csv", "truth"))


class SimulationSettings(Versioned):
    """``signal`` scales the log hazard ratios; at 0, outcomes are independent of the images."""

    women: int = Field(ge=1, le=1_000_000)
    seed: int = Field(default=0, ge=0)
    rows: int = Field(default=256, ge=32, le=6000)
    columns: int = Field(default=192, ge=32, le=6000)
    signal: float = Field(default=1, ge=0, le=5)


def _uid(*parts: object) -> str:
    return uid.generate_uid(entropy_srcs=[repr(parts)])


def _write_dicom(path: Path, pixels: np.ndarray, **tags: Any) -> None:
    dataset = Dataset()
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.Modality, dataset.Manufacturer = "MG", SIMULATOR
    dataset.ImagerPixelSpacing = [round(FRAME_MM / len(pixels), 6)] * 2
    dataset.WindowCenter, dataset.WindowWidth = 2048, 4096
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    dataset.set_pixel_data(pixels, "MONOCHROME2", 12, generate_instance_uid=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def _write_exams(
    folder: Path,
    name: str,
    woman: Woman,
    dates: list[date],
    rng: np.random.Generator,
    settings: SimulationSettings,
) -> None:
    size, final_brightness = rng.uniform(0.78, 1), rng.uniform(0.1, 0.3)
    for side, view in product("LR", ("CC", "MLO")):
        marked = side == woman.side
        excess = (0.5 if marked else -0.5) * np.exp(0.7 * woman.asymmetry)
        projection = draw_projection(
            rng, (settings.rows, settings.columns), view, size, woman.density + excess
        )
        for time, day in zip(woman.exam_times, dates, strict=True):
            growth = 0.4 + 0.4 * time if woman.growing else 1
            pixels = expose(rng, projection, marked * final_brightness * growth)
            _write_dicom(
                folder / name / f"{day:%Y%m%d}-{side}-{view}.dcm",
                pixels if side == "L" else pixels[:, ::-1].copy(),
                PatientID=name,
                StudyDate=f"{day:%Y%m%d}",
                StudyInstanceUID=_uid(name, day),
                SeriesInstanceUID=_uid(name, day, "series"),
                SOPInstanceUID=_uid(name, day, side, view),
                ImageLaterality=side,
                ViewPosition=view,
            )


def _simulate_woman(folder: Path, number: int, settings: SimulationSettings) -> dict[str, Any]:
    rng, name = np.random.default_rng([settings.seed, number]), f"SIM{settings.seed}-{number:05}"
    woman, start = draw_woman(rng, settings.signal), date(2010, 1, 1) + timedelta(int(rng.integers(1000)))

    def day(years: float) -> date:
        return start + timedelta(round(years * DAYS_PER_YEAR))

    _write_exams(folder, name, woman, [day(time) for time in woman.exam_times], rng, settings)
    return {
        "patient_id": name,
        "diagnosis_date": day(woman.diagnosis) if woman.diagnosis else None,
        "last_followup_date": day(woman.followup),
        "age_at_entry": int(woman.age),
        **{
            factor: getattr(woman, factor) for factor in ("hazard", "density", "asymmetry", "growing", "side")
        },
    }


def simulate(out: Path, settings: SimulationSettings) -> None:
    """Write ``dicom/``, ``outcomes.csv``, and each woman's hazard and its causes in ``truth/women.csv``."""
    with SIMULATION_FOLDER.write(out) as draft:
        numbers = range(1, settings.women + 1)
        women = pd.DataFrame(
            parallel_map(lambda n: _simulate_woman(draft / "dicom", n, settings), numbers, "Simulating")
        )
        write_table(women.loc[:, :"age_at_entry"], draft / "outcomes.csv")
        write_table(women.drop(columns=["diagnosis_date", "last_followup_date"]), draft / "truth/women.csv")
        settings.save(draft / SIMULATION_FOLDER.marker)
