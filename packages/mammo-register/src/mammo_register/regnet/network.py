"""MammoRegNet: an affine step at 1/16 scale, then four deformable ones up to full size."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d

from mammo_kernels.spatial import affine_displacement, resize_displacement, warp
from mammo_register.fields import Fields, pixel_matrix
from mammo_register.regnet.convolutions import ConvBlock
from mammo_register.regnet.swin import SwinStage

SIDE_MULTIPLE = 16


class _Refinement(nn.Module):
    """Doubles the decoder's resolution and predicts a residual field. ``channels`` is the encoder's."""

    def __init__(self, channels: int, finest: bool) -> None:
        super().__init__()
        width = 2 * channels
        self.expand, self.norm = nn.ConvTranspose2d(2 * width, width, 2, stride=2), nn.LayerNorm(width)
        self.process = (ConvBlock if finest else SwinStage)(2 * width, width)
        self.head = nn.Conv2d(width, 2, 3, padding=1)
        nn.init.normal_(self.head.weight, std=1e-5)
        if self.head.bias is not None:
            nn.init.zeros_(self.head.bias)

    def forward(self, fixed: Tensor, moving: Tensor, decoded: Tensor, field: Tensor) -> tuple[Tensor, Tensor]:
        expanded = self.norm(self.expand(decoded).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
        decoded = self.process(torch.cat([fixed, expanded, warp(moving, field)], 1))
        return decoded, self.head(decoded)


class MammoRegNet(nn.Module):
    """Predicts the fields that warp ``moving`` onto ``fixed``. Untrained, it is the identity."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(ConvBlock(*step) for step in pairwise((1, 8, 16, 32, 64, 128)))
        self.coarsest = SwinStage(256, 256)
        last = nn.Linear(128, 6, bias=False)
        nn.init.zeros_(last.weight)
        self.affine_head = nn.Sequential(nn.Linear(256, 128, bias=False), nn.ReLU(), last, nn.Tanh())
        self.refinements = nn.ModuleList(_Refinement(channels, channels == 8) for channels in (64, 32, 16, 8))
        self.to(memory_format=torch.channels_last)

    def forward(self, fixed: Tensor, moving: Tensor) -> Fields:
        """Both images are ``(B, 1, H, W)`` in 0..1, with sides that are multiples of 16."""
        rows, columns = fixed.shape[2:]
        if moving.shape != fixed.shape or rows % SIDE_MULTIPLE or columns % SIDE_MULTIPLE:
            raise ValueError(
                f"images need one shape, in multiples of 16; got {fixed.shape} and {moving.shape}"
            )
        pyramid: list[Tensor] = []
        both = torch.cat([fixed, moving]).view(-1, rows, columns, 1).permute(0, 3, 1, 2)  # Channels last.
        for block in self.encoder:
            pyramid.append(block(avg_pool2d(pyramid[-1], 2) if pyramid else both))
        decoded = self.coarsest(torch.cat(pyramid.pop().chunk(2), 1))
        change = self.affine_head(decoded.mean((2, 3))).to(fixed.dtype).view(-1, 2, 3)
        # Only the residuals are upsampled, because that would flatten the affine field's edges.
        deformation = fixed.new_zeros(len(fixed), 2, 1, 1)
        for refinement in self.refinements:
            features = pyramid.pop()
            shape = features.shape[2], features.shape[3]
            affine = affine_displacement(pixel_matrix(change, shape), shape)
            deformation = resize_displacement(deformation, shape)
            decoded, residual = refinement(*features.chunk(2), decoded, affine + deformation)
            deformation = deformation + residual
        return Fields(change, affine + deformation)
