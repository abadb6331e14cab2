"""RSNA 2022: one exam for each woman, whose DICOMs say almost nothing."""

import pandas as pd

from mammo_io.cohort.datasets.release import Release
from mammo_io.cohort.outcomes import SIDES, Outcomes, cancer_sides
from mammo_io.cohort.sources import Source

_COVARIATES = ["age", "density", "implant", "site_id", "machine_id"]


def load(release: Release) -> Source:
    path = release.find("train", "train.csv")
    table = release.read(path, ["patient_id", "image_id", "laterality", "view", "cancer"], _COVARIATES)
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
    covariates = (
        pd.DataFrame({column: table.covariate(column) for column in _COVARIATES}).groupby(woman).max()
    )
    covariates["cancer_side"] = cancer_sides(woman, side.where(cancer == 1))
    return Source(
        release.located(stated, depth=2),
        Outcomes(path, cancer.groupby(woman).max().reset_index(name="label"), covariates.reset_index()),
        caveat="RSNA's label is a cancer found at this exam, not a later one.",
    )
