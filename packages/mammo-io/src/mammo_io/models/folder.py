"""Writing and reading a model's folder, which may be a stranger's."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import numpy as np
import safetensors.numpy

from mammo_io.cohort import Cohort
from mammo_io.errors import InputError, argument, failures_reported, require_file
from mammo_io.image.digests import DIGEST_BYTES
from mammo_io.models.card import ModelCard
from mammo_io.storage.descriptions import load_description
from mammo_io.storage.migrations import migrate_model
from mammo_io.storage.outputs import OutputFolder

MAX_WEIGHTS_BYTES = 8 << 30
_WEIGHTS = "weights.safetensors"
_SEEN_IMAGES = "seen_images"  # The name of their digests among the weights.

MODEL_FOLDER = OutputFolder("model.json", (_WEIGHTS,), rb'"format_version".*"kind".*"trained_on"')
"""The files of a saved model."""

Card = TypeVar("Card", bound=ModelCard)


def _digests_to_array(digests: frozenset[str]) -> np.ndarray:
    """Return hexadecimal pixel digests as 1-D uint8, sorted, with `DIGEST_BYTES` for each."""
    return np.frombuffer(bytes.fromhex("".join(sorted(digests))), np.uint8)


def _array_to_digests(array: np.ndarray) -> frozenset[str]:
    """Undo `_digests_to_array`."""
    content = array.tobytes()
    starts = range(0, len(content), DIGEST_BYTES)
    return frozenset(content[start : start + DIGEST_BYTES].hex() for start in starts)


def save_model(folder: str | Path, card: ModelCard, weights: Mapping[str, np.ndarray]) -> None:
    """Write a model's folder, whole or not at all.

    Args:
        folder: A model that it holds is replaced.
        card: What goes into `model.json`.
        weights: Arrays by name.
    """
    arrays = {name: np.asarray(array, order="C") for name, array in weights.items()}
    if card.trained_on.seen_images is not None:
        arrays[_SEEN_IMAGES] = _digests_to_array(card.trained_on.seen_images)
    content = safetensors.numpy.save(arrays)
    card = card.model_copy(update={"weights_sha256": sha256(content).hexdigest()})
    with MODEL_FOLDER.write(Path(folder)) as draft:
        (draft / _WEIGHTS).write_bytes(content)
        card.save(draft / MODEL_FOLDER.marker)


def strip_prefix(prefix: str, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the weights of one part of a model, by their names within it.

    Args:
        prefix: The part's name, without the dot that follows it.
        weights: Those of the whole model.
    """
    start = f"{prefix}."
    return {name.removeprefix(start): array for name, array in weights.items() if name.startswith(start)}


def own_part(folder: Path, name: str) -> Path:
    """Return the path of an entry, unless it is a link that leaves the folder, as a stranger's might.

    Such a link raises an `InputError`. The entry need not exist.
    """
    entry = folder / name
    if not Path(os.path.realpath(entry)).is_relative_to(folder.resolve()):
        raise InputError("a link that leaves the model's folder; copy the folder with `cp -rL`", entry)
    return entry


def mismatch_reported(folder: Path) -> AbstractContextManager[None]:
    """Turn any failure to rebuild a model into an `InputError`: an edited one raises errors of any type.

    Args:
        folder: The model's, which the message names.
    """
    return failures_reported(folder, "damaged: its weights do not fit its model.json")


def _common_card(folder: Path) -> ModelCard:
    """Return the fields that all kinds of model have, without migration and without ``seen_images``."""
    return load_description(own_part(folder, MODEL_FOLDER.marker), ModelCard, "mammo train")


def model_kind(folder: str | Path) -> str:
    """Return ``risk``, ``bilateral`` or ``regnet``, without reading the weights.

    Args:
        folder: A model's folder.
    """
    return _common_card(Path(folder)).kind


def check_model_folder(folder: str | Path, kind: str, cohort: Cohort, *, overwrite: bool = False) -> None:
    """Refuse a place where a model cannot be saved, or would replace another's. Call it before training.

    Args:
        folder: Where the model is to go.
        kind: The kind that will be trained.
        cohort: What it will be trained on.
        overwrite: Allow the replacing of a model of another kind or cohort.
    """
    folder = Path(folder)
    own_part(folder, "training")
    MODEL_FOLDER.check(folder)
    if overwrite or not (folder / MODEL_FOLDER.marker).exists():
        return
    card = _common_card(folder)
    fix = f"which would be lost; use another folder, or pass {argument('overwrite', True)}"
    if card.kind != kind:
        raise InputError(f"it holds a {card.kind} model, {fix}", folder)
    if not card.trained_on.is_from(cohort):
        raise InputError(f"it holds a model from other images, outcomes or splits, {fix}", folder)


def _checked_weights(folder: Path, checksum: str) -> bytes:
    """Return the bytes of a model's weights, whose SHA-256 in hexadecimal must be ``checksum``.

    A file that is missing, too large, different or a link out of the folder raises an `InputError`.
    """
    file = own_part(folder, _WEIGHTS)
    require_file(file)
    if file.stat().st_size > MAX_WEIGHTS_BYTES:
        raise InputError(f"weights may be at most {MAX_WEIGHTS_BYTES >> 30} GiB", file)
    content = file.read_bytes()
    if sha256(content).hexdigest() != checksum:
        raise InputError("damaged, or from another model; copy the whole folder again", file)
    return content


def read_model(folder: str | Path, schema: type[Card]) -> tuple[Card, dict[str, np.ndarray]]:
    """Return a model's card, brought up to today's format, and its weights by name.

    Args:
        folder: A model's folder.
        schema: The card of the kind that is needed.

    Raises:
        InputError: The model is of another kind, or damaged.
    """
    folder = Path(folder)
    found = model_kind(folder)
    wanted = schema.model_fields["kind"].default
    if found != wanted:
        raise InputError(f"this is a {found} model; one from `mammo train {wanted}` is needed", folder)
    card = load_description(folder / MODEL_FOLDER.marker, schema, "mammo train", migrate_model)
    content = _checked_weights(folder, card.weights_sha256)
    with mismatch_reported(folder):
        weights = safetensors.numpy.load(content)
    seen = _array_to_digests(weights.pop(_SEEN_IMAGES)) if _SEEN_IMAGES in weights else None
    trained_on = card.trained_on.model_copy(update={"seen_images": seen})
    return card.model_copy(update={"trained_on": trained_on}), weights
