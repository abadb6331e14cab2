"""Aligning one pair of mammograms."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from mammo_io import InputError, Mammogram, argument, fit_on_canvas, read
from mammo_register.fields import Aligner, Fields
from mammo_register.matching import Matcher
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_register.quality import Quality, doubts, measure
from mammo_register.regnet.model import RegNetModel
from mammo_register.transform import Transform


@dataclass(frozen=True, eq=False)
class Registration:
    """A prior aligned to a current image, as `register` returns it.

    Attributes:
        current: The image that stays in place.
        prior: The image that is moved, as it was given.
        transform: The map from the current file's pixels to the prior file's.
        canvases: ``(1, 2, H, W)`` in 0..1: the current image and the prior, as the method saw them.
        fields: The alignment on those canvases, as a batch of one.
        simulated: Whether the method was trained on simulated images.
    """

    current: Mammogram
    prior: Mammogram
    transform: Transform
    canvases: Tensor
    fields: Fields
    simulated: bool

    @cached_property
    def warped(self) -> np.ndarray:
        """The prior's uint16 pixels, aligned, in the shape of ``current.pixels``. Beyond the prior, 0."""
        return self.transform.warp(self.prior.pixels, self.current.pixels.shape)

    @cached_property
    def quality(self) -> Quality:
        """How well the two are aligned."""
        return measure(self.canvases, self.fields)

    @property
    def doubts(self) -> list[str]:
        """Reasons to look at this alignment before trusting it; usually none."""
        return doubts(self.quality)

    def map_points(self, points: ArrayLike, *, inverse: bool = False) -> np.ndarray:
        """Return where points of the current file lie in the prior file, as ``(N, 2)`` (row, column).

        Args:
            points: ``(N, 2)`` (row, column) in the file's pixels; (0, 0) is the centre of the first.
            inverse: Go from the prior file to the current one instead.
        """
        return self.transform.map_points(points, inverse=inverse)


def aligner_for(model: Aligner | str | Path | None) -> Aligner:
    """Return the `Matcher` for ``None``, the MammoRegNet in a folder, or else ``model`` itself."""
    if model is None:
        return Matcher()
    if isinstance(model, str | PathLike):
        return RegNetModel.load(model)
    return model


def _as_mammogram(image: Mammogram | str | Path) -> Mammogram:
    return image if isinstance(image, Mammogram) else read(image)


def _refuse_mismatch(current: Mammogram, prior: Mammogram) -> None:
    """Raise if the sides or the views differ. One that is unknown matches any."""
    for fact, of_current, of_prior in [
        ("laterality", current.laterality, prior.laterality),
        ("view", current.view, prior.view),
    ]:
        if of_current and of_prior and of_current != of_prior:
            raise InputError(
                f"its {fact} is {of_prior} but the current image's is {of_current}; if you mean it, pass "
                f"{argument('allow_mismatch', True)}",
                prior.path,
            )


def _refuse_sideways(image: Mammogram) -> None:
    """Raise `InputError` if the image's file lies on its side."""
    if image.sideways:
        raise InputError(
            "it lies on its side, and a transform could not map the file's own points; save it upright "
            "with `mammo convert`, and register that",
            image.path,
        )


def register(
    current: Mammogram | str | Path,
    prior: Mammogram | str | Path,
    model: Aligner | str | Path | None = None,
    *,
    allow_mismatch: bool = False,
) -> Registration:
    """Align a prior mammogram to the current one. They may differ in size, spacing, vendor and facing.

    Args:
        current: The image that stays in place, or its file.
        prior: The image that is moved, or its file.
        model: A trained MammoRegNet or its folder, or any other `Aligner`. The default needs no training.
        allow_mismatch: Also align images that are known to be of opposite sides or different views.

    Raises:
        InputError: If a file cannot be read, an image lies on its side, or the sides or views differ.
    """
    current = _as_mammogram(current)
    prior = _as_mammogram(prior)
    if not allow_mismatch:
        _refuse_mismatch(current, prior)
    _refuse_sideways(current)
    _refuse_sideways(prior)

    aligner = aligner_for(model)
    placed = fit_on_canvas([current, prior], aligner.canvas)
    current_canvas, current_geometry = placed[0]
    prior_canvas, prior_geometry = placed[1]
    canvases = canvas_to_tensor(np.stack([current_canvas, prior_canvas]))[None]
    fields = aligner.fields(canvases)
    transform = Transform(fields.final[0].numpy(), current_geometry, prior_geometry)
    return Registration(current, prior, transform, canvases, fields, aligner.simulated)
