"""Whatever a user has, as a cohort: a cohort's folder, a folder of DICOMs, a manifest or images in memory."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import gettempdir
from typing import Literal

import pandas as pd

from mammo_io.cohort.cohort import Cohort
from mammo_io.cohort.folder import COHORT_FOLDER
from mammo_io.cohort.from_memory import write_manifest
from mammo_io.cohort.indexing import build_cohort
from mammo_io.cohort.reasons import reason_counts
from mammo_io.cohort.settings import IndexSettings
from mammo_io.errors import InputError
from mammo_io.image.mammogram import Mammogram
from mammo_io.storage.drafts import scratch_folder
from mammo_io.tables import Table, check_aliases

AnySource = Cohort | str | Path | Sequence[Mammogram]
"""A cohort or its folder, a folder of DICOMs, a manifest, or a list of `Mammogram`s."""

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class OpenSource:
    """What `open_source` gives. It can be used until that block ends.

    Attributes:
        cohort: All of the source's exams.
        origin: What kind of source it was.
        root: For ``files``, the folder of DICOMs or the manifest's folder.
    """

    cohort: Cohort
    origin: Literal["cohort", "cohort folder", "files", "memory"]
    root: Path | None = None

    @property
    def is_new(self) -> bool:
        """Whether the images were indexed only just now, so that their split means nothing."""
        return self.origin in ("files", "memory")

    def with_file_names(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the table with its files named as suits the source: from its ``root``, or not at all.

        Args:
            table: It has absolute paths in the column ``files``.
        """
        if self.origin == "cohort":
            return table
        if self.origin == "files":
            return table.assign(files=table.files.str.replace(f"{self.root}{os.sep}", "", regex=False))
        # A cohort's folder lists them itself, and a path may hold a woman's name. Images in memory have none.
        return table.drop(columns="files")


def _indexed(
    source: Path, scratch: Path, settings: IndexSettings, other_tables: Sequence[Table] = ()
) -> Cohort:
    """Return `build_cohort` of the source, with its cache in ``scratch``. Warn of the files left out."""
    cohort = build_cohort(source, scratch, settings=settings, other_tables=other_tables)
    for reason, count in reason_counts(cohort.excluded.reason).items():
        log.warning("%d files left out: %s", count, reason)
    return cohort


def _from_memory(images: Sequence[Mammogram], scratch: Path, settings: IndexSettings) -> Cohort:
    """Write the images into the existing folder ``scratch``, and return a cohort that reads them there."""
    folder = scratch.resolve() / "images"
    manifest = write_manifest(images, folder, settings.kind)
    try:
        # Whatever kind the images are, the files that were written for them say conventional.
        cohort = _indexed(manifest, scratch, settings.replace(kind="conventional", columns=()))
    except InputError as error:  # The caller has never heard of these files.
        raise InputError(error.cause.replace(f"{folder}{os.sep}", "")) from error
    return replace(cohort, info=cohort.info.model_copy(update={"settings": settings}))


@contextmanager
def open_source(
    source: AnySource,
    settings: IndexSettings | None = None,
    *,
    cache: str | Path | None = None,
    scratch_in: str | Path | None = None,
    other_tables: Sequence[Table] = (),
) -> Iterator[OpenSource]:
    """Within this block, hold any source as a cohort. What new images need on disk is removed afterwards.

    Args:
        source: `Mammogram`s are taken as screening views of the kind that ``settings`` name, and each
            needs its ``laterality`` and ``view``. They are grouped by ``patient_id``, and then by ``exam_id``
            or ``exam_date``. If none has these, they are one exam. An earlier image serves as a prior only
            if both exams have a date.
        settings: How to index new images.
        cache: For a cohort's folder, as for `Cohort.load`.
        scratch_in: Where to make the private, temporary folder for new images, which a cluster's workers
            must reach. By default it is the system's place for such folders.
        other_tables: As for `build_cohort`.
    """
    settings = settings or IndexSettings()
    scratch_parent = Path(scratch_in or gettempdir())
    if isinstance(source, str | Path) and not COHORT_FOLDER.is_at(source):
        path = Path(source)
        root = path.resolve() if path.is_dir() else path.resolve().parent
        with scratch_folder(scratch_parent) as scratch:
            yield OpenSource(_indexed(path, scratch, settings, other_tables), "files", root)
        return

    if other_tables:  # No other source has a table of the user's.
        check_aliases(settings.columns, other_tables)
    if isinstance(source, Cohort):
        yield OpenSource(source, "cohort")
    elif isinstance(source, str | Path):
        yield OpenSource(Cohort.load(source, cache), "cohort folder")
    else:
        with scratch_folder(scratch_parent) as scratch:
            yield OpenSource(_from_memory(source, scratch, settings), "memory")
