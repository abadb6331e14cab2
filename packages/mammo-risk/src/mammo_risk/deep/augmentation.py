"""Small random changes to a training batch, which a woman's risk should not depend on."""

from math import radians
from typing import NamedTuple

import torch
from torch import Tensor

from mammo_kernels.spatial import affine_warp
from mammo_risk.deep.nn.views import Views

_MOST_TURN = radians(5)
_MOST_SHIFT = 0.03  # Of the canvas's rows.
_MOST_LOG_GAMMA = 0.2


class Augmentation(NamedTuple):
    """One change for each sample, which all of its images and their priors share.

    Attributes:
        turn: ``(samples,)`` radians, about the canvas's centre.
        shift: ``(samples, 2)`` along rows and columns, as shares of the canvas's rows.
        gamma: ``(samples,)``: the power to which brightness is raised.
    """

    turn: Tensor
    shift: Tensor
    gamma: Tensor

    @classmethod
    def draw(cls, views: Views) -> "Augmentation":
        """Draw for a batch, from torch's global random numbers."""
        uniform = 2 * torch.rand(len(views.members), 4, device=views.members.device) - 1
        gamma = (_MOST_LOG_GAMMA * uniform[:, 3]).exp()
        return cls(_MOST_TURN * uniform[:, 0], _MOST_SHIFT * uniform[:, 1:3], gamma)

    def _rotations(self) -> Tensor:
        """Return ``(samples, 2, 2)`` matrices."""
        cos = self.turn.cos()
        sin = self.turn.sin()
        return torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2)

    def _matrices(self, shape: torch.Size) -> Tensor:
        """Return ``(samples, 2, 3)`` for `affine_warp`, on any ``(h, w)`` grid that covers the canvas."""
        rotations = self._rotations()
        centre = (torch.tensor(shape, device=rotations.device) - 1) / 2
        offsets = centre - rotations @ centre + self.shift * shape[0]
        return torch.cat([rotations, offsets[..., None]], 2)

    def apply(self, views: Views) -> Views:
        """Return the batch changed, with fields that still align its priors. It must have canvases."""
        sample_of_pair = views.members.int().argmax(0)
        with torch.autocast(views.pairs.device.type, enabled=False):
            moved = affine_warp(views.pairs, self._matrices(views.pairs.shape[2:])[sample_of_pair])
            views = views._replace(pairs=moved ** self.gamma[sample_of_pair, None, None, None])
            if not len(views.fields):
                return views
            matrices = self._matrices(views.fields.shape[2:])[sample_of_pair]
            fields = affine_warp(views.fields, matrices, padding="border")
            # A displacement is a direction too, so it turns with the images.
            turned = torch.einsum("nji,njhw->nihw", self._rotations()[sample_of_pair], fields)
        return views._replace(fields=turned)
