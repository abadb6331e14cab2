"""Writing a simulated cohort as a hospital would export it."""

from datetime import date, timedelta
from functools import partial
from io import BytesIO
from itertools import chain, product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import Field
from pydicom import Dataset, uid

from mammo_io.cohort.outcomes import DAYS_PER_YEAR
from mammo_io.parallel import Work, parallel_map
from mammo_io.simulate.anatomy import Build, draw_projection
from mammo_io.simulate.histories import Woman, draw_woman
from mammo_io.simulate.imaging import FRAME_MM, VENDORS, Positioning, Vendor, expose
from mammo_io.storage.descriptions import Versioned
from mammo_io.storage.outputs import OutputFolder
from mammo_io.tables import write_table

SIMULATION_FOLDER = OutputFolder(
    "simulation.json", ("dicom", "outcomes.csv", "truth"), rb'"format_version".*"women".*"signal"'
)
MISSING_SHARE = 0.04
DRAWN_SIDE = 1024
LATTICE = (25, 19)  # The points at which a true field is stored, from the first pixel to the last.


class SimulationSettings(Versioned):
    """``signal`` scales the log hazard ratios; at 0, outcomes are independent of the images."""

    women: int = Field(ge=1, le=1_000_000)
    seed: int = Field(default=0, ge=0)
    rows: int = Field(default=256, ge=32, le=6000)
    columns: int = Field(default=192, ge=32, le=6000)
    signal: float = Field(default=1, ge=0, le=5)


def _uid(*parts: object) -> str:
    return uid.generate_uid(entropy_srcs=[repr(parts)])


def _write_dicom(path: Path, brightness: np.ndarray, vendor: Vendor, **tags: Any) -> None:
    dataset, (pixels, window) = Dataset(), vendor.stored(brightness)
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.Modality, dataset.Manufacturer = "MG", vendor.name
    dataset.ImagerPixelSpacing = [round(FRAME_MM * vendor.field_of_view / len(pixels), 6)] * 2
    for keyword, value in (tags | window).items():
        setattr(dataset, keyword, value)
    shades = "MONOCHROME1" if vendor.inverted else "MONOCHROME2"
    dataset.set_pixel_data(pixels.astype(np.uint16), shades, vendor.bits, generate_instance_uid=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(content := BytesIO(), enforce_file_format=True)
    path.write_bytes(content.getbuffer())


def _write_exams(
    out: Path, name: str, woman: Woman, dates: list[date], rng: np.random.Generator, shape: tuple[int, int]
) -> list[dict[str, Any]]:
    """Write the images and their true fields, and return a row of truth for each image."""
    build, images, fields = Build.draw(rng), [], {}
    vendors = np.cumsum(rng.random(len(dates)) < [0.4, *[0.2] * (len(dates) - 1)]) % 2
    lattice = np.dstack(np.meshgrid(*map(np.linspace, (0, 0), np.subtract(shape, 1), LATTICE), indexing="ij"))
    # A large image is drawn smaller, since only its noise has finer detail than that.
    drawn = np.rint(np.multiply(shape, min(1, DRAWN_SIDE / max(shape)))).clip(32).astype(int)
    for side, view in product("LR", ("CC", "MLO")):
        marked, earlier = side == woman.side, None
        excess = (0.5 if marked else -0.5) * np.exp(0.7 * woman.asymmetry)
        projection = draw_projection(rng, (int(drawn[0]), int(drawn[1])), view, build, woman.density + excess)
        # From drawn pixels to the file's. Right breasts are stored facing the other way.
        facing = 1 if side == "L" else -1
        scale = shape / drawn * [1, facing]
        offset = (np.subtract(shape, 1) - scale * (drawn - 1)) / 2
        for day, patch, vendor in zip(
            dates, woman.patch_brightness, [VENDORS[n] for n in vendors], strict=True
        ):
            if rng.random() < MISSING_SHARE:
                continue
            stem, positioning = f"{day:%Y%m%d}-{side}-{view}", Positioning.draw(rng, int(drawn[0]), vendor)
            _write_dicom(
                out / "dicom" / name / f"{stem}.dcm",
                expose(rng, projection, marked * patch, positioning, vendor, shape)[:, ::facing],
                vendor,
                PatientID=name,
                StudyDate=f"{day:%Y%m%d}",
                StudyInstanceUID=_uid(name, day),
                SeriesInstanceUID=_uid(name, day, "series"),
                SOPInstanceUID=_uid(name, day, side, view),
                ImageLaterality=side,
                ViewPosition=view,
            )
            if earlier:
                in_prior = earlier.in_image(positioning.at_rest((lattice - offset) / scale)) * scale + offset
                fields[stem] = (in_prior - lattice).astype(np.float32).transpose(2, 0, 1)
            y, x = positioning.in_image(projection.patch_centre) * scale + offset if marked else (None, None)
            where = {"patch_x": x, "patch_y": y, "patch_brightness": marked * patch}
            images.append(
                {"path": f"{name}/{stem}.dcm", "patient_id": name, "exam_id": _uid(name, day), **where}
            )
            earlier = positioning
    content = safetensors.numpy.save({stem: np.ascontiguousarray(field) for stem, field in fields.items()})
    (out / f"truth/fields/{name}.safetensors").write_bytes(content)
    return images


def _simulate_woman(out: Path, settings: SimulationSettings, number: int) -> tuple[list[dict[str, Any]], ...]:
    """Return rows for the tables of women, exams and images."""
    rng, name = np.random.default_rng([settings.seed, number]), f"SIM{settings.seed}-{number:05}"
    woman, start = draw_woman(rng, settings.signal), date(2003, 1, 1) + timedelta(int(rng.integers(1000)))

    def day(years: float) -> date:
        return start + timedelta(round(years * DAYS_PER_YEAR))

    dates = [day(time) for time in woman.exam_times]
    row = {
        "patient_id": name,
        "diagnosis_date": day(woman.diagnosis) if woman.diagnosis else None,
        "last_followup_date": day(woman.followup),
        "cancer_side": woman.cancer_side,
        "age_at_entry": int(woman.age),
        **{
            factor: getattr(woman, factor) for factor in ("hazard", "density", "asymmetry", "growing", "side")
        },
    }
    risks = {f"risk_{year}": -np.expm1(-woman.hazard * year) for year in range(1, 6)}
    exams = [
        {
            "patient_id": name,
            "exam_id": _uid(name, exam),
            **risks,
            "years_to_event": (day(woman.diagnosis or woman.followup) - exam).days / DAYS_PER_YEAR,
            "event": int(bool(woman.diagnosis)),
            "notes": "simulated",
        }
        for exam in dates
    ]
    return [row], exams, _write_exams(out, name, woman, dates, rng, (settings.rows, settings.columns))


def simulate(out: Path, settings: SimulationSettings) -> None:
    """Write ``dicom/``, ``outcomes.csv`` and ``truth/``."""
    with SIMULATION_FOLDER.write(out) as draft:
        (draft / "truth/fields").mkdir(parents=True)
        job = partial(_simulate_woman, draft.absolute(), settings)
        rows = parallel_map(job, range(1, settings.women + 1), Work("Simulating", processes_from=60))
        women, exams, images = (pd.DataFrame(chain(*table)) for table in zip(*rows, strict=True))
        write_table(women.loc[:, :"age_at_entry"], draft / "outcomes.csv")
        write_table(women.drop(columns=["diagnosis_date", "last_followup_date"]), draft / "truth/women.csv")
        write_table(exams, draft / "truth/risks.csv")
        write_table(images, draft / "truth/images.csv")
        settings.save(draft / SIMULATION_FOLDER.marker)
