"""Alignment with no weights: a thin plate, pulled by matching texture and by the skin line."""

import numpy as np
import torch
from torch import Tensor

from mammo_io import Canvas
from mammo_register.fields import Fields
from mammo_register.matching.search import Search


def _nearest_affine(field: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """Return the `Fields.change` that fits the field best inside the breast."""
    size, step = np.array(breast.shape), max(1, len(breast) // 64)
    places = step * np.argwhere(breast[::step, ::step])
    design = np.column_stack([(2 * places + 1) / size - 1, np.ones(len(places))])
    return np.linalg.lstsq(design, 2 * field[:, *places.T].T / size)[0].T.astype(np.float32)


class Matcher:
    """The `Aligner` that needs no training. It runs on the CPU."""

    canvas = Canvas(rows=1024, columns=512, crop=True)
    simulated = False
    identity = "matcher"

    def fields(self, pairs: Tensor) -> Fields:
        canvases = pairs.numpy(force=True)
        finals = [Search(*pair).displacement() for pair in canvases]
        changes = list(map(_nearest_affine, finals, canvases[:, 0] > 0))
        return Fields(*(torch.from_numpy(np.stack(arrays)).to(pairs.device) for arrays in (changes, finals)))
