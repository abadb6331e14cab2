"""From what a user names to an encoder with its weights."""

import re
from pathlib import Path
from typing import NamedTuple

import timm
import torch

from mammo_io import InputError, argument
from mammo_io.models import MODEL_FOLDER, TrainedOn
from mammo_risk.deep.encoders.published import Published, for_timm_model, from_disk, from_hub
from mammo_risk.deep.model import RiskModel
from mammo_risk.deep.nn.encoder import Encoder
from mammo_risk.deep.settings import RiskSettings, is_plain_name

_REPOSITORY = re.compile(r"(?:hf[-_]hub:)?(\w[\w.-]*/\w[\w.-]*)")
_COARSEST_STRIDE = 16  # Pixels. A coarser cell would be larger than a small finding.
_DEPTH = 2 / 3  # The last layers of a transformer serve the task that it was trained for.
_LONGEST_CAUSE = 200  # Characters of another library's message.
# What a model folder's encoder is, whatever the new model asks for.
_OWN_SETTINGS = {"encoder", "encoder_stage", "encoder_widths", "pretrained", "normalisation", "tissue_only"}


class LoadedEncoder(NamedTuple):
    """An encoder, and the women that it has learned from, if it is from a model of ours that trained it.

    Its ``settings`` name a timm model and a stage, so that they rebuild it with no file or download.
    """

    encoder: Encoder
    trained_on: TrainedOn | None = None


def _usual_stage(name: str) -> int:
    """Return the last of a timm model's stages with fine cells or, of many alike, one two thirds through."""
    with torch.device("meta"):  # No memory is taken, and no number drawn.
        stages = timm.create_model(name).feature_info
    strides = [stage["reduction"] for stage in stages]  # type: ignore[union-attr]
    chosen = max((stride for stride in strides if stride <= _COARSEST_STRIDE), default=strides[0])
    alike = [number for number, stride in enumerate(strides) if stride == chosen]
    return alike[round(_DEPTH * len(alike)) - 1]


def _with_architecture(settings: RiskSettings, name: str) -> RiskSettings:
    stage = _usual_stage(name) if settings.encoder_stage is None else settings.encoder_stage
    return settings.replace(encoder=name, encoder_stage=stage)


def _of_model(settings: RiskSettings, folder: Path) -> LoadedEncoder:
    model = RiskModel.load(folder)
    encoder = Encoder(settings.replace(**model.card.settings.model_dump(include=_OWN_SETTINGS)))
    encoder.load_state_dict(model.network.encoder.state_dict())
    return LoadedEncoder(encoder, model.card.trained_on if model.card.encoder_trained else None)


def _of_published(settings: RiskSettings, published: Published) -> LoadedEncoder:
    settings = _with_architecture(settings, published.architecture)
    encoder = Encoder(settings, published.weights)
    if settings.normalisation == "encoder" and published.mean and published.sd:
        encoder.body.pixel_mean.copy_(torch.tensor(published.mean))
        encoder.body.pixel_sd.copy_(torch.tensor(published.sd))
    return LoadedEncoder(encoder)


def _is_timm_name(name: str) -> bool:
    return is_plain_name(name) and timm.is_model(name) and not name.endswith(".safetensors")


def _repository(name: str) -> str | None:
    """Return the ``owner/name`` on the hub that an encoder's name stands for, if it is no path."""
    match = _REPOSITORY.fullmatch(name)
    if match is None or Path(name).exists() or name.endswith(".safetensors"):
        return None
    return match[1]


def _with_local_weights(settings: RiskSettings, file: Path) -> LoadedEncoder:
    """Take the weights of a timm model or a repository from a file."""
    repository = _repository(settings.encoder)
    name = repository.removeprefix("timm/") if repository else settings.encoder
    if _is_timm_name(name):
        return _of_published(settings, for_timm_model(name, file))
    if repository is None:
        raise InputError(f"{argument('encoder_weights')} is only for a timm name or a hub repository")
    return _of_published(settings, from_disk(file))


def _load(settings: RiskSettings, weights_file: Path | None) -> LoadedEncoder:
    """Do what `load_encoder` does, but pass on whichever error a library raises."""
    name = settings.encoder
    if weights_file:
        return _with_local_weights(settings, weights_file)
    if _is_timm_name(name):
        return LoadedEncoder(Encoder(_with_architecture(settings, name), settings.pretrained))
    if not settings.pretrained:
        raise InputError(
            f"{argument('pretrained', False)} needs a timm name as the encoder, not {name}. To train with no "
            f"download, use {argument('preset', 'small')}"
        )
    if MODEL_FOLDER.is_at(name):
        return _of_model(settings, Path(name))
    if Path(name).exists():
        return _of_published(settings, from_disk(Path(name)))
    repository = _repository(name)
    if repository is None:
        raise RuntimeError("Unknown model: it is no timm name, hub repository, file or folder")
    return _of_published(settings, from_hub(repository))


def _offline_advice(settings: RiskSettings) -> str:
    """Return what to add to an error if the encoder's weights were to come from the network."""
    if _is_timm_name(settings.encoder) and settings.pretrained:
        way = f"its model.safetensors elsewhere and pass that as {argument('encoder_weights')}"
    elif _repository(settings.encoder):
        way = f"the repository's files elsewhere and pass their folder as {argument('encoder')}"
    else:
        return ""
    return f". Without a network, download {way}, or use {argument('preset', 'small')}, which needs none"


def _first_line(error: Exception) -> str:
    """Return the first line of an error's message, shortened, or its type's name if it has no message."""
    lines = str(error).splitlines()
    return lines[0][:_LONGEST_CAUSE] if lines else type(error).__name__


def load_encoder(settings: RiskSettings, weights_file: str | Path | None = None) -> LoadedEncoder:
    """Return the encoder that the settings name, with its weights.

    Args:
        settings: Their ``encoder`` is a timm name, a Hugging Face repository, a safetensors file, a folder
            that holds one, or one of our model folders.
        weights_file: A safetensors file to use instead of a download.

    Raises:
        InputError: There is no such encoder, or its weights cannot be had.
    """
    try:
        return _load(settings, Path(weights_file) if weights_file else None)
    except InputError:
        raise
    except Exception as error:  # The hub's client, timm and safetensors each have errors of their own.
        message = f"cannot make the encoder {settings.encoder} ({_first_line(error)})"
        if not weights_file:
            message += _offline_advice(settings)
        raise InputError(message) from error
