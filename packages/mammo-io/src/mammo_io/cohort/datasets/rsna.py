"""RSNA 2022: one exam for each woman, whose DICOMs say almost nothing."""

import pandas as pd

from mammo_io.cohort.covariates import read_covariate
from mammo_io.cohort.datasets.release import Release
from mammo_io.cohort.outcomes import SIDES, Outcomes, cancer_sides
from mammo_io.cohort.sources import Source
from mammo_io.tables import Table

_REQUIRED = ["patient_id", "image_id", "laterality", "view", "cancer"]
_COVARIATES = ["age", "density", "implant", "site_id", "machine_id"]


def _images(table: Table) -> pd.DataFrame:
    """Return the table's rows as a manifest, with the same index and with paths from the data set's folder.

    ``implant`` is true if any of her rows says so. ``unsuitable`` is a reason, or NaN.
    """
    woman = table.filled("patient_id")
    images = pd.DataFrame(
        {
            "path": "train_images/" + woman + "/" + table.filled("image_id") + ".dcm",
            "patient_id": woman,
            "exam_id": "1",
            "laterality": table.choices("laterality", SIDES, "L or R"),
            "view": table.words("view").str.upper(),
            "implant": table.flags("implant").groupby(woman).transform("max") == 1,
        }
    )
    # Nothing says which of her repeats have the implant pushed aside, so her two sides might not compare.
    is_repeated = images.duplicated(["patient_id", "laterality", "view"], keep=False)
    images.loc[images.implant & is_repeated, "unsuitable"] = (
        "one of several with an implant, displaced or not"
    )
    return images


def _outcomes(table: Table, images: pd.DataFrame) -> Outcomes:
    """Return each woman's label and covariates. She is a case if any of her ``images`` shows cancer.

    ``table`` is ``train.csv``, and ``images`` is `_images` of it, so the two share an index. Where her rows
    differ in a covariate, she gets the value that sorts last as text.
    """
    woman = images.patient_id
    cancer = table.flags("cancer")
    labels = cancer.groupby(woman).max().reset_index(name="label")
    covariates = pd.DataFrame({column: read_covariate(table, column) for column in _COVARIATES})
    covariates = covariates.groupby(woman).max()
    covariates["cancer_side"] = cancer_sides(woman, images.laterality.where(cancer == 1))
    return Outcomes(table.path, labels, covariates.reset_index())


def load(release: Release) -> Source:
    """Return the images of the competition's training set, the only ones with labels."""
    path = release.find_table("train", "train.csv", _REQUIRED)
    table = release.read(path, _REQUIRED, _COVARIATES)
    images = _images(table)
    outcomes = _outcomes(table, images)
    return Source(
        release.located(images, depth=2),
        outcomes,
        caveat="RSNA's label is a cancer found at this exam, not a later one.",
    )
