"""Arrays that are computed once for each set of files and settings."""

import json
import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from mammo_io.errors import InputError
from mammo_io.parallel import parallel_results
from mammo_io.storage.drafts import new_file
from mammo_io.tables.records import Record, record_groups

if TYPE_CHECKING:
    import pandas as pd

# Raise this when a change to reading, masks or doubts alters a result. It is part of every image's key.
READING_VERSION = 9

Key = Sequence[Any]  # Plain Python values that JSON can hold. Any other type is refused.

_PARSING = Lock()  # NumPy reads a header with `ast`, which in Python 3.11 fails now and then among threads.
_WHOLE = 0x2144DF1C  # The CRC-32 of any bytes that end in their own.


class Producer(NamedTuple):
    """A kind of cached result. Raise ``version`` when a change to its code alters a result."""

    name: str
    version: int


class FileStamp(NamedTuple):
    """Changes with the file, even if a copy kept the size and the time of the original."""

    path: str
    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, path: str) -> "FileStamp":
        status = os.stat(path)  # noqa: PTH116 (twice as quick, for every file of every run)
        return cls(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


class ImageKey(NamedTuple):
    """All that `read_row` depends on."""

    file: FileStamp
    pixel_digest: str
    laterality: str
    view: str
    chest_wall: str
    spacing_mm: float | None
    bits: float | None
    upside_down: float | None
    inverted: float | None
    sideways: float | None
    version: int = READING_VERSION

    @classmethod
    def of(cls, row: Record) -> "ImageKey":
        """Take a row of ``Cohort.images``."""
        try:
            file = FileStamp.of(row.path)
        except OSError as error:
            cause = f"{error.strerror}; if the images have moved, index them again"
            raise InputError(cause, error.filename) from error
        return cls(
            file,
            row.pixel_digest,
            row.laterality,
            row.view,
            row.chest_wall,
            _number(row.spacing_mm),
            _number(row.bits),
            _number(row.upside_down),
            _number(row.inverted),
            _number(row.sideways),
        )


def digest(key: Key) -> str:
    return sha256(json.dumps(key).encode()).hexdigest()[:32]


def _is_whole(path: Path) -> bool:
    try:
        return zlib.crc32(path.read_bytes()) == _WHOLE
    except (FileNotFoundError, PermissionError):
        return False


def mapped(file: str | Path) -> np.ndarray:
    """Open a cached array, without reading it."""
    with _PARSING:
        return np.asarray(np.load(file, mmap_mode="r"))


@dataclass(frozen=True, eq=False)
class Rows:
    """For each row of a table: the cached file of its group, and its place in that group."""

    files: np.ndarray
    slots: np.ndarray

    def __getitem__(self, rows: int | np.ndarray) -> Any:
        """Return one row's record, or an array of several."""
        opened = {file: mapped(file) for file in set(self.files[np.ravel(rows)])}
        found = np.array([opened[self.files[row]][self.slots[row]] for row in np.ravel(rows)])
        return found if np.ndim(rows) else found[0]

    @property
    def identity(self) -> str:
        return digest([Path(file).name for file in dict.fromkeys(self.files)])


@dataclass(frozen=True)
class Store:
    """One producer's results. They are written under ``cache``, and also looked for under ``shared``."""

    producer: Producer
    cache: Path
    shared: Path | None = None

    def entry(self, key: Key, compute: Callable[[], np.ndarray]) -> Path:
        """Return the ``.npy`` file for ``key``, which must name everything that the result depends on.

        A checksum follows the array, and a damaged file is computed again.
        """
        name = Path(self.producer.name, f"{digest([self.producer, key])}.npy")
        for folder in (self.cache, self.shared):
            if folder and _is_whole(folder / name):
                return folder / name
        content = BytesIO()
        np.save(content, compute())
        content.write(zlib.crc32(content.getvalue()).to_bytes(4, "little"))
        with new_file(self.cache / name) as draft:
            draft.write_bytes(content.getbuffer())
        return self.cache / name

    def _group_entry(
        self,
        key: Callable[[list[Record]], Key],
        compute: Callable[[list[Record]], np.ndarray],
        rows: list[Record],
    ) -> str:
        return str(self.entry(key(rows), partial(compute, rows)))

    def rows(
        self,
        table: "pd.DataFrame",
        key: Callable[[list[Record]], Key],
        compute: Callable[[list[Record]], np.ndarray],
        description: str,
        by: Sequence[str] = ("patient_id",),
        local: bool = False,
    ) -> Rows:
        """Find or compute an array from each group's rows. Both functions may run on another machine."""
        groups = table.groupby(list(by))
        # Processes that fill one cache at once take the groups in different orders, and so share the work.
        turn = np.random.default_rng().permutation(groups.ngroups)[groups.ngroup()]
        job = partial(self._group_entry, key, compute)
        results = parallel_results(job, record_groups(table, turn), groups.ngroups, description, local=local)
        files = np.array(list(results), object)
        return Rows(files[turn], groups.cumcount().to_numpy())
