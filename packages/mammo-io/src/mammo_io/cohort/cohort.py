"""A cohort in memory."""

import atexit
import logging
import shutil
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pandas as pd

from mammo_io.cohort.folder import TABLE_NAMES, load_folder, write_folder
from mammo_io.cohort.image_keys import image_keys
from mammo_io.cohort.image_rows import read_row
from mammo_io.cohort.info import CohortInfo
from mammo_io.cohort.outcomes import EXAM_KEY, OUTCOME_COLUMNS, event_or_label
from mammo_io.cohort.sources import CACHE_NAME
from mammo_io.cohort.splits import SPLITS
from mammo_io.cohort.twins import twins_of
from mammo_io.errors import InputError, argument
from mammo_io.image.digests import pixel_digest
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, Cache
from mammo_io.storage.drafts import is_writable
from mammo_io.tables import Record, RecordGroups

# The columns of the images that decide the pixels that a model sees.
_CONTENT_TEXT = [*EXAM_KEY, "laterality", "view", "pixel_digest", "chest_wall", "display"]
_CONTENT_NUMBERS = ["spacing_mm", "bits", "upside_down", "inverted", "sideways"]

log = logging.getLogger(__name__)


def _writable_cache(own: Path) -> Path:
    """Return a cohort's own cache folder or, if that is read-only, one that lasts until Python exits."""
    if is_writable(own) and all(is_writable(part) for part in own.glob("*/")):
        return own
    temporary = mkdtemp(prefix="mammo-cache-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    log.warning(
        "%s is read-only, so what is computed now is not kept; %s keeps it",
        own.parent,
        argument("cache", "DIR"),
    )
    return Path(temporary)


def _digests_of(rows: list[Record]) -> np.ndarray:
    """Decode these rows of ``Cohort.images``, and return each one's ``pixel_digest``, as ``(N,)`` text."""
    return np.array([pixel_digest(read_row(row).pixels) for row in rows])


_DIGESTS = ArrayProducer("digests", 1, image_keys, _digests_of, Work("Recognising images"))


