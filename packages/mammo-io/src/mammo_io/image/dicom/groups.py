"""Functional groups, in which synthetic 2D images keep what others have at the top level."""

from pydicom import Dataset

from mammo_io.image.dicom.elements import items_of

_MACROS = (
    "PixelMeasuresSequence",
    "FramePixelDataPropertiesSequence",
    "PixelValueTransformationSequence",
    "PatientOrientationInFrameSequence",
    "FrameAnatomySequence",
    "XRay3DFrameTypeSequence",
    "FrameVOILUTSequence",
)
# The elements that say how values become brightness: a window, or a lookup table.
_VOI = ("VOILUTSequence", "WindowCenter", "WindowWidth", "VOILUTFunction")


def _copy_to_top_level(item: Dataset, dataset: Dataset) -> None:
    """Copy the elements that a group's item fills in to the data set, in place of any that it has."""
    stated = [element for element in item if not element.is_empty]
    if any(element.keyword in _VOI for element in stated):
        for keyword in _VOI:  # One transform must not be mixed with the parts of another.
            dataset.pop(keyword, None)
    for element in stated:
        dataset.add(element)


def lift_functional_groups(dataset: Dataset) -> None:
    """Copy what the groups say about the first frame to the top level. The frame's own group wins.

    It changes ``dataset`` in place, and replaces the elements that are already there.
    """
    shared = items_of(dataset, "SharedFunctionalGroupsSequence")
    per_frame = items_of(dataset, "PerFrameFunctionalGroupsSequence")
    for group in (*shared[:1], *per_frame[:1]):
        for macro in _MACROS:
            items = items_of(group, macro)
            if items:
                _copy_to_top_level(items[0], dataset)
