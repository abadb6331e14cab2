"""What a header says about the woman, beyond her identifier."""

import re
from datetime import date
from hashlib import sha256
from unicodedata import combining, normalize

from pydicom import Dataset

from mammo_io.image.dicom.elements import items_of, text_of

# The plausible ages at a mammogram, in years.
YOUNGEST = 10
OLDEST = 115

# What anonymisers and registration desks write in place of a name or an identifier.
NOBODY = re.compile(
    r"anon(ym(ous|i[sz]ed|e)?)?|unknown|none|null|n/?a|removed|redacted|de-?identified|patient|x{3,}", re.I
)

_TITLES = {"mrs", "ms", "miss", "dr"}
_UNITS_IN_A_YEAR = {"": 1, "Y": 1, "M": 12}


def disguised(text: str) -> str:
    """Return a short digest, which can be compared but not read, since headers are cached.

    It is 8 hexadecimal digits, or empty for empty text.
    """
    return sha256(text.encode(errors="replace")).hexdigest()[:8] if text else ""


def _plain_spelling(name: str) -> str:
    """Return a name in lower case, without accents or apostrophes, and with ae, oe and ue as a, o and u."""
    decomposed = normalize("NFKD", name).casefold()
    plain = "".join(letter for letter in decomposed if not combining(letter))
    plain = re.sub(r"([aou])e", r"\1", plain)  # Müller is also written Mueller.
    return plain.replace("'", "")


def name_parts(dataset: Dataset) -> str:
    """Return digests of the words in her name, whatever their order, case and accents, between spaces.

    It is empty if the name is absent, is her PatientID, or has only titles and words for `NOBODY`.
    """
    name = text_of(dataset, "PatientName")
    if not name or name == text_of(dataset, "PatientID"):
        return ""
    all_words = re.findall(r"[^\W_]+", _plain_spelling(name))
    words = {word for word in all_words if word not in _TITLES and not NOBODY.fullmatch(word)}
    without_initials = {word for word in words if len(word) > 1 or word.isdigit()}
    return " ".join(sorted(map(disguised, without_initials or words)))


def issuer_of(dataset: Dataset) -> str:
    """Return who gave out the PatientID, such as a hospital. It is empty if no tag says."""
    qualifiers = items_of(dataset, "IssuerOfPatientIDQualifiersSequence")
    universal = text_of(qualifiers[0], "UniversalEntityID") if qualifiers else ""
    return text_of(dataset, "IssuerOfPatientID").upper() or universal


def _plausible(years: float) -> float | None:
    """Return an age, or ``None`` if nobody has a mammogram at it."""
    return years if YOUNGEST <= years <= OLDEST else None


def stated_age(dataset: Dataset) -> float | None:
    """Return PatientAge in whole years, or ``None`` if it is absent, malformed or implausible."""
    age = re.fullmatch(r"(?P<count>\d+) ?(?P<unit>[YM]?)", text_of(dataset, "PatientAge").upper())
    if not age:
        return None
    return _plausible(int(age["count"]) // _UNITS_IN_A_YEAR[age["unit"]])


def age_on(day: date | None, birth: date | None) -> float | None:
    """Return her age in whole years on ``day``, or ``None`` if a date is missing or the age implausible."""
    if not (day and birth):
        return None
    years = day.year - birth.year
    if (day.month, day.day) < (birth.month, birth.day):  # Her birthday is still to come.
        years -= 1
    return _plausible(years)
