"""A pair with a known field, made from one image as if the breast were positioned and exposed again."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from mammo_kernels.spatial import affine_displacement, warp
from mammo_register.fields import pixel_matrix

# What `Repositioning.draw` draws from: standard deviations (SD), and the ends of uniform ranges.
_AFFINE_SD = [[0.08, 0.06, 0.08], [0.2, 0.08, 0]]
_KNOT_SD_RANGE = (0.004, 0.018)
_MOST_WALL_CUTS = (0.02, 0.1)  # The current image's, and the prior's.
_TOP_CUT_RANGE = (-0.05, 0.1)  # Below zero, nothing is cut.
_LOG_GAMMA_SD = 0.2
_MOST_NOISE = 0.01

_KNOT_GRID = (6, 4)
_WALL_SHARE = 1 / 8  # A row touches the chest wall if it has tissue in this share of the columns.
_DARKEST_TISSUE = 1e-5  # Zero would mean background.


@dataclass(frozen=True)
class Repositioning:
    """How to make two canvases from one. Lengths are shares of the canvas's height.

    Attributes:
        affine: ``(2, 3)``: how the current image moves, as in `Fields`.
        knots: ``(2, 6, 4)`` shifts, between which the current image bends.
        wall_cut: ``(2,)``: the tissue that is lost at the chest wall, in the current image and in the prior.
        top_cut: ``(2,)``: the same at the top.
        gamma: ``(2,)``: the power to which each image's grey values are raised.
        noise: ``(2,)``: the standard deviation of each image's noise, where white is 1.
        noise_seed: The seed of that noise.
    """

    affine: np.ndarray
    knots: np.ndarray
    wall_cut: np.ndarray
    top_cut: np.ndarray
    gamma: np.ndarray
    noise: np.ndarray
    noise_seed: int

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Repositioning":
        """Return a random one."""
        affine = rng.normal(size=(2, 3)) * _AFFINE_SD
        knot_sd = rng.uniform(*_KNOT_SD_RANGE)
        return cls(
            affine=affine,
            knots=rng.normal(0, knot_sd, size=(2, *_KNOT_GRID)),
            wall_cut=rng.uniform(0, _MOST_WALL_CUTS),
            top_cut=rng.uniform(*_TOP_CUT_RANGE, size=2).clip(0),
            gamma=np.exp(rng.normal(0, _LOG_GAMMA_SD, size=2)),
            noise=rng.uniform(0, _MOST_NOISE, size=2),
            noise_seed=int(rng.integers(2**32)),
        )

    def _fields(self, image: Tensor) -> Tensor:
        """Return the ``(2, 2, H, W)`` displacements that make the current canvas and the prior from one.

        They are in pixels, down and then across. ``image`` is as for `apply`.
        """
        rows, columns = image.shape
        affine = torch.tensor(self.affine, dtype=torch.float32)[None]
        knots = torch.tensor(self.knots, dtype=torch.float32)[None]
        moved = affine_displacement(pixel_matrix(affine, image.shape), (rows, columns))
        bent = interpolate(knots * rows, (rows, columns), mode="bicubic", align_corners=True)
        of_current = moved + bent
        fields = torch.cat([of_current, torch.zeros_like(of_current)])

        # No frame may reach behind the chest wall, where nothing was imaged.
        touches_wall = image[:, : int(columns * _WALL_SHARE)].amax(1) > 0
        if not touches_wall.any():
            touches_wall = torch.ones_like(touches_wall)
        across = fields[:, 1]
        nearest_to_wall = across[:, touches_wall, 0].amin(1)
        wall_cut = torch.tensor(self.wall_cut * rows).float()
        across += (wall_cut - nearest_to_wall)[:, None, None]
        return fields

    def _cut_and_expose(self, pair: Tensor) -> None:
        """Cut the top off each of ``(2, H, W)`` canvases, and change its contrast and noise, in place.

        They are the current image and then the prior, on the CPU, in 0..1. The background is 0 and stays so.
        """
        rows = pair.shape[1]
        grain = torch.randn(pair.shape, generator=torch.Generator().manual_seed(self.noise_seed))
        for number, canvas in enumerate(pair):
            canvas[: round(self.top_cut[number] * rows)] = 0
            exposed = canvas ** self.gamma[number] + self.noise[number] * grain[number]
            breast = canvas > 0
            canvas.copy_(exposed.clamp(_DARKEST_TISSUE, 1) * breast)

    def apply(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return ``(2, H, W)`` canvases, current then prior, and the ``(2, H, W)`` field that aligns them.

        The field is as `Fields.final`: in pixels, with channel 0 along rows.

        Args:
            image: An ``(H, W)`` canvas in 0..1 on the CPU, with the chest wall at the left and zero outside
                the breast.
        """
        fields = self._fields(image)
        pair = warp(image.expand(2, 1, -1, -1), fields)[:, 0]
        self._cut_and_expose(pair)
        of_current, of_prior = fields
        return pair, of_current - of_prior  # This is exact, because the prior is only shifted.