@dataclass(frozen=True, eq=False)
class Cohort:
    """Images grouped into exams, with outcomes and a split by woman. `index` makes one, and `load` opens it.

    Attributes:
        info: How it was made.
        images: A row for each exam, side and view, with the file's ``path`` and how to read it.
        exams: A row for each exam: ``patient_id``, ``exam_id``, ``exam_date`` and ``split``, those of
            `OUTCOME_COLUMNS` that are known, and the covariates as text.
        excluded: ``path`` and ``reason`` for each file that was left out.
        splits: ``patient_id`` and ``split`` for every woman who was ever given one.
        unmatched: ``patient_id`` and ``problem`` where the images and the outcomes do not match.
        applied_overrides: ``path`` and ``action`` for each of a reviewer's corrections.
        cache: Where results for each image are kept.
        other_images: In a part of a cohort, the rows of ``images`` for its women's other exams.
    """

    info: CohortInfo
    images: pd.DataFrame
    exams: pd.DataFrame
    excluded: pd.DataFrame
    splits: pd.DataFrame
    unmatched: pd.DataFrame
    applied_overrides: pd.DataFrame
    cache: Cache
    other_images: pd.DataFrame | None = None

    @classmethod
    def load(cls, folder: str | Path, cache: str | Path | None = None) -> "Cohort":
        """Open a cohort folder.

        Args:
            folder: What `index` wrote.
            cache: Where to keep new results. By default that is in the cohort or, if it is read-only, a
                temporary folder. Results that the cohort holds are used in any case.

        Raises:
            InputError: The folder holds no cohort, or a damaged one.
        """
        folder = Path(folder)
        info, tables = load_folder(folder)
        own_cache = folder / CACHE_NAME
        cache = Path(cache) if cache else _writable_cache(own_cache)
        shared = None if cache == own_cache else own_cache
        return cls(info, **tables, cache=Cache(cache, shared=shared))

    @classmethod
    def of(cls, cohort: "Cohort | str | Path") -> "Cohort":
        """Return a cohort as it is, or load one.

        Args:
            cohort: A cohort, or its folder.
        """
        return cohort if isinstance(cohort, Cohort) else cls.load(cohort)

    @property
    def images_of_women(self) -> pd.DataFrame:
        """``images`` and ``other_images``: all from which priors are taken."""
        if self.other_images is None or self.other_images.empty:
            return self.images
        return pd.concat([self.images, self.other_images], ignore_index=True)

    def pixel_digests(self) -> pd.DataFrame:
        """Return ``patient_id`` and ``pixel_digest`` for `images_of_women`. Missing ones are computed."""
        images = self.images_of_women
        digests = images[["patient_id", "pixel_digest"]].astype(object)
        missing = images[images.pixel_digest == ""]
        if len(missing):
            missing = missing.sort_values("patient_id", kind="stable")
            by_woman = self.cache.results(_DIGESTS, RecordGroups(missing, ["patient_id"]))
            found = [digest for hers in by_woman for digest in hers.open().tolist()]
            digests.loc[missing.index, "pixel_digest"] = found
        return digests

    def women_of(self, patient_ids: pd.Series) -> np.ndarray:
        """Return groups for folds: each identifier, or the first of those with which it shares a picture.

        Args:
            patient_ids: ``(N,)`` identifiers, which may repeat.

        Returns:
            ``(N,)`` identifiers.
        """
        images = self.images_of_women
        twins = twins_of(images[images.pixel_digest != ""])
        return np.array([twins.get(woman, woman) for woman in patient_ids], object)

    def content_digest(self) -> str:
        """Return text that changes with the images, outcomes, covariates and split, but not with paths."""
        images = self.images[_CONTENT_TEXT].join(self.images[_CONTENT_NUMBERS].astype(float))
        # An old cohort has no digests, so there the path must stand for the picture.
        images["pixel_digest"] = images.pixel_digest.mask(images.pixel_digest == "", self.images.path)
        outcome_columns = self.exams.columns.intersection(OUTCOME_COLUMNS)
        exams = self.exams.astype(dict.fromkeys(outcome_columns, float))
        content = sha256()
        for table in (images, exams.sort_index(axis=1)):
            text = table.to_csv(index=False, float_format="%.9g", date_format="%Y-%m-%d")
            lines = sorted(text.splitlines())
            content.update("".join(lines).encode(errors="replace"))
        return content.hexdigest()[:16]

    def write_tables(self, draft: str | Path) -> None:
        """Write all that `load` reads.

        Args:
            draft: An empty folder, usually the draft of a `COHORT_FOLDER`.
        """
        tables = {name: getattr(self, name) for name in TABLE_NAMES}
        write_folder(Path(draft), self.info, tables)

    def summary(self) -> pd.DataFrame:
        """Return a row for each ``split``: its ``women``, ``exams``, ``images`` and, if known, ``cases``.

        A case is a woman with cancer.
        """
        counted = {
            "women": self.exams.drop_duplicates("patient_id"),
            "exams": self.exams,
            "images": self.images,
        }
        outcome = event_or_label(self.exams)
        if outcome is not None:
            counted["cases"] = self.exams[outcome == 1].drop_duplicates("patient_id")
        counts = {
            name: rows.split.value_counts().reindex(SPLITS, fill_value=0) for name, rows in counted.items()
        }
        return pd.DataFrame(counts).reset_index()

    def only(self, *splits: str) -> "Cohort":
        """Return the women of these splits.

        Args:
            *splits: Any of ``train``, ``validation`` and ``test``.

        Raises:
            InputError: There are no such women.
        """
        exams = self.exams[self.exams.split.isin(splits)]
        if exams.empty:
            raise InputError(f"the cohort has no {' or '.join(splits)} women; index more, or set their split")
        return self.of_exams(exams)

    def of_exams(self, exams: pd.DataFrame) -> "Cohort":
        """Return some of the exams, in the cohort's order. Their women's earlier exams still serve as priors.

        Args:
            exams: Rows with ``patient_id`` and ``exam_id``, which may repeat.
        """
        wanted = exams[EXAM_KEY].drop_duplicates()
        images = self.images_of_women
        theirs = images[images.patient_id.isin(wanted.patient_id)]
        is_wanted = pd.MultiIndex.from_frame(theirs[EXAM_KEY]).isin(pd.MultiIndex.from_frame(wanted))
        return replace(
            self,
            exams=self.exams.merge(wanted),
            images=self.images.merge(wanted),
            other_images=theirs[~is_wanted],
        )
