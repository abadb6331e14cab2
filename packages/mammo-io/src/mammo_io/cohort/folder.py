"""A cohort in memory and on disk."""

import atexit
import logging
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mammo_io.cohort.image_keys import image_keys
from mammo_io.cohort.outcomes import EXAM_KEY, OUTCOME_COLUMNS
from mammo_io.cohort.overrides import OVERRIDE_COLUMNS
from mammo_io.cohort.settings import IndexSettings
from mammo_io.cohort.sources import MANIFEST_COLUMNS
from mammo_io.cohort.splits import SPLITS
from mammo_io.cohort.twins import twins_of
from mammo_io.errors import InputError
from mammo_io.image.digests import pixel_digest
from mammo_io.image.mammogram import Mammogram
from mammo_io.image.reading import read
from mammo_io.parallel import Work
from mammo_io.storage.cache import Cache
from mammo_io.storage.cache.producers import ArrayProducer, FileStamp
from mammo_io.storage.descriptions import Versioned, load_description
from mammo_io.storage.drafts import is_writable
from mammo_io.storage.migrations import migrate_cohort_tables
from mammo_io.storage.outputs import OutputFolder
from mammo_io.tables import Table, parse_dates, read_table, write_table
from mammo_io.tables.records import Record, RecordGroups

IMAGE_COLUMNS = [
    *MANIFEST_COLUMNS,
    *("manufacturer", "prior_exam_id", "display", "spacing_source", "doubt", "doubts"),
    *("machine", "rows", "columns", "pixel_digest"),
]
# Each table's required columns.
_TABLES = {
    "images": ["path", "patient_id"],
    "exams": ["patient_id", "split"],
    "excluded": ["path", "reason"],
    "splits": ["patient_id", "split"],
    "unmatched": ["patient_id", "problem"],
    "applied_overrides": ["path", "action"],
}
_ALL_COLUMNS = {"images": IMAGE_COLUMNS, "applied_overrides": OVERRIDE_COLUMNS}
_OPTIONAL_TABLES = ("unmatched", "applied_overrides")
_NUMBERS = {
    "images": [
        "spacing_mm",
        "bits",
        "recalled",
        "upside_down",
        "inverted",
        "sideways",
        "doubt",
        "rows",
        "columns",
    ],
    "exams": OUTCOME_COLUMNS,
}
COHORT_FOLDER = OutputFolder(
    "cohort.json",
    (*(f"{name}.csv" for name in _TABLES), "cohort.html"),
    rb'"format_version".*"keep_detected"',
)
# What decides the pixels that a model sees.
_IMAGE_CONTENT = [*EXAM_KEY, "laterality", "view", "pixel_digest", "chest_wall", "display"]
_IMAGE_NUMBERS = ["spacing_mm", "bits", "upside_down", "inverted", "sideways"]

log = logging.getLogger(__name__)


class Step(BaseModel):
    """What remains after one step of the selection, and how many files it left out for each reason."""

    name: str
    files: int
    women: int | None = None
    left_out: dict[str, int] = {}


class CohortInfo(Versioned):
    """``fingerprint`` is a digest of the split. ``outcomes_file`` is read again if the cohort is updated."""

    format_version: int = 2
    settings: IndexSettings
    fingerprint: str
    simulated: bool
    sampling: str
    caveat: str = ""
    flow: tuple[Step, ...] = ()
    varying_covariates: tuple[str, ...] = ()
    outcomes_file: str = ""


def reason_counts(reasons: pd.Series) -> dict[str, int]:
    """Count reasons, commonest first, without the details that follow a colon."""
    counts = Counter(reason.partition(":")[0] for reason in sorted(reasons))
    return dict(counts.most_common())


