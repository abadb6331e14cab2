"""Whatever a table or a header holds, the answer is a result or an `InputError`."""

import logging
from contextlib import suppress
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydicom import dcmread
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from samples import dicom, phantom, save

from mammo_io import InputError, read
from mammo_io.cohort import Cohort, IndexSettings, build_cohort, selection, sources
from mammo_io.tables import limits, read_table, write_table

pytestmark = pytest.mark.filterwarnings("ignore")
fuzzed = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

TOKENS = [
    *[
        "",
        " ",
        '"',
        "'",
        ",",
        ";",
        "\t",
        "\n",
        "\r",
        "\0",
        "\\",
        "=1",
        "-",
        "nan",
        "inf",
        "1e999",
        "-1",
        "0",
        "1",
    ],
    *[
        "9" * 30,
        "1,5",
        "²",
        "٣",
        "é",
        "\ufeff",
        "L",
        "cc",
        "test",
        "yes",
        "0001-01-01",
        "9999-12-31",
        "2020-02-30",
    ],
    *[
        "01/02/2020",
        "3 March 2021",
        "2021-03-15T10:00+99",
        "20200101",
        "a",
        "patient_id",
        "exam_id",
        "label",
        "path",
    ],
]
MANIFEST = [
    "path,patient_id,exam_id,exam_date,laterality,view,spacing_mm,bits,recalled,split,chest_wall,inverted",
    "a.dcm,a,1,2019-01-01,L,CC,0.5,12,0,train,left,0",
    "b.dcm,b,2,2019-06-01,R,MLO,0.5,12,0,test,left,0",
]
OUTCOMES = [
    "patient_id,diagnosis_date,last_followup_date,cancer_side,age",
    "a,2021-03-15,,L,50",
    "b,,2024-01-20,,61",
]
KEYWORDS = [
    *["PatientID", "StudyDate", "StudyInstanceUID", "AcquisitionTime", "Modality"],
    *[
        "ImageLaterality",
        "ViewPosition",
        "PatientOrientation",
        "PixelSpacing",
        "ImagerPixelSpacing",
        "Manufacturer",
    ],
    *[
        "WindowCenter",
        "WindowWidth",
        "VOILUTFunction",
        "RescaleSlope",
        "RescaleIntercept",
        "PixelPaddingValue",
    ],
    *["Rows", "Columns", "BitsStored", "BitsAllocated", "PixelRepresentation", "NumberOfFrames", "ImageType"],
    *["PhotometricInterpretation", "EstimatedRadiographicMagnificationFactor"],
]
text = st.lists(st.sampled_from(TOKENS), max_size=2).map("".join)


@st.composite
def edited(draw, lines):
    rows = [line.split(",") for line in [*lines, *lines[1 : draw(st.integers(1, 2))]]]
    for row in draw(st.lists(st.sampled_from(rows), max_size=3)):
        row[draw(st.integers(0, len(row) - 1))] = draw(text)
    return "\n".join(map(",".join, rows)).encode()


@st.composite
def corrupted(draw, content, within):
    content = bytearray(content)
    for place, value in draw(
        st.lists(st.tuples(st.integers(0, within - 1), st.binary(max_size=2)), max_size=4)
    ):
        content[place : place + draw(st.sampled_from([len(value), 1]))] = value
    return bytes(content)


@pytest.fixture
def folder(tmp_path, caplog):
    caplog.set_level(logging.ERROR)
    for seed, name in enumerate("ab"):
        save(dicom(phantom(seed, (48, 36)).pixels >> 4, PatientID=name), tmp_path / f"in/{name}.dcm")
    return tmp_path / "in"


def indexes_or_refuses(source, outcomes=None):
    """What is accepted must come back from its folder."""
    out = source.parent / "cohort"
    try:
        cohort = build_cohort(source, out, outcomes, IndexSettings())
    except InputError:
        return
    cohort.write_tables(out)
    assert len(Cohort.load(out).only("train", "validation", "test").images) == len(cohort.images)


@fuzzed
@given(edited(MANIFEST), edited(OUTCOMES))
def test_edited_tables(folder, manifest, outcomes):
    (folder / "m.csv").write_bytes(manifest), (folder / "o.csv").write_bytes(outcomes)
    indexes_or_refuses(folder / "m.csv", folder / "o.csv")


@fuzzed
@given(st.data(), st.sampled_from([".csv", ".xlsx"]))
def test_corrupted_tables(tmp_path, data, suffix):
    content = BytesIO("\n".join(OUTCOMES).encode())
    if suffix == ".xlsx":
        pd.read_csv(content).to_excel(content := BytesIO(), index=False)
    (path := tmp_path / f"t{suffix}").write_bytes(data.draw(corrupted(content.getvalue(), 100)))
    with suppress(InputError):
        table = read_table(path, ["patient_id"]).cells
        write_table(table, tmp_path / "again.csv")
        assert len(read_table(tmp_path / "again.csv", ["patient_id"]).cells) <= len(table)


@fuzzed
@given(st.dictionaries(st.sampled_from(KEYWORDS), text, max_size=3), st.data())
def test_edited_and_corrupted_headers(folder, values, data):
    stored = phantom(0, (48, 36)).pixels >> 4
    dataset = dcmread(save(dicom(stored, WindowCenter=2000, WindowWidth=4000), folder / "a.dcm"))
    for keyword, value in values.items():  # As raw bytes, which pydicom writes without checking them.
        raw = value.encode() + b" " * (len(value.encode()) % 2)
        dataset[Tag(keyword)] = RawDataElement(
            Tag(keyword), dictionary_VR(keyword)[:2], len(raw), raw, 0, False, True
        )
    dataset.save_as(content := BytesIO())
    (folder / "a.dcm").write_bytes(data.draw(corrupted(content.getvalue(), 700)))
    with suppress(InputError):
        assert read(folder / "a.dcm").pixels.ndim == 2
    indexes_or_refuses(folder)


def test_small_files_that_would_make_huge_tables_are_refused(tmp_path, monkeypatch):
    (tmp_path / "wide.csv").write_text(",".join(["patient_id", *map(str, range(30_000))]) + "\na" * 30_000)
    with ZipFile(tmp_path / "packed.xlsx", "w", ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", bytes(1 << 21))
    monkeypatch.setattr(limits, "MAX_BYTES", 1 << 20)
    for name in ("wide.csv", "packed.xlsx"):
        with pytest.raises(InputError, match="a table may have at most"):
            read_table(tmp_path / name, ["patient_id"])


def test_too_many_files_or_images_of_one_woman_are_refused_before_decoding(folder, monkeypatch):
    monkeypatch.setattr("mammo_io.image.reading.display_pixels", None)
    save(dicom(PatientID="a", ImageLaterality="R"), folder / "c.dcm")
    monkeypatch.setattr(selection, "MAX_IMAGES_OF_A_WOMAN", 1)
    with pytest.raises(InputError, match="'a' has 2 images"):
        build_cohort(folder, folder / "c")
    monkeypatch.setattr(sources, "MAX_FILES", 2)
    with pytest.raises(InputError, match="over 2 files"):
        build_cohort(folder, folder / "c")
