"""The values of a data set's elements, as real writers store them.

An element is named by its DICOM keyword, such as ``"PatientID"``.
"""

import re
from functools import cache
from math import isfinite
from typing import Any

from pydicom import Dataset
from pydicom.multival import MultiValue
from pydicom.tag import Tag


@cache
def _tag_number(keyword: str) -> int:
    return int(Tag(keyword))


def values_of(dataset: Dataset, keyword: str) -> list[Any]:
    """Return an element's values as a list, whether it has none, one or several."""
    tag = _tag_number(keyword)
    if tag not in dataset.keys():  # noqa: SIM118 (most are absent, and this is ten times as quick)
        return []
    value = dataset[tag].value
    if isinstance(value, MultiValue | list):
        return list(value)
    if value is None or value == "":
        return []
    return [value]


def items_of(dataset: Dataset, keyword: str) -> list[Dataset]:
    """Return the items of a sequence; none if it is absent."""
    tag = _tag_number(keyword)
    if tag not in dataset.keys():  # noqa: SIM118
        return []
    return list(dataset[tag].value or ())


def text_of(dataset: Dataset, keyword: str) -> str:
    """Return an element as text, with a backslash between its values. It is empty if that is absent."""
    values = values_of(dataset, keyword)
    return "\\".join(map(str, values)).strip() if values else ""


def says(dataset: Dataset, keyword: str, pattern: str) -> bool:
    """Return whether an element's text, in upper case, holds a match of a regular expression."""
    text = text_of(dataset, keyword)
    return bool(text and re.search(pattern, text.upper()))


def codes_in(items: list[Dataset]) -> str:
    """Return the codes and meanings of a code sequence's items, in upper case.

    They are joined by spaces. With none, the text is empty.
    """
    parts = (text_of(item, keyword) for item in items for keyword in ("CodeValue", "CodeMeaning"))
    return " ".join(filter(None, parts)).upper()


def decimals_of(dataset: Dataset, keyword: str) -> list[float]:
    """Return an element's numbers. A comma is a decimal mark, unless a point shows that it separates them.

    The list is empty if the element is absent or empty.

    Raises:
        ValueError: It holds something else.
    """
    text = text_of(dataset, keyword)
    comma_stands_for = "\\" if "." in text else "."
    text = text.replace(",", comma_stands_for)
    numbers = [float(part) for part in text.split("\\") if part.strip()]
    if not all(map(isfinite, numbers)):
        raise ValueError(f"{keyword} is {text}")
    return numbers


def numbers_of(dataset: Dataset, keyword: str) -> list[float]:
    """Return an optional element's positive numbers; none if it holds anything else."""
    try:
        numbers = decimals_of(dataset, keyword)
    except ValueError:
        return []
    return numbers if all(number > 0 for number in numbers) else []