def _writable_cache(own: Path) -> Path:
    if is_writable(own) and all(map(is_writable, own.glob("*/"))):
        return own
    temporary = mkdtemp(prefix="mammo-cache-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    log.warning("%s is read-only, so what is computed now is not kept; --cache DIR keeps it", own.parent)
    return Path(temporary)


def _digest_rows(rows: list[Record]) -> np.ndarray:
    return np.array([pixel_digest(read_row(row).pixels) for row in rows])


_DIGESTS = ArrayProducer("digests", 1, image_keys, _digest_rows, Work("Recognising images"))


@dataclass(frozen=True, eq=False)
class Cohort:
    """The tables of a cohort folder.

    Attributes:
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
            cache: Where to keep new results. By default that is in the cohort or, if it is read-only, a
                temporary folder. Results that the cohort holds are used in any case.
        """
        folder = Path(folder)
        marker = folder / COHORT_FOLDER.marker
        before = marker.exists() and FileStamp.of(str(marker))
        info = load_description(marker, CohortInfo, "mammo index")
        tables = load_tables(folder, info.format_version)
        if before != (marker.exists() and FileStamp.of(str(marker))):
            raise InputError("it was indexed again while it was being read; repeat the command", folder)
        own = folder / "cache"
        cache = Path(cache) if cache else _writable_cache(own)
        return cls(info, **tables, cache=Cache(cache, shared=None if cache == own else own))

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
        """Return groups for folds: each identifier, or the first of those with which it shares a picture."""
        images = self.images_of_women
        twins = twins_of(images[images.pixel_digest != ""])
        return np.array([twins.get(woman, woman) for woman in patient_ids], object)

    def content_digest(self) -> str:
        """Return text that changes with the images, outcomes, covariates and split, but not with paths."""
        images = self.images[_IMAGE_CONTENT].join(self.images[_IMAGE_NUMBERS].astype(float))
        images["pixel_digest"] = images.pixel_digest.mask(images.pixel_digest == "", self.images.path)
        exams = self.exams.astype(dict.fromkeys(self.exams.columns.intersection(OUTCOME_COLUMNS), float))
        content = sha256()
        for table in (images, exams.sort_index(axis=1)):
            text = table.to_csv(index=False, float_format="%.9g", date_format="%Y-%m-%d")
            content.update("".join(sorted(text.splitlines())).encode(errors="replace"))
        return content.hexdigest()[:16]

    def write_tables(self, draft: Path) -> None:
        """Fill the draft of a `COHORT_FOLDER` with all that `load` reads."""
        for name in _TABLES:
            if name not in _OPTIONAL_TABLES or len(getattr(self, name)):
                write_table(getattr(self, name), draft / f"{name}.csv")
        self.info.save(draft / COHORT_FOLDER.marker)

    def summary(self) -> pd.DataFrame:
        """Return how many women, exams, images and women with cancer each split has."""
        exams, outcome = self.exams, self.exams.get("event", self.exams.get("label"))
        counted = {"women": exams.drop_duplicates("patient_id"), "exams": exams, "images": self.images}
        if outcome is not None:
            counted["cases"] = exams[outcome == 1].drop_duplicates("patient_id")
        counts = {
            name: rows.split.value_counts().reindex(SPLITS, fill_value=0) for name, rows in counted.items()
        }
        return pd.DataFrame(counts).reset_index()

    def only(self, *splits: str) -> "Cohort":
        """Return the women of these splits."""
        exams = self.exams[self.exams.split.isin(splits)]
        if exams.empty:
            raise InputError(f"the cohort has no {' or '.join(splits)} women; index more, or set their split")
        return self.of_exams(exams)

    def of_exams(self, exams: pd.DataFrame) -> "Cohort":
        """Return the exams that these rows name. Their women's earlier exams still serve as priors."""
        wanted = exams[EXAM_KEY].drop_duplicates()
        hers = self.images_of_women
        hers = hers[hers.patient_id.isin(wanted.patient_id)]
        is_wanted = pd.MultiIndex.from_frame(hers[EXAM_KEY]).isin(pd.MultiIndex.from_frame(wanted))
        return replace(
            self,
            exams=self.exams.merge(wanted),
            images=self.images.merge(wanted),
            other_images=hers[~is_wanted],
        )


def _text_table(path: Path) -> pd.DataFrame:
    name = path.stem
    if name in _OPTIONAL_TABLES and not path.exists():
        return pd.DataFrame(columns=_TABLES[name], dtype=str)
    return read_table(path, _TABLES[name], allow_empty=True, ours=True).cells


def load_tables(folder: Path, version: int) -> dict[str, pd.DataFrame]:
    """Return the tables of a cohort folder with that format version, by name."""
    stored = {name: _text_table(folder / f"{name}.csv") for name in _TABLES}
    current = migrate_cohort_tables(version, stored)
    return {name: _typed(Table(folder / f"{name}.csv", cells)) for name, cells in current.items()}


def _typed(table: Table) -> pd.DataFrame:
    name = table.path.stem
    frame = pd.DataFrame({column: table.text(column) for column in _ALL_COLUMNS.get(name, table.cells)})
    for column in frame.columns.intersection(_NUMBERS.get(name, [])):
        frame[column] = table.numbers(column)
    if "exam_date" in table:
        frame["exam_date"] = parse_dates(table, ["exam_date"], None)["exam_date"]
    return frame.reset_index(drop=True)


def read_row(row: Any) -> Mammogram:
    """Read the image of one row of ``Cohort.images``, whose filled columns override the file's tags.

    Raises:
        InputError: The file holds another picture than when it was indexed.
    """
    bits = None if pd.isna(row.bits) else int(row.bits)
    inverted = None if pd.isna(row.inverted) else bool(row.inverted)
    sideways = None if pd.isna(row.sideways) else bool(row.sideways)
    image = read(row.path, bits=bits, inverted=inverted, sideways=sideways)
    expected = getattr(row, "pixel_digest", "")
    if expected and pixel_digest(image.pixels) != expected:
        raise InputError("it holds another picture than when it was indexed; index again", Path(row.path))
    return replace(
        image,
        laterality=row.laterality,
        view=row.view,
        spacing_mm=image.spacing_mm if pd.isna(row.spacing_mm) else (row.spacing_mm, row.spacing_mm),
        upside_down=image.upside_down if pd.isna(row.upside_down) else bool(row.upside_down),
        chest_wall=row.chest_wall or None,
    )
