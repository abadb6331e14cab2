"""Model folders: `model.json` and safetensors weights, with no patient identifier."""

from mammo_io.models.card import ModelCard, TrainedOn
from mammo_io.models.folder import (
    MODEL_FOLDER,
    check_model_folder,
    mismatch_reported,
    model_kind,
    read_model,
    save_model,
    strip_prefix,
)

__all__ = [
    "MODEL_FOLDER",
    "ModelCard",
    "TrainedOn",
    "check_model_folder",
    "mismatch_reported",
    "model_kind",
    "read_model",
    "save_model",
    "strip_prefix",
]
