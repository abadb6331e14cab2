"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from mammo_io.errors import InputError


def _check_writable(folder: Path) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError("not a folder that can be written to; choose another place", nearest)


def _scratch(folder: Path) -> Path:
    _check_writable(folder)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f".partial-{uuid4().hex}"


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes ``path`` if the block succeeds."""
    if path.is_dir():
        raise InputError("this is a folder; name a file to write", path)
    draft = _scratch(path.parent).with_suffix(path.suffix)
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class OutputFolder:
    """The entries that one kind of result consists of. ``marker`` shows that a folder holds such a result."""

    marker: str
    others: tuple[str, ...]

    def check(self, path: Path) -> None:
        """Refuse a place where writing would replace anything but an earlier result of this kind."""
        if path.exists() and not path.is_dir():
            raise InputError("this is a file; name a folder to write to", path)
        _check_writable(path)
        taken = [name for name in self.others if (path / name).exists()]
        if taken and not (path / self.marker).exists():
            raise InputError(
                f"it holds {', '.join(taken)}, which would be replaced; use another folder", path
            )

    @contextmanager
    def write(self, path: Path) -> Iterator[Path]:
        """Yield an empty folder, whose entries move to ``path`` on success. Other files there are kept."""
        self.check(path)
        draft = _scratch(path if path.exists() else path.parent)
        (draft / "new").mkdir(parents=True)
        try:
            yield draft / "new"
            if not path.exists():
                (draft / "new").rename(path)
                return
            for name in (*self.others, self.marker):
                if (entry := draft / "new" / name).exists():
                    if entry.is_dir() and (path / name).exists():
                        (path / name).rename(draft / name)
                    entry.replace(path / name)
                else:  # Left by the earlier result, and would pass for a part of this one.
                    (path / name).unlink(missing_ok=True)
        finally:
            shutil.rmtree(draft)
