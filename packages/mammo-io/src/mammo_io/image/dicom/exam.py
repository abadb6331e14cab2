"""Whose exam an image is from, when it was taken, and on which maker's machine."""

from collections.abc import Callable
from datetime import date
from typing import NamedTuple, TypeVar
from unicodedata import normalize

from pydicom import Dataset

from mammo_io.image.dicom.elements import text_of

_PLACEHOLDER_DAYS = (date(1901, 1, 1), date(1970, 1, 1))
_PLAUSIBLE_YEARS = range(1901, 2201)

_Value = TypeVar("_Value")


class Exam(NamedTuple):
    """What the tags say about the exam. A value is ``None`` if its tag is absent or malformed."""

    patient_id: str | None
    study_uid: str | None
    date: date | None
    manufacturer: str | None


def patient_id_of(dataset: Dataset) -> str:
    """Return PatientID with its accents encoded in one way, so that equal identifiers compare equal.

    It is empty if the tag is absent.
    """
    return normalize("NFC", text_of(dataset, "PatientID"))


def study_uid_of(dataset: Dataset) -> str:
    """Return StudyInstanceUID, which is empty if absent."""
    return text_of(dataset, "StudyInstanceUID")


def manufacturer_of(dataset: Dataset) -> str:
    """Return Manufacturer, which is empty if absent."""
    return text_of(dataset, "Manufacturer")


def _day(dataset: Dataset, keyword: str) -> date | None:
    """Return a tag's date, unless it is absent, malformed or a placeholder."""
    text = text_of(dataset, keyword)
    if not text:
        return None
    try:
        day = date.fromisoformat(text.replace(".", ""))
    except ValueError:
        return None
    if day in _PLACEHOLDER_DAYS or day.year not in _PLAUSIBLE_YEARS:
        return None
    return day


def birth_date_of(dataset: Dataset) -> date | None:
    """Return PatientBirthDate, unless it is absent, malformed or a placeholder."""
    return _day(dataset, "PatientBirthDate")


def exam_date_of(dataset: Dataset) -> date | None:
    """Return the first usable date among those of the study, the acquisition and the content."""
    birth = birth_date_of(dataset)
    for keyword in ("StudyDate", "AcquisitionDate", "ContentDate"):
        day = _day(dataset, keyword)
        # An anonymiser may write one day into every date, so her day of birth dates no exam.
        if day and day != birth:
            return day
    return None


def _if_readable(value_of: Callable[[Dataset], _Value], dataset: Dataset) -> _Value | None:
    """Return a value, or ``None`` if it is empty or its tag is damaged."""
    try:
        return value_of(dataset) or None
    except Exception:  # pydicom parses lazily, and damage raises errors of any type.
        return None


def exam_of(dataset: Dataset) -> Exam:
    """Return what the tags say about the exam. This never fails, since the picture does not depend on it."""
    return Exam(
        patient_id=_if_readable(patient_id_of, dataset),
        study_uid=_if_readable(study_uid_of, dataset),
        date=_if_readable(exam_date_of, dataset),
        manufacturer=_if_readable(manufacturer_of, dataset),
    )
