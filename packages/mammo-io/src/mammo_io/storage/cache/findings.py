"""Many small JSON results in one SQLite file, so that a second run reads only the files that changed.

A ``key`` is an item's `Producer.digest`, and a ``value`` is its findings as JSON in UTF-8.
"""

import json
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from math import ceil
from pathlib import Path
from typing import NamedTuple

from mammo_io.errors import InputError, UnreachableFileError
from mammo_io.parallel import parallel_results
from mammo_io.storage.cache.producers import Findings, Item, Producer

SAVE_EVERY_SECONDS = 10
_LARGEST_CHUNK = 16  # Files for each job, since handing one out costs as much as reading a header.
_FEWEST_CHUNKS = 256  # Enough to keep all workers busy to the end.
# After these errors the database is still sound. The low byte of an error's code is its kind.
_PASSING_ERRORS = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class Failure(NamedTuple):
    """Why a file gave no findings. ``unreached`` means that it could not even be opened."""

    reason: str
    unreached: bool

    @classmethod
    def of(cls, error: InputError | OSError) -> "Failure":
        if isinstance(error, InputError):
            return cls(error.cause, unreached=isinstance(error, UnreachableFileError))
        if isinstance(error, FileNotFoundError):
            return cls("no such file", unreached=True)
        return cls(f"cannot be opened: {error.strerror}", unreached=True)


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(key.encode() + value)


def _attempt(compute: Callable[[Item], Findings], item: Item) -> bytes | Failure:
    """Return the item's findings as JSON, or the `Failure` for an `InputError` or an `OSError`.

    A value that JSON cannot hold, such as a date, becomes text.
    """
    try:
        findings = compute(item)
    except (InputError, OSError) as error:
        return Failure.of(error)
    return json.dumps(findings, default=str).encode()


def _attempt_each(compute: Callable[[Item], Findings], items: list[Item]) -> list[bytes | Failure]:
    return [_attempt(compute, item) for item in items]


def _computed(producer: Producer[Item, Findings], items: list[Item]) -> Iterator[bytes | Failure]:
    """Yield each item's findings as JSON, or its `Failure`, in order. An unreached file is retried here."""
    size = min(_LARGEST_CHUNK, 1 + len(items) // _FEWEST_CHUNKS)
    chunks = [items[start : start + size] for start in range(0, len(items), size)]
    work = producer.work
    if work.processes_from is not None:  # It counts items, and a job is a chunk of them.
        work = work._replace(processes_from=ceil(work.processes_from / size))
    results = parallel_results(partial(_attempt_each, producer.compute), chunks, len(chunks), work)
    for outcomes, chunk in zip(results, chunks, strict=True):
        for outcome, item in zip(outcomes, chunk, strict=True):
            if isinstance(outcome, Failure) and outcome.unreached:  # A cluster's worker may lack the drive.
                yield _attempt(producer.compute, item)
            else:
                yield outcome


def _key_of(producer: Producer[Item, Findings], item: Item) -> str | Failure:
    """Return the item's key, or a `Failure` if making it raises an `OSError`, as for a missing file."""
    try:
        return producer.digest(item)
    except OSError as error:
        return Failure.of(error)


@contextmanager
def _database(path: Path) -> Iterator[sqlite3.Connection]:
    """Open the database, making it and its table if need be. It commits if the block succeeds."""
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        database.execute("CREATE TABLE IF NOT EXISTS findings (key TEXT, value BLOB, checksum INTEGER)")
        yield database


def _discard_if_damaged(path: Path, error: sqlite3.DatabaseError) -> None:
    """Delete the database, unless the error only says that it is busy, or that the disk is full or failed."""
    kind = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if kind not in _PASSING_ERRORS:
        with suppress(OSError):
            path.unlink()


class FindingsFile:
    """Findings in the database at ``path``, which is first written once there is work to lose.

    With no path, nothing is kept. Damage, a full disk, or a network drive that cannot lock, costs only time.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._saved_at = time.monotonic()
        self._unsaved: list[tuple[str, bytes, int]] = []

    def _kept(self, keys: set[str]) -> dict[str, bytes]:
        """Return the saved values of those keys that have a sound one. A damaged database is deleted."""
        if self._path is None or not self._path.exists():
            return {}
        try:
            with _database(self._path) as database:
                rows = database.execute("SELECT key, CAST(value AS BLOB), checksum FROM findings")
                return {
                    key: value
                    for key, value, checksum in rows
                    if key in keys and value and _checksum(key, value) == checksum
                }
        except sqlite3.DatabaseError as error:
            _discard_if_damaged(self._path, error)
        except UnicodeDecodeError:  # SQLite's message quotes the damaged schema.
            self._path.unlink(missing_ok=True)
        return {}

    def _keep(self, key: str, value: bytes) -> None:
        """Hold a value for the next `save`, which happens now if the last was `SAVE_EVERY_SECONDS` ago."""
        self._unsaved.append((key, value, _checksum(key, value)))
        if time.monotonic() > self._saved_at + SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        """Write what was found since the last time."""
        rows = self._unsaved
        self._unsaved = []
        self._saved_at = time.monotonic()
        if self._path is None:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with _database(self._path) as database:
                database.executemany("INSERT INTO findings VALUES (?, ?, ?)", rows)
        except sqlite3.DatabaseError as error:
            _discard_if_damaged(self._path, error)

    def results(
        self, producer: Producer[Item, Findings], items: Sequence[Item]
    ) -> Iterator[Findings | Failure]:
        """Compute what is not kept, and then yield each item's findings or `Failure`, in order.

        The latest findings are not on the disk until `save` is called.
        """
        keys = [_key_of(producer, item) for item in items]
        wanted = {key: item for key, item in zip(keys, items, strict=True) if isinstance(key, str)}
        found: dict[str, bytes | Failure] = dict(self._kept(set(wanted)))
        missing = [key for key in wanted if key not in found]
        computed = _computed(producer, [wanted[key] for key in missing])
        for outcome, key in zip(computed, missing, strict=True):
            found[key] = outcome
            if isinstance(outcome, bytes):
                self._keep(key, outcome)
        outcomes = (found[key] if isinstance(key, str) else key for key in keys)
        # As JSON they take far less memory, so each is decoded only when it is asked for.
        return (each if isinstance(each, Failure) else json.loads(each.decode()) for each in outcomes)
