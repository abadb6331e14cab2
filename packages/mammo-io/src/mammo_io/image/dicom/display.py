"""From stored values to brightness: the modality transform, one VOI transform, then inversion.

The modality transform rescales the values. The VOI (values of interest) transform is a window or a lookup
table. The steps run on a table of all possible stored values, so the image itself is touched once.
An argument ``stored`` is that table: 1-D integers, indexed by bit pattern, so any negative values come last.
Arrays that are made from it keep its order.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydicom import Dataset

from mammo_io.errors import InputError
from mammo_io.image.dicom.codecs import stored_values
from mammo_io.image.dicom.elements import decimals_of, text_of, values_of
from mammo_io.image.dicom.files import damage_reported
from mammo_io.image.dicom.kinds import is_raw
from mammo_io.image.dicom.luts import Lut
from mammo_io.image.values import Displayed, apply_brightness, check_bits, check_size


class _Curve(NamedTuple):
    """How all possible stored values are shown.

    Attributes:
        brightness: One for each value, from 0 for black to 1 for white, and not yet clipped to that.
        display: The transform, in words.
        is_full_range: Whether the file has no transform, so that the number of bits sets the contrast.
    """

    brightness: np.ndarray
    display: str
    is_full_range: bool = False


def _is_signed(dataset: Dataset) -> bool:
    return bool(dataset.get("PixelRepresentation"))


def _through_window(values: np.ndarray, centre: float, width: float, function: str) -> np.ndarray:
    """Return the brightness by the standard's formula for a VOILUTFunction. An unknown one is linear.

    Black is 0 and white is 1, and the result is not clipped to that. ``values`` have had the modality
    transform. ``centre`` and ``width`` are in their unit, and ``width`` is positive.
    """
    if function == "SIGMOID":
        return (1 + np.tanh(2 * (values - centre) / width)) / 2
    if function == "LINEAR_EXACT":
        return (values - centre) / width + 0.5
    if width <= 1:
        return (values > centre - 0.5).astype(float)
    return (values - (centre - 0.5)) / (width - 1) + 0.5


def _modality_values(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Return all possible stored values after the file's modality table, or its slope and intercept."""
    lut = Lut.first_in(dataset, "ModalityLUTSequence")
    if lut:
        return lut(stored)
    slopes = decimals_of(dataset, "RescaleSlope")
    intercepts = decimals_of(dataset, "RescaleIntercept")
    slope = slopes[0] if slopes and slopes[0] != 0 else 1  # Some write 0 for none.
    intercept = intercepts[0] if intercepts else 0
    return stored * slope + intercept


def _stated_curve(values: np.ndarray, dataset: Dataset) -> _Curve | None:
    """Return the modality values through the file's first VOI table, else its first usable window.

    Return ``None`` if it has neither.
    """
    lut = Lut.first_in(dataset, "VOILUTSequence")
    if lut:
        return _Curve(lut(values) / lut.white, "VOI LUT")
    centres = decimals_of(dataset, "WindowCenter")
    widths = decimals_of(dataset, "WindowWidth")
    function = text_of(dataset, "VOILUTFunction").upper() or "LINEAR"
    for centre, width in zip(centres, widths, strict=False):
        if width > 0:
            return _Curve(_through_window(values, centre, width, function), f"{function} window")
    return None


def _processed_curve(stored: np.ndarray, lowest: int, bits: int, dataset: Dataset) -> _Curve:
    """Return the curve of an image that is meant for viewing, whose ``bits`` count from ``lowest`` up."""
    values = _modality_values(stored, dataset)
    curve = _stated_curve(values, dataset)
    if curve is None:
        in_range = values[(stored >= lowest) & (stored < lowest + 2**bits)]
        curve = _Curve((values - in_range.min()) / np.ptp(in_range), f"{bits}-bit range", is_full_range=True)
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        return curve._replace(brightness=1 - curve.brightness, display=f"{curve.display}, inverted")
    return curve


def _raw_curve(stored: np.ndarray, lowest: int, bits: int, dataset: Dataset) -> _Curve:
    """Return the curve of values that are linear in the dose, whose ``bits`` count from ``lowest`` up."""
    dose = stored - lowest
    if dataset.get("PixelIntensityRelationshipSign") == -1:
        dose = 2**bits - 1 - dose
    return _Curve(1 - np.log2(dose.clip(0) + 1) / bits, "logarithm of raw values")


def _is_padding(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Return which of the possible stored values the file declares to be no part of the image."""
    padding = values_of(dataset, "PixelPaddingValue")
    if not padding:
        return np.zeros(len(stored), bool)
    # Writers mix up signed and unsigned here, so go by the 16 bits.
    limits = np.array(padding + values_of(dataset, "PixelPaddingRangeLimit"))
    limits = limits.astype(np.int16 if _is_signed(dataset) else np.uint16)
    return (stored >= limits.min()) & (stored <= limits.max())


def _curve_of(dataset: Dataset, table_bits: int, bits: int) -> _Curve:
    """Return the curve for every pattern of ``table_bits`` bits.

    Args:
        bits: How many of them, at most all, span black to white, if the file has no transform.
    """
    stored = np.arange(2**table_bits)
    lowest = 0
    if _is_signed(dataset):
        stored[len(stored) // 2 :] -= len(stored)  # Two's complement.
        lowest = -(2 ** (bits - 1))
    if is_raw(dataset) and text_of(dataset, "PixelIntensityRelationship") == "LIN":
        curve = _raw_curve(stored, lowest, bits, dataset)
    else:
        curve = _processed_curve(stored, lowest, bits, dataset)
    curve.brightness[_is_padding(stored, dataset)] = 0
    return curve


def _check_one_grey_image(dataset: Dataset, path: Path) -> None:
    """Refuse, before anything is decoded, all but one grey frame of a plausible size."""
    if "Rows" in dataset:
        frames = int(dataset.get("NumberOfFrames") or 1)
        check_size(dataset.Rows * dataset.Columns, frames, path)
    if "PixelData" not in dataset:
        raise InputError("it holds no image, or is cut off", path)
    is_monochrome = dataset.PhotometricInterpretation.startswith("MONOCHROME")
    is_grey = is_monochrome and dataset.get("SamplesPerPixel", 1) == 1
    if not (is_grey and dataset.BitsStored <= dataset.BitsAllocated <= 16):
        raise InputError("not a grey image of at most 16 bits", path)


def display_pixels(dataset: Dataset, path: Path, bits: int | None = None) -> Displayed:
    """Decode an image, and show it through its first VOI table, else its first window, else its full range.

    Args:
        path: For messages.
        bits: How many bits that full range has. By default BitsStored.

    Raises:
        InputError: It is damaged, is not one grey frame, or has values beyond that full range.
    """
    with damage_reported(path):
        _check_one_grey_image(dataset, path)
        stored = stored_values(dataset)
        table_bits = max(stored.bits, bits or 0)
        curve = _curve_of(dataset, table_bits, bits or dataset.BitsStored)
        if bits and curve.is_full_range and not _is_signed(dataset):
            values = stored.values.astype(np.uint16) & (2**stored.bits - 1)
            check_bits(int(values.max()), bits, path)
        return Displayed(apply_brightness(stored.values, curve.brightness), curve.display)
