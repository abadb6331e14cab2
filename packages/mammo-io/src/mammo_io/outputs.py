"""Outputs that appear whole or not at all."""

import os
import platform
import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from mammo_io.errors import InputError

PARTIAL = ".partial-"  # Starts the name of whatever is still being written.
_LOCK = ".lock"
_OURS = f"{PARTIAL}{zlib.crc32(platform.node().encode()):08x}-"  # Another machine's locks may not show here.


def _check_writable(folder: Path) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError("not a folder that can be written to; choose another place", nearest)


def _draft_in(folder: Path) -> Path:
    _check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{_OURS}{uuid4().hex}"


@contextmanager
def _failures_named(path: Path) -> Iterator[None]:
    """A failed write names no file, or a draft that the user has never heard of."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or PARTIAL in str(error.filename)):
            error.filename = str(path)
        raise


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes ``path`` if the block succeeds."""
    if path.is_dir():
        raise InputError("this is a folder; name a file to write", path)
    draft = _draft_in(path.parent).with_suffix(path.suffix)
    try:
        with _failures_named(path):
            yield draft
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Yield whether this process holds the folder's lock. Some network drives have none to give."""
    from filelock import FileLock

    lock = FileLock(folder / _LOCK, timeout=-1 if wait else 0, mode=0o666)
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            stack.enter_context(lock)
        yield lock.is_locked


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty folder that is removed afterwards, and first remove those that a killed run left."""
    for used in parent.glob(f"{_OURS}*/work"):
        with _locked(used.parent, wait=False) as abandoned:
            if abandoned:
                shutil.rmtree(used.parent, ignore_errors=True)
    scratch = _draft_in(parent)
    scratch.mkdir()
    try:
        with _locked(scratch):
            (scratch / "work").mkdir()
            yield scratch / "work"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def set_aside(marker: Path) -> Path:
    """Return where a folder's marker is kept while its other entries are replaced."""
    return marker.with_name(f".replacing-{marker.name}")


@dataclass(frozen=True)
class OutputFolder:
    """The entries that one kind of result consists of. ``marker`` shows that a folder holds a whole one."""

    marker: str
    others: tuple[str, ...]

    def is_at(self, path: Path) -> bool:
        """Return whether the folder holds such a result, or one whose replacement was interrupted."""
        marker = path / self.marker
        return any(file.exists() for file in (marker, set_aside(marker), marker))

    def check(self, path: Path) -> None:
        """Refuse a place where writing would replace anything but an earlier result of this kind."""
        if path.exists() and not path.is_dir():
            raise InputError("this is a file; name a folder to write to", path)
        _check_writable(path)
        taken = [name for name in self.others if (path / name).exists()]
        if taken and not self.is_at(path):
            raise InputError(
                f"it holds {', '.join(taken)}, which would be replaced; use another folder", path
            )

    def _replace(self, path: Path, new: Path) -> None:
        """The marker leaves first and returns last, so a mixture of two results never passes for one."""
        marker, old = path / self.marker, new.with_name("old")
        old.mkdir()
        with _locked(path):
            if marker.exists():
                marker.replace(set_aside(marker))
            set_aside(marker).touch()
            for name in (*self.others, self.marker):
                entry, earlier = new / name, path / name
                # What this result lacks would pass for a part of it.
                if earlier.exists() and not entry.is_file():
                    earlier.rename(old / name)
                if entry.exists():
                    entry.replace(earlier)
            set_aside(marker).unlink()

    @contextmanager
    def write(self, path: Path) -> Iterator[Path]:
        """Yield an empty folder, whose entries move to ``path`` on success. Other files there are kept."""
        self.check(path)
        with _failures_named(path), scratch_folder(path if path.exists() else path.parent) as scratch:
            (draft := scratch / "new").mkdir()
            yield draft
            if not path.exists():
                with suppress(OSError):  # Another run may just have made it.
                    draft.rename(path)
            if draft.exists():
                self._replace(path, draft)
