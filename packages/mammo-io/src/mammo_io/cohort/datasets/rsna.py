"""RSNA 2022: one exam for each woman, whose DICOMs say almost nothing."""

import pandas as pd

from mammo_io.cohort.covariates import read_covariate
from mammo_io.cohort.datasets.release import Release
from mammo_io.cohort.outcomes import SIDES, Outcomes, cancer_sides
from mammo_io.cohort.sources import Source

_REQUIRED = ["patient_id", "image_id", "laterality", "view", "cancer"]
_COVARIATES = ["age", "density", "implant", "site_id", "machine_id"]


def load(release: Release) -> Source:
    path = release.find("train", "train.csv", _REQUIRED)
    table = release.read(path, _REQUIRED, _COVARIATES)
    woman, side, cancer = (
        table.filled("patient_id"),
        table.choices("laterality", SIDES, "L or R"),
        table.flags("cancer"),
    )
    stated = pd.DataFrame(
        {
            "path": "train_images/" + woman + "/" + table.filled("image_id") + ".dcm",
            "patient_id": woman,
            "exam_id": "1",
            "laterality": side,
            "view": table.words("view").str.upper(),
        }
    )
    has_implant = table.flags("implant").groupby(woman).transform("max") == 1
    # Nothing says which of her repeats have the implant pushed aside, so her two sides might not compare.
    is_repeated = stated.duplicated(["patient_id", "laterality", "view"], keep=False)
    stated["implant"] = has_implant
    stated.loc[has_implant & is_repeated, "unsuitable"] = "one of several with an implant, displaced or not"
    covariates = pd.DataFrame({column: read_covariate(table, column) for column in _COVARIATES})
    covariates = covariates.groupby(woman).max()
    covariates["cancer_side"] = cancer_sides(woman, side.where(cancer == 1))
    return Source(
        release.located(stated, depth=2),
        Outcomes(path, cancer.groupby(woman).max().reset_index(name="label"), covariates.reset_index()),
        caveat="RSNA's label is a cancer found at this exam, not a later one.",
    )
