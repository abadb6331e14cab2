"""EMBED: one table with a row for each image, and one with a row for each finding."""

from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.cohort.covariates import as_numbers, read_covariate
from mammo_io.cohort.datasets.release import Release, as_text, density_letters
from mammo_io.cohort.outcomes import CANCER_SIDES, EXAM_KEY, SIDES, Outcomes, cancer_sides, first_diagnoses
from mammo_io.cohort.sources import Source
from mammo_io.tables import DateOrder, Table, parse_dates
from mammo_io.tables.identifiers import identifiers_in

_EXAM = ["empi_anon", "acc_anon", "study_date_anon"]
_IMAGE = [*_EXAM, "anon_dicom_path", "ImageLateralityFinal", "ViewPosition", "FinalImageType", "spot_mag"]
_FINDING = [*_EXAM, "desc", "asses", "side", "path_severity", "bside", "procdate_anon"]
_MALIGNANT = (0, 1)  # Invasive and in situ. Severity 6 is a cancer of another organ.
_RECALLS = ("a", "s", "m")  # BI-RADS 0, 4 and 5.
_KNOWN_CANCER = "k"  # BI-RADS 6.
_MALE = 5  # As a density.
_OWNERS_FOLDER = r"^.*[/\\](?=cohort_)"  # What comes before the download's own folders in a path.


def _exam_columns(table: Table, date_order: DateOrder | None) -> pd.DataFrame:
    """Return each row's woman, exam, ``exam_date`` and, in the table of findings, ``biopsy_date``.

    The first two are `EXAM_KEY`. A missing date is NaT, as is every ``biopsy_date`` of the other table.
    """
    dates = parse_dates(table, ["study_date_anon", "procdate_anon"], date_order)
    return pd.DataFrame(
        {
            "patient_id": identifiers_in(table, "empi_anon").str.removesuffix(".0"),
            "exam_id": identifiers_in(table, "acc_anon").str.removesuffix(".0"),
            "exam_date": dates.study_date_anon,
            "biopsy_date": dates.procdate_anon,
        }
    )


def _findings(table: Table, images: pd.DataFrame, date_order: DateOrder | None) -> pd.DataFrame:
    """Return the clinical table's rows in our terms. ``images`` has each image's exam and ``exam_date``.

    Besides `_exam_columns`, they have ``diagnosis_date`` (NaT for no cancer), ``side`` (L, R, or B, also if
    unstated), the booleans ``screening`` and ``recalled``, ``density`` as EMBED numbers it, and ``age`` in
    years.
    """
    findings = _exam_columns(table, date_order)
    assessment = table.words("asses")
    description = table.words("desc")
    # The clinical table's date is the day of signing.
    acquired = findings[EXAM_KEY].join(images.groupby(EXAM_KEY).exam_date.min(), on=EXAM_KEY).exam_date
    exam_date = acquired.fillna(findings.exam_date)
    severity = table.numbers("path_severity")
    proven_on = findings.biopsy_date.fillna(exam_date).where(severity.isin(_MALIGNANT))
    known_on = exam_date.where(assessment == _KNOWN_CANCER)
    # A finding that led to a biopsy was a recall, even if its report was later amended to normal or benign.
    is_biopsied_later = severity.notna() & ~(findings.biopsy_date < exam_date)
    finding_side = table.choices("side", CANCER_SIDES, "L, R or B")
    biopsy_side = table.choices("bside", CANCER_SIDES, "L, R or B")
    return findings.assign(
        exam_date=exam_date,
        diagnosis_date=pd.concat([proven_on, known_on], axis=1).min(axis=1),
        side=biopsy_side.fillna(finding_side).fillna("B"),
        screening=description.str.contains("screen") & ~description.str.contains("diag"),
        recalled=assessment.isin(_RECALLS) | is_biopsied_later,
        density=table.numbers("tissueden"),
        age=as_numbers(read_covariate(table, "age_at_study")).round(1),
    )


def _outcomes(findings: pd.DataFrame, exams: pd.DataFrame, path: Path) -> Outcomes:
    """Follow each woman to her first diagnosis, or her last exam.

    ``findings`` is from `_findings`, and ``path`` is the clinical table's. ``exams`` is indexed by
    `EXAM_KEY`, and has ``age`` and ``density`` as numbers.
    """
    women = findings.groupby("patient_id")
    known = women.agg(diagnosis_date=("diagnosis_date", "min"), last_followup_date=("exam_date", "max"))
    first = first_diagnoses(findings)
    exams = exams.reset_index()
    covariates = exams[EXAM_KEY].assign(
        age=as_text(exams.age),
        density=density_letters(exams.density),
        cancer_side=exams.patient_id.map(cancer_sides(first.patient_id, first.side)),
    )
    return Outcomes(path, known.reset_index(), covariates)


def _why_ruled_out(metadata: Table, images: pd.DataFrame, men: pd.Series) -> np.ndarray:
    """Return the first reason against each row of ``metadata``, or empty text.

    ``images`` has the same rows, with ``patient_id`` and the exam's ``screening``, which is NaN if the
    clinical table lacks the exam. ``men`` holds identifiers.
    """
    reasons = {
        "its row has no path": metadata.text("anon_dicom_path") == "",
        "no row in the clinical table": images.screening.isna(),
        "a man": images.patient_id.isin(men),
        # Cases have many and controls few, so a model would learn the kind of exam.
        "a diagnostic exam": images.screening.eq(False),
        "spot or magnified view": metadata.flags("spot_mag") == 1,
        "neither a 2D nor a C-View image": ~metadata.words("FinalImageType").isin(["2d", "cview"]),
    }
    return np.select(list(reasons.values()), list(reasons), "")


def load(release: Release) -> Source:
    """Return the images, of which those of screening exams are usable, and each woman's dates."""
    date_order = release.settings.date_order
    path = release.find_table(".*metadata.*", "EMBED_OpenData_metadata.csv", _IMAGE, has_outcomes=False)
    metadata = release.read(path, _IMAGE)
    images = _exam_columns(metadata, date_order).drop(columns="biopsy_date")

    path = release.find_table(".*clinical.*", "EMBED_OpenData_clinical.csv", _FINDING, has_images=False)
    clinical = release.read(path, _FINDING, ["tissueden", "age_at_study"])
    findings = _findings(clinical, images, date_order)
    exams = findings.groupby(EXAM_KEY)[["screening", "recalled", "density", "age"]].max()
    men = findings.patient_id[findings.density == _MALE]

    with_exams = images.join(exams, on=EXAM_KEY)
    stated = images.assign(
        path=metadata.text("anon_dicom_path").str.replace(_OWNERS_FOLDER, "", regex=True),
        laterality=metadata.words("ImageLateralityFinal").map(SIDES),
        view=metadata.words("ViewPosition").str.upper(),
        recalled=with_exams.recalled.astype(float),
        kind=metadata.words("FinalImageType").map({"cview": "synthetic"}),
        ruled_out=_why_ruled_out(metadata, with_exams, men),
    )
    return Source(
        release.located(stated, depth=4),
        _outcomes(findings, exams, clinical.path),
        caveat="Follow-up ends at a woman's last exam. EMBED's licence forbids publishing its data, or "
        "weights trained on it, without written permission.",
    )
