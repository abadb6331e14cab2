"""Priors warped onto their current images by a frozen MammoRegNet, once."""

from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch

from mammo_io import Canvas
from mammo_io.cache import cached
from mammo_io.cohort import Cohort
from mammo_io.mammogram import WHITE
from mammo_io.pairs import CanvasPairs, canvas_pairs
from mammo_io.parallel import with_progress
from mammo_kernels.spatial import warp
from mammo_register import RegNetModel
from mammo_register.tensors import brightness, weights_of

_BATCH = 8


def _aligned_priors(file: Path, has_prior: np.ndarray, regnet: RegNetModel) -> np.ndarray:
    stack = np.load(file)
    aligned, slots = stack[:, 1:].copy(), np.flatnonzero(has_prior)
    for start in range(0, len(slots), _BATCH):
        batch = slots[start : start + _BATCH]
        pairs = brightness(stack[batch])
        aligned[batch] = torch.round(warp(pairs[:, 1:], regnet.fields(pairs).final) * WHITE).numpy()
    return aligned


def aligned_pairs(cohort: Cohort, canvas: Canvas, regnet: RegNetModel) -> tuple[CanvasPairs, CanvasPairs]:
    """Return the cohort's pairs and, row for row, their aligned priors as stacks of one canvas."""
    pairs = canvas_pairs(cohort, canvas)
    digest = sha256(repr(regnet.card.settings.canvas).encode())
    for array in weights_of(regnet.network).values():
        digest.update(array.tobytes())
    women, files = pairs.table.groupby("file").gap_years, {}
    for file, gaps in with_progress(women, len(women), "Aligning priors"):
        compute = partial(_aligned_priors, file, gaps.to_numpy() > 0, regnet)
        files[file] = cached(cohort.cache / "aligned", f"{digest.hexdigest()} {file.name}", compute)
    return pairs, CanvasPairs(pairs.table.assign(file=pairs.table.file.map(files)))
