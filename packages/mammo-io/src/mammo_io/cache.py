"""Arrays that are computed once for each set of files and settings."""

import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from io import BytesIO
from operator import attrgetter
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any

import numpy as np

from mammo_io.errors import InputError
from mammo_io.outputs import new_file
from mammo_io.parallel import parallel_results
from mammo_io.records import Record, record_groups

if TYPE_CHECKING:
    import pandas as pd

# Raise this whenever a change to reading, masks, doubts, canvases, fields or features alters a result.
CACHE_VERSION = 8

_stamped = attrgetter(
    *("exam_id", "exam_date", "laterality", "view", "spacing_mm", "bits"),
    *("chest_wall", "upside_down", "inverted", "sideways"),
)
_PARSING = Lock()  # NumPy reads a header with `ast`, which in Python 3.11 fails now and then among threads.
_WHOLE = 0x2144DF1C  # The CRC-32 of any bytes that end in their own.


def digest(key: str) -> str:
    return sha256(os.fsencode(f"{CACHE_VERSION} {key}")).hexdigest()[:32]


def file_stamp(path: str) -> str:
    """Return text that changes with the file, even if a copy kept the size and the time of the original."""
    status = os.stat(path)  # noqa: PTH116 (twice as quick, for every file of every run)
    return f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def image_stamp(images: Iterable[Record]) -> str:
    """Return text that changes with these rows of ``Cohort.images``, and with their files."""
    try:
        return "\n".join(" ".join([file_stamp(row.path), *map(str, _stamped(row))]) for row in images)
    except OSError as error:
        raise InputError(
            f"{error.strerror}; if the images have moved, index them again", error.filename
        ) from error


def _is_whole(path: Path) -> bool:
    try:
        return zlib.crc32(path.read_bytes()) == _WHOLE
    except FileNotFoundError:
        return False


def cached(folder: Path, key: str, compute: Callable[[], np.ndarray]) -> Path:
    """Return the ``.npy`` file for ``key``, which must name everything that the result depends on.

    A checksum follows the array, and a damaged file is computed again.
    """
    path = folder / f"{digest(key)}.npy"
    if not _is_whole(path):
        np.save(content := BytesIO(), compute())
        content.write(zlib.crc32(content.getvalue()).to_bytes(4, "little"))
        with new_file(path) as draft:
            draft.write_bytes(content.getbuffer())
    return path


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
        return digest(" ".join(Path(file).name for file in dict.fromkeys(self.files)))


def _entry(
    folder: Path,
    key: Callable[[list[Record]], str],
    compute: Callable[[list[Record]], np.ndarray],
    rows: list[Record],
) -> str:
    return str(cached(folder, key(rows), partial(compute, rows)))


def cached_rows(
    folder: Path,
    table: "pd.DataFrame",
    key: Callable[[list[Record]], str],
    compute: Callable[[list[Record]], np.ndarray],
    description: str,
    by: Sequence[str] = ("patient_id",),
    local: bool = False,
) -> Rows:
    """Find or compute an array from each group's rows. ``key`` and ``compute`` may run on another machine."""
    groups = table.groupby(list(by))
    # Processes that fill one cache at once take the groups in different orders, and so share the work.
    turn = np.random.default_rng().permutation(groups.ngroups)[groups.ngroup()]
    job, rows = partial(_entry, folder.absolute(), key, compute), record_groups(table, turn)
    files = np.array(list(parallel_results(job, rows, groups.ngroups, description, local=local)), object)
    return Rows(files[turn], groups.cumcount().to_numpy())
