"""Each image of a cohort on the canvas, beside earlier images of its side and view."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
import pandas as pd

from mammo_io.cohort import EXAM_KEY, Cohort, read_row
from mammo_io.cohort.priors import with_priors
from mammo_io.image.canvas import Breast, Canvas, Length, shared_pixel
from mammo_io.storage.cache import ImageKey, Key, Producer, mapped
from mammo_io.tables.records import Record

MAX_PRIORS = 4
_CANVASES = Producer("canvas", 1)
_SLOTS = ["slot", "prior_slot"]


def _paintings(file: str, slots: np.ndarray, field: str) -> np.ndarray:
    """``slots`` is ``(..., 2)``: an image and its prior. Each is wanted at the scale of that image's exam."""
    stored = mapped(file)
    fitting = (stored["slot"] == slots[..., None]) & (stored["since"] <= slots[..., :1, None])
    return stored[field][np.where(fitting, np.arange(len(stored)), -1).max(-1)]


def canvases_of(rows: Sequence[Record]) -> np.ndarray:
    """Return ``(N, 2, H, W)`` uint16 for one woman's rows of `CanvasPairs.table`, in any process."""
    return _paintings(rows[0].canvases, np.array([(row.slot, row.prior_slot) for row in rows]), "canvas")


@dataclass(frozen=True, eq=False)
class CanvasPairs:
    """``table`` is ``Cohort.images`` in order, `with_priors`, plus ``prior_path``.

    ``canvases``, ``slot`` and ``prior_slot`` say where both images are in the cache. ``identity`` is text
    that changes with the canvases.
    """

    table: pd.DataFrame
    canvas: Canvas
    identity: str
    _files: np.ndarray
    _slots: np.ndarray

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: int | np.ndarray) -> np.ndarray:
        """Return the current and the prior canvas, ``(..., 2, H, W)`` uint16, for rows of one woman."""
        return _paintings(self._files[np.ravel(rows)[0]], self._slots[rows], "canvas")

    def places(self, row: int) -> np.ndarray:
        """Return both images' `Geometry.scale_and_shift`, ``(2, 2, 2)``."""
        return _paintings(self._files[row], self._slots[row], "place")


def _paint_woman(canvas: Canvas, rows: list[Record]) -> np.ndarray:
    """Decode each image once, and paint it again only if a later exam needs another scale.

    An exam's scale fits it and all earlier ones; later exams play no part.
    """
    paintings, needs = [], list[Length]()
    breasts: dict[int, Breast] = {}
    scales: dict[int, float | None] = {}
    for _, group in groupby(rows, lambda row: row.exam_id):
        exam = list(group)
        new = {row.slot: Breast.of(read_row(row), canvas) for row in exam if row.lag == 1}
        breasts |= new
        needs += [breast.finest_pixel(canvas) for breast in new.values()]
        pixel = shared_pixel(needs)
        for slot in sorted({*new, *(row.prior_slot for row in exam)}):
            if slot not in scales or scales[slot] != pixel:
                (pixels, place), scales[slot] = breasts[slot].place(canvas, pixel), pixel
                paintings.append((slot, exam[0].slot, place.scale_and_shift(), pixels))
        breasts = {s: breasts[s] for s in breasts.keys() & {r.prior_slot for r in rows if r.slot > max(new)}}
    fields = [("slot", int), ("since", int), ("place", float, (2, 2)), ("canvas", np.uint16, canvas.shape)]
    return np.array(paintings, fields)


def _key(canvas: Canvas, rows: list[Record]) -> Key:
    images = [(row.exam_id, str(row.exam_date), ImageKey.of(row)) for row in rows if row.lag == 1]
    return [canvas.model_dump(), images]


def canvas_pairs(cohort: Cohort, canvas: Canvas, priors: int = 1) -> CanvasPairs:
    """Paint, or find in the cache, a pair for every image and each of its latest ``priors``."""
    order = ["patient_id", "exam_date", "exam_id", "laterality", "view"]
    images = cohort.images_of_women.sort_values(order, ignore_index=True)
    slot = images.groupby("patient_id").cumcount()
    table = with_priors(images.assign(slot=slot), MAX_PRIORS).reset_index(drop=True)
    table = table.assign(
        prior_slot=slot.to_numpy()[table.prior], prior_path=images.path.to_numpy()[table.prior]
    ).drop(columns="prior")
    key, paint = partial(_key, canvas), partial(_paint_woman, canvas)
    # All priors are painted, so that models with any number of them share the cache.
    stored = cohort.store(_CANVASES).rows(table, key, paint, "Painting canvases")
    table = table.assign(canvases=stored.files)[table.lag <= max(priors, 1)]
    table = table.merge(cohort.images[EXAM_KEY].drop_duplicates())
    return CanvasPairs(table, canvas, stored.identity, table.canvases.to_numpy(), table[_SLOTS].to_numpy())
