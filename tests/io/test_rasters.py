import struct
import subprocess
import sys
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
from samples import phantom

from mammo_io import InputError, read


def encoded(suffix, stored):
    return cv2.imencode(suffix, stored)[1].tobytes()


def claiming(rows, columns):
    png = encoded(".png", np.uint8([[0]]))
    header = b"IHDR" + struct.pack(">2I", columns, rows) + png[24:29]
    return png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]


@pytest.fixture
def pixels_of(tmp_path):
    def saved(content, **options):
        (tmp_path / "a").write_bytes(content)
        return read(tmp_path / "a", **options).pixels

    return saved


@pytest.mark.parametrize("suffix", [".png", ".tif", ".pnm"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    "values", [np.uint8([0, 51, 255]), np.uint16([0, 819, 4095]), np.uint16([0, 13107, 65535])]
)
def test_rasters_span_the_full_range(pixels_of, suffix, channels, values):
    assert pixels_of(encoded(suffix, np.dstack([values] * channels))).tolist() == [[0, 13107, 65535]]


@pytest.mark.parametrize(
    "content",
    [
        b"P5\n# 10 bits\n3 1\n1023\n\0\0\1\x55\3\xff",
        b"P5 3 1 63\n\0\x15\x3f",
        b"P2 3 1 63\n0 21 63\n",
        imagecodecs.tiff_encode(np.uint8([[255, 170, 0]]), photometric="miniswhite"),
        imagecodecs.tiff_encode(np.uint16([[4095, 2730, 0]]), photometric="miniswhite"),
    ],
    ids=range(5),
)
def test_a_headers_own_white_is_honoured(pixels_of, content):
    assert pixels_of(content).tolist() == [[0, 21845, 65535]]


def test_jpeg(pixels_of):
    stored = np.uint8(phantom().pixels >> 8)
    assert np.abs(pixels_of(encoded(".jpg", stored)) / 257 - stored).mean() < 1


def test_stated_bits_override_the_guess_and_are_checked(pixels_of):
    png = encoded(".png", np.uint16([[0, 4095]]))
    assert pixels_of(png, bits=16).tolist() == [[0, 4095]]
    with pytest.raises(InputError, match="stated 10 bits"):
        pixels_of(png, bits=10)


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a readable"),
        (claiming(12_300, 12_300), "megapixels"),
        (claiming(60_000, 60_000), "megapixels"),
        (encoded(".png", phantom().pixels)[:5000], "cut off"),
        (encoded(".jpg", np.uint8(phantom().pixels >> 8))[:2000], "cut off"),
        (encoded(".pgm", phantom().pixels)[:5000], "cut off"),
        (encoded(".png", np.uint8([[[0, 0, 255]]])), "colour"),
        (encoded(".tif", np.float32([[0.5]])), "float32"),
        (cv2.imencodemulti(".tif", [np.uint8([[0]])] * 2)[1].tobytes(), "several frames"),
    ],
    ids=range(9),
)
def test_what_is_not_one_whole_grey_image_is_refused(pixels_of, content, message):
    with pytest.raises(InputError, match=message):
        pixels_of(content)


def test_reading_an_image_needs_no_pandas():
    script = "import sys, mammo_io; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
