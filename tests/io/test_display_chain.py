"""From a file's bytes to brightness, against the standard's formulas for one pixel at a time."""

import math
from dataclasses import dataclass

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import Dataset, dcmwrite, uid
from pydicom.encaps import encapsulate
from samples import dicom, item, oblique, phantom, save

from mammo_io import Canvas, InputError, fit_on_canvas, read

SHAPE = (6, 8)
STORED = phantom().pixels >> 4


@dataclass
class Lookup:
    first: int
    bits: int
    entries: list

    def __call__(self, value):
        return self.entries[min(max(math.floor(value) - self.first, 0), len(self.entries) - 1)]

    def sequence(self, signed, big_endian):
        lut = Dataset()
        first = (self.first + 2**15) % 2**16 - 2**15 if signed else self.first % 2**16
        lut.add_new("LUTDescriptor", "SS" if signed else "US", [len(self.entries), first, self.bits])
        lut.add_new("LUTData", "OW", np.array(self.entries, ">u2" if big_endian else "<u2").tobytes())
        return [lut]


@st.composite
def lookups(draw, low, high, declared_spare=0):
    bits = draw(st.integers(8, 16 - declared_spare))
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    entries = [*rng.integers(0, 2**bits, draw(st.integers(2, 300))).tolist(), 2**bits - 1]
    first = draw(st.integers(max(math.ceil(low), -(2**15)), min(math.floor(high), 2**15 - 1)))
    return Lookup(first, bits, entries)


def windowed(x, centre, width, function):
    if function == "SIGMOID":
        return 1 / (1 + math.exp(min(-4 * (x - centre) / width, 700)))
    if function == "LINEAR_EXACT":
        return min(max((x - centre) / width + 0.5, 0), 1)
    if x <= centre - 0.5 - (width - 1) / 2:
        return 0
    if x > centre - 0.5 + (width - 1) / 2:
        return 1
    return (x - (centre - 0.5)) / (width - 1) + 0.5


