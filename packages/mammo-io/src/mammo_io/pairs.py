"""Each image of a cohort on the canvas, beside the latest earlier image of its side and view."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io.cache import cached, image_stamp
from mammo_io.canvas import Breast, Canvas, shared_pixel_mm
from mammo_io.cohort import Cohort, read_row
from mammo_io.cohort.priors import with_priors
from mammo_io.parallel import parallel_map


@dataclass(frozen=True, eq=False)
class CanvasPairs:
    """``table`` is ``Cohort.images`` plus ``gap_years``, and each pair's ``file`` and ``slot`` in the cache.

    An image with no prior is paired with itself, at a gap of 0.
    """

    table: pd.DataFrame

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, position: int) -> np.ndarray:
        """Return the current and the prior canvas, ``(2, H, W)`` uint16."""
        stack = np.load(self.table.file.iat[position], mmap_mode="r")
        return np.array(stack[self.table.slot.iat[position]])


def _paint_woman(images: pd.DataFrame, canvas: Canvas) -> np.ndarray:
    """Decode each image once. An exam's scale fits it and all earlier ones; later exams play no part."""
    pairs: list[list[np.ndarray]] = []
    breasts: dict[int, Breast] = {}
    needs: list[float | None] = []
    for _, group in groupby(images.itertuples(), lambda row: row.exam_id):
        exam = list(group)
        breasts |= {row.Index: Breast.of(read_row(row), canvas) for row in exam}
        needs += [breasts[row.Index].finest_mm(canvas) for row in exam]
        pixel_mm = shared_pixel_mm(needs)
        needed = {i for row in exam for i in (row.Index, row.prior)}
        painted = {i: breasts[i].place(canvas, pixel_mm)[0] for i in needed}
        pairs += [[painted[row.Index], painted[row.prior]] for row in exam]
        breasts = {i: breasts[i] for i in breasts.keys() & set(images.prior.iloc[len(pairs) :])}
    return np.array(pairs)


def canvas_pairs(cohort: Cohort, canvas: Canvas) -> CanvasPairs:
    """Paint, or find in the cache, a pair for every image."""
    order = ["patient_id", "exam_date", "exam_id", "laterality", "view"]
    table = with_priors(cohort.images.sort_values(order, ignore_index=True))
    by_woman = table.groupby("patient_id")

    def paint(images: pd.DataFrame) -> Path:
        key = f"{canvas!r} {image_stamp(images)}"
        return cached(cohort.cache / "canvas", key, lambda: _paint_woman(images, canvas))

    files = np.array(parallel_map(paint, [images for _, images in by_woman], "Painting canvases"))
    return CanvasPairs(
        table.drop(columns="prior").assign(file=files[by_woman.ngroup()], slot=by_woman.cumcount())
    )
