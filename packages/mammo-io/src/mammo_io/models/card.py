"""What a model says of itself, and of the women that it has learned from."""

import logging

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from mammo_io.cohort import Cohort
from mammo_io.errors import InputError, argument
from mammo_io.image.dicom import ImageKind
from mammo_io.storage.descriptions import Versioned

_SPACING_TOLERANCE = 0.05  # How far beyond training's range a pixel size may lie and still count as seen.

log = logging.getLogger(__name__)


class TrainedOn(BaseModel):
    """What a model has learned from.

    Attributes:
        fingerprint: A digest of the cohort's split.
        simulated: Whether the images came from the simulator.
        women: How many it was fitted to.
        exams: How many exams those had.
        image_kind: The cohort's kind of image.
        manufacturers: Those of the training images, or ``None`` if they are unknown.
        spacing_mm: Their least and greatest pixel size, or ``None`` if that is unknown.
        content: `Cohort.content_digest`.
        sampling: How the cohort's women were chosen.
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
        """Describe a model that has seen the cohort's training and validation women.

        Args:
            cohort: The whole cohort.
            exams: The rows of ``cohort.exams`` that it was fitted to. By default the training split.
            shortcuts: From `check_shortcuts`.
        """
        info = cohort.info
        if exams is None:
            exams = cohort.only("train").exams
        images = cohort.of_exams(exams).images
        spacings = images.spacing_mm.dropna()
        seen = cohort.only("train", "validation").pixel_digests()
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
            seen_images=frozenset(seen.pixel_digest),
        )

    def is_from(self, cohort: Cohort) -> bool:
        """Return whether the model was trained on this very cohort, as far as it can tell.

        Args:
            cohort: A whole cohort.
        """
        if self.content:
            return self.content == cohort.content_digest()
        return self.fingerprint == cohort.info.fingerprint

    def seen_women(self, cohort: Cohort) -> set[str] | None:
        """Return the identifiers of the women who were used in training, or ``None`` if it cannot tell.

        Args:
            cohort: Any cohort or part of one. Women are recognised by their images, not by their names.
        """
        if self.seen_images is not None:
            digests = cohort.pixel_digests()
            return set(digests.patient_id[digests.pixel_digest.isin(self.seen_images)])
        if self.fingerprint == cohort.info.fingerprint:
            return set(cohort.exams.patient_id[cohort.exams.split != "test"])
        return None

    def new_part(self, cohort: Cohort) -> Cohort:
        """Return the women whom the model has not seen or, if it cannot tell, the test women.

        Args:
            cohort: Any cohort.

        Raises:
            InputError: It has seen them all.
        """
        seen = self.seen_women(cohort)
        if seen is None:
            return cohort.only("test")
        is_seen = cohort.exams.patient_id.isin(seen)
        if is_seen.all():
            raise InputError(
                f"the model was trained on all of these women; {argument('split', 'all')} scores them anyway"
            )
        seen_test_women = cohort.exams.patient_id[is_seen & (cohort.exams.split == "test")].nunique()
        if seen_test_women:
            log.warning(
                "%d of this cohort's test women are left out: the model was trained on their images",
                seen_test_women,
            )
        return cohort.of_exams(cohort.exams[~is_seen])

    def unseen(self, images: pd.DataFrame) -> pd.DataFrame:
        """Return the boolean columns ``unseen vendor`` and ``unseen spacing``. What is unknown is not unseen.

        Args:
            images: Rows of ``Cohort.images``, with ``manufacturer`` and ``spacing_mm``. The result has their
                index.
        """
        vendors = images.manufacturer.str.casefold()
        seen_vendors = {name.casefold() for name in self.manufacturers or () if name}
        new_vendor = (vendors != "") & ~vendors.isin(seen_vendors)
        if not seen_vendors:
            new_vendor[:] = False

        least, greatest = self.spacing_mm or (0, np.inf)
        too_fine = images.spacing_mm < (1 - _SPACING_TOLERANCE) * least
        too_coarse = images.spacing_mm > (1 + _SPACING_TOLERANCE) * greatest
        return pd.DataFrame({"unseen vendor": new_vendor, "unseen spacing": too_fine | too_coarse})


class ModelCard(Versioned):
    """What every `model.json` holds. Each kind of model adds its settings, and a default for ``kind``.

    Attributes:
        format_version: Of the model folder.
        kind: ``risk``, ``bilateral`` or ``regnet``.
        trained_on: What it has learned from.
        weights_sha256: The checksum of the weights' file, filled in when it is saved.
    """

    format_version: int = 5
    kind: str
    trained_on: TrainedOn
    weights_sha256: str = ""
