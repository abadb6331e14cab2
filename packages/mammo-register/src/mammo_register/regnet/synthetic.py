"""A pair with a known field, made from one image as if the breast were positioned and exposed again."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from mammo_kernels.spatial import affine_displacement, warp
from mammo_register.fields import pixel_matrix


@dataclass(frozen=True)
class Repositioning:
    """Lengths are shares of the canvas's height. Where there are two values, the second is the prior's.

    Attributes:
        change: ``(2, 3)``, as in `Fields`.
        knots: ``(2, 6, 4)`` shifts, between which the current image bends.
        wall_cut: The tissue that is lost at the chest wall.
        top_cut: The same at the top.
    """

    change: np.ndarray
    knots: np.ndarray
    wall_cut: np.ndarray
    top_cut: np.ndarray
    gamma: np.ndarray
    noise: np.ndarray
    noise_seed: int

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Repositioning":
        return cls(
            change=rng.normal(size=(2, 3)) * [[0.08, 0.06, 0.08], [0.2, 0.08, 0]],
            knots=rng.normal(0, rng.uniform(0.004, 0.018), (2, 6, 4)),
            wall_cut=rng.uniform(0, (0.02, 0.1)),
            top_cut=rng.uniform(-0.05, 0.1, 2).clip(0),
            gamma=np.exp(rng.normal(0, 0.2, 2)),
            noise=rng.uniform(0, 0.01, 2),
            noise_seed=int(rng.integers(2**32)),
        )

    def apply(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """Return the ``(2, H, W)`` current and prior canvases of an ``(H, W)`` one, and their field."""
        rows, columns = image.shape
        change, knots = (
            torch.tensor(array, dtype=torch.float32)[None] for array in (self.change, self.knots)
        )
        fields = torch.zeros(2, 2, rows, columns)
        fields[:1] = affine_displacement(pixel_matrix(change, image.shape), (rows, columns))
        fields[:1] += interpolate(knots * rows, (rows, columns), mode="bicubic", align_corners=True)
        # No frame may reach behind the chest wall, where nothing was imaged.
        wall = image[:, : columns // 8].amax(1) > 0
        behind = fields[:, 1, wall if wall.any() else ~wall, 0].amin(1)
        fields[:, 1] += (torch.tensor(self.wall_cut * rows).float() - behind)[:, None, None]
        pair = warp(image.expand(2, 1, -1, -1), fields)[:, 0]
        noise = torch.randn(pair.shape, generator=torch.Generator().manual_seed(self.noise_seed))
        for canvas, grain, cut, gamma, level in zip(
            pair, noise, self.top_cut, self.gamma, self.noise, strict=True
        ):
            canvas[: round(cut * rows)] = 0
            canvas.copy_((canvas**gamma + level * grain).clamp(1e-5, 1) * (canvas > 0))
        return pair, fields[0] - fields[1]
