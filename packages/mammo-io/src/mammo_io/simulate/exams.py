"""Writing one woman's images, and the true displacements between them."""

from collections.abc import Sequence
from datetime import date
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from pydicom import uid

from mammo_io.image.geometry import Geometry
from mammo_io.simulate.anatomy import Build, Projection, draw_projection
from mammo_io.simulate.histories import SIDES, Woman
from mammo_io.simulate.imaging import Positioning, expose
from mammo_io.simulate.settings import MIN_SIDE
from mammo_io.simulate.vendors import Vendor, draw_vendors

VIEWS = ("CC", "MLO")
MISSING_SHARE = 0.04
DRAWN_SIDE = 1024  # A larger image is drawn at this size, since only its noise has finer detail.
LATTICE = (25, 19)  # The points at which a true field is stored, from the first pixel to the last.


class ImageTruth(NamedTuple):
    """A row of ``truth/images.csv``. The patch's place is in the file's pixels, if this breast has it.

    ``patch_x`` is its column and ``patch_y`` its row. ``path`` is relative to ``dicom/``.
    """

    path: str
    patient_id: str
    exam_id: str
    patch_x: float | None
    patch_y: float | None
    patch_brightness: float


class _Exam(NamedTuple):
    day: date
    patch_brightness: float
    vendor: Vendor


def _uid(*parts: object) -> str:
    """Return a DICOM identifier that depends only on the parts."""
    return uid.generate_uid(entropy_srcs=[repr(parts)])


def study_uid(patient_id: str, day: date) -> str:
    """Return an exam's StudyInstanceUID, which is also its ``exam_id``. It is the same in every run."""
    return _uid(patient_id, day)


def _tags(patient_id: str, day: date, side: str, view: str) -> dict[str, str]:
    """Return the DICOM tags that tell one image from another, by keyword."""
    return {
        "PatientID": patient_id,
        "StudyDate": f"{day:%Y%m%d}",
        "StudyInstanceUID": study_uid(patient_id, day),
        "SeriesInstanceUID": _uid(patient_id, day, "series"),
        "SOPInstanceUID": _uid(patient_id, day, side, view),
        "ImageLaterality": side,
        "ViewPosition": view,
    }


def _drawn_shape(shape: tuple[int, int]) -> tuple[int, int]:
    """Return the rows and columns with which an image of ``shape`` is drawn."""
    zoom = min(1, DRAWN_SIDE / max(shape))
    rows, columns = np.rint(np.multiply(shape, zoom)).clip(MIN_SIDE).astype(int).tolist()
    return rows, columns


def _drawing_in_file(shape: tuple[int, int], *, mirrored: bool) -> Geometry:
    """Return the geometry whose source is the drawn image, and whose canvas is a file of ``shape``.

    ``shape`` is rows and columns. If ``mirrored``, the file's columns run the other way.
    """
    drawn_shape = np.array(_drawn_shape(shape))
    scale = shape / drawn_shape
    if mirrored:
        scale[1] = -scale[1]
    shift = (np.subtract(shape, 1) - scale * (drawn_shape - 1)) / 2
    return Geometry(scale, shift)


def _true_field(
    current: Positioning, prior: Positioning, in_file: Geometry, shape: tuple[int, int]
) -> np.ndarray:
    """Return the ``(2, *LATTICE)`` displacement from the current file to the prior file, in pixels.

    It is (row, column). Added to a point of the current file, it gives that tissue's place in the prior.

    Args:
        current: How the breast lies in the current drawn image.
        prior: How it lies in the prior one.
        in_file: From `_drawing_in_file`. It holds for both files.
        shape: Each file's rows and columns.
    """
    rows = np.linspace(0, shape[0] - 1, LATTICE[0])
    columns = np.linspace(0, shape[1] - 1, LATTICE[1])
    lattice = np.dstack(np.meshgrid(rows, columns, indexing="ij"))
    at_rest = current.at_rest(in_file.to_source(lattice))
    in_prior = in_file.to_canvas(prior.in_image(at_rest))
    field = (in_prior - lattice).astype(np.float32)
    return np.ascontiguousarray(field.transpose(2, 0, 1))


