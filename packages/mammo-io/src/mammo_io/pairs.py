"""Each image of a cohort on the canvas, beside the latest earlier image of its side and view."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from mammo_io.cache import Rows, cached_rows, image_stamp
from mammo_io.canvas import Breast, Canvas, Length, shared_pixel
from mammo_io.cohort import Cohort, read_row
from mammo_io.cohort.priors import with_priors


@dataclass(frozen=True, eq=False)
class CanvasPairs:
    """``table`` is ``Cohort.images`` in order, plus ``gap_years``, ``prior`` (its row) and ``prior_path``.

    An image with no prior is paired with itself, at a gap of 0.
    """

    table: pd.DataFrame
    canvas: Canvas
    stored: Rows

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: int | np.ndarray) -> np.ndarray:
        """Return the current and the prior canvas, ``(..., 2, H, W)`` uint16, for rows of one woman."""
        return self.stored[rows]["canvases"]

    def places(self, row: int) -> np.ndarray:
        """Return both images' `Geometry.scale_and_shift`, ``(2, 2, 2)``."""
        return self.stored.field(row, "places")


def _paint_woman(images: pd.DataFrame, canvas: Canvas) -> np.ndarray:
    """Decode each image once. An exam's scale fits it and all earlier ones; later exams play no part."""
    pairs: list[tuple[list[np.ndarray], list[Any]]] = []
    breasts: dict[int, Breast] = {}
    needs: list[Length] = []
    for _, group in groupby(images.itertuples(), lambda row: row.exam_id):
        exam = list(group)
        breasts |= {row.Index: Breast.of(read_row(row), canvas) for row in exam}
        needs += [breasts[row.Index].finest_pixel(canvas) for row in exam]
        pixel = shared_pixel(needs)
        needed = {i for row in exam for i in (row.Index, row.prior)}
        painted = {i: breasts[i].place(canvas, pixel) for i in needed}
        for both in ((painted[row.Index], painted[row.prior]) for row in exam):
            pairs.append(([pixels for pixels, _ in both], [place.scale_and_shift() for _, place in both]))
        breasts = {i: breasts[i] for i in breasts.keys() & set(images.prior.iloc[len(pairs) :])}
    return np.array(pairs, [("canvases", np.uint16, (2, *canvas.shape)), ("places", float, (2, 2, 2))])


def canvas_pairs(cohort: Cohort, canvas: Canvas) -> CanvasPairs:
    """Paint, or find in the cache, a pair for every image."""
    order = ["patient_id", "exam_date", "exam_id", "laterality", "view"]
    table = with_priors(cohort.images.sort_values(order, ignore_index=True))
    stored = cached_rows(
        cohort.cache / "canvas",
        table,
        lambda images: f"{canvas!r} {image_stamp(images)}",
        lambda images: _paint_woman(images, canvas),
        "Painting canvases",
    )
    return CanvasPairs(table.assign(prior_path=table.path.to_numpy()[table.prior]), canvas, stored)
