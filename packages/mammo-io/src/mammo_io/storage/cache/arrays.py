"""Cached arrays: one `.npy` file for each, with a checksum after the array."""

import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path
from threading import Lock
from typing import NamedTuple

import numpy as np

from mammo_io.parallel import Work, parallel_map, parallel_results
from mammo_io.storage.cache.producers import Item, Producer
from mammo_io.storage.drafts import new_file

_PARSING = Lock()  # NumPy reads a header with `ast`, which in Python 3.11 fails now and then among threads.
_WHOLE = 0x2144DF1C  # The CRC-32 of any bytes that end in their own.
_CHECKING = Work("Checking the cache")


class CachedArray(NamedTuple):
    """An array in a cache. It is small enough to send to another process.

    Attributes:
        file: Its absolute path.
    """

    file: str

    @property
    def identity(self) -> str:
        """Text that changes with the array, but not with the cache's place."""
        return Path(self.file).name

    def open(self) -> np.ndarray:
        """Return the array, read-only. Its values are read from the disk only when they are used."""
        with _PARSING:
            return np.asarray(np.load(self.file, mmap_mode="r"))


def _is_whole(file: Path) -> bool:
    """Return whether a file ends in the checksum of the rest. A missing or forbidden one does not."""
    try:
        return zlib.crc32(file.read_bytes()) == _WHOLE
    except (FileNotFoundError, PermissionError):
        return False


def _write(file: Path, array: np.ndarray) -> None:
    """Write an array atomically as `.npy`, and then its CRC-32. The folder is made if need be."""
    content = BytesIO()
    np.save(content, array)
    checksum = zlib.crc32(content.getbuffer())
    content.write(checksum.to_bytes(4, "little"))
    with new_file(file) as draft:
        draft.write_bytes(content.getbuffer())


@dataclass(frozen=True)
class ArrayFiles:
    """Arrays are written under ``folder``, and also looked for under ``shared``. Both paths are absolute.

    An array's ``name`` is its path within either: ``<producer>/<digest>.npy``.
    """

    folder: Path
    shared: Path | None

    def _kept(self, name: str) -> CachedArray | None:
        """Return the array from ``folder``, else from ``shared``, or ``None`` if neither has it whole."""
        for folder in (self.folder, self.shared):
            if folder and _is_whole(folder / name):
                return CachedArray(str(folder / name))
        return None

    def _computed(self, compute: Callable[[Item], np.ndarray], task: tuple[str, Item]) -> CachedArray:
        """Compute and write the array for a ``task`` of a name and an item, unless ``folder`` has it."""
        name, item = task
        file = self.folder / name
        if not _is_whole(file):  # Another run may have got there first.
            _write(file, compute(item))
        return CachedArray(str(file))

    def _all_kept(self, names: list[str]) -> dict[str, CachedArray]:
        """Return `_kept` by name, without the arrays that are absent or damaged."""
        folders = [folder for folder in (self.folder, self.shared) if folder]
        present = [name for name in names if any(os.path.lexists(folder / name) for folder in folders)]
        checked = parallel_map(self._kept, present, _CHECKING)
        return {name: array for name, array in zip(present, checked, strict=True) if array}

    def results(self, producer: Producer[Item, np.ndarray], items: Sequence[Item]) -> list[CachedArray]:
        """Return each item's array, after computing those that are absent or damaged."""
        names = [f"{producer.name}/{producer.digest(item)}.npy" for item in items]
        found = self._all_kept(names)
        missing = [number for number, name in enumerate(names) if name not in found]
        # Runs that fill one cache at once take the items in different orders, and so share the work.
        np.random.default_rng().shuffle(missing)
        tasks = ((names[number], items[number]) for number in missing)
        job = partial(self._computed, producer.compute)
        computed = parallel_results(job, tasks, len(missing), producer.work)
        for array, number in zip(computed, missing, strict=True):
            found[names[number]] = array
        return [found[name] for name in names]
