"""Which view an image is, and which way it lies."""

import re
from typing import NamedTuple

from pydicom import Dataset

from mammo_io.image.dicom.elements import items_of, text_of
from mammo_io.image.mammogram import Side

# SNOMED RT code, SNOMED CT code, then meanings in letters only.
_VIEWS = {
    "CC": ("R-10242", "399162004", "craniocaudal", "cc"),
    "MLO": ("R-10226", "399368009", "mediolateraloblique", "mlo"),
    "ML": ("R-10224", "399260004", "mediolateral", "mediallateral", "ml"),
    "LM": ("R-10228", "399352003", "lateromedial", "lm"),
    "LMO": ("R-10230", "399099002", "lateromedialoblique", "lmo"),
    "XCC": ("R-102CF", "399265009", "craniocaudalexaggerated", "exaggeratedcraniocaudal", "xcc"),
    "XCCL": ("R-1024A", "399192008", "Y-X1770", "craniocaudalexaggeratedlaterally", "xccl"),
    "XCCM": ("R-1024B", "399101009", "Y-X1771", "craniocaudalexaggeratedmedially", "xccm"),
    "FB": ("R-10244", "399196006", "caudocranial", "caudocranialfrombelow", "fb"),
    "SIO": ("R-102D0", "399188001", "superolateraltoinferomedialoblique", "sio"),
    "ISO": ("R-40AAA", "441555000", "inferomedialtosuperolateraloblique", "iso"),
    "SPECIMEN": ("G-8310", "127457009", "tissuespecimenfrombreast", "specimen"),
}
_VIEW_OF = {code: view for view, codes in _VIEWS.items() for code in codes}
# As consoles label an image, such as "L CC", "RMLO" or "R_XCCL".
_VIEW_LABEL = re.compile(rf"(?<![A-Z])[LR]?({'|'.join(_VIEWS)})(?![A-Z])")
# The chest wall's side, if the image's right is anterior or posterior.
_WALLS: dict[str, Side] = {"A": "left", "P": "right"}


class StatedView(NamedTuple):
    """``is_disputed`` if the tags name several views. ``has_unknown_code`` if a code names none of ours."""

    name: str | None
    is_disputed: bool
    has_unknown_code: bool


def _coded_view(item: Dataset) -> str:
    """Return the view that an item of ViewCodeSequence names, or an empty string if it is unknown."""
    code = text_of(item, "CodeValue").upper()
    meaning = "".join(filter(str.isalpha, text_of(item, "CodeMeaning"))).lower()
    return _VIEW_OF.get(code) or _VIEW_OF.get(meaning, "")


def view_of(dataset: Dataset) -> StatedView:
    """Return the view that the tags state. A code outranks ViewPosition.

    Its ``name`` is in upper case, such as ``"MLO"``, or ``None`` if no tag gives one. A ViewPosition that we
    do not know is passed on.
    """
    coded = [
        _coded_view(item)
        for item in items_of(dataset, "ViewCodeSequence")
        if text_of(item, "CodeValue") or text_of(item, "CodeMeaning")
    ]
    names = [*coded, text_of(dataset, "ViewPosition").upper()]
    orientation = text_of(dataset, "PatientOrientation").upper()
    if orientation in _VIEWS:  # CBIS-DDSM keeps the view there.
        names.append(orientation)
    known_views = _VIEWS.keys() & names
    return StatedView(
        name=next((name for name in names if name), None),
        is_disputed=len(known_views) > 1,
        has_unknown_code="" in coded,
    )


def labelled_views(description: str) -> set[str]:
    """Return the views that a description in upper case names by their abbreviations."""
    return set(_VIEW_LABEL.findall(description))


class Orientation(NamedTuple):
    """What PatientOrientation says.

    Attributes:
        sideways: The chest wall is at the top or the bottom. The rest holds for the transposed image.
        chest_wall: The side of the image on which it lies, or ``None`` if the tag does not say.
        downwards: The direction from top to bottom, in the tag's letters. Empty if the tag does not say.
    """

    sideways: bool
    chest_wall: Side | None
    downwards: str


def orientation_of(dataset: Dataset) -> Orientation:
    """Read PatientOrientation, which names the body's directions towards the image's right and bottom."""
    rightwards, _, downwards = text_of(dataset, "PatientOrientation").upper().partition("\\")
    sideways = downwards[:1] in _WALLS and rightwards[:1] not in _WALLS
    if sideways:
        rightwards, downwards = downwards, rightwards
    return Orientation(sideways, _WALLS.get(rightwards[:1]), downwards)


def is_upside_down(downwards: str, side: str | None) -> bool:
    """Return whether down is towards the head or, as in a CC view, straight towards the armpit.

    Args:
        downwards: The body's direction towards the image's bottom, in PatientOrientation's letters, such as
            ``"FR"``: H is the head, F the feet, L and R the woman's left and right. Empty if unknown.
        side: The breast's, ``"L"`` or ``"R"``. If it is unknown, only the head counts.
    """
    return "H" in downwards or downwards == side
