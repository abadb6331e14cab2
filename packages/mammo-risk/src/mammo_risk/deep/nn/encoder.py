"""Any timm model as an encoder of grey canvases, and the encoding of a batch's pairs."""

from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from mammo_io import InputError, argument
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.settings import RiskSettings

# Mirai's, as in the paper.
_PIXEL_MEAN = 7047.99 / 65535
_PIXEL_SD = 12005.5 / 65535

_LONGEST_CAUSE = 200  # Characters of timm's own message.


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


def make_encoder(settings: RiskSettings, pretrained: bool | Path) -> nn.Module:
    """Return the encoder that the settings name.

    Args:
        settings: The model's settings.
        pretrained: Whether to download its weights, or a safetensors file of timm's weights for it.

    Raises:
        InputError: There is no such encoder, or its weights cannot be had.
    """
    try:
        # With one input channel timm sums the colour filters, which equals repeating the grey.
        encoder: Any = timm.create_model(
            settings.encoder,
            pretrained=bool(pretrained),
            in_chans=1,
            features_only=True,
            out_indices=[settings.encoder_stage],
            **_timm_options(settings, pretrained),
        )
    except (OSError, RuntimeError, TypeError, IndexError, AssertionError, SafetensorError) as error:
        message = f"cannot make the encoder {settings.encoder} ({_first_line(error)})"
        tried_download = pretrained and not isinstance(pretrained, Path)
        if tried_download and timm.is_model(settings.encoder):
            offline = f"{argument('encoder_weights')} or {argument('pretrained', False)}"
            message += f"; without a network, pass {offline}"
        raise InputError(message) from error
    return encoder.to(memory_format=torch.channels_last)


def _timm_options(settings: RiskSettings, pretrained: bool | Path) -> dict[str, Any]:
    """Return those arguments of `timm.create_model` that only some encoders take.

    ``pretrained`` is as for `make_encoder`. If it is a file, the weights are read here.
    """
    options: dict[str, Any] = {}
    if settings.encoder_widths:
        options["stem_width"] = settings.encoder_widths[0]
        options["channels"] = settings.encoder_widths[1:]
    if isinstance(pretrained, Path):
        options["pretrained_cfg_overlay"] = {"state_dict": _local_weights(settings.encoder, pretrained)}
    if getattr(timm.get_pretrained_cfg(settings.encoder), "fixed_input_size", False):
        options["img_size"] = settings.canvas.shape
    return options


def _local_weights(name: str, file: Path) -> dict[str, Tensor]:
    """Read the weights of the timm model ``name``. Refuse another model's, which timm would silently skip.

    ``file`` is safetensors. To refuse is to raise `RuntimeError`, which `make_encoder` reports.
    """
    weights = load_file(file)
    for key, _ in timm.create_model(name, num_classes=0).named_parameters():
        if key not in weights:
            raise RuntimeError(f"{file} holds another model: it lacks {key}")
    return weights


def _first_line(error: Exception) -> str:
    """Return the first line of an error's message, shortened, or its type's name if it has no message."""
    lines = str(error).splitlines()
    return lines[0][:_LONGEST_CAUSE] if lines else type(error).__name__


def feature_width(encoder: Any) -> int:
    """Return C, the channels of the feature maps of an encoder from `make_encoder`."""
    return encoder.feature_info.channels()[0]


def encode(encoder: nn.Module, canvases: Tensor) -> Tensor:
    """Turn ``(N, H, W)`` in 0..1 into ``(N, C, h, w)`` float32."""
    standardised = (canvases[..., None] - _PIXEL_MEAN) / _PIXEL_SD
    (features,) = encoder(standardised.permute(0, 3, 1, 2))
    if getattr(encoder, "output_fmt", "") == "NHWC":
        features = features.permute(0, 3, 1, 2)
    return features.float()


def encode_pairs(
    encoder: nn.Module, views: Views, priors: Priors | None, unwarped_priors: Priors | None = None
) -> Encoded:
    """Encode each current image once, and these priors. All are one batch, and so share its statistics.

    Without ``priors``, `Encoded.prior` is ``current``. Without ``unwarped_priors``, `Encoded.unwarped_prior`
    is ``prior``.
    """
    groups = [views.pairs[views.first, 0]]
    groups += [given.canvases for given in (priors, unwarped_priors) if given]
    sizes = [len(group) for group in groups]
    by_group = encode(encoder, torch.cat(groups)).split(sizes)

    current = by_group[0][views.image_numbers]
    prior = current.index_put((priors.of_pairs,), by_group[1]) if priors else current
    unwarped = current.index_put((unwarped_priors.of_pairs,), by_group[-1]) if unwarped_priors else prior
    return Encoded(current, prior, unwarped)