@settings(max_examples=400)
@given(st.data())
def test_all_attributes_together(tmp_path_factory, data):
    draw = data.draw
    syntax = draw(
        st.sampled_from([uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian])
    )
    big_endian = not syntax.is_little_endian
    bits = draw(st.integers(6, 16))
    allocated = 16 if bits > 8 or big_endian else draw(st.sampled_from([8, 16]))
    shift = draw(st.integers(0, allocated - bits))
    signed = draw(st.booleans())
    lowest, highest = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    values = [lowest, highest, *rng.integers(lowest, highest + 1, math.prod(SHAPE) - 2).tolist()]
    noise = rng.integers(0, 2**allocated, len(values)) & ~((2**bits - 1) << shift)
    cells = (np.array(values) % 2**bits) << shift | noise
    photometric = draw(st.sampled_from(["MONOCHROME1", "MONOCHROME2"]))
    dataset = dicom(np.zeros(SHAPE, np.uint16), 16, photometric)
    dataset.update(
        {
            "BitsAllocated": allocated,
            "BitsStored": bits,
            "HighBit": shift + bits - 1,
            "PixelRepresentation": int(signed),
        }
    )
    dataset.PixelData = cells.astype(f"{'>' if big_endian else '<'}u{allocated // 8}").tobytes()

    modality_tags, modality = {}, float
    kind = draw(st.sampled_from(["none", "rescale", "lut"]))
    ends = [lowest, highest]
    if kind == "rescale":
        slope, intercept = draw(st.sampled_from([1, 0.25, 1.5, -1])), draw(st.sampled_from([0, -1024, 7.5]))
        modality_tags = {"RescaleSlope": slope, "RescaleIntercept": intercept}
        modality = np.poly1d([slope, intercept])
        ends = sorted(map(modality, ends))
    elif kind == "lut":
        modality = draw(lookups(lowest, highest - 2))
        dataset.ModalityLUTSequence = modality.sequence(signed, big_endian)
        reached = [modality(value) for value in range(modality.first, min(highest, modality.first + 400) + 1)]
        ends = [min(reached), max(reached)]

    voi_tags = {}
    kind = draw(st.sampled_from(["none", "LINEAR", "LINEAR_EXACT", "SIGMOID", "lut"]))
    if kind == "lut":
        lut = draw(lookups(min(ends[0], 2**15 - 1), max(ends[1], -(2**15))))
        white = 2**lut.bits - 1
        lut.bits = draw(st.integers(lut.bits, 16))
        voi_tags = {"VOILUTSequence": lut.sequence(signed, big_endian), "WindowCenter": 1, "WindowWidth": 2}
        shown = [lut(modality(value)) / white for value in values]
    elif kind == "none":
        shown = [(modality(value) - ends[0]) / (ends[1] - ends[0]) for value in values]
    else:
        centre = draw(st.integers(int(2 * ends[0]), int(2 * ends[1]))) / 2
        width = draw(st.integers(2, 2 ** (bits + 2))) / 2
        voi_tags = {"WindowCenter": [centre, 3], "WindowWidth": [width, 9], "VOILUTFunction": kind}
        shown = [windowed(modality(value), centre, width, kind) for value in values]

    group = draw(
        st.sampled_from([None, "SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"])
    )
    if group:
        macros = item(
            PixelValueTransformationSequence=[item(**modality_tags)], FrameVOILUTSequence=[item(**voi_tags)]
        )
        dataset.update({group: [macros]})
    else:
        dataset.update(modality_tags | voi_tags)
    if photometric == "MONOCHROME1":
        shown = [1 - brightness for brightness in shown]
        dataset.PresentationLUTShape = draw(st.sampled_from(["", "INVERSE"]))
    if limits := draw(st.lists(st.sampled_from(values), max_size=2)):
        for keyword, limit in zip(("PixelPaddingValue", "PixelPaddingRangeLimit"), limits, strict=False):
            dataset.add_new(keyword, "SS" if signed else "US", limit)
        shown = [
            0 if min(limits) <= value <= max(limits) else one
            for value, one in zip(values, shown, strict=True)
        ]

    path = tmp_path_factory.getbasetemp() / "chain"
    dataset.file_meta.TransferSyntaxUID = syntax
    dcmwrite(path, dataset, enforce_file_format=True)
    np.testing.assert_allclose(read(path, inverted=False).pixels.ravel(), 65535 * np.array(shown), atol=0.51)


def test_a_high_bit_that_the_values_belie_is_ignored(tmp_path):
    np.testing.assert_array_equal(read(save(dicom(HighBit=15), tmp_path / "a")).pixels >> 4, STORED)


def test_a_frames_own_group_beats_the_shared_one_and_the_top_level(tmp_path):
    def group(spacing, centre):
        return [
            item(
                PixelMeasuresSequence=[item(PixelSpacing=spacing)],
                FrameVOILUTSequence=[item(WindowCenter=centre, WindowWidth=4096)],
            )
        ]

    dataset = dicom(
        ImagerPixelSpacing=[0.3, 0.3],
        VOILUTFunction="SIGMOID",
        SharedFunctionalGroupsSequence=group([0.2, 0.2], 9),
        PerFrameFunctionalGroupsSequence=group([0.1, 0.15], 2048),
    )
    image = read(save(dataset, tmp_path / "a"))
    np.testing.assert_array_equal(image.pixels >> 4, STORED)
    assert image.spacing_mm == (0.1, 0.15)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("implicit", [True, False])
def test_decimal_commas_read_as_points(tmp_path, implicit):
    tags = {"WindowCenter": ["1047.5", "12.5"], "WindowWidth": ["2096.5", "13.5"], "RescaleSlope": "0.625"}
    tags |= {"RescaleIntercept": "-3.25", "ImagerPixelSpacing": ["0.07", "0.085"]}
    dataset = dicom(**tags)
    dataset.file_meta.TransferSyntaxUID = (
        uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
    )
    content = save(dataset, tmp_path / "points").read_bytes()
    for number in np.hstack(list(tags.values())):
        content = content.replace(number.encode(), number.replace(".", ",").encode())
    (tmp_path / "commas").write_bytes(content)
    assert read(tmp_path / "commas").spacing_mm == (0.07, 0.085)
    np.testing.assert_array_equal(read(tmp_path / "commas").pixels, read(tmp_path / "points").pixels)


