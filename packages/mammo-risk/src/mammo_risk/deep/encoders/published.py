"""An encoder as others publish it: a repository on the Hugging Face hub, a copy of one, or a file of weights.

Only JSON and safetensors are read, so nothing that they hold is run.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import timm
import torch
from huggingface_hub import hf_hub_download
from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors.torch import load_file

from mammo_risk.deep.encoders.conversion import Weights, recognise, with_timms_names
from mammo_risk.deep.settings import is_plain_name

_WEIGHTS = "model.safetensors"
_CONFIG = "config.json"
_PREPROCESSOR = "preprocessor_config.json"
_HEAD_WIDTH = 64  # Of attention, in every transformer that is recognised. Its weights do not show this.


class Published(NamedTuple):
    """A timm model's name, and weights for it.

    ``mean`` and ``sd`` are of its input's three colours in 0..1, or ``None`` where its publisher is silent.
    """

    architecture: str
    weights: Weights
    mean: list[float] | None = None
    sd: list[float] | None = None


def _read_json(file: Path | None) -> dict[str, Any]:
    """Return a file's JSON object, or an empty one if there is no file."""
    if file is None or not file.is_file():
        return {}
    return dict(json.loads(file.read_bytes()))


def _check_usual(config: dict[str, Any]) -> None:
    """Refuse a transformers model that differs from timm's in a way that its weights' shapes do not show."""
    is_transformer = "num_attention_heads" in config
    if is_transformer and config["num_attention_heads"] * _HEAD_WIDTH != config.get("hidden_size"):
        raise RuntimeError(f"its attention heads are not {_HEAD_WIDTH} wide")
    if config.get("hidden_act") not in (None, "gelu" if is_transformer else "relu"):
        raise RuntimeError(f"its activation is {config['hidden_act']}")
    if config.get("downsample_in_first_stage") or config.get("downsample_in_bottleneck"):
        raise RuntimeError("it downsamples in an unusual place")


def _check_fits(weights: Weights, architecture: str) -> None:
    """Refuse another model's weights. timm would skip them in silence, and leave the encoder random."""
    with torch.device("meta"):  # A huge architecture takes no memory before it is refused.
        model = timm.create_model(architecture, num_classes=0)
    for name, wanted in model.named_parameters():
        is_resized = "pos_embed" in name  # timm fits positions to another size of image.
        if name not in weights or not (is_resized or weights[name].shape == wanted.shape):
            raise RuntimeError(f"the file holds another model than {architecture}: it lacks {name}")


def _described(weights_file: Path, config: dict[str, Any], preprocessor: dict[str, Any]) -> Published:
    """Read weights, given what timm or transformers saved beside them. Both dictionaries may be empty."""
    weights = with_timms_names(load_file(weights_file))
    if "architecture" in config:
        architecture = str(config["architecture"])
        if not (is_plain_name(architecture) and timm.is_model(architecture)):
            raise RuntimeError(f"timm has no model called {architecture}")
        _check_fits(weights, architecture)
        stated = config.get("pretrained_cfg", config)
        return Published(architecture, weights, stated.get("mean"), stated.get("std"))
    recognised = recognise(weights)
    if recognised is None:
        raise RuntimeError("it is no timm model with a config.json, and no common DINOv2, ViT or ResNet")
    _check_usual(config)
    return Published(recognised, weights, preprocessor.get("image_mean"), preprocessor.get("image_std"))


def from_disk(path: Path) -> Published:
    """Read a safetensors file, or a folder with a `model.safetensors`. JSON files beside that one count."""
    file = path / _WEIGHTS if path.is_dir() else path
    if file.name != _WEIGHTS:
        return _described(file, {}, {})
    return _described(file, _read_json(file.with_name(_CONFIG)), _read_json(file.with_name(_PREPROCESSOR)))


def from_hub(repository: str) -> Published:
    """Read a repository such as ``facebook/dinov2-small``. Its files are downloaded once."""
    config = _read_json(Path(hf_hub_download(repository, _CONFIG)))
    preprocessor = None
    if "architecture" not in config:
        try:
            preprocessor = Path(hf_hub_download(repository, _PREPROCESSOR))
        except RemoteEntryNotFoundError:
            preprocessor = None
    return _described(Path(hf_hub_download(repository, _WEIGHTS)), config, _read_json(preprocessor))


def for_timm_model(name: str, file: Path) -> Published:
    """Read a safetensors file of weights for a named timm model."""
    weights = with_timms_names(load_file(file))
    _check_fits(weights, name)
    return Published(name, weights)
