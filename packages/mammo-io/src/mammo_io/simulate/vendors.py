"""The simulated machines, and the DICOM files that they write."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset, uid

from mammo_io.image.dicom import SIMULATOR

FRAME_MM = 240.0  # The height of the frame in which a breast lies at rest.
B_AT_FIRST_EXAM = 0.4  # The chance of the second vendor.
CHANGE_BETWEEN_EXAMS = 0.2


@dataclass(frozen=True)
class Vendor:
    """A machine.

    Attributes:
        field_of_view: The detector's height over `FRAME_MM`.
        sharpening: The weight with which fine detail is added once more.
        gamma: The power to which the brightness is raised.
        inverted: Whether it writes MONOCHROME1 with a sigmoid window, or else MONOCHROME2 with a linear one.
    """

    name: str
    field_of_view: float
    sharpening: float
    gamma: float
    bits: int
    inverted: bool

    def _stored(self, brightness: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """Return the stored values, and the tags that display them as ``brightness``.

        ``brightness`` is ``(H, W)``, from 0 to 1. The values are whole numbers of ``bits`` bits, as floats.
        """
        levels = 2**self.bits
        centre = levels // 2
        if not self.inverted:
            return np.rint(brightness * (levels - 1)), {"WindowCenter": centre, "WindowWidth": levels}
        width = levels // 8
        darkness = (1 - brightness).clip(1e-6, 1 - 1e-6)
        stored = np.rint(centre + width / 4 * np.log(darkness / (1 - darkness)))
        return stored, {"WindowCenter": centre, "WindowWidth": width, "VOILUTFunction": "SIGMOID"}

    def write_dicom(self, path: Path, brightness: np.ndarray, **tags: Any) -> None:
        """Write an ``(H, W)`` image of values from 0 to 1, with further tags by their DICOM keywords.

        The file's folder is made if need be.
        """
        stored, window = self._stored(brightness)
        spacing_mm = round(FRAME_MM * self.field_of_view / len(stored), 6)
        dataset = Dataset()
        dataset.SOPClassUID = uid.DigitalMammographyXRayImageStorageForPresentation
        dataset.Modality = "MG"
        dataset.Manufacturer = self.name
        dataset.ImagerPixelSpacing = [spacing_mm, spacing_mm]
        for keyword, value in (tags | window).items():
            setattr(dataset, keyword, value)
        photometric = "MONOCHROME1" if self.inverted else "MONOCHROME2"
        dataset.set_pixel_data(stored.astype(np.uint16), photometric, self.bits, generate_instance_uid=False)

        content = BytesIO()
        dataset.save_as(content, enforce_file_format=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.getbuffer())


VENDORS = (
    Vendor(SIMULATOR, field_of_view=1.0, sharpening=0.0, gamma=1.0, bits=12, inverted=False),
    Vendor(f"{SIMULATOR} B", field_of_view=1.1, sharpening=0.4, gamma=1.1, bits=14, inverted=True),
)


def draw_vendors(rng: np.random.Generator, exam_count: int) -> list[Vendor]:
    """Return the machine of each of a woman's exams, in order. She tends to stay with one.

    ``exam_count`` must be at least 1.
    """
    chance_of_change = np.full(exam_count, CHANGE_BETWEEN_EXAMS)
    chance_of_change[0] = B_AT_FIRST_EXAM
    changes_so_far = np.cumsum(rng.random(exam_count) < chance_of_change)
    return [VENDORS[changes % len(VENDORS)] for changes in changes_so_far]
