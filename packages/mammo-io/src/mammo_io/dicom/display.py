"""From stored values to brightness: modality transform, one VOI transform, then inversion.

The steps run on a table of all 65,536 stored values, so the image itself is touched once.
"""

from pathlib import Path

import numpy as np
from pydicom import Dataset
from pydicom.pixels import apply_modality_lut

from mammo_io.dicom.codecs import stored_values
from mammo_io.dicom.files import damage_reported
from mammo_io.dicom.tags import values_of
from mammo_io.errors import InputError
from mammo_io.mammogram import MAX_PIXELS, WHITE, apply_brightness


def _through_lut(values: np.ndarray, item: Dataset, little_endian: bool) -> np.ndarray:
    entries, first, bits = item.LUTDescriptor
    data = item.LUTData
    table = (
        np.frombuffer(data, "<u2" if little_endian else ">u2") if isinstance(data, bytes) else np.array(data)
    )
    return table[np.clip(values - first, 0, (entries or 65536) - 1).astype(int)] / (2**bits - 1)


def _through_window(values: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    if function == "SIGMOID":
        return (1 + np.tanh(2 * (values - centre) / width)) / 2
    if function == "LINEAR_EXACT":
        return (values - centre) / width + 0.5
    if width <= 1:
        return (values > centre - 0.5).astype(float)
    return (values - (centre - 0.5)) / (width - 1) + 0.5


def _brightness(dataset: Dataset, bits: int) -> np.ndarray:
    signed = bool(dataset.get("PixelRepresentation"))
    stored = np.arange(WHITE + 1).astype(np.int16 if signed else np.uint16).astype(np.int64)
    values = apply_modality_lut(stored, dataset)
    centres, widths = values_of(dataset, "WindowCenter"), values_of(dataset, "WindowWidth")
    if luts := dataset.get("VOILUTSequence"):
        brightness = _through_lut(values, luts[0], dataset.file_meta.TransferSyntaxUID.is_little_endian)
    elif centres and widths and float(widths[0]) > 0:
        function = dataset.get("VOILUTFunction", "")
        brightness = _through_window(values, float(centres[0]), float(widths[0]), function)
    else:
        lowest = -(2 ** (bits - 1)) if signed else 0
        possible = values[(stored >= lowest) & (stored < lowest + 2**bits)]
        brightness = (values - possible.min()) / np.ptp(possible)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        brightness = 1 - brightness
    if padding := values_of(dataset, "PixelPaddingValue"):
        limits = padding + values_of(dataset, "PixelPaddingRangeLimit")
        brightness[(stored >= min(limits)) & (stored <= max(limits))] = 0
    return brightness


def display_pixels(dataset: Dataset, path: Path, bits: int | None = None) -> np.ndarray:
    """Return `Mammogram.pixels`, through the first VOI LUT, else the first window, else the full range."""
    with damage_reported(path):
        if "PixelData" not in dataset:
            raise InputError("it holds no image, or is cut off", path)
        if int(dataset.get("NumberOfFrames") or 1) > 1:
            raise InputError("it holds several frames, as tomosynthesis does; one is needed", path)
        if not dataset.PhotometricInterpretation.startswith("MONOCHROME") or dataset.BitsAllocated > 16:
            raise InputError("not a grey image of at most 16 bits", path)
        if dataset.Rows * dataset.Columns > MAX_PIXELS:
            raise InputError(f"it claims more than {MAX_PIXELS // 10**6} megapixels", path)
        return apply_brightness(stored_values(dataset), _brightness(dataset, bits or dataset.BitsStored))
