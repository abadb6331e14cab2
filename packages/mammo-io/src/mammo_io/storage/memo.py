"""Many small JSON results in one SQLite file, so that a second run reads only the files that changed."""

import json
import re
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from mammo_io.errors import InputError
from mammo_io.parallel import parallel_results
from mammo_io.storage.cache import READING_VERSION, FileStamp, digest

Item = TypeVar("Item")
Findings = dict[str, Any]

SAVE_EVERY_SECONDS = 10
_UNREACHED = re.compile(b"no such file|cannot be opened")
_CHUNK = 16  # Files for each job, since handing one out costs as much as reading a header.


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(key.encode() + value)


def _failure(error: InputError | OSError) -> Findings:
    if isinstance(error, InputError):
        return {"reason": error.cause}
    missing = isinstance(error, FileNotFoundError)
    return {"reason": "no such file" if missing else f"cannot be opened: {error.strerror}"}


def _examined(examine: Callable[[Item], Findings], items: list[Item]) -> list[tuple[bool, bytes]]:
    """Return whether each succeeded, and what was found."""

    def attempt(item: Item) -> tuple[bool, Findings]:
        try:
            return True, examine(item)
        except (InputError, OSError) as error:
            return False, _failure(error)

    return [(fine, json.dumps(found, default=str).encode()) for fine, found in map(attempt, items)]


class Memo:
    """The file is first written once there is work to lose. With no path, nothing is kept."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._saved_at = path, time.monotonic()
        self._unsaved: list[tuple[str, bytes, int]] = []

    @contextmanager
    def _database(self, path: Path) -> Iterator[sqlite3.Connection]:
        """Damage, a full disk, or a network drive that cannot lock, costs only time."""
        with closing(sqlite3.connect(path, timeout=60)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS findings (key TEXT, value BLOB, checksum INTEGER)")
            yield database

    def _discard_if_damaged(self, path: Path, error: sqlite3.DatabaseError) -> None:
        if not getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_FULL", "SQLITE_IO")):
            with suppress(OSError):
                path.unlink()

    def _known(self, wanted: set[str]) -> dict[str, bytes]:
        if self._path is None:
            return {}
        try:
            if self._path.exists():
                with self._database(self._path) as database:
                    rows = database.execute("SELECT key, CAST(value AS BLOB), checksum FROM findings")
                    return {k: v for k, v, check in rows if k in wanted and v and _checksum(k, v) == check}
        except sqlite3.DatabaseError as error:
            self._discard_if_damaged(self._path, error)
        except UnicodeDecodeError:  # SQLite's message quotes the damaged schema.
            self._path.unlink(missing_ok=True)
        return {}

    def save(self) -> None:
        rows, self._unsaved, self._saved_at = self._unsaved, [], time.monotonic()
        if self._path is None:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with self._database(self._path) as database:
                database.executemany("INSERT INTO findings VALUES (?, ?, ?)", rows)
        except sqlite3.DatabaseError as error:
            self._discard_if_damaged(self._path, error)

    def findings(
        self, examine: Callable[[Any], Findings], asked: Sequence[tuple[Any, ...]], description: str
    ) -> Iterable[Findings]:
        """Yield what ``examine`` finds for each tuple, a path and settings, or the ``reason`` why it failed.

        A failure may pass, so it is not kept.
        """
        keys: list[str | OSError] = []
        for path, *settings in asked:
            try:
                keys.append(digest([READING_VERSION, FileStamp.of(path), settings]))
            except OSError as error:
                keys.append(error.with_traceback(None))
        named = {key: item for key, item in zip(keys, asked, strict=True) if isinstance(key, str)}
        known = self._known(set(named))
        missing = [key for key in named if key not in known]
        size = min(_CHUNK, 1 + len(missing) // 256)
        chunks = [missing[start : start + size] for start in range(0, len(missing), size)]
        items = ([named[key] for key in chunk] for chunk in chunks)
        results = parallel_results(partial(_examined, examine), items, len(chunks), description)
        for found, chunk in zip(results, chunks, strict=True):
            for key, (fine, value) in zip(chunk, found, strict=True):
                if not fine and _UNREACHED.search(value):  # A cluster's worker may lack the drive.
                    [(fine, value)] = _examined(examine, [named[key]])
                known[key] = value
                if fine:
                    self._unsaved.append((key, value, _checksum(key, value)))
            if time.monotonic() > self._saved_at + SAVE_EVERY_SECONDS:
                self.save()
        return (json.loads(known[key].decode()) if isinstance(key, str) else _failure(key) for key in keys)
