"""Aligning one pair of mammograms."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from torch import Tensor

from mammo_io import InputError, Mammogram, fit_on_canvas
from mammo_kernels.spatial import folded_percent, warp
from mammo_register.losses import ncc
from mammo_register.model import RegNetModel
from mammo_register.network import Fields
from mammo_register.tensors import brightness
from mammo_register.transform import Transform


@dataclass(frozen=True, eq=False)
class Registration:
    """``quality`` is measured on the model's canvas. ``simulated`` says what the model was trained on."""

    current: Mammogram
    prior: Mammogram
    transform: Transform
    quality: dict[str, float]
    simulated: bool

    @cached_property
    def warped(self) -> np.ndarray:
        """The prior's pixels on the current file's grid."""
        return self.transform.warp(self.prior.pixels, self.current.pixels.shape)

    def map_points(self, points: np.ndarray) -> np.ndarray:
        """Return where ``(N, 2)`` (row, column) points of the current file lie in the prior file."""
        return self.transform.map_points(points)


def _quality(pair: Tensor, fields: Fields) -> dict[str, float]:
    fixed, moving = pair.chunk(2, dim=1)
    breast, quality = fixed > 0, {}
    stages = {"before": moving, "affine": warp(moving, fields.affine), "final": warp(moving, fields.final)}
    for stage, image in stages.items():
        quality[f"ncc_{stage}"] = ncc(fixed, image).item()
        quality[f"breast_ncc_{stage}"] = ncc(fixed[breast][None], image[breast][None]).item()
    quality["folded_percent"] = folded_percent(fields.final).item()
    return quality


def register(current: Mammogram, prior: Mammogram, model: RegNetModel | str | PathLike[str]) -> Registration:
    """Align ``prior`` to ``current`` with a trained MammoRegNet or its folder. Any size or facing works."""
    for what in ("laterality", "view"):
        ours, theirs = getattr(current, what), getattr(prior, what)
        if ours and theirs and ours != theirs:
            raise InputError(
                f"its {what} is {theirs} but the current image's is {ours}; they must match", prior.path
            )
    if not isinstance(model, RegNetModel):
        model = RegNetModel.load(Path(model))
    canvases, geometries = zip(*fit_on_canvas([current, prior], model.card.settings.canvas), strict=True)
    pair = brightness(np.stack(canvases))[None]
    fields = model.fields(pair)
    transform = Transform(fields.final[0].numpy(), *(np.array(g.scale_and_shift()) for g in geometries))
    return Registration(current, prior, transform, _quality(pair, fields), model.card.trained_on.simulated)
