"""The field that aligns each prior of a cohort, computed once and kept in its cache."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from mammo_io import Canvas
from mammo_io.cohort import CanvasPairs, Cohort, StoredPair, canvas_pairs, canvases_of
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, CachedArray, Key, digest
from mammo_kernels.spatial import resize_displacement, warp
from mammo_register.fields import Aligner, Fields
from mammo_register.matching import Matcher
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_register.transform import Transform

# A field is stored on at most this many cells, in 16-bit steps of the canvas's longer side: 128 kB, not 4 MB.
_MOST_CELLS = 256 * 128
_STEPS = 1 << 14
_MOST_STEPS = np.iinfo(np.int16).max
_BATCH_PIXELS = 1 << 21  # Of the canvases that are aligned at a time.


class StoredField(NamedTuple):
    """Where one pair's field is in the cache: it is record ``number`` of ``array``."""

    array: CachedArray
    number: int

    def on_canvas(self, shape: tuple[int, int]) -> Fields:
        """Return the alignment as a batch of one, on a canvas of this shape."""
        record = self.array.open()[[self.number]]
        affine = torch.tensor(record["change"].copy())
        return Fields(affine, resize_displacement(_displacement(record), shape))


def _displacement(records: np.ndarray) -> Tensor:
    """Return the ``(..., 2, h, w)`` fields of stored records, in the pixels of their own grid.

    ``records`` are from `_aligned`. The result is float32, with channel 0 along rows.
    """
    steps = records["steps"]
    pixels_per_step = np.float32(max(steps.shape[-2:]) / _STEPS)
    return torch.from_numpy(steps * pixels_per_step)


def _stored_shape(canvas: Canvas) -> tuple[int, int]:
    """Return the rows and columns of the grid on which this canvas's fields are stored."""
    shrink = max(1, canvas.rows * canvas.columns / _MOST_CELLS) ** 0.5
    return round(canvas.rows / shrink), round(canvas.columns / shrink)


def _aligned(canvas: Canvas, aligner: Aligner, pairs: list[StoredPair]) -> np.ndarray:
    """Return a record for each of one woman's pairs. An image with no prior keeps the identity.

    A record's ``change`` is `Fields.affine`, and its ``steps`` are the whole ``(2, h, w)`` field as int16,
    where `_STEPS` is the grid's longer side.
    """
    shape = _stored_shape(canvas)
    records = np.zeros(len(pairs), [("change", np.float32, (2, 3)), ("steps", np.int16, (2, *shape))])
    with_prior = [number for number, pair in enumerate(pairs) if pair.has_prior]
    batch_size = max(1, _BATCH_PIXELS // (canvas.rows * canvas.columns))
    for start in range(0, len(with_prior), batch_size):
        batch = with_prior[start : start + batch_size]
        canvases = canvases_of([pairs[number] for number in batch])
        fields = aligner.fields(canvas_to_tensor(canvases))
        steps = resize_displacement(fields.final, shape) * (_STEPS / max(shape))
        records["change"][batch] = fields.affine
        records["steps"][batch] = steps.round().clamp(-_MOST_STEPS, _MOST_STEPS)
    return records


def _key(method: str, pairs: list[StoredPair]) -> Key:
    """Return what one woman's fields depend on. ``method`` is an `Aligner.identity`.

    ``pairs`` are hers alone, and at least one.
    """
    return [method, pairs[0].paintings.identity, [(pair.current, pair.prior) for pair in pairs]]


def _producer(canvas: Canvas, aligner: Aligner) -> ArrayProducer[list[StoredPair]]:
    """Return how the cache makes the fields of one woman's pairs."""
    # Every other process would take its own share of the GPU's memory.
    on_gpu = not isinstance(aligner, Matcher) and torch.cuda.is_available()
    work = Work("Aligning priors", processes_from=300, local=on_gpu)
    return ArrayProducer(
        "fields", 1, partial(_key, aligner.identity), partial(_aligned, canvas, aligner), work
    )


@dataclass(frozen=True, eq=False)
class AlignedPairs:
    """A cohort's pairs of canvases, each with the field that aligns its prior.

    Attributes:
        pairs: The canvases, and the table whose rows the methods take.
        stored: Where each row's field is in the cache.
        identity: Text that changes with the canvases and the fields.
    """

    pairs: CanvasPairs
    stored: list[StoredField]
    identity: str

    @classmethod
    def of(
        cls, cohort: Cohort | str | Path, canvas: Canvas, aligner: Aligner, priors: int = 1
    ) -> "AlignedPairs":
        """Align each image's priors, or find their fields in the cohort's cache.

        Args:
            cohort: The exams whose images are the current ones, or their cohort's folder.
            canvas: The size to align at.
            aligner: The method.
            priors: The most for each image.
        """
        cohort = Cohort.of(cohort)
        pairs = canvas_pairs(cohort, canvas, priors)
        # Each lag is cached apart, so that models with any number of priors share the cache.
        groups = list(pairs.table.groupby(["patient_id", "lag"]).indices.values())
        items = [[pairs.stored[row] for row in rows] for rows in groups]
        arrays = cohort.cache.results(_producer(canvas, aligner), items)
        by_row = {
            row: StoredField(array, number)
            for rows, array in zip(groups, arrays, strict=True)
            for number, row in enumerate(rows.tolist())
        }
        stored = [by_row[row] for row in range(len(pairs))]
        return cls(pairs, stored, digest([array.identity for array in arrays]))

    def coarse_fields(self, rows: np.ndarray) -> Tensor:
        """Return ``(N, 2, h, w)`` displacements as stored, in the pixels of their own grid.

        Args:
            rows: N row numbers of ``pairs.table``.
        """
        fields = [self.stored[row] for row in rows]
        opened = {array: array.open() for array in {field.array for field in fields}}
        return _displacement(np.array([opened[field.array][field.number] for field in fields]))

    def warped(self, rows: np.ndarray) -> Tensor:
        """Return ``(N, H, W)`` in 0..1: each row's prior, aligned on the canvas of its current image.

        Args:
            rows: N row numbers of ``pairs.table``, all of one woman.
        """
        fields = resize_displacement(self.coarse_fields(rows), self.pairs.canvas.shape)
        priors = canvas_to_tensor(self.pairs[rows][:, 1:])
        return warp(priors, fields)[:, 0]

    def transform(self, row: int) -> Transform:
        """Return the map from the pixels of a row's current file to those of its prior.

        Args:
            row: A row number of ``pairs.table``.
        """
        field = self.coarse_fields(np.array([row]))[0].numpy()
        zoom = np.divide(field.shape[1:], self.pairs.canvas.shape)
        current, prior = self.pairs.stored[row].geometries()
        return Transform(field, current.on_resized_canvas(zoom), prior.on_resized_canvas(zoom))
