"""EMBED: one table with a row for each image, and one with a row for each finding."""

import numpy as np
import pandas as pd

from mammo_io.cohort.covariates import as_numbers, read_covariate
from mammo_io.cohort.datasets.release import Release, as_text, density_letters
from mammo_io.cohort.outcomes import CANCER_SIDES, EXAM_KEY, SIDES, Outcomes, cancer_sides, first_diagnoses
from mammo_io.cohort.sources import Source
from mammo_io.tables import Table, parse_dates
from mammo_io.tables.identifiers import identifiers_in

_EXAM = ["empi_anon", "acc_anon", "study_date_anon"]
_IMAGE = [*_EXAM, "anon_dicom_path", "ImageLateralityFinal", "ViewPosition", "FinalImageType", "spot_mag"]
_FINDING = [*_EXAM, "desc", "asses", "side", "path_severity", "bside", "procdate_anon"]
_MALIGNANT = (0, 1)  # Invasive and in situ. Severity 6 is a cancer of another organ.
_RECALLS = ("a", "s", "m")  # BI-RADS 0, 4 and 5.
_MALE = 5


def _exams(table: Table, release: Release) -> pd.DataFrame:
    dates = parse_dates(table, ["study_date_anon", "procdate_anon"], release.settings.date_order)
    return pd.DataFrame(
        {
            "patient_id": identifiers_in(table, "empi_anon").str.removesuffix(".0"),
            "exam_id": identifiers_in(table, "acc_anon").str.removesuffix(".0"),
            "exam_date": dates.study_date_anon,
            "biopsy_date": dates.procdate_anon,
        }
    )


def _findings(release: Release, images: pd.DataFrame) -> pd.DataFrame:
    path = release.find(".*clinical.*", "EMBED_OpenData_clinical.csv", _FINDING, images=False)
    table = release.read(path, _FINDING, ["tissueden", "age_at_study"])
    findings, assessment, description = _exams(table, release), table.words("asses"), table.words("desc")
    # The clinical table's date is the day of signing.
    acquired = findings[EXAM_KEY].join(images.groupby(EXAM_KEY).exam_date.min(), on=EXAM_KEY).exam_date
    exam_date = acquired.fillna(findings.exam_date)
    severity = table.numbers("path_severity")
    proven = findings.biopsy_date.fillna(exam_date).where(severity.isin(_MALIGNANT))
    # A finding that led to a biopsy was a recall, even if its report was later amended to normal or benign.
    biopsied_later = severity.notna() & ~(findings.biopsy_date < exam_date)
    side, biopsied = (table.choices(column, CANCER_SIDES, "L, R or B") for column in ("side", "bside"))
    return findings.assign(
        exam_date=exam_date,
        diagnosis_date=pd.concat([proven, exam_date.where(assessment == "k")], axis=1).min(axis=1),
        side=biopsied.fillna(side).fillna("B"),
        screening=description.str.contains("screen") & ~description.str.contains("diag"),
        recalled=assessment.isin(_RECALLS) | biopsied_later,
        density=table.numbers("tissueden"),
        age=as_numbers(read_covariate(table, "age_at_study")).round(1),
    )


def _outcomes(findings: pd.DataFrame, exams: pd.DataFrame, release: Release) -> Outcomes:
    women = findings.groupby("patient_id")
    known = women.agg(diagnosis_date=("diagnosis_date", "min"), last_followup_date=("exam_date", "max"))
    first = first_diagnoses(findings)
    exams = exams.reset_index()
    covariates = exams[EXAM_KEY].assign(
        age=as_text(exams.age),
        density=density_letters(exams.density),
        cancer_side=exams.patient_id.map(cancer_sides(first.patient_id, first.side)),
    )
    return Outcomes(release.tables[-1].path, known.reset_index(), covariates)


def load(release: Release) -> Source:
    path = release.find(".*metadata.*", "EMBED_OpenData_metadata.csv", _IMAGE, outcomes=False)
    table = release.read(path, _IMAGE)
    images = _exams(table, release).drop(columns="biopsy_date")
    findings = _findings(release, images)
    exams = findings.groupby(EXAM_KEY)[["screening", "recalled", "density", "age"]].max()
    exam, image_type = images.join(exams, on=EXAM_KEY), table.words("FinalImageType")
    reasons = {
        "its row has no path": table.text("anon_dicom_path") == "",
        "no row in the clinical table": exam.screening.isna(),
        "a man": images.patient_id.isin(findings.patient_id[findings.density == _MALE]),
        # Cases have many and controls few, so a model would learn the kind of exam.
        "a diagnostic exam": exam.screening.eq(False),
        "spot or magnified view": table.flags("spot_mag") == 1,
        "neither a 2D nor a C-View image": ~image_type.isin(["2d", "cview"]),
    }
    stated = images.assign(
        path=table.text("anon_dicom_path").str.replace(r"^.*[/\\](?=cohort_)", "", regex=True),
        laterality=table.words("ImageLateralityFinal").map(SIDES),
        view=table.words("ViewPosition").str.upper(),
        recalled=exam.recalled.astype(float),
        kind=image_type.map({"cview": "synthetic"}),
        ruled_out=np.select(list(reasons.values()), list(reasons), ""),
    )
    return Source(
        release.located(stated, depth=4),
        _outcomes(findings, exams, release),
        caveat="Follow-up ends at a woman's last exam. EMBED's licence forbids publishing its data, or "
        "weights trained on it, without written permission.",
    )
