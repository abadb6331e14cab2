"""From stored values to brightness: modality transform, one VOI transform, then inversion.

The steps run on a table of all possible stored values, so the image itself is touched once.
"""

from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_modality_lut

from mammo_io.dicom.codecs import stored_values
from mammo_io.dicom.files import damage_reported, text_of, values_of
from mammo_io.dicom.kinds import is_raw
from mammo_io.errors import InputError
from mammo_io.mammogram import apply_brightness, check_bits, check_size


def _through_lut(values: np.ndarray, item: Dataset, little_endian: bool) -> np.ndarray:
    entries, first, bits = item.LUTDescriptor
    entries, data = entries % 65536 or 65536, item.LUTData  # The count is unsigned, even in signed data.
    if isinstance(data, bytes):
        data = np.frombuffer(data, "u1" if len(data) < 2 * entries else "<u2" if little_endian else ">u2")
    return np.ravel(data)[np.clip(values - first, 0, entries - 1).astype(int)] / (2**bits - 1)


def _through_window(values: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    if function == "SIGMOID":
        return (1 + np.tanh(2 * (values - centre) / width)) / 2
    if function == "LINEAR_EXACT":
        return (values - centre) / width + 0.5
    if width <= 1:
        return (values > centre - 0.5).astype(float)
    return (values - (centre - 0.5)) / (width - 1) + 0.5


def _modality_values(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    stated = dataset.get("ModalityLUTSequence") or all(
        values_of(dataset, f"Rescale{part}") for part in ("Slope", "Intercept")
    )
    return apply_modality_lut(stored, dataset) if stated else stored


def _voi(values: np.ndarray, in_range: np.ndarray, dataset: Dataset) -> tuple[np.ndarray, str]:
    if luts := [item for item in dataset.get("VOILUTSequence") or () if item.get("LUTData") is not None]:
        return _through_lut(values, luts[0], dataset.file_meta.TransferSyntaxUID.is_little_endian), "VOI LUT"
    centres, widths = values_of(dataset, "WindowCenter"), values_of(dataset, "WindowWidth")
    function = text_of(dataset, "VOILUTFunction").upper() or "LINEAR"
    for centre, width in zip(centres, widths, strict=False):
        if float(width) > 0:
            return _through_window(values, float(centre), float(width), function), f"{function} window"
    possible = values[in_range]
    return (values - possible.min()) / np.ptp(possible), f"{len(possible).bit_length() - 1}-bit range"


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
    if padding := values_of(dataset, "PixelPaddingValue"):
        limits = padding + values_of(dataset, "PixelPaddingRangeLimit")
        brightness[(stored >= min(limits)) & (stored <= max(limits))] = 0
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
