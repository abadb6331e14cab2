"""Only what is positively a standard view may replace one."""

import pytest
from cohorts import indexed, reasons
from pydicom import uid
from samples import dicom, item, phantom, save

from mammo_io import InputError
from mammo_io.cohort import index, read_row
from mammo_io.image.rasters import write_png
from mammo_io.tables.records import records
from mammo_register import register, register_cohort

PLAIN = ["ORIGINAL", "PRIMARY"]
# The defined terms of Image Type in the Mammography Image module.
THIRD_VALUES = [
    *("STEREO_SCOUT", "STEREO_MINUS", "STEREO_PLUS", "PREFIRE_MINUS", "PREFIRE_PLUS", "POSTFIRE_MINUS"),
    *("POSTFIRE_PLUS", "POSTBIOPSY_MINUS", "POSTBIOPSY_PLUS", "POSTBIOPSY", "POSTMARKER_MINUS"),
    *("POSTMARKER_PLUS", "POSTMARKER", "PREFIRE", "POSTFIRE", "PRE_CONTRAST", "POST_CONTRAST"),
    *("TOMO_PROJ", "TOMO_SCOUT", "TOMOSYNTHESIS"),
]
NEVER = [
    *({"ImageType": [*PLAIN, term]} for term in THIRD_VALUES),
    *({"ImageType": [*PLAIN, "", term]} for term in ("GENERATED_2D", "ADDITION", "SUBTRACTION")),
    *({"ImageType": [*PLAIN, "", "", term]} for term in ("LOW_ENERGY", "HIGH_ENERGY")),
    {"VolumetricProperties": "VOLUME"},
    {"TomoClass": "TOMOSYNTHESIS"},
    {"ConcatenationUID": "1.2"},
    {"TomoLayerHeight": 12},
    {"SeriesDescription": "3D_ROUTINE_PLANES"},
    {"StudyDescription": "Stereotactic breast bx left"},
    {"ProtocolName": "POST CLIP"},
    {"SeriesDescription": "Wire localisation"},
    {"StudyDescription": "Mammogram with contrast"},
    {"ProcedureCodeSequence": [item(CodeMeaning="Vacuum assisted biopsy")]},
    {"BiopsyTargetSequence": [item(TargetUID="1.2")]},
    {"ContrastBolusAgent": "Iohexol"},
    {"SeriesDescription": "Specimen"},
    {"QualityControlImage": "YES"},
    {"CalibrationImage": "YES"},
    {"BodyPartExamined": "PHANTOM"},
    {"SOPClassUID": uid.UltrasoundImageStorage},
    {"ImageLaterality": "B"},
    {"ViewCodeSequence": [item(CodeValue="R-102CF")]},
    *({"SeriesDescription": label} for label in ("L CC Spot", "LCCID", "LMCC", "Mag L CC", "L CC RL")),
]
ONLY_IF_ALONE = [
    {"PartialView": "YES"},
    {"PartialViewCodeSequence": [item(CodeMeaning="Anterior")]},
    {"ViewCodeSequence": [item(CodeValue="99X", CodeMeaning="our own")]},
    {"ViewCodeSequence": [item(CodeValue="R-10242")], "ViewPosition": "XCCL"},
    {"ImageType": [*PLAIN, "SOMETHING_NEW"]},
    {"ImageType": ["ORIGINAL", "SECONDARY"]},
    {"ImageType": ["DERIVED", "PRIMARY"]},
    {"SeriesDescription": "L XCCL"},
    {"ImageComments": "rejected: motion"},
    {"SliceThickness": 1},
    {"QualityControlImage": "BOTH"},
    {"BurnedInAnnotation": "YES"},
    {"PositionerType": "NONE"},
    {"OrganExposed": "LENS"},
    {"AnatomicRegionSequence": [item(CodeValue="T-D8104", CodeMeaning="Axilla")]},
    {"DerivationCodeSequence": [item(CodeValue="113078")]},
    {"SOPClassUID": "1.2.3.4"},
    {"LossyImageCompressionMethod": "ISO_10918_1"},
]
HARMLESS = [
    {},
    {"StudyDescription": "MG Screening w/Tomo without contrast, history of biopsy"},
    {"SeriesDescription": "L CC", "ProtocolName": "L CC ComboHD", "PaddleDescription": "24X29 FAST"},
    {"SeriesDescription": "Postprocessed, high contrast, wireless"},
    {
        "PartialView": "NO",
        "QualityControlImage": "NO",
        "CalibrationImage": "NO",
        "ContrastBolusAgent": "NONE",
    },
    {"ImageType": [*PLAIN, "", "LEFT"], "OrganExposed": "BREAST", "PositionerType": "MAMMOGRAPHIC"},
    {"TomoLayerHeight": 0, "BodyPartExamined": "BREAST", "BreastImplantPresent": "NO"},
]


