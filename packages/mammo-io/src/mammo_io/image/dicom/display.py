"""From stored values to brightness: modality transform, one VOI transform, then inversion.

The steps run on a table of all possible stored values, so the image itself is touched once.
"""

from pathlib import Path

import numpy as np
from pydicom import Dataset

from mammo_io.errors import InputError
from mammo_io.image.dicom.codecs import stored_values
from mammo_io.image.dicom.elements import decimals_of, text_of, values_of
from mammo_io.image.dicom.files import damage_reported
from mammo_io.image.dicom.kinds import is_raw
from mammo_io.image.dicom.luts import Lut
from mammo_io.image.mammogram import apply_brightness, check_bits, check_size


def _through_window(values: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    if function == "SIGMOID":
        return (1 + np.tanh(2 * (values - centre) / width)) / 2
    if function == "LINEAR_EXACT":
        return (values - centre) / width + 0.5
    if width <= 1:
        return (values > centre - 0.5).astype(float)
    return (values - (centre - 0.5)) / (width - 1) + 0.5


def _modality_values(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    if lut := Lut.first_in(dataset, "ModalityLUTSequence"):
        return lut(stored)
    slope = next(iter(decimals_of(dataset, "RescaleSlope")), 0) or 1  # Some write 0 for none.
    intercept = next(iter(decimals_of(dataset, "RescaleIntercept")), 0)
    return stored * slope + intercept


def _voi(values: np.ndarray, in_range: np.ndarray, dataset: Dataset) -> tuple[np.ndarray, str]:
    if lut := Lut.first_in(dataset, "VOILUTSequence"):
        return lut(values) / lut.white, "VOI LUT"
    centres = decimals_of(dataset, "WindowCenter")
    widths = decimals_of(dataset, "WindowWidth")
    function = text_of(dataset, "VOILUTFunction").upper() or "LINEAR"
    for centre, width in zip(centres, widths, strict=False):
        if width > 0:
            return _through_window(values, centre, width, function), f"{function} window"
    possible = values[in_range]
    return (values - possible.min()) / np.ptp(possible), f"{len(possible).bit_length() - 1}-bit range"


def _is_padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    padding = values_of(dataset, "PixelPaddingValue")
    if not padding:
        return np.zeros(len(stored), bool)
    # Writers mix up signed and unsigned here, so go by the 16 bits.
    limits = np.array(padding + values_of(dataset, "PixelPaddingRangeLimit"))
    limits = limits.astype(np.int16 if dataset.get("PixelRepresentation") else np.uint16)
    return (stored >= limits.min()) & (stored <= limits.max())


def _brightness(dataset: Dataset, table_bits: int, bits: int) -> tuple[np.ndarray, str]:
    stored, lowest = np.arange(2**table_bits), 0
    if dataset.get("PixelRepresentation"):
        stored[len(stored) // 2 :] -= len(stored)
        lowest = -(2 ** (bits - 1))
    if is_raw(dataset) and text_of(dataset, "PixelIntensityRelationship") == "LIN":
        rays = stored - lowest
        rays = 2**bits - 1 - rays if dataset.get("PixelIntensityRelationshipSign") == -1 else rays
        brightness, display = 1 - np.log2(rays.clip(0) + 1) / bits, "logarithm of raw values"
    else:
        in_range = (stored >= lowest) & (stored < lowest + 2**bits)
        brightness, display = _voi(_modality_values(stored, dataset), in_range, dataset)
        if dataset.PhotometricInterpretation == "MONOCHROME1":
            brightness, display = 1 - brightness, f"{display}, inverted"
    brightness[_is_padding(stored, dataset)] = 0
    return brightness, display


def display_pixels(dataset: Dataset, path: Path, bits: int | None = None) -> tuple[np.ndarray, str]:
    """Return `Mammogram.pixels`, through the first VOI LUT, else the first window, else the full range.

    The words that come with it say which that was.
    """
    with damage_reported(path):
        if "Rows" in dataset:
            check_size(dataset.Rows * dataset.Columns, int(dataset.get("NumberOfFrames") or 1), path)
        if "PixelData" not in dataset:
            raise InputError("it holds no image, or is cut off", path)
        grey = (
            dataset.PhotometricInterpretation.startswith("MONOCHROME")
            and dataset.get("SamplesPerPixel", 1) == 1
        )
        if not (grey and dataset.BitsStored <= dataset.BitsAllocated <= 16):
            raise InputError("not a grey image of at most 16 bits", path)
        stored, table_bits = stored_values(dataset)
        brightness, display = _brightness(dataset, max(table_bits, bits or 0), bits or dataset.BitsStored)
        if bits and display.startswith(f"{bits}-bit range") and not dataset.get("PixelRepresentation"):
            check_bits(int((stored.astype(np.uint16) & (2**table_bits - 1)).max()), bits, path)
        return apply_brightness(stored, brightness), display
