"""Alignment with no weights: a thin plate, pulled by matching texture and by the skin line."""

import numpy as np
import torch
from torch import Tensor

from mammo_io import Canvas
from mammo_register.fields import Fields
from mammo_register.matching.search import Search

_FITTED_ROWS = 64  # About this many rows are plenty to fit six numbers.


def _nearest_affine(displacement: np.ndarray, breast: np.ndarray) -> np.ndarray:
    """Return the ``(2, 3)`` `Fields.affine` that best fits a ``(2, H, W)`` field in an ``(H, W)`` mask.

    The field is in pixels, with channel 0 along rows. An empty mask gives zeros.
    """
    size = np.array(breast.shape)
    step = max(1, len(breast) // _FITTED_ROWS)
    pixels = step * np.argwhere(breast[::step, ::step])
    rows, columns = pixels.T

    # Both are in coordinates from -1 to 1.
    places = (2 * pixels + 1) / size - 1
    shifts = 2 * displacement[:, rows, columns].T / size
    design = np.column_stack([places, np.ones(len(places))])
    coefficients, *_ = np.linalg.lstsq(design, shifts)
    return coefficients.T.astype(np.float32)


class Matcher:
    """The default `Aligner`, which needs no training. It runs on the CPU, and its fields never fold.

    Attributes:
        canvas: The canvas that it works best on.
        simulated: False, as it learned from no images.
        identity: What its fields are cached under.
    """

    canvas = Canvas(rows=1024, columns=512, crop=True)
    simulated = False
    identity = "matcher"

    def fields(self, pairs: Tensor) -> Fields:
        """Return the alignments of pairs of canvases. The affine stage is the nearest to the whole field.

        Args:
            pairs: ``(B, 2, H, W)`` of any size: the current image and then the prior. The chest wall is at
                the left, and the background is zero.
        """
        affines = []
        displacements = []
        for current, prior in pairs.numpy(force=True):
            displacement = Search(current, prior).displacement()
            displacements.append(displacement)
            affines.append(_nearest_affine(displacement, current > 0))
        return Fields(
            affine=torch.from_numpy(np.stack(affines)).to(pairs.device),
            final=torch.from_numpy(np.stack(displacements)).to(pairs.device),
        )
