"""Whether the images under one identifier are one woman's.

``files`` are header rows throughout, as `header_table` describes them. The checks need ``exam_date`` parsed.
A search for a conflict returns the first that it finds, or None.
"""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mammo_io.errors import InputError
from mammo_io.image.dicom.patient import NOBODY
from mammo_io.tables.identifiers import EXACT_DIGITS
from mammo_io.tables.records import Record, records

AGE_SLACK = 3  # Years. Ages are rounded, and dates may be shifted.
CAPPED_AGE = 89  # Anonymisers give older women one age.

_FEWEST_SHARING_DUMMY_BIRTH = 10
_PERSONAL_DETAILS = ["issuer", "name", "birth_year", "birthday", "sex"]


class _Conflict(NamedTuple):
    """Two header rows with one identifier, and what differs between them, in words."""

    one: Record
    other: Record
    what: str


def without_dummy_births(files: pd.DataFrame) -> pd.DataFrame:
    """Empty a birth date that most women share, which an anonymiser wrote.

    Returns a copy of ``files``, in which those rows have no ``birth_year``, ``birthday`` or ``age_by_birth``.
    """
    born = files.dropna(subset="birth_year")
    sharing = born.groupby(["birth_year", "birthday"]).patient_id.transform("nunique")
    too_many = max(_FEWEST_SHARING_DUMMY_BIRTH, born.patient_id.nunique() / 2)
    is_dummy = (sharing >= too_many).reindex(files.index, fill_value=False)
    return files.assign(
        birth_year=files.birth_year.mask(is_dummy),
        birthday=files.birthday.mask(is_dummy, ""),
        age_by_birth=files.age_by_birth.mask(is_dummy),
    )


def _both_stated_and_differ(one: str, other: str) -> bool:
    return bool(one and other) and one != other


def _contradiction(one: Record, other: Record) -> str | None:
    """Return what shows that two headers with one PatientID are of two people, if anything does."""
    years_differ = abs(one.birth_year - other.birth_year) > 0  # False if either is NaN.
    if years_differ or _both_stated_and_differ(one.birthday, other.birthday):
        return "birth dates"
    if one.from_manifest or other.from_manifest:  # An anonymiser may have made up the rest for each visit.
        return None
    same_birth = bool(one.birthday) and one.birthday == other.birthday
    one_names = set(one.name.split())
    other_names = set(other.name.split())
    one_includes_other = one_names <= other_names or other_names <= one_names
    may_have_married = same_birth and bool(one_names & other_names)
    if not (one_includes_other or may_have_married):
        return "names"
    if {one.sex, other.sex} == {"F", "M"} and not same_birth:
        return "sexes"
    same_name_and_year = bool(one_names and other_names) and one.birth_year == other.birth_year
    if _both_stated_and_differ(one.issuer, other.issuer) and not (same_birth or same_name_and_year):
        return "issuers of the identifier"
    return None


def _conflict_of_details(files: pd.DataFrame) -> _Conflict | None:
    """Find two files whose names, births, sexes or issuers cannot be one woman's."""
    as_tagged = files[files.patient_id == files.tagged_id]
    distinct = as_tagged.drop_duplicates(["patient_id", *_PERSONAL_DETAILS])
    seen: dict[str, list[Record]] = {}
    for header in records(distinct[distinct.duplicated("patient_id", keep=False)]):
        her_others = seen.setdefault(header.patient_id, [])
        for other in her_others:
            if what := _contradiction(other, header):
                return _Conflict(other, header, what)
        her_others.append(header)
    return None


def _conflict_of_ages(files: pd.DataFrame) -> _Conflict | None:
    """Find two files whose ages and dates put her birth more than `AGE_SLACK` years apart."""
    # An age that stays the same from visit to visit was copied, and says nothing about the later ones.
    aged = files[files.age < CAPPED_AGE].sort_values("exam_date").drop_duplicates(["patient_id", "age"])
    birth_years = files.birth_year.fillna(aged.exam_date.dt.year - aged.age).dropna()
    by_woman = birth_years.groupby(files.patient_id)
    is_too_wide = by_woman.max() - by_woman.min() > AGE_SLACK
    if not is_too_wide.any():
        return None
    hers = birth_years[files.patient_id == is_too_wide.idxmax()]
    oldest, youngest = records(files.loc[[hers.idxmin(), hers.idxmax()]])
    return _Conflict(oldest, youngest, "years of birth, going by their ages and dates")


def _two_with_one_identifier(files: pd.DataFrame, what: str) -> _Conflict | None:
    """Return the first two rows of the first identifier that has several, as differing in ``what``."""
    for _, hers in files.groupby("patient_id"):
        if len(hers) > 1:
            one, other = records(hers.head(2))
            return _Conflict(one, other, what)
    return None


def _conflict_of_nobodies(files: pd.DataFrame) -> _Conflict | None:
    """Find two exams under an identifier such as ANONYMOUS, which no birth date shows to be one woman's."""
    nobodies = [woman for woman in files.patient_id.unique().tolist() if NOBODY.fullmatch(woman)]
    is_unconfirmed = files.patient_id.isin(nobodies) & ~files.from_manifest & (files.birthday == "")
    visits = files[is_unconfirmed].drop_duplicates(["patient_id", "exam_id"])
    return _two_with_one_identifier(visits, "studies, and that identifier names nobody")


def _conflict_of_rounded_numbers(files: pd.DataFrame) -> _Conflict | None:
    """Find two long numbers in the files that are one in the manifest, since a spreadsheet rounded them."""
    listed = files[files.from_manifest & (files.patient_id.str.len() > EXACT_DIGITS)]
    listed = listed.drop_duplicates(["patient_id", "tagged_id"])
    start_alike = listed.tagged_id.str[:EXACT_DIGITS] == listed.patient_id.str[:EXACT_DIGITS]
    rounded = listed[start_alike & listed.tagged_id.str.isdigit()]
    return _two_with_one_identifier(rounded, "PatientIDs, whose last digits a spreadsheet has lost")


def check_identities(files: pd.DataFrame, source: Path) -> None:
    """Refuse an identifier whose headers contradict each other. Files with the override keep are exempt.

    ``files`` also needs ``insisted``, from `overridden`. The `InputError` names ``source``.
    """
    files = files[~files.insisted]
    conflict = (
        _conflict_of_details(files)
        or _conflict_of_ages(files)
        or _conflict_of_nobodies(files)
        or _conflict_of_rounded_numbers(files)
    )
    if conflict:
        one, other, what = conflict
        raise InputError(
            f"different women seem to share the identifier {one.patient_id!r}: {one.path} and {other.path} "
            f"have different {what}. Give each woman her own patient_id in a manifest. If they are one "
            "woman's, correct the files or give one of them the override keep",
            source,
        )
