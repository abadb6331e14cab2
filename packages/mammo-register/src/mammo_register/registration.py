"""Aligning one pair of mammograms."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from torch import Tensor

from mammo_io import InputError, Mammogram, fit_on_canvas
from mammo_register.fields import Aligner, Fields
from mammo_register.matching import Matcher
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_register.quality import doubts, measure
from mammo_register.regnet.model import RegNetModel
from mammo_register.transform import Transform

Method = Aligner | str | PathLike[str] | None


@dataclass(frozen=True, eq=False)
class Registration:
    """``canvases`` and ``fields`` are a batch of one. ``simulated`` says what a model was trained on."""

    current: Mammogram
    prior: Mammogram
    transform: Transform
    canvases: Tensor
    fields: Fields
    simulated: bool

    @cached_property
    def warped(self) -> np.ndarray:
        """The prior's pixels on the current file's grid."""
        return self.transform.warp(self.prior.pixels, self.current.pixels.shape)

    @cached_property
    def quality(self) -> dict[str, float]:
        return measure(self.canvases, self.fields)

    @property
    def doubts(self) -> list[str]:
        """Reasons to look at this alignment before trusting it; usually none."""
        return doubts(self.quality)

    def map_points(self, points: np.ndarray, *, inverse: bool = False) -> np.ndarray:
        """Return where ``(N, 2)`` (row, column) points of the current file lie in the prior file, or back."""
        return self.transform.map_points(points, inverse=inverse)


def aligner_for(model: Method) -> Aligner:
    if model is None:
        return Matcher()
    return RegNetModel.load(Path(model)) if isinstance(model, str | PathLike) else model


def register(
    current: Mammogram, prior: Mammogram, model: Method = None, *, allow_mismatch: bool = False
) -> Registration:
    """Align ``prior`` to ``current``. They may differ in size, spacing, vendor and facing.

    Args:
        model: A trained MammoRegNet or its folder. The default needs no training.
        allow_mismatch: Also align images that are known to be of opposite sides or different views.
    """
    for what in () if allow_mismatch else ("laterality", "view"):
        ours, theirs = getattr(current, what), getattr(prior, what)
        if ours and theirs and ours != theirs:
            raise InputError(
                f"its {what} is {theirs} but the current image's is {ours}; if you mean it, pass "
                "--allow-mismatch",
                prior.path,
            )
    for image in (current, prior):
        if image.sideways:
            raise InputError(
                "it lies on its side, and a transform could not map the file's own points; save it upright "
                "with `mammo convert`, and register that",
                image.path,
            )
    aligner = aligner_for(model)
    canvases, geometries = zip(*fit_on_canvas([current, prior], aligner.canvas), strict=True)
    pair = canvas_to_tensor(np.stack(canvases))[None]
    fields = aligner.fields(pair)
    transform = Transform(fields.final[0].numpy(), *geometries)
    return Registration(current, prior, transform, pair, fields, aligner.simulated)
