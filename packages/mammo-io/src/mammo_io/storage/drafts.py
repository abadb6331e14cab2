"""Files that appear whole or not at all, and keep the permissions and links of those that they replace."""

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
_OURS = f"{PARTIAL}{zlib.crc32(platform.node().encode()):08x}-"  # Another machine's locks may not show here.


def _nearest_existing(folder: Path) -> Path:
    return next(place for place in (folder, *folder.absolute().parents) if place.exists())


def is_writable(folder: Path) -> bool:
    """Return whether files can be made in a folder, which need not exist yet."""
    nearest = _nearest_existing(folder)
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def check_writable(folder: Path) -> None:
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
    check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{_OURS}{uuid4().hex}"


@contextmanager
def failures_named(path: Path) -> Iterator[None]:
    """A failed write names no file, or a draft that the user has never heard of."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or PARTIAL in str(error.filename)):
            error.filename = str(path)
        raise


def _copy_access(earlier: Path, draft: Path) -> None:
    """Let nobody read the draft who may not read the earlier file."""
    status = earlier.stat()
    with suppress(OSError):  # Some drives have no permissions.
        shutil.copystat(earlier, draft)  # This copies access lists too.
        os.utime(draft)
    try:
        if draft.stat().st_gid != status.st_gid:
            os.chown(draft, -1, status.st_gid)
    except OSError:
        draft.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)


def put_in_place(draft: Path, file: Path) -> None:
    """Move a finished draft to ``file``."""
    if not file.exists():
        draft.replace(file)
    elif file.stat().st_nlink > 1:  # A move would leave its other names with the old content.
        shutil.copyfile(draft, file)
    else:
        _copy_access(file, draft)
        draft.replace(file)


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes ``path`` if the block succeeds. A link is followed."""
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
    """Yield whether this process holds the folder's lock. Some network drives have none to give."""
    from filelock import FileLock

    lock = FileLock(folder / _LOCK, timeout=-1 if wait else 0, mode=0o666)
    with ExitStack() as stack:
        with suppress(OSError, NotImplementedError):
            stack.enter_context(lock)
        yield lock.is_locked


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield an empty, private folder that is removed afterwards. Those of a killed run are removed first."""
    for used in parent.glob(f"{_OURS}*/work"):
        with locked(used.parent, wait=False) as abandoned:
            if abandoned:
                shutil.rmtree(used.parent, ignore_errors=True)
    scratch = _draft_in(parent)
    scratch.mkdir(mode=0o700)
    try:
        with locked(scratch):
            (scratch / "work").mkdir()
            yield scratch / "work"
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