@pytest.mark.parametrize(
    ("orientation", "turned"),
    [
        (["FR", "A"], lambda pixels: pixels.T),
        (["HL", "A"], lambda pixels: np.rot90(pixels, -1)),
        (["FR", "P"], np.rot90),
        (["HL", "P"], lambda pixels: pixels[::-1, ::-1].T),
        (["HL", "A"], lambda pixels: pixels),  # The tag is wrong.
    ],
)
def test_a_sideways_image_gives_the_upright_canvas(tmp_path, orientation, turned):
    stored = oblique((200, 150))[0].pixels >> 4
    lying = turned(stored).copy()
    spacing = [1, 1.2] if lying.shape == stored.shape else [1.2, 1]
    datasets = [
        dicom(stored, ViewPosition="MLO", PatientOrientation=["A", "FR"], PixelSpacing=[1, 1.2]),
        dicom(lying, ViewPosition="MLO", PatientOrientation=orientation, PixelSpacing=spacing),
    ]
    images = [read(save(dataset, tmp_path / "a")) for dataset in datasets]
    (upright, _), (found, _) = fit_on_canvas(images, Canvas(rows=128, columns=96))
    assert images[1].sideways == (lying.shape != stored.shape)
    assert np.corrcoef(upright.ravel(), found.ravel())[0, 1] > 0.995


def read_stream(tmp_path, stream, syntax=uid.JPEGLosslessSV1):
    dataset = dicom(PixelData=encapsulate([stream]))
    dataset.file_meta.TransferSyntaxUID = syntax
    return read(save(dataset, tmp_path / "a")).pixels >> 4


LOSSLESS_JPEG = imagecodecs.jpeg8_encode(STORED, lossless=True, predictor=1, bitspersample=12)


@pytest.mark.parametrize("padding", [b" ", b"\xd9\x01", b"\xcd" * 5000])
@pytest.mark.parametrize(
    ("syntax", "stream"),
    [
        (uid.JPEGLosslessSV1, LOSSLESS_JPEG),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode(STORED)),
        (uid.JPEG2000Lossless, imagecodecs.jpeg2k_encode(STORED, codecformat="j2k", bitspersample=12)),
    ],
    ids=["JPEG", "JPEG-LS", "JPEG 2000"],
)
def test_any_padding_may_follow_a_stream(tmp_path, syntax, stream, padding):
    np.testing.assert_array_equal(read_stream(tmp_path, stream + padding, syntax), STORED)


def test_an_end_marker_in_the_header_does_not_hide_a_cut(tmp_path):
    commented = LOSSLESS_JPEG[:2] + b"\xff\xff\xfe\x00\x06\xff\xda\xff\xd9" + LOSSLESS_JPEG[2:]
    np.testing.assert_array_equal(read_stream(tmp_path, commented), STORED)
    with pytest.raises(InputError, match="cut off"):
        read_stream(tmp_path, commented[:-500])


@pytest.mark.parametrize("symbol", [17, 255])
def test_a_huffman_symbol_that_is_out_of_range_is_harmless_only_if_unused(tmp_path, symbol):
    start = LOSSLESS_JPEG.index(b"\xff\xc4") + 2
    length = int.from_bytes(LOSSLESS_JPEG[start : start + 2], "big")
    table = bytearray(LOSSLESS_JPEG[start + 2 : start + length]) + bytes([symbol])
    table[16] += 1

    def stream():
        return (
            LOSSLESS_JPEG[:start] + (length + 1).to_bytes(2, "big") + table + LOSSLESS_JPEG[start + length :]
        )

    np.testing.assert_array_equal(read_stream(tmp_path, stream()), STORED)
    table[18] = symbol
    with pytest.raises(InputError, match="damaged"):
        read_stream(tmp_path, stream())
