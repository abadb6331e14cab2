"""Which files enter a cohort: one readable screening image for each exam, side and view."""

from typing import Any

import numpy as np
import pandas as pd

from mammo_io.cohort.outcomes import EXAM_KEY
from mammo_io.cohort.sources import Candidate
from mammo_io.dicom import Tags, describe, display_pixels, open_dicom
from mammo_io.errors import InputError
from mammo_io.mammogram import Mammogram
from mammo_io.mask import breast_mask
from mammo_io.parallel import parallel_map
from mammo_io.reading import raster_pixels

SCREENING_VIEWS = ("CC", "MLO")


def _row(candidate: Candidate, tags: Tags) -> dict[str, Any]:
    # A date in the manifest outranks the study, which some data sets give each image one of.
    dated = candidate.stated.get("exam_date") or (None if tags.study_uid else tags.exam_date)
    square = tags.spacing_mm and np.isclose(*tags.spacing_mm)
    return {
        "path": str(candidate.path),
        "patient_id": tags.patient_id,
        "exam_id": f"{dated:%Y-%m-%d}" if dated else tags.study_uid or "1",
        "exam_date": pd.Timestamp(tags.exam_date),
        "laterality": tags.laterality,
        "view": tags.view,
        "spacing_mm": tags.spacing_mm[0] if tags.spacing_mm and square else np.nan,
        "bits": np.nan,
        "recalled": np.nan,
        "split": "",
        "manufacturer": tags.manufacturer,
        "instance_uid": tags.instance_uid,
        "lossy": tags.lossy,
        "acquired": tags.acquired,
        "reason": "",
    } | candidate.stated


def _inspect(candidate: Candidate) -> dict[str, Any]:
    """Return the file's row, with the reason why it cannot be used if there is one."""
    path, row = candidate.path, _row(candidate, Tags())
    try:
        dataset = open_dicom(path)
        if dataset is not None:
            tags = describe(dataset, path)
            row = _row(candidate, tags)
            if tags.unsuitable:
                raise InputError(tags.unsuitable)
        elif not candidate.stated:
            raise InputError("not a DICOM file")
        for column in ("patient_id", "laterality", "view"):
            if not row[column]:
                raise InputError(f"its {column} is missing or contradictory; state it in a manifest")
        if row["view"] not in SCREENING_VIEWS:
            raise InputError(f"the view is {row['view']}, not CC or MLO")
        # Some damage shows only in the pixels, and must not stop a training run later.
        bits = int(candidate.stated.get("bits", 0)) or None
        breast_mask(
            Mammogram(raster_pixels(path, bits) if dataset is None else display_pixels(dataset, path, bits))
        )
    except InputError as error:
        row["reason"] = error.cause
    return row


def exclude(files: pd.DataFrame, unwanted: pd.Series, reason: str) -> None:
    """Give ``reason`` to the unwanted files that have none yet."""
    files.loc[unwanted.reindex(files.index, fill_value=False) & (files.reason == ""), "reason"] = reason


def inspect_files(candidates: list[Candidate]) -> pd.DataFrame:
    """Return one row for each candidate, in an order that does not depend on theirs.

    Of several images of one exam, side and view, lossless beats lossy and then the latest wins.
    """
    files = pd.DataFrame(parallel_map(_inspect, candidates, "Reading images"))
    place = [*EXAM_KEY, "laterality", "view"]
    preference = {"lossy": True, "acquired": False, "instance_uid": True, "path": True}
    files = files.sort_values(
        [*place, *preference], ascending=[True] * len(place) + list(preference.values())
    )
    identified = files[(files.reason == "") & (files.instance_uid != "")]
    exclude(files, identified.duplicated("instance_uid"), "a copy of another file")
    exclude(
        files,
        files[files.reason == ""].duplicated(place),
        "another image of this exam, side and view is used",
    )
    return files.reset_index(drop=True)
