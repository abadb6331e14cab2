"""VinDr-Mammo: one exam for each woman, with assessments but no outcomes."""

import pandas as pd

from mammo_io.cohort.datasets.release import Release
from mammo_io.cohort.outcomes import SIDES, Outcomes
from mammo_io.cohort.sources import Source
from mammo_io.cohort.splits import SPLIT_SPELLINGS, UNTESTED
from mammo_io.tables import Table
from mammo_io.tables.identifiers import identifiers_in

_REQUIRED = ["study_id", "image_id", "laterality", "view_position"]
_OPTIONAL = ["breast_birads", "breast_density", "split"]


def _grades(table: Table, column: str) -> pd.Series:
    """Return cells such as "BI-RADS 2" and "DENSITY C" as the texts 2 and C. A missing one is empty."""
    return table.words(column).str[-1:].str.upper()


def load(release: Release) -> Source:
    """Return the images, with each study as a woman, who has the higher grades of her two breasts."""
    path = release.find_table("breast-level_annotations", "breast-level_annotations.csv", _REQUIRED)
    table = release.read(path, _REQUIRED, _OPTIONAL)
    study = identifiers_in(table, "study_id").rename("patient_id")
    split = table.choices("split", SPLIT_SPELLINGS, "training or test")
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
    grades = {"birads": _grades(table, "breast_birads"), "density": _grades(table, "breast_density")}
    covariates = pd.DataFrame(grades).groupby(study).max().reset_index()
    return Source(
        release.located(stated, depth=2),
        Outcomes(path, known=covariates[["patient_id"]], covariates=covariates),
        caveat="VinDr-Mammo has no cancer outcomes.",
    )
