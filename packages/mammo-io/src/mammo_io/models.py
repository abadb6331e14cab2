"""Model folders: `model.json` and safetensors weights, with no patient identifier."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import safetensors.numpy
from pydantic import BaseModel

from mammo_io.cohort import Cohort
from mammo_io.dicom import ImageKind
from mammo_io.errors import InputError, require_file
from mammo_io.outputs import OutputFolder
from mammo_io.stored import Versioned, load_description

MAX_WEIGHTS_BYTES = 8 << 30
_WEIGHTS = "weights.safetensors"
MODEL_FOLDER = OutputFolder("model.json", (_WEIGHTS,))


class TrainedOn(BaseModel):
    """The cohort's fingerprint, and how many were fitted to: by default its training split."""

    fingerprint: str
    simulated: bool
    women: int
    exams: int
    image_kind: ImageKind = "conventional"
    manufacturers: tuple[str, ...] | None = None
    spacing_mm: tuple[float, float] | None = None

    @classmethod
    def of(cls, cohort: Cohort, exams: pd.DataFrame | None = None) -> "TrainedOn":
        exams, info = cohort.only("train").exams if exams is None else exams, cohort.info
        images = cohort.of_exams(exams).images
        spacings = images.spacing_mm.dropna()
        return cls(
            fingerprint=info.fingerprint,
            simulated=info.simulated,
            women=exams.patient_id.nunique(),
            exams=len(exams),
            image_kind=info.settings.kind,
            manufacturers=tuple(sorted(set(images.manufacturer))),
            spacing_mm=(spacings.min(), spacings.max()) if len(spacings) else None,
        )

    def unseen(self, images: pd.DataFrame) -> pd.DataFrame:
        """Return whether each image's vendor and spacing are new. What is unknown on either side is not."""
        low, high = self.spacing_mm or (0, np.inf)
        names, known = (
            images.manufacturer.str.casefold(),
            {name.casefold() for name in self.manufacturers or ()} - {""},
        )
        return pd.DataFrame(
            {
                "unseen vendor": bool(known) & (names != "") & ~names.isin(known),
                "unseen spacing": (images.spacing_mm < 0.95 * low) | (images.spacing_mm > 1.05 * high),
            }
        )


class ModelCard(Versioned):
    """What every `model.json` holds. Each kind of model adds its settings, and a default for ``kind``."""

    format_version: int = 3
    kind: str
    trained_on: TrainedOn
    weights_sha256: str = ""


Card = TypeVar("Card", bound=ModelCard)


def save_model(folder: Path, card: ModelCard, weights: Mapping[str, np.ndarray]) -> None:
    content = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in weights.items()})
    with MODEL_FOLDER.write(folder) as draft:
        (draft / _WEIGHTS).write_bytes(content)
        card.model_copy(update={"weights_sha256": sha256(content).hexdigest()}).save(
            draft / MODEL_FOLDER.marker
        )


def under(prefix: str, weights: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return the weights of one part of a model, by their names within it."""
    return {n.removeprefix(f"{prefix}."): a for n, a in weights.items() if n.startswith(f"{prefix}.")}


def own_part(folder: Path, name: str) -> Path:
    """Return the path of an entry, unless it is a link that leaves the folder, as a stranger's might."""
    if not Path(os.path.realpath(folder / name)).is_relative_to(folder.resolve()):
        raise InputError(
            "a link that leaves the model's folder; copy the folder with `cp -rL`", folder / name
        )
    return folder / name


@contextmanager
def mismatch_reported(folder: Path) -> Iterator[None]:
    """Turn any failure to rebuild a model into an `InputError`: an edited one raises errors of any type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError("damaged: its weights do not fit its model.json", folder) from error


def model_kind(folder: Path) -> str:
    return load_description(own_part(folder, MODEL_FOLDER.marker), ModelCard, "mammo train").kind


def load_model(folder: Path, schema: type[Card]) -> tuple[Card, dict[str, np.ndarray]]:
    found, wanted = model_kind(folder), schema.model_fields["kind"].default
    if found != wanted:
        raise InputError(f"this is a {found} model; one from `mammo train {wanted}` is needed", folder)
    card = load_description(folder / MODEL_FOLDER.marker, schema, "mammo train")
    require_file(file := own_part(folder, _WEIGHTS))
    if file.stat().st_size > MAX_WEIGHTS_BYTES:
        raise InputError(f"weights may be at most {MAX_WEIGHTS_BYTES >> 30} GiB", file)
    content = file.read_bytes()
    if sha256(content).hexdigest() != card.weights_sha256:
        raise InputError("damaged, or from another model; copy the whole folder again", file)
    with mismatch_reported(folder):
        return card, safetensors.numpy.load(content)
