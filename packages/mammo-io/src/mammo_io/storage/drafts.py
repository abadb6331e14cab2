"""Atomic writes: a file is either complete or absent, and keeps the permissions and links that it had.

It is written under another name, as a draft, and then renamed.
"""

import os
import platform
import shutil
import stat
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from mammo_io.errors import InputError

PARTIAL = ".partial-"  # Starts the name of whatever is still being written.
_LOCK = ".lock"
# A draft's name tells which machine writes it, since another machine's locks may not show here.
_MACHINE = f"{zlib.crc32(platform.node().encode()):08x}"
_DRAFT_PREFIX = f"{PARTIAL}{_MACHINE}-"
_WORK = "work"  # The part of a scratch folder that is handed out. It is made once the lock is held.
_WAIT_FOREVER = -1


def _nearest_existing(folder: Path) -> Path:
    """Return the folder, or else the closest of its parents that exists."""
    return next(place for place in (folder, *folder.absolute().parents) if place.exists())


def is_writable(folder: Path) -> bool:
    """Return whether files can be made in a folder, which need not exist yet."""
    nearest = _nearest_existing(folder)
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def check_writable(folder: Path) -> None:
    """Refuse a folder in which no files can be made. It need not exist yet."""
    if not is_writable(folder):
        raise InputError(
            "not a folder that can be written to; choose another place", _nearest_existing(folder)
        )


def check_replaceable(file: Path) -> None:
    """Refuse anything but a new file, or a plain one that may be written to."""
    if file.is_dir():
        raise InputError("this is a folder; name a file to write", file)
    if file.exists() and not file.is_file():
        raise InputError("this is a device or a pipe; name a file to write", file)
    if file.exists() and not os.access(file, os.W_OK):
        raise InputError("this file is read-only; write to another", file)


def _draft_in(folder: Path) -> Path:
    """Return an unused path in a folder, which is made if need be."""
    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{_DRAFT_PREFIX}{uuid4().hex}"


@contextmanager
def failures_named(path: Path) -> Iterator[None]:
    """Make an `OSError` name ``path`` if it names no file, or a draft that the user has never heard of."""
    try:
        yield
    except OSError as error:
        names_no_known_file = error.filename is None or PARTIAL in str(error.filename)
        if error.errno and names_no_known_file:
            error.filename = str(path)
        raise


def _copy_access(earlier: Path, draft: Path) -> None:
    """Let nobody read the draft who may not read the earlier file.

    The draft gets that file's permissions and group. If it cannot get the group, its own gets no access.
    """
    status = earlier.stat()
    with suppress(OSError):  # Some drives have no permissions.
        shutil.copystat(earlier, draft)  # This copies access lists too.
        os.utime(draft)
    try:
        if draft.stat().st_gid != status.st_gid:
            os.chown(draft, uid=-1, gid=status.st_gid)
    except OSError:  # The draft stays with another group, which must gain nothing.
        draft.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)


def put_in_place(draft: Path, file: Path) -> None:
    """Move a finished draft to ``file``.

    An earlier file's permissions are kept. One with hard links is overwritten by a copy instead, which is not
    atomic and leaves the draft where it is. Otherwise both must be on one file system.
    """
    if not file.exists():
        draft.replace(file)
    elif file.stat().st_nlink > 1:  # A move would leave its other names with the old content.
        shutil.copyfile(draft, file)
    else:
        _copy_access(file, draft)
        draft.replace(file)


@contextmanager
def new_file(path: str | Path) -> Iterator[Path]:
    """Write a file atomically: it is either complete, or left as it was.

    Args:
        path: The file. Its folder is made if need be, and a link is followed.

    Yields:
        A path with the same suffix to write to, which becomes ``path`` if the block succeeds.

    Raises:
        InputError: It cannot be written to.
    """
    path = Path(path)
    check_replaceable(path)
    file = Path(os.path.realpath(path)) if path.is_symlink() else path
    draft = _draft_in(file.parent).with_suffix(path.suffix)
    try:
        with failures_named(path):
            if file.exists():
                draft.touch(mode=0o600)
            yield draft
            put_in_place(draft, file)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Try to hold the folder's lock during the block, and yield whether it is held.

    The block runs in either case. Some network drives have no lock to give.

    Args:
        folder: The lock is a file in it.
        wait: If another holds the lock, wait without limit. Otherwise yield False at once.
    """
    from filelock import FileLock  # Slow to import, and reading needs no lock.

    lock = FileLock(folder / _LOCK, timeout=_WAIT_FOREVER if wait else 0, mode=0o666)
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            stack.enter_context(lock)
        yield lock.is_locked


def _remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders that killed runs on this machine left, whose locks nobody holds."""
    for work in parent.glob(f"{_DRAFT_PREFIX}*/{_WORK}"):
        with locked(work.parent, wait=False) as is_abandoned:
            if is_abandoned:
                shutil.rmtree(work.parent, ignore_errors=True)


@contextmanager
def scratch_folder(parent: str | Path) -> Iterator[Path]:
    """Yield an empty, private folder that is removed afterwards. Those of a killed run are removed first.

    Args:
        parent: The folder in which it lies. It is made if need be.
    """
    parent = Path(parent)
    _remove_abandoned(parent)
    scratch = _draft_in(parent)
    scratch.mkdir(mode=0o700)
    try:
        with locked(scratch):
            work = scratch / _WORK
            work.mkdir()
            yield work
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
