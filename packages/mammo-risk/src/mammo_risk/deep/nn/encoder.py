"""Any timm model as an encoder of grey canvases."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

if TYPE_CHECKING:  # The network imports with torch and timm alone, as `make gpu-check` needs.
    from mammo_risk.deep.settings import RiskSettings

PIXEL_MEAN, PIXEL_SD = 7047.99 / 65535, 12005.5 / 65535  # Mirai's, as in the paper.


def _local_weights(name: str, file: Path) -> dict[str, Tensor]:
    """timm would silently skip those that do not fit an encoder."""
    weights, whole = load_file(file), timm.create_model(name, num_classes=0)
    if missing := [key for key, _ in whole.named_parameters() if key not in weights]:
        raise RuntimeError(f"{file} holds another model: it lacks {missing[0]}")
    return weights


def make_encoder(settings: "RiskSettings", pretrained: bool | Path) -> tuple[nn.Module, int]:
    """Return the encoder and its channels. ``pretrained`` may name a file of timm's weights."""
    options: dict[str, Any] = {}
    try:
        if settings.encoder_widths:
            options |= {"stem_width": settings.encoder_widths[0], "channels": settings.encoder_widths[1:]}
        if isinstance(pretrained, Path):
            options["pretrained_cfg_overlay"] = {"state_dict": _local_weights(settings.encoder, pretrained)}
        if getattr(timm.get_pretrained_cfg(settings.encoder), "fixed_input_size", False):
            options["img_size"] = settings.canvas.shape
        # With one input channel timm sums the colour filters, which equals repeating the grey.
        encoder: Any = timm.create_model(
            settings.encoder,
            bool(pretrained),
            in_chans=1,
            features_only=True,
            out_indices=[settings.encoder_stage],
            **options,
        )
    except (OSError, RuntimeError, TypeError, IndexError, AssertionError, SafetensorError) as error:
        from mammo_io import InputError

        cause = str(error).splitlines()[0][:200] if str(error) else type(error).__name__
        advice = "; without a network, pass --encoder-weights or --no-pretrained" * (
            pretrained is True and timm.is_model(settings.encoder)
        )
        raise InputError(f"cannot make the encoder {settings.encoder} ({cause}){advice}") from error
    return encoder.to(memory_format=torch.channels_last), encoder.feature_info.channels()[0]


def encode(encoder: nn.Module, canvases: Tensor) -> Tensor:
    """Turn ``(N, H, W)`` in 0..1 into ``(N, C, h, w)`` float32."""
    standardised = (canvases[..., None] - PIXEL_MEAN) / PIXEL_SD
    (maps,) = encoder(standardised.permute(0, 3, 1, 2))
    return (maps.permute(0, 3, 1, 2) if getattr(encoder, "output_fmt", "") == "NHWC" else maps).float()
