"""VinDr-Mammo: one exam for each woman, with assessments but no outcomes."""

import pandas as pd

from mammo_io.cohort.datasets.release import Release
from mammo_io.cohort.outcomes import SIDES, Outcomes
from mammo_io.cohort.sources import Source
from mammo_io.cohort.splits import SPLIT_SPELLINGS, UNTESTED
from mammo_io.tables.identifiers import identifiers_in

_REQUIRED = ["study_id", "image_id", "laterality", "view_position"]


def load(release: Release) -> Source:
    path = release.find("breast-level_annotations", "breast-level_annotations.csv", _REQUIRED)
    table = release.read(path, _REQUIRED, ["breast_birads", "breast_density", "split"])
    study, split = (
        identifiers_in(table, "study_id").rename("patient_id"),
        table.choices("split", SPLIT_SPELLINGS, "training or test"),
    )
    stated = pd.DataFrame(
        {
            "path": "images/" + study + "/" + table.filled("image_id") + ".dicom",
            "patient_id": study,
            "exam_id": study,
            "laterality": table.choices("laterality", SIDES, "L or R"),
            "view": table.words("view_position").str.upper(),
            "split": split.mask(split == "train", UNTESTED),
        }
    )
    # "BI-RADS 2" and "DENSITY C" become 2 and C, for the breast that has the higher one.
    grades = {name: table.words(f"breast_{name}").str[-1:].str.upper() for name in ("birads", "density")}
    covariates = pd.DataFrame(grades).groupby(study).max().reset_index()
    return Source(
        release.located(stated, depth=2),
        Outcomes(path, covariates[["patient_id"]], covariates),
        caveat="VinDr-Mammo has no cancer outcomes.",
    )