def _density_on(side: str, woman: Woman) -> float:
    """Return one breast's density, on the scale of ``woman.density``. It is higher on ``woman.side``."""
    half_difference = 0.5 * np.exp(0.7 * woman.asymmetry)
    return woman.density + half_difference if side == woman.side else woman.density - half_difference


class _ImageWriter:
    """Writes one woman's DICOMs into ``folder``, and collects what is true of them.

    ``shape`` is each file's rows and columns. ``patch_side`` is the breast with the patch, ``"L"`` or
    ``"R"``.

    Attributes:
        images: A row for each file so far.
        fields: The `_true_field` of each file that has a prior, by the file's stem.
    """

    def __init__(self, folder: Path, patient_id: str, shape: tuple[int, int], patch_side: str) -> None:
        self._folder = folder
        self._patient_id = patient_id
        self._shape = shape
        self._patch_side = patch_side
        self.images: list[ImageTruth] = []
        self.fields: dict[str, np.ndarray] = {}

    def write_view(
        self, rng: np.random.Generator, projection: Projection, side: str, view: str, exams: Sequence[_Exam]
    ) -> None:
        """Write one view of one breast at each exam, and add to ``images`` and ``fields``.

        Args:
            rng: Draws each positioning and exposure, and the few images that go missing.
            projection: That breast in that view, of the size that `_drawn_shape` gives.
            side: ``"L"`` or ``"R"``.
            view: One of `VIEWS`.
            exams: Earliest first. An image's prior is the last one that was written before it.
        """
        has_patch = side == self._patch_side
        mirrored = side == "R"  # Right breasts are stored facing the other way.
        in_file = _drawing_in_file(self._shape, mirrored=mirrored)
        prior = None
        for exam in exams:
            if rng.random() < MISSING_SHARE:
                continue
            positioning = Positioning.draw(rng, len(projection.tissue), exam.vendor)
            patch_brightness = exam.patch_brightness if has_patch else 0.0
            brightness = expose(rng, projection, patch_brightness, positioning, exam.vendor, self._shape)
            if mirrored:
                brightness = np.fliplr(brightness)

            stem = f"{exam.day:%Y%m%d}-{side}-{view}"
            path = f"{self._patient_id}/{stem}.dcm"
            tags = _tags(self._patient_id, exam.day, side, view)
            exam.vendor.write_dicom(self._folder / path, brightness, **tags)

            patch_x = patch_y = None
            if has_patch:
                patch_y, patch_x = in_file.to_canvas(positioning.in_image(projection.patch.centre))
            exam_id = study_uid(self._patient_id, exam.day)
            self.images.append(
                ImageTruth(path, self._patient_id, exam_id, patch_x, patch_y, patch_brightness)
            )
            if prior is not None:
                self.fields[stem] = _true_field(positioning, prior, in_file, self._shape)
            prior = positioning


def write_exams(
    rng: np.random.Generator,
    out: Path,
    patient_id: str,
    woman: Woman,
    dates: Sequence[date],
    shape: tuple[int, int],
) -> list[ImageTruth]:
    """Write her images to ``out/dicom`` and their true fields to ``out/truth/fields``, which must exist.

    Args:
        dates: One for each of ``woman.exam_times``.
        shape: The rows and columns of each image.

    Returns:
        A row for each file, by side, then view, then date. A few images are left out at random.
    """
    build = Build.draw(rng)
    vendors = draw_vendors(rng, len(dates))
    exams = [_Exam(*exam) for exam in zip(dates, woman.patch_brightness, vendors, strict=True)]
    writer = _ImageWriter(out / "dicom", patient_id, shape, patch_side=woman.side)
    for side, view in product(SIDES, VIEWS):
        projection = draw_projection(rng, _drawn_shape(shape), view, build, _density_on(side, woman))
        writer.write_view(rng, projection, side, view, exams)
    (out / f"truth/fields/{patient_id}.safetensors").write_bytes(safetensors.numpy.save(writer.fields))
    return writer.images
