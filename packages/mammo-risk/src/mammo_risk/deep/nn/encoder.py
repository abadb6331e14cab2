"""Any timm model as an encoder of grey canvases, and the encoding of a batch's pairs."""

from collections.abc import Mapping
from math import ceil
from typing import Any, NamedTuple, Self

import timm
import torch
from timm.models import is_model_in_modules
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, interpolate, layer_norm

from mammo_risk.deep.nn.brightness import comparable_brightness
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.settings import RiskSettings

# Mirai's, as in the paper.
_PIXEL_MEAN = 7047.99 / 65535
_PIXEL_SD = 12005.5 / 65535

LEAST_TISSUE = 0.5  # The share of a cell that must be breast for it to count as tissue.


class Priors(NamedTuple):
    """``(M, H, W)`` canvases in 0..1: one for each of the M pairs where the ``(N,)`` ``of_pairs`` is true."""

    canvases: Tensor
    of_pairs: Tensor


class Encoded(NamedTuple):
    """Each pair's ``(N, C, h, w)`` features. Where no prior was encoded, the current image's stand in.

    Attributes:
        current: Of the current image.
        prior: Of the prior, which image-level alignment has warped already.
        unwarped_prior: Of the prior as it was taken, if that was encoded too. Otherwise it is ``prior``.
    """

    current: Tensor
    prior: Tensor
    unwarped_prior: Tensor


def tissue_shares(canvases: Tensor, grid: tuple[int, int]) -> Tensor:
    """Turn ``(..., H, W)`` canvases, whose background is 0, into each cell's share of breast on a grid."""
    return adaptive_avg_pool2d((canvases > 0).float(), grid)


def tissue_cells(shares: Tensor) -> Tensor:
    """Return which of ``(..., h, w)`` cells are tissue. Each image has at least one, however small it is."""
    fullest = shares.amax((-2, -1), keepdim=True)
    return shares >= fullest.clamp(max=LEAST_TISSUE)


def _is_plain_transformer(name: str) -> bool:
    """Return whether a timm model is a vision transformer, whose patches can be left out one by one."""
    return is_model_in_modules(name, ["vision_transformer"])


def _timm_options(settings: RiskSettings) -> dict[str, Any]:
    """Return those arguments of `timm.create_model` that depend on the encoder and its input."""
    # With one input channel timm sums the colour filters, which equals repeating the grey.
    options: dict[str, Any] = {"in_chans": 1 if settings.normalisation == "mirai" else 3}
    if settings.encoder_widths:
        options["stem_width"] = settings.encoder_widths[0]
        options["channels"] = settings.encoder_widths[1:]
    if settings.normalisation == "encoder" and _is_plain_transformer(settings.encoder):
        options["dynamic_img_size"] = True  # Its weights then suit a canvas of any size.
    elif getattr(timm.get_pretrained_cfg(settings.encoder), "fixed_input_size", False):
        options["img_size"] = settings.canvas.shape
    return options


