"""Registrations as folders of files, as `mammo register` writes them."""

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
"""The files that `save_registration` writes."""

COHORT_REGISTRATION_FOLDER = OutputFolder(
    "registered_pairs.csv", ("summary.csv", "transforms"), rb"^patient_id,exam_id,prior_exam_id,.*,transform,"
)
"""The files that `save_cohort_registration` writes."""


def _coordinates(table: Table, column: str, size: int, image_name: str) -> pd.Series:
    """Return a column of pixel coordinates, refusing any outside an image with ``size`` pixels that way.

    0 is the centre of the first pixel. ``image_name`` is "current" or "prior", for the message.
    """
    values = table.numbers(column)
    outside = ~values.between(-0.5, size)
    table.refuse(outside, column, f"is not within the {image_name} image's {size} pixels")
    return values


def _mapped_points(path: Path, registration: Registration, *, inverse: bool) -> pd.DataFrame:
    """Return a table of ``x,y`` on the current image, with ``prior_x`` and ``prior_y`` added.

    With ``inverse`` the points are on the prior, and ``current_x`` and ``current_y`` are added. All are in
    the image files' pixels, with x along columns. A point outside its image raises `InputError`.
    """
    if inverse:
        source, target = "prior", "current"
        rows, columns = registration.prior.pixels.shape
    else:
        source, target = "current", "prior"
        rows, columns = registration.current.pixels.shape
    table = read_table(path, ["x", "y"])
    y = _coordinates(table, "y", rows, source)
    x = _coordinates(table, "x", columns, source)
    mapped = registration.map_points(np.column_stack([y, x]), inverse=inverse).round(2)

    points = table.cells.assign(y=y, x=x)
    points[f"{target}_x"] = mapped[:, 1]
    points[f"{target}_y"] = mapped[:, 0]
    return points


def _quality_json(registration: Registration) -> str:
    """Return the text of ``quality.json``. JSON has no NaN, so that is written as null."""
    measures = {name: None if np.isnan(value) else value for name, value in registration.quality.items()}
    remarks = {"doubts": registration.doubts, "trained_on_simulated_images": registration.simulated}
    return json.dumps(measures | remarks, indent=2) + "\n"


def save_registration(
    registration: Registration,
    out: str | Path,
    points: str | Path | None = None,
    prior_points: str | Path | None = None,
) -> None:
    """Write the warped prior, the transform, its quality and an overview. The folder is whole or absent.

    Args:
        registration: What `register` returned.
        out: The folder.
        points: A table with ``x`` and ``y`` in the current file's pixels, to be found in the prior.
        prior_points: The same on the prior, to be found in the current image.
    """
    with REGISTRATION_FOLDER.write(Path(out)) as draft:
        if points:
            in_prior = _mapped_points(Path(points), registration, inverse=False)
            write_table(in_prior, draft / "points.csv")
        if prior_points:
            in_current = _mapped_points(Path(prior_points), registration, inverse=True)
            write_table(in_current, draft / "prior_points.csv")
        write_png(draft / "warped.png", registration.warped)
        overview(registration).savefig(draft / "overview.png", dpi=110, pil_kwargs={"compress_level": 1})
        (draft / "quality.json").write_text(_quality_json(registration))
        registration.transform.save_itk(draft / "field.mha", registration.current.pixels.shape)
        registration.transform.save(draft / REGISTRATION_FOLDER.marker)


def save_cohort_registration(registration: CohortRegistration, out: str | Path) -> None:
    """Write the table of pairs, its summary and a transform for each row. The folder is whole or absent.

    Args:
        registration: What `register_cohort` returned.
        out: The folder.
    """
    notes = "simulated" if registration.simulated else ""
    with COHORT_REGISTRATION_FOLDER.write(Path(out)) as draft:
        (draft / "transforms").mkdir()
        files = []
        for number, label in enumerate(registration.table.index, start=1):
            file = f"transforms/{number:06}.npz"
            registration.transform(label).save(draft / file)
            files.append(file)
        write_table(registration.summary().assign(notes=notes), draft / "summary.csv")
        table = registration.table.assign(transform=files, notes=notes)
        write_table(table, draft / COHORT_REGISTRATION_FOLDER.marker)
