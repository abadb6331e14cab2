"""Results that are computed once for each set of files and settings."""

import json
import os
import random
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd

from mammo_io.errors import InputError
from mammo_io.outputs import new_file
from mammo_io.parallel import parallel_map

# Raise this whenever a change to reading, masks, doubts, canvases, fields or features alters a result.
CACHE_VERSION = 5
SAVE_EVERY_SECONDS = 10

_STAMPED = [
    *("path", "exam_id", "exam_date", "laterality", "view", "spacing_mm", "bits"),
    *("chest_wall", "upside_down", "inverted"),
]


def _digest(key: str) -> str:
    return sha256(os.fsencode(f"{CACHE_VERSION} {key}")).hexdigest()[:32]


def file_stamp(path: str) -> str:
    """Return text that changes with the file, even if a copy kept the size and the time of the original."""
    status = Path(path).stat()
    return f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def image_stamp(images: pd.DataFrame) -> str:
    """Return text that changes with these rows of ``Cohort.images``, and with their files."""
    try:
        return "\n".join(f"{file_stamp(row[0])} {row[1:]}" for row in images[_STAMPED].to_numpy().tolist())
    except OSError as error:
        raise InputError(
            f"{error.strerror}; if the images have moved, index them again", error.filename
        ) from error


def cached(folder: Path, key: str, compute: Callable[[], np.ndarray]) -> Path:
    """Return the ``.npy`` file for ``key``, which must name everything that the result depends on."""
    path = folder / f"{_digest(key)}.npy"
    if not path.exists():
        with new_file(path) as draft:
            np.save(draft, compute())
    return path


@dataclass(frozen=True, eq=False)
class Rows:
    """A cached record for each row of a table: the file of its woman, and its place there."""

    files: np.ndarray
    slots: np.ndarray

    def __getitem__(self, rows: int | np.ndarray) -> Any:
        """Return one row's record, or those of several rows of one woman."""
        return self._mapped(rows)[self.slots[rows]].copy()

    def field(self, rows: int | np.ndarray, name: str) -> np.ndarray:
        """Return one field of those records, without reading the others."""
        return np.array(self._mapped(rows)[name][self.slots[rows]])

    def _mapped(self, rows: int | np.ndarray) -> np.ndarray:
        return np.load(self.files[np.ravel(rows)[0]], mmap_mode="r")

    def key(self, method: str) -> Callable[[pd.DataFrame], str]:
        """Return the key of what ``method`` makes from a woman's records."""
        return lambda rows: f"{method} {self.files[rows.index[0]].name}"

    @property
    def identity(self) -> str:
        return _digest(" ".join(file.name for file in self.files))


def cached_rows(
    folder: Path,
    table: pd.DataFrame,
    key: Callable[[pd.DataFrame], str],
    compute: Callable[[pd.DataFrame], np.ndarray],
    description: str,
) -> Rows:
    """Find or compute the records of each woman's rows. ``table`` is numbered from 0."""
    by_woman = table.groupby("patient_id")
    women = list(enumerate(rows for _, rows in by_woman))
    random.Random().shuffle(women)  # Processes that fill one cache at once then share the work.

    def job(woman: tuple[int, pd.DataFrame]) -> tuple[int, Path]:
        number, rows = woman
        return number, cached(folder, key(rows), partial(compute, rows))

    files = np.array([file for _, file in sorted(parallel_map(job, women, description))])
    return Rows(files[by_woman.ngroup()], by_woman.cumcount().to_numpy())


class Memo:
    """Many small JSON results in one SQLite file, which is first written once there is work to lose."""

    def __init__(self, path: Path) -> None:
        self._path, self._lock, self._saved_at = path, Lock(), time.monotonic()
        self._known: dict[str, str] = {}
        self._unsaved: list[tuple[str, str]] = []
        if path.exists():
            try:
                with self._database() as database:
                    self._known = dict(database.execute("SELECT * FROM memo"))
            except sqlite3.DatabaseError:
                path.unlink(missing_ok=True)

    @contextmanager
    def _database(self) -> Iterator[sqlite3.Connection]:
        with closing(sqlite3.connect(self._path, timeout=60)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS memo (key TEXT PRIMARY KEY, value TEXT)")
            yield database

    def get(self, key: str, compute: Callable[[], Any]) -> Any:
        key = _digest(key)
        if (value := self._known.get(key)) is None:
            value = json.dumps(compute(), default=str)
            with self._lock:
                self._unsaved.append((key, value))
            if time.monotonic() > self._saved_at + SAVE_EVERY_SECONDS:
                self.save()
        return json.loads(value)

    def save(self) -> None:
        with self._lock:
            rows, self._unsaved, self._saved_at = self._unsaved, [], time.monotonic()
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # Some network drives cannot lock a database. That costs only time.
            with suppress(sqlite3.OperationalError), self._database() as database:
                database.executemany("INSERT OR REPLACE INTO memo VALUES (?, ?)", rows)