def add(folder, name, time, **tags):
    save(dicom(**{"ImageType": PLAIN, "AcquisitionTime": time} | tags), folder / "in" / name)


def left_out(folder, tags):
    """Return which are left out of a standard view, a later image with the tags, and another woman's."""
    add(folder, "standard", "1000")
    add(folder, "later", "1100", **tags)
    add(folder, "alone", "1100", PatientID="other", **tags)
    return set(reasons(indexed(folder)))


@pytest.mark.parametrize("tags", NEVER, ids=str)
def test_what_is_no_screening_view_is_never_used(tmp_path, tags):
    assert left_out(tmp_path, tags) == {"later", "alone"}


@pytest.mark.parametrize("tags", ONLY_IF_ALONE, ids=str)
def test_what_may_be_something_else_does_not_replace_a_standard_view(tmp_path, tags):
    assert left_out(tmp_path, tags) == {"later"}


@pytest.mark.parametrize("tags", HARMLESS, ids=str)
def test_a_retake_replaces_the_first_try(tmp_path, tags):
    assert left_out(tmp_path, tags) == {"standard"}


@pytest.mark.parametrize(("slices", "reason"), [(4, "another image"), (10, "slices of tomosynthesis")])
def test_slices_with_no_telling_tag_are_known_by_their_number(tmp_path, slices, reason):
    add(tmp_path, "standard", "1000", SeriesInstanceUID="1.1")
    for number in range(slices):
        add(tmp_path, f"slice{number}", "1100", SeriesInstanceUID="1.2")
    found = reasons(indexed(tmp_path))
    assert len(found) == slices and "standard" not in found and reason in found["slice0"]


def test_a_plain_view_beside_a_biopsy_is_doubted(tmp_path):
    add(tmp_path, "plain", "1000")
    add(tmp_path, "scout", "1100", ImageType=[*PLAIN, "STEREO_SCOUT"])
    assert indexed(tmp_path).images.doubts.tolist() == ["its exam also has a biopsy or contrast image"]


def test_a_sideways_image_is_turned_by_its_tag_a_manifest_or_an_override(tmp_path):
    upright = phantom().pixels
    save(dicom((upright >> 4).T.copy(), PatientOrientation=["R", "A"]), tmp_path / "tagged")
    for name in ("stated", "overridden"):
        write_png(tmp_path / f"{name}.png", upright.T.copy())
    (tmp_path / "m.csv").write_text(
        "path,patient_id,exam_date,laterality,view,sideways\n"
        "tagged,a,2015-01-01,L,CC,\nstated.png,a,2016-01-01,L,CC,1\noverridden.png,a,2017-01-01,L,CC,"
    )
    (tmp_path / "o.csv").write_text("path,action\noverridden.png,rotate")
    cohort = index(tmp_path / "m.csv", tmp_path / "c", overrides=tmp_path / "o.csv")
    images = [read_row(row) for row in records(cohort.images)]
    assert cohort.images.sideways.tolist() == [1, 1, 1] and set(cohort.images.chest_wall) == {"left"}
    assert all((image.pixels >> 4 == upright >> 4).all() for image in images)
    for align in (lambda: register(*images[:2]), lambda: register_cohort(cohort)):
        with pytest.raises(InputError, match="lies on its side"):
            align()
