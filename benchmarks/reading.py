"""From a DICOM file to windowed pixels on one thread, beside pydicom with pylibjpeg; and the masks."""

import argparse
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_voi_lut, pixel_array
from timing import median_seconds, print_comparison

from mammo_io import breast_mask, pectoral_mask, read

ENCODERS = {
    "uncompressed": (uid.ExplicitVRLittleEndian, None),
    "lossless JPEG": (
        uid.JPEGLosslessSV1,
        partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12),
    ),
    "JPEG-LS": (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "JPEG 2000": (
        uid.JPEG2000Lossless,
        partial(imagecodecs.jpeg2k_encode, codecformat="j2k", bitspersample=12),
    ),
}
IMAGES = {"digital": "digital/pair-16bit/L-CC.png", "film": "dicom/film-lossy-12bit"}


def write(path, stored, syntax, encode):
    dataset = Dataset()
    dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
    dataset.set_pixel_data(stored, "MONOCHROME2", 12)
    dataset.WindowCenter, dataset.WindowWidth = 2000, 3800
    if encode:
        dataset.PixelData = encapsulate([encode(stored)])
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(path, enforce_file_format=True)


def peer(path, plugin):
    dataset = dcmread(path)
    return apply_voi_lut(pixel_array(dataset, decoding_plugin=plugin), dataset)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tiny", action="store_true", help="only check that it runs, without pylibjpeg")
    tiny = parser.parse_args().tiny
    if "MAMMO_TEST_DATA" not in os.environ:
        return print("Skipped: MAMMO_TEST_DATA is not set")
    cv2.setNumThreads(1)
    size, rounds, reads, masks = (128, 166) if tiny else (2560, 3328), 1 if tiny else 7, [], []
    for image, name in IMAGES.items():
        pixels = read(Path(os.environ["MAMMO_TEST_DATA"], "data", name)).pixels
        stored = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA) >> 4
        for label, (syntax, encode) in list(ENCODERS.items())[: 1 if tiny else None]:
            with TemporaryDirectory() as folder:
                write(path := Path(folder, "image.dcm"), stored, syntax, encode)
                theirs = partial(peer, path, "pylibjpeg" if encode else "")
                np.testing.assert_allclose(read(path).pixels, theirs() / 4095 * 65535, atol=0.51)
                reads.append((f"{image}, {label}", *median_seconds([partial(read, path), theirs], rounds)))
                mammogram = read(path)
        decode = partial(imagecodecs.jpeg8_decode, ENCODERS["lossless JPEG"][1](stored))
        for find in (breast_mask, pectoral_mask):
            masks.append(
                (f"{image}, `{find.__name__}`", *median_seconds([partial(find, mammogram), decode], rounds))
            )
    print_comparison("pydicom", reads)
    print_comparison("lossless JPEG decode", masks)


if __name__ == "__main__":
    main()