class Encoder(nn.Module):
    """Turns canvases into feature maps, with the input that the settings ask for.

    Args:
        settings: Their ``encoder`` is the name of a timm model, and their ``encoder_stage`` is set.
        weights: That whole model's weights, by timm's names. ``True`` lets timm download them, and ``False``
            leaves them random.

    Attributes:
        settings: As given.
        body: The timm model, cut after the stage.
        width: C, the channels of its maps.
    """

    def __init__(self, settings: RiskSettings, weights: Mapping[str, Tensor] | bool = False) -> None:
        super().__init__()
        self.settings = settings
        options = _timm_options(settings)
        if not isinstance(weights, bool):
            options["pretrained_cfg_overlay"] = {"state_dict": dict(weights)}
        body: Any = timm.create_model(
            settings.encoder,
            pretrained=weights is not False,
            features_only=True,
            out_indices=[settings.encoder_stage],
            **options,
        )
        self.body: Any = body.to(memory_format=torch.channels_last)
        self.width: int = body.feature_info.channels()[0]
        self._stride: int = body.feature_info.reduction()[0]
        self._takes_patches = "dynamic_img_size" in options
        self._needs_whole_canvas = "img_size" in options
        if settings.normalisation == "encoder":
            # As buffers, they are stored with the weights.
            body.register_buffer("pixel_mean", torch.tensor(body.pretrained_cfg["mean"]).float())
            body.register_buffer("pixel_sd", torch.tensor(body.pretrained_cfg["std"]).float())
        self.requires_grad_(not settings.frozen)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Set the mode. One that is frozen, or sees one image at a time, keeps its batch statistics."""
        self.training = mode
        self.body.train(mode and not self.settings.frozen and not self.settings.tissue_only)
        return self

    def forward(self, canvases: Tensor) -> Tensor:
        """Turn ``(N, H, W)`` in 0..1 into ``(N, C, h, w)`` float32.

        With ``tissue_only``, cells that are not `tissue_cells` are 0.
        """
        if not self.settings.tissue_only:
            return self._whole(canvases)
        encode_one = self._tissue_patches if self._takes_patches else self._tissue_box
        return torch.stack([encode_one(canvas) for canvas in canvases])

    def _standardised(self, canvases: Tensor) -> Tensor:
        """Turn ``(N, H, W)`` in 0..1 into the body's ``(N, 1 or 3, H, W)`` input, with channels last."""
        if self.settings.normalisation == "mirai":
            standardised = (canvases[..., None] - _PIXEL_MEAN) / _PIXEL_SD
        else:
            standardised = (canvases[..., None] - self.body.pixel_mean) / self.body.pixel_sd
        return standardised.permute(0, 3, 1, 2)

    def _in_whole_patches(self, canvases: Tensor) -> Tensor:
        """Resize ``(N, H, W)`` to the nearest sides that a transformer's patches divide."""
        size = [max(1, round(side / self._stride)) * self._stride for side in canvases.shape[1:]]
        if size == list(canvases.shape[1:]):
            return canvases
        return interpolate(canvases[:, None], size, mode="bilinear")[:, 0]

    def _whole(self, canvases: Tensor) -> Tensor:
        """Encode every cell of ``(N, H, W)`` canvases."""
        if self._takes_patches:
            canvases = self._in_whole_patches(canvases)
        (features,) = self.body(self._standardised(canvases))
        if getattr(self.body, "output_fmt", "") == "NHWC":
            features = features.permute(0, 3, 1, 2)
        return features.float()

    def _tissue_patches(self, canvas: Tensor) -> Tensor:
        """Return an ``(H, W)`` canvas's ``(C, h, w)`` map from a transformer that sees only its tissue."""
        transformer = self.body.model
        image = self._in_whole_patches(comparable_brightness(canvas)[None])
        patches = transformer.patch_embed(self._standardised(image))
        _, rows, columns, _ = patches.shape
        cells = tissue_cells(tissue_shares(canvas[None], (rows, columns))).flatten().nonzero()[:, 0]

        tokens = transformer.norm_pre(transformer._pos_embed(patches))
        first_patch = transformer.num_prefix_tokens  # Those before it, such as the class token, stay.
        tokens = torch.cat([tokens[:, :first_patch], tokens[:, first_patch + cells]], 1)
        tokens = transformer.blocks(tokens)[0, first_patch:].float()
        # A few tokens are many times as long as the rest, and would rule any pooling.
        tokens = layer_norm(tokens, [self.width])
        features = tokens.new_zeros(rows * columns, self.width).index_put((cells,), tokens)
        return features.view(rows, columns, self.width).permute(2, 0, 1)

    def _tissue_box(self, canvas: Tensor) -> Tensor:
        """Return an ``(H, W)`` canvas's ``(C, h, w)`` map from the least box that holds its tissue."""
        image = comparable_brightness(canvas)
        if self._needs_whole_canvas:
            features = self._whole(image[None])[0]
            return features * tissue_cells(
                tissue_shares(canvas[None], (features.shape[1], features.shape[2]))
            )

        stride = self._stride
        grid = (ceil(canvas.shape[0] / stride), ceil(canvas.shape[1] / stride))
        is_tissue = tissue_cells(tissue_shares(canvas[None], grid))[0]
        cells = is_tissue.nonzero()
        top, left = cells.amin(0).tolist()
        bottom, right = (cells.amax(0) + 1).tolist()
        box = image[top * stride : bottom * stride, left * stride : right * stride]
        inner = self._whole(box[None])[0]
        features = inner.new_zeros(self.width, *grid)
        # A network that does not pad gives a cell fewer.
        features[:, top : top + inner.shape[1], left : left + inner.shape[2]] = inner
        return features * is_tissue


def encode_pairs(
    encoder: Encoder, views: Views, priors: Priors | None, unwarped_priors: Priors | None = None
) -> Encoded:
    """Encode each current image once, and these priors. All are one batch, and so share its statistics.

    Without ``priors``, `Encoded.prior` is ``current``. Without ``unwarped_priors``, `Encoded.unwarped_prior`
    is ``prior``.
    """
    groups = [views.pairs[views.first, 0]]
    groups += [given.canvases for given in (priors, unwarped_priors) if given]
    sizes = [len(group) for group in groups]
    by_group = encoder(torch.cat(groups)).split(sizes)

    current = by_group[0][views.image_numbers]
    prior = current.index_put((priors.of_pairs,), by_group[1]) if priors else current
    unwarped = current.index_put((unwarped_priors.of_pairs,), by_group[-1]) if unwarped_priors else prior
    return Encoded(current, prior, unwarped)
