"""Every image of a cohort aligned with its prior, once."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from mammo_io import Canvas, InputError
from mammo_io.cohort import Cohort, mean_by_woman
from mammo_io.cohort.pairs import CanvasPairs, canvas_pairs, canvases_of
from mammo_io.storage.cache import Key, Producer, Rows, mapped
from mammo_io.tables.records import Record
from mammo_kernels.spatial import resize_displacement, warp
from mammo_register.fields import Aligner, Fields
from mammo_register.matching import Matcher
from mammo_register.networks.tensors import brightness
from mammo_register.quality import MEASURES, doubts, measure
from mammo_register.registration import Method, aligner_for
from mammo_register.transform import Transform

# A field is stored on at most this many cells, in 16-bit steps of the canvas's longer side: 128 kB, not 4 MB.
_MOST_CELLS, _STEPS = 256 * 128, 1 << 14
_BATCH_PIXELS = 1 << 21
_FIELDS = Producer("fields", 1)
_QUALITY = Producer("quality", 1)
_PAIR_COLUMNS = ["patient_id", "lag", "gap_years", "canvases", "slot", "prior_slot"]


def _aligned(canvas: Canvas, aligner: Aligner, rows: list[Record]) -> np.ndarray:
    """An image with no prior keeps the identity."""
    height, width = canvas.shape
    shrink = max(1, height * width / _MOST_CELLS) ** 0.5
    shape = round(height / shrink), round(width / shrink)
    stored = np.zeros(len(rows), [("change", np.float32, (2, 3)), ("steps", np.int16, (2, *shape))])
    slots = [slot for slot, row in enumerate(rows) if row.gap_years > 0]
    batch = max(1, _BATCH_PIXELS // (height * width))
    for some in (slots[start : start + batch] for start in range(0, len(slots), batch)):
        fields = aligner.fields(brightness(canvases_of([rows[slot] for slot in some])))
        steps = resize_displacement(fields.final, shape) * (_STEPS / max(shape))
        stored["change"][some], stored["steps"][some] = fields.change, steps.round().clamp(-32767, 32767)
    return stored


def _key(method: str, rows: list[Record]) -> Key:
    return [method, Path(rows[0].canvases).name, [(row.slot, row.prior_slot) for row in rows]]


def _quality_key(rows: list[Record]) -> Key:
    return [Path(rows[0].fields).name]


def _coarse(stored: np.ndarray) -> Tensor:
    return torch.from_numpy(stored["steps"] * np.float32(max(stored["steps"].shape[-2:]) / _STEPS))


@dataclass(frozen=True, eq=False)
class AlignedPairs:
    """A field for each row of ``pairs.table``."""

    pairs: CanvasPairs
    stored: Rows

    @classmethod
    def of(cls, cohort: Cohort, canvas: Canvas, aligner: Aligner, priors: int = 1) -> "AlignedPairs":
        pairs = canvas_pairs(cohort, canvas, priors)
        key, align = partial(_key, aligner.identity), partial(_aligned, canvas, aligner)
        rows, by = pairs.table[_PAIR_COLUMNS], ("patient_id", "lag")
        # Every other process would take its own share of the GPU's memory.
        local = not isinstance(aligner, Matcher) and torch.cuda.is_available()
        stored = cohort.store(_FIELDS).rows(rows, key, align, "Aligning priors", by, local)
        return cls(pairs, stored)

    def coarse_field(self, rows: int | np.ndarray) -> Tensor:
        """Return ``(..., 2, h, w)`` fields of one woman as stored, in the pixels of their own grid."""
        return _coarse(self.stored[rows])

    def warped(self, rows: np.ndarray) -> Tensor:
        """Return ``(N, H, W)`` in 0..1: the priors of one woman's rows, each on its current canvas."""
        fields = resize_displacement(self.coarse_field(rows), self.pairs.canvas.shape)
        return warp(brightness(self.pairs[rows][:, 1:]), fields)[:, 0]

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


def _measured(rows: list[Record]) -> np.ndarray:
    figures, stored = np.full((len(rows), len(MEASURES)), np.nan), mapped(rows[0].fields)
    for slot, row in enumerate(rows):
        if row.gap_years > 0:
            pair, field = brightness(canvases_of([row])), stored[[slot]]
            final = resize_displacement(_coarse(field), (pair.shape[2], pair.shape[3]))
            figures[slot] = list(measure(pair, Fields(torch.tensor(field["change"].copy()), final)).values())
    return figures


def register_cohort(cohort: Cohort, model: Method = None) -> CohortRegistration:
    """Align every image with its prior, as `register` does. The results are kept in the cohort's cache."""
    if not (cohort.images.prior_exam_id != "").any():
        raise InputError("no woman has one side and view on two dates, so there is nothing to align")
    if (sideways := cohort.images.path[cohort.images.sideways == 1]).any():
        raise InputError(
            "it lies on its side, and a transform could not map the file's own points; save it upright "
            "with `mammo convert`, or give it the override drop",
            Path(sideways.iloc[0]),
        )
    aligner = aligner_for(model)
    aligned = AlignedPairs.of(cohort, aligner.canvas, aligner)
    table = aligned.pairs.table
    rows = table[_PAIR_COLUMNS].assign(fields=aligned.stored.files)
    measured = cohort.store(_QUALITY).rows(rows, _quality_key, _measured, "Measuring")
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
