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
_VOI = ("VOILUTSequence", "WindowCenter", "WindowWidth", "VOILUTFunction")


def lift_functional_groups(dataset: Dataset) -> None:
    """Copy what the groups say about the first frame to the top level. The frame's own group comes last."""
    shared = items_of(dataset, "SharedFunctionalGroupsSequence")
    own = items_of(dataset, "PerFrameFunctionalGroupsSequence")
    for group in (*shared[:1], *own[:1]):
        for macro in _MACROS:
            for item in items_of(group, macro)[:1]:
                stated = [element for element in item if not element.is_empty]
                if any(element.keyword in _VOI for element in stated):
                    for keyword in _VOI:  # One transform must not be mixed with the parts of another.
                        dataset.pop(keyword, None)
                for element in stated:
                    dataset.add(element)
