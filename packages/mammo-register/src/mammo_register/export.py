"""Registrations as folders of files."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.image import write_png
from mammo_io.storage import OutputFolder
from mammo_io.tables import Table, read_table, write_table
from mammo_register.cohort import CohortRegistration
from mammo_register.figures import overview
from mammo_register.registration import Registration

__all__ = [
    "COHORT_REGISTRATION_FOLDER",
    "REGISTRATION_FOLDER",
    "save_cohort_registration",
    "save_registration",
]

REGISTRATION_FOLDER = OutputFolder(
    "transform.npz",
    ("warped.png", "overview.png", "quality.json", "field.mha", "points.csv", "prior_points.csv"),
    rb"format_version\.npy.*displacement\.npy",
)
COHORT_REGISTRATION_FOLDER = OutputFolder(
    "registered_pairs.csv", ("summary.csv", "transforms"), rb"^patient_id,exam_id,prior_exam_id,.*,transform,"
)


def _mapped_points(table: Table, registration: Registration, inverse: bool) -> pd.DataFrame:
    start, end = ("prior", "current") if inverse else ("current", "prior")
    points = {}
    for axis, size in zip("yx", getattr(registration, start).pixels.shape, strict=True):
        points[axis] = values = table.numbers(axis)
        table.refuse(~values.between(-0.5, size), axis, f"is not within the {start} image's {size} pixels")
    y, x = registration.map_points(np.column_stack([points["y"], points["x"]]), inverse=inverse).round(2).T
    return table.cells.assign(**points, **{f"{end}_x": x, f"{end}_y": y})


def save_registration(
    registration: Registration, out: Path, points: Path | None = None, prior_points: Path | None = None
) -> None:
    """Write the folder. Each table holds ``x,y`` on one image, to be found in the other."""
    with REGISTRATION_FOLDER.write(out) as draft:
        for name, path, inverse in (("points.csv", points, False), ("prior_points.csv", prior_points, True)):
            if path:
                write_table(_mapped_points(read_table(path, ["x", "y"]), registration, inverse), draft / name)
        write_png(draft / "warped.png", registration.warped)
        overview(registration).savefig(draft / "overview.png", dpi=110, pil_kwargs={"compress_level": 1})
        quality = {name: None if np.isnan(value) else value for name, value in registration.quality.items()}
        remarks = {"doubts": registration.doubts, "trained_on_simulated_images": registration.simulated}
        (draft / "quality.json").write_text(json.dumps(quality | remarks, indent=2) + "\n")
        registration.transform.save_itk(draft / "field.mha", registration.current.pixels.shape)
        registration.transform.save(draft / REGISTRATION_FOLDER.marker)


def save_cohort_registration(registration: CohortRegistration, out: Path) -> None:
    with COHORT_REGISTRATION_FOLDER.write(out) as draft:
        (draft / "transforms").mkdir()
        files = [f"transforms/{number:06}.npz" for number in range(1, len(registration.table) + 1)]
        for label, file in zip(registration.table.index, files, strict=True):
            registration.transform(label).save(draft / file)
        notes = "simulated" * registration.simulated
        write_table(registration.summary().assign(notes=notes), draft / "summary.csv")
        table = registration.table.assign(transform=files, notes=notes)
        write_table(table, draft / COHORT_REGISTRATION_FOLDER.marker)
