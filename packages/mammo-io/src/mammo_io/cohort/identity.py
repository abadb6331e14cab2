"""Whether the images under one identifier are one woman's."""

from pathlib import Path

import pandas as pd

from mammo_io.errors import InputError
from mammo_io.image.dicom.patient import NOBODY
from mammo_io.tables.identifiers import EXACT_DIGITS
from mammo_io.tables.records import Record, records

AGE_SLACK = 3  # Years. Ages are rounded, and dates may be shifted.
CAPPED_AGE = 89  # Anonymisers give older women one age.

_MARKS = ["issuer", "name", "birth_year", "birthday", "sex"]
_ONE_WOMAN = "If they are one woman's, correct the files or give one of them the override keep"


def without_dummy_births(files: pd.DataFrame) -> pd.DataFrame:
    """Empty a birth date that most women share, which an anonymiser wrote. ``files`` are header rows."""
    born = files.dropna(subset="birth_year")
    sharing = born.groupby(["birth_year", "birthday"]).patient_id.transform("nunique")
    is_dummy = (sharing >= max(10, born.patient_id.nunique() / 2)).reindex(files.index, fill_value=False)
    return files.assign(
        birth_year=files.birth_year.mask(is_dummy),
        birthday=files.birthday.mask(is_dummy, ""),
        age_by_birth=files.age_by_birth.mask(is_dummy),
    )


def _differ(one: str, other: str) -> bool:
    return bool(one and other) and one != other


def _contradiction(one: Record, other: Record) -> str:
    """Return what shows that two headers with one PatientID are of two people."""
    if abs(one.birth_year - other.birth_year) > 0 or _differ(one.birthday, other.birthday):
        return "birth dates"
    if one.from_manifest or other.from_manifest:  # An anonymiser may have made up the rest for each visit.
        return ""
    same_birth = bool(one.birthday) and one.birthday == other.birthday
    shorter, longer = sorted((set(one.name.split()), set(other.name.split())), key=len)
    married = same_birth and bool(shorter & longer)
    if not (shorter <= longer or married):
        return "names"
    if {one.sex, other.sex} == {"F", "M"} and not same_birth:
        return "sexes"
    same_name_and_year = bool(shorter) and one.birth_year == other.birth_year
    if _differ(one.issuer, other.issuer) and not (same_birth or same_name_and_year):
        return "issuers of the identifier"
    return ""


def _refuse(one: Record, other: Record, what: str, source: Path) -> None:
    raise InputError(
        f"different women seem to share the identifier {one.patient_id!r}: {one.path} and {other.path} have "
        f"different {what}. Give each woman her own patient_id in a manifest. {_ONE_WOMAN}",
        source,
    )


def _check_marks(files: pd.DataFrame, source: Path) -> None:
    distinct = files[files.patient_id == files.tagged_id].drop_duplicates(["patient_id", *_MARKS])
    earlier: dict[str, list[Record]] = {}
    for header in records(distinct[distinct.duplicated("patient_id", keep=False)]):
        for other in earlier.setdefault(header.patient_id, []):
            if what := _contradiction(other, header):
                _refuse(other, header, what, source)
        earlier[header.patient_id].append(header)


def _check_ages(files: pd.DataFrame, source: Path) -> None:
    # An age that stays the same from visit to visit was copied, and says nothing about the later ones.
    aged = files[files.age < CAPPED_AGE].sort_values("exam_date").drop_duplicates(["patient_id", "age"])
    born = files.birth_year.fillna(aged.exam_date.dt.year - aged.age).dropna()
    by_woman = born.groupby(files.patient_id)
    apart = by_woman.max() - by_woman.min() > AGE_SLACK
    if apart.any():
        hers = born[files.patient_id == apart.idxmax()]
        one, other = records(files.loc[[hers.idxmin(), hers.idxmax()]])
        _refuse(one, other, "years of birth, going by their ages and dates", source)


def _check_nameless(files: pd.DataFrame, source: Path) -> None:
    nobodies = [woman for woman in files.patient_id.unique().tolist() if NOBODY.fullmatch(woman)]
    unconfirmed = files.patient_id.isin(nobodies) & ~files.from_manifest & (files.birthday == "")
    for _, visits in files[unconfirmed].drop_duplicates(["patient_id", "exam_id"]).groupby("patient_id"):
        if len(visits) > 1:
            one, other = records(visits.head(2))
            _refuse(one, other, "studies, and that identifier names nobody", source)


def _check_rounded(files: pd.DataFrame, source: Path) -> None:
    """A spreadsheet loses the last digits of a long number, which the files still have."""
    listed = files[files.from_manifest & (files.patient_id.str.len() > EXACT_DIGITS)]
    listed = listed.drop_duplicates(["patient_id", "tagged_id"])
    alike = listed.tagged_id.str[:EXACT_DIGITS] == listed.patient_id.str[:EXACT_DIGITS]
    for _, rounded in listed[alike & listed.tagged_id.str.isdigit()].groupby("patient_id"):
        if len(rounded) > 1:
            one, other = records(rounded.head(2))
            _refuse(one, other, "PatientIDs, whose last digits a spreadsheet has lost", source)


def check_identities(files: pd.DataFrame, source: Path) -> None:
    """Refuse an identifier whose headers contradict each other. Files with the override keep are exempt."""
    files = files[~files.insisted]
    _check_marks(files, source)
    _check_ages(files, source)
    _check_nameless(files, source)
    _check_rounded(files, source)
