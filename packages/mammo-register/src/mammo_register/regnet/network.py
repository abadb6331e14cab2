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
_ENCODER_CHANNELS = (8, 16, 32, 64, 128)  # From full size down to 1/16.
_AFFINE_HIDDEN = 128


class _Refinement(nn.Module):
    """One step of the decoder, which doubles its resolution and predicts what the field still lacks.

    Args:
        channels: Those of the encoder's features at the new resolution.
        full_size: Whether that is the images' own, where convolutions take the place of attention.
    """

    def __init__(self, channels: int, full_size: bool) -> None:
        super().__init__()
        width = 2 * channels
        self.expand = nn.ConvTranspose2d(2 * width, width, 2, stride=2)
        self.norm = nn.LayerNorm(width)
        self.process = ConvBlock(2 * width, width) if full_size else SwinStage(2 * width, width)
        self.head = nn.Conv2d(width, 2, 3, padding=1)
        # The field starts at almost zero.
        nn.init.normal_(self.head.weight, std=1e-5)
        assert self.head.bias is not None
        nn.init.zeros_(self.head.bias)

    def forward(self, fixed: Tensor, moving: Tensor, decoded: Tensor, field: Tensor) -> tuple[Tensor, Tensor]:
        """Return the decoder's ``(B, 2 * channels, h, w)`` maps, and what to add to ``field``.

        Args:
            fixed: ``(B, channels, h, w)`` features of the current images.
            moving: The same for the priors.
            decoded: ``(B, 4 * channels, h / 2, w / 2)``, from the step before.
            field: The ``(B, 2, h, w)`` displacement so far, in the pixels of this grid.
        """
        expanded = self.expand(decoded).permute(0, 2, 3, 1)  # The norm acts on the last axis.
        expanded = self.norm(expanded).permute(0, 3, 1, 2)
        decoded = self.process(torch.cat([fixed, expanded, warp(moving, field)], 1))
        return decoded, self.head(decoded)


def _affine_head(width: int) -> nn.Sequential:
    """Return the layers from ``(B, width)`` features to the six entries of `Fields.affine`, at first zero."""
    output = nn.Linear(_AFFINE_HIDDEN, 6, bias=False)
    nn.init.zeros_(output.weight)
    hidden = nn.Linear(width, _AFFINE_HIDDEN, bias=False)
    return nn.Sequential(hidden, nn.ReLU(), output, nn.Tanh())


class MammoRegNet(nn.Module):
    """The network that predicts the fields which warp priors onto current images.

    Untrained, it leaves them in place. `RegNetModel` holds a trained one.
    """

    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(
            ConvBlock(channels, width) for channels, width in pairwise((1, *_ENCODER_CHANNELS))
        )
        *finer_channels, coarsest_channels = _ENCODER_CHANNELS
        width = 2 * coarsest_channels  # Both images' features, side by side.
        self.coarsest = SwinStage(width, width)
        self.affine_head = _affine_head(width)
        self.refinements = nn.ModuleList(
            _Refinement(channels, full_size=channels == _ENCODER_CHANNELS[0])
            for channels in reversed(finer_channels)
        )
        self.to(memory_format=torch.channels_last)

    def _encode(self, images: Tensor) -> list[Tensor]:
        """Return the features of ``(N, 1, H, W)`` images at each scale, from full size down to 1/16."""
        _, _, rows, columns = images.shape
        # With one channel, only this view makes torch treat the images as channels-last.
        images = images.view(-1, rows, columns, 1).permute(0, 3, 1, 2)
        first_block, *later_blocks = self.encoder
        pyramid = [first_block(images)]
        for block in later_blocks:
            pyramid.append(block(avg_pool2d(pyramid[-1], 2)))
        return pyramid

    def forward(self, fixed: Tensor, moving: Tensor) -> Fields:
        """Return the fields that warp ``moving`` onto ``fixed``, on their grid.

        Args:
            fixed: ``(B, 1, H, W)`` current images in 0..1. H and W are multiples of 16.
            moving: Their priors, of the same shape.
        """
        rows, columns = fixed.shape[2:]
        if moving.shape != fixed.shape or rows % SIDE_MULTIPLE or columns % SIDE_MULTIPLE:
            raise ValueError(
                f"images need one shape, in multiples of 16; got {fixed.shape} and {moving.shape}"
            )
        # One batch holds the current images and then the priors, so `chunk(2)` parts their features.
        pyramid = self._encode(torch.cat([fixed, moving]))
        decoded = self.coarsest(torch.cat(pyramid.pop().chunk(2), 1))
        affine = self.affine_head(decoded.mean((2, 3))).to(fixed.dtype).view(-1, 2, 3)

        # Only the residuals are upsampled, because that would flatten the affine field's edges.
        deformation = fixed.new_zeros(len(fixed), 2, 1, 1)
        for refinement in self.refinements:
            features = pyramid.pop()
            shape = (features.shape[2], features.shape[3])
            affine_field = affine_displacement(pixel_matrix(affine, shape), shape)
            deformation = resize_displacement(deformation, shape)
            of_fixed, of_moving = features.chunk(2)
            decoded, residual = refinement(of_fixed, of_moving, decoded, affine_field + deformation)
            deformation = deformation + residual
        return Fields(affine, affine_field + deformation)
