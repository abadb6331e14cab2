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
from pydantic import BaseModel, Field

from mammo_io.cohort import Cohort
from mammo_io.errors import InputError, require_file
from mammo_io.image.dicom import ImageKind
from mammo_io.image.digests import DIGEST_BYTES
from mammo_io.storage.descriptions import Versioned, load_description
from mammo_io.storage.migrations import migrate_model
from mammo_io.storage.outputs import OutputFolder

MAX_WEIGHTS_BYTES = 8 << 30
_WEIGHTS = "weights.safetensors"
MODEL_FOLDER = OutputFolder("model.json", (_WEIGHTS,), rb'"format_version".*"kind".*"trained_on"')
_SEEN_IMAGES = "seen_images"  # The name of their digests among the weights.


class TrainedOn(BaseModel):
    """What a model has learned from.

    Attributes:
        fingerprint: A digest of the cohort's split.
        content: `Cohort.content_digest`.
        women, exams: How many it was fitted to: by default the training split.
        shortcuts: The facts of acquisition that gave the outcome away, and were accepted.
        seen_images: Pixel digests for the training and validation women, or ``None`` if they are unknown.
    """

    fingerprint: str
    simulated: bool
    women: int
    exams: int
    image_kind: ImageKind = "conventional"
    manufacturers: tuple[str, ...] | None = None
    spacing_mm: tuple[float, float] | None = None
    content: str = ""
    sampling: str = ""
    shortcuts: tuple[str, ...] = ()
    seen_images: frozenset[str] | None = Field(default=None, exclude=True, repr=False)

    @classmethod
    def of(
        cls, cohort: Cohort, exams: pd.DataFrame | None = None, shortcuts: tuple[str, ...] = ()
    ) -> "TrainedOn":
        info = cohort.info
        if exams is None:
            exams = cohort.only("train").exams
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
            content=cohort.content_digest(),
            sampling=info.sampling,
            shortcuts=shortcuts,
            seen_images=frozenset(cohort.only("train", "validation").pixel_digests().pixel_digest),
        )

    def is_from(self, cohort: Cohort) -> bool:
        """Return whether this is the very cohort, as far as the model can tell."""
        if self.content:
            return self.content == cohort.content_digest()
        return self.fingerprint == cohort.info.fingerprint

    def seen_women(self, cohort: Cohort) -> set[str] | None:
        """Return the cohort's women who were used in training, or ``None`` if the model cannot tell."""
        if self.seen_images is not None:
            digests = cohort.pixel_digests()
            return set(digests.patient_id[digests.pixel_digest.isin(self.seen_images)])
        if self.fingerprint == cohort.info.fingerprint:
            return set(cohort.exams.patient_id[cohort.exams.split != "test"])
        return None

    def new_part(self, cohort: Cohort) -> Cohort:
        """Return the women whom the model has not seen or, if it cannot tell, the test women."""
        seen = self.seen_women(cohort)
        if seen is None:
            return cohort.only("test")
        exams = cohort.exams[~cohort.exams.patient_id.isin(seen)]
        if exams.empty:
            raise InputError("the model was trained on all of these women; --split all scores them anyway")
        return cohort.of_exams(exams)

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

    format_version: int = 4
    kind: str
    trained_on: TrainedOn
    weights_sha256: str = ""


Card = TypeVar("Card", bound=ModelCard)


def save_model(folder: Path, card: ModelCard, weights: Mapping[str, np.ndarray]) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in weights.items()}
    if (seen := card.trained_on.seen_images) is not None:
        arrays[_SEEN_IMAGES] = np.frombuffer(bytes.fromhex("".join(sorted(seen))), np.uint8)
    content = safetensors.numpy.save(arrays)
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


def _common_card(folder: Path) -> ModelCard:
    return load_description(own_part(folder, MODEL_FOLDER.marker), ModelCard, "mammo train")


def model_kind(folder: Path) -> str:
    return _common_card(folder).kind


def check_model_folder(folder: Path, kind: str, cohort: Cohort, *, overwrite: bool = False) -> None:
    """Refuse a place where a model of this kind and cohort cannot be saved, or would replace another's."""
    own_part(folder, "training")
    MODEL_FOLDER.check(folder)
    if overwrite or not (folder / MODEL_FOLDER.marker).exists():
        return
    card = _common_card(folder)
    fix = "which would be lost; use another folder, or pass --overwrite"
    if card.kind != kind:
        raise InputError(f"it holds a {card.kind} model, {fix}", folder)
    if not card.trained_on.is_from(cohort):
        raise InputError(f"it holds a model from other images, outcomes or splits, {fix}", folder)


def load_model(folder: Path, schema: type[Card]) -> tuple[Card, dict[str, np.ndarray]]:
    found, wanted = model_kind(folder), schema.model_fields["kind"].default
    if found != wanted:
        raise InputError(f"this is a {found} model; one from `mammo train {wanted}` is needed", folder)
    card = load_description(folder / MODEL_FOLDER.marker, schema, "mammo train", migrate_model)
    require_file(file := own_part(folder, _WEIGHTS))
    if file.stat().st_size > MAX_WEIGHTS_BYTES:
        raise InputError(f"weights may be at most {MAX_WEIGHTS_BYTES >> 30} GiB", file)
    content = file.read_bytes()
    if sha256(content).hexdigest() != card.weights_sha256:
        raise InputError("damaged, or from another model; copy the whole folder again", file)
    with mismatch_reported(folder):
        weights = safetensors.numpy.load(content)
        seen = None
        if _SEEN_IMAGES in weights:
            seen = frozenset(weights.pop(_SEEN_IMAGES).tobytes().hex(" ", DIGEST_BYTES).split())
    trained_on = card.trained_on.model_copy(update={"seen_images": seen})
    return card.model_copy(update={"trained_on": trained_on}), weights
