from datetime import date

import pytest
from pydicom import uid
from pydicom.sr.codedict import codes
from samples import dicom, item, save

from mammo_io import read
from mammo_io.image.dicom import describe, is_upside_down, open_dicom


@pytest.fixture
def tags_of(tmp_path):
    def described(**tags):
        path = save(dicom(**tags), tmp_path / "a")
        return describe(open_dicom(path), path)

    return described


def test_view_codes_and_patient_spacing_take_precedence(tmp_path):
    view = [item(CodeValue="R-10226")]
    dataset = dicom(ViewCodeSequence=view, PixelSpacing=[0.1, 0.2], ImagerPixelSpacing=[0.3, 0.3])
    image = read(save(dataset, tmp_path / "a"))
    assert (image.laterality, image.view, image.spacing_mm) == ("L", "MLO", (0.1, 0.2))


def test_every_standard_view_is_told_apart_by_its_code(tags_of):
    views = {
        code.meaning: tags_of(ViewCodeSequence=[item(CodeValue=code.value)], ViewPosition="").view
        for code in codes.CID4014.concepts.values()
    }
    assert all(views.values()) and len(set(views.values())) == len(views)
    assert (views["cranio-caudal"], views["medio-lateral oblique"], views["medial-lateral"]) == (
        "CC",
        "MLO",
        "ML",
    )
    assert tags_of(ViewCodeSequence=[item(CodeValue="x", CodeMeaning="Medio-Lateral Oblique")]).view == "MLO"


@pytest.mark.parametrize(
    ("tags", "side"),
    [
        ({"ImageLaterality": "", "Laterality": "R"}, "R"),
        ({"ImageLaterality": "L", "Laterality": "R"}, None),
        ({"ImageLaterality": "B", "Laterality": "R"}, None),
        (
            {
                "ImageLaterality": "",
                "SharedFunctionalGroupsSequence": [item(FrameAnatomySequence=[item(FrameLaterality="R")])],
            },
            "R",
        ),
    ],
)
def test_the_side(tags_of, tags, side):
    assert tags_of(**tags).laterality == side


@pytest.mark.parametrize(
    ("side", "view", "orientation", "wall", "upside_down"),
    [
        ("L", "CC", ["A", "R"], "left", False),
        ("R", "CC", ["P", "L"], "right", False),
        ("R", "CC", ["A", "R"], "left", True),
        ("L", "MLO", ["A", "FR"], "left", False),
        ("R", "MLO", ["A", "HR"], "left", True),
        ("", "CC", [], None, False),
    ],
)
def test_orientation(tags_of, side, view, orientation, wall, upside_down):
    tags = tags_of(ImageLaterality=side, ViewPosition=view, PatientOrientation=orientation)
    assert (tags.chest_wall, is_upside_down(tags.downwards, tags.laterality)) == (wall, upside_down)


@pytest.mark.parametrize(
    ("tags", "kind", "reason"),
    [
        (
            {"ImageType": ["DERIVED", "PRIMARY", ""], "EstimatedRadiographicMagnificationFactor": 1.07},
            "conventional",
            "",
        ),
        ({"Modality": "CR", "BodyPartExamined": "BREAST"}, "conventional", ""),
        ({"Modality": "CR", "BodyPartExamined": "CHEST"}, "conventional", "not a mammogram"),
        ({"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing}, "raw", ""),
        ({"SeriesDescription": "L_CC_C-View"}, "synthetic", ""),
        (
            {
                "SOPClassUID": uid.BreastTomosynthesisImageStorage,
                "ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"],
            },
            "synthetic",
            "",
        ),
        ({"SOPClassUID": uid.BreastTomosynthesisImageStorage}, "conventional", "tomosynthesis"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "TOMO_PROJ"]}, "conventional", "tomosynthesis"),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage, "Rows": 4000}, "conventional", ""),
        ({"SOPClassUID": uid.SecondaryCaptureImageStorage}, "conventional", "a screenshot or thumbnail"),
        (
            {
                "SOPClassUID": uid.SecondaryCaptureImageStorage,
                "SeriesDescription": "L CC Tomosynthesis Reconstruction",
            },
            "conventional",
            "tomosynthesis",
        ),
        ({"SOPClassUID": uid.MammographyCADSRStorage}, "conventional", "a CAD or other report"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "POST_CONTRAST"]}, "conventional", "biopsy or contrast image"),
        ({"ViewModifierCodeSequence": [item(CodeValue="R-102D7")]}, "conventional", "spot view"),
        ({"ViewModifierCodeSequence": [item()]}, "conventional", ""),
        ({"PaddleDescription": "7.5cm Spot"}, "conventional", "spot or magnification paddle"),
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, "conventional", "magnified by its geometry"),
    ],
)
def test_kinds_of_object(tags_of, tags, kind, reason):
    found = tags_of(**tags)
    assert (found.kind, found.unsuitable) == (kind, reason)


def test_every_standard_modifier_makes_a_view_unsuitable(tags_of):
    for code in codes.CID4015.concepts.values():
        view = item(CodeValue="R-10242", ViewModifierCodeSequence=[item(CodeValue=code.value)])
        assert tags_of(ViewCodeSequence=[view]).unsuitable.endswith("view")


def test_contradictions_are_remarked_on(tags_of):
    tags = tags_of(PresentationLUTShape="INVERSE", ViewCodeSequence=[item(CodeValue="R-10226")])
    assert tags.remarks == ("its tags disagree about the view", "its tags disagree about polarity")
    assert tags_of(PresentationLUTShape="IDENTITY").remarks == ()


def test_vendor_files(shared):
    ge, biopsy, film = (
        describe(open_dicom(path := shared / "data/dicom" / name), path)
        for name in ("ge-lut-and-sigmoid.dcm", "hologic-biopsy-monochrome1.dcm", "film-lossy-12bit")
    )
    assert (ge.laterality, ge.view, ge.chest_wall, ge.unsuitable) == ("R", "MLO", "right", "")
    assert (film.laterality, film.view, film.lossy, film.unsuitable) == ("L", "MLO", True, "")
    assert "biopsy" in biopsy.unsuitable
    assert ge.oddities == 0


def test_an_image_knows_its_exam_as_indexing_does_but_does_not_print_it(tmp_path):
    tags = {"PatientID": "W-007", "StudyInstanceUID": "1.2.34", "Manufacturer": "Maker"}
    path = save(dicom(**tags, StudyDate="19700101", AcquisitionDate="20200315"), tmp_path / "a")
    image = read(path)
    indexed = describe(open_dicom(path), path)
    known = (image.patient_id, image.exam_id, image.exam_date, image.manufacturer)
    assert known == ("W-007", "1.2.34", date(2020, 3, 15), "Maker")
    assert known == (indexed.patient_id, indexed.study_uid, indexed.exam_date, indexed.manufacturer)
    assert not any(text in repr(image) for text in (*tags.values(), "datetime"))


@pytest.mark.filterwarnings("ignore:Invalid value for VR")
def test_a_malformed_or_empty_tag_about_the_exam_is_none(tmp_path):
    dataset = dicom(PatientID="", StudyInstanceUID="1.2.34", StudyDate="20201399", Manufacturer="Maker")
    path = save(dataset, tmp_path / "a")
    path.write_bytes(path.read_bytes().replace(b"LO\x06\x00Maker ", b"FD\x06\x00Maker "))
    image = read(path)
    assert (image.patient_id, image.exam_date, image.manufacturer) == (None, None, None)
    assert image.exam_id == "1.2.34"
