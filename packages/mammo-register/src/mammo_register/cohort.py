"""Every image of a cohort aligned with its prior, once."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mammo_io import Canvas, InputError
from mammo_io.cache import Rows, cached_rows
from mammo_io.cohort import Cohort, mean_by_woman
from mammo_io.pairs import CanvasPairs, canvas_pairs
from mammo_kernels.spatial import resize_displacement
from mammo_register.fields import Aligner, Fields
from mammo_register.quality import MEASURES, doubts, measure
from mammo_register.registration import Method, aligner_for
from mammo_register.tensors import brightness
from mammo_register.transform import Transform

# A field is stored on at most this many cells, in 16-bit steps of the canvas's longer side: 128 kB, not 4 MB.
_MOST_CELLS, _STEPS = 256 * 128, 1 << 14
_BATCH_PIXELS = 1 << 21


def _aligned(pairs: CanvasPairs, aligner: Aligner, rows: pd.DataFrame) -> np.ndarray:
    """An image with no prior keeps the identity."""
    height, width = pairs.canvas.shape
    shrink = max(1, height * width / _MOST_CELLS) ** 0.5
    shape = round(height / shrink), round(width / shrink)
    stored = np.zeros(len(rows), [("change", np.float32, (2, 3)), ("steps", np.int16, (2, *shape))])
    slots, batch = np.flatnonzero(rows.gap_years > 0), max(1, _BATCH_PIXELS // (height * width))
    for some in (slots[start : start + batch] for start in range(0, len(slots), batch)):
        fields = aligner.fields(brightness(np.stack([pairs[row] for row in rows.index[some]])))
        steps = resize_displacement(fields.final, shape) * (_STEPS / max(shape))
        stored["change"][some], stored["steps"][some] = fields.change, steps.round().clamp(-32767, 32767)
    return stored


@dataclass(frozen=True, eq=False)
class AlignedPairs:
    """A field for each row of ``pairs.table``."""

    pairs: CanvasPairs
    stored: Rows

    @classmethod
    def of(cls, cohort: Cohort, canvas: Canvas, aligner: Aligner) -> "AlignedPairs":
        pairs = canvas_pairs(cohort, canvas)
        folder, align = cohort.cache / "fields", partial(_aligned, pairs, aligner)
        return cls(
            pairs,
            cached_rows(folder, pairs.table, pairs.stored.key(aligner.identity), align, "Aligning priors"),
        )

    def coarse_field(self, rows: int | np.ndarray) -> Tensor:
        """Return ``(..., 2, h, w)`` fields of one woman as stored, in the pixels of their own grid."""
        steps = self.stored[rows]["steps"]
        return torch.from_numpy(steps * np.float32(max(steps.shape[-2:]) / _STEPS))

    def fields(self, row: int) -> Fields:
        final = resize_displacement(self.coarse_field(row)[None], self.pairs.canvas.shape)
        return Fields(torch.from_numpy(self.stored.field(row, "change"))[None], final)

    def transform(self, row: int) -> Transform:
        field = self.coarse_field(row).numpy()
        zoom = np.divide(field.shape[1:], self.pairs.canvas.shape)
        places = (
            np.array([scale * zoom, (shift + 0.5) * zoom - 0.5]) for scale, shift in self.pairs.places(row)
        )
        return Transform(field, *places)


@dataclass(frozen=True, eq=False)
class CohortRegistration:
    """``table`` has a row for each image with a prior: what it is, its quality, and any doubts."""

    table: pd.DataFrame
    aligned: AlignedPairs
    simulated: bool

    def transform(self, label: int) -> Transform:
        """Return the transform of the row of ``table`` with this index label."""
        return self.aligned.transform(label)

    def summary(self) -> pd.DataFrame:
        """Return each measure's mean, with a 95% interval from resampling women."""
        rows = self.table[["patient_id", *MEASURES]].assign(
            doubtful_percent=100.0 * (self.table.doubts != "")
        )
        return mean_by_woman(rows).rename_axis("measure").reset_index()


def _measured(aligned: AlignedPairs, rows: pd.DataFrame) -> np.ndarray:
    figures = np.full((len(rows), len(MEASURES)), np.nan)
    for slot in np.flatnonzero(rows.gap_years > 0):
        row = rows.index[slot]
        figures[slot] = list(measure(brightness(aligned.pairs[row])[None], aligned.fields(row)).values())
    return figures


def register_cohort(cohort: Cohort, model: Method = None) -> CohortRegistration:
    """Align every image with its prior, as `register` does. The results are kept in the cohort's cache."""
    if not (cohort.images.prior_exam_id != "").any():
        raise InputError("no woman has one side and view on two dates, so there is nothing to align")
    aligner = aligner_for(model)
    aligned = AlignedPairs.of(cohort, aligner.canvas, aligner)
    table, folder = aligned.pairs.table, cohort.cache / "quality"
    measured = cached_rows(folder, table, aligned.stored.key(""), partial(_measured, aligned), "Measuring")
    named = [
        "patient_id",
        "exam_id",
        "prior_exam_id",
        "laterality",
        "view",
        "split",
        "gap_years",
        "path",
        "prior_path",
    ]
    table = table.loc[table.gap_years > 0, named]
    quality = pd.DataFrame([measured[row] for row in table.index], table.index, list(MEASURES))
    flags = ["; ".join(doubts(row)) for row in quality.to_dict("records")]
    return CohortRegistration(
        table.join(quality).assign(doubts=flags), aligned, aligner.simulated or cohort.info.simulated
    )
