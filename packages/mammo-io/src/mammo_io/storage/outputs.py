"""Folders of results. Writing one replaces an earlier result of its kind, and never a file of the user's."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from mammo_io.errors import InputError
from mammo_io.storage.drafts import (
    check_replaceable,
    check_writable,
    failures_named,
    locked,
    new_file,
    put_in_place,
    scratch_folder,
)

_SIGNED_BYTES = 4096  # A marker's signature lies within this many bytes.
_SETTLING_SECONDS = 0.05
_NAMES_IN_MESSAGE = 5


def set_aside(marker: Path) -> Path:
    """Return where a folder's marker is kept while its other entries are replaced."""
    return marker.with_name(f".replacing-{marker.name}")


def _file_identity(path: str | Path) -> tuple[int, int]:
    """Return the device and the inode, which all names of one file share."""
    status = Path(path).stat()
    return status.st_dev, status.st_ino


def refuse_overwriting(inputs: Iterable[str | Path | None], outputs: Iterable[str | Path | None]) -> None:
    """Raise an `InputError` for an output that is an input, under any of its names, or is another output.

    Args:
        inputs: The files that are read. ``None`` is skipped.
        outputs: The files that will be written. ``None`` is skipped.
    """
    wanted = [Path(path) for path in outputs if path]
    places = [path.resolve() for path in wanted]
    for path, place in zip(wanted, places, strict=True):
        if places.count(place) > 1:
            raise InputError("two results would be written to it; give each a file of its own", path)
    existing = {_file_identity(path): path for path in wanted if path.is_file()}
    if not existing:
        return
    for source in filter(None, inputs):
        with suppress(OSError):  # Whatever reads a missing input reports it.
            output = existing.get(_file_identity(source))
            if output:
                raise InputError("this is an input; write to another file", output)


def _refuse_replacing(folder: Path, names: Iterable[str]) -> None:
    """Raise an `InputError` if there are any names. They are those of a user's files in the folder."""
    listed = ", ".join(sorted(names)[:_NAMES_IN_MESSAGE])
    if listed:
        raise InputError(f"it holds {listed}, which would be replaced; use another folder", folder)


def _remove_emptied_folders(folder: Path, removed: set[str]) -> None:
    """Remove the subfolders that held only the removed files, whose names are relative to ``folder``."""
    for name in removed:
        subfolders = Path(name).parents[:-1]  # Deepest first, and not the folder itself.
        with suppress(OSError):  # One that is not empty stays, and so do those above it.
            for subfolder in subfolders:
                (folder / subfolder).rmdir()


@dataclass(frozen=True)
class OutputFolder:
    """The entries that one kind of result consists of, and a safe way to write them.

    In the private methods, a set of names holds POSIX paths relative to the folder. The *inventory* is a
    hidden file that lists those which were written.

    Attributes:
        marker: The name of the file that shows that a folder holds a whole result. It is written last.
        others: The names of its other files and folders.
        signature: A regular expression that the marker's first 4,096 bytes match, and those of a user's file
            with the same name would not.
    """

    marker: str
    others: tuple[str, ...]
    signature: bytes

    @property
    def names(self) -> tuple[str, ...]:
        """The names of all entries, with the marker last."""
        return (*self.others, self.marker)

    def is_at(self, path: str | Path) -> bool:
        """Return whether a folder claims to hold such a result, or one that was being replaced.

        Args:
            path: The folder, which need not exist.
        """
        marker = Path(path) / self.marker
        # The marker is sought twice, since a replacement may end between the first two looks.
        return marker.exists() or set_aside(marker).exists() or marker.exists()

    def files_in(self, path: str | Path) -> list[Path]:
        """Return the files that have this kind's names, or lie in its folders.

        Args:
            path: The folder, which need not exist.
        """
        entries = [Path(path, name) for name in self.names]
        inner = [file for entry in entries if entry.is_dir() for file in entry.rglob("*")]
        return [file for file in (*entries, *inner) if file.is_file()]

    def check(self, path: str | Path) -> None:
        """Raise an `InputError` if writing would replace anything but an earlier result of this kind.

        Args:
            path: The folder, which need not exist.
        """
        folder = Path(path)
        if folder.exists() and not folder.is_dir():
            raise InputError("this is a file; name a folder to write to", folder)
        check_writable(folder)
        try:
            self._check_entries(folder)
        except (InputError, FileNotFoundError):  # Another run may have been moving its files in.
            time.sleep(_SETTLING_SECONDS)
            self._check_entries(folder)

    @contextmanager
    def write(self, path: str | Path) -> Iterator[Path]:
        """Write a result atomically, so that a part of one never passes for the whole.

        Args:
            path: The folder. An earlier result of this kind is replaced, and other files there are kept.

        Yields:
            An empty folder to fill, marker included. Its entries move to ``path`` if the block succeeds.
        """
        folder = Path(path)
        self.check(folder)
        scratch_parent = folder if folder.exists() else folder.parent
        with failures_named(folder), scratch_folder(scratch_parent) as scratch:
            draft = scratch / "new"
            draft.mkdir()
            yield draft
            self._write_inventory(draft, self._file_names(draft))
            if not folder.exists():
                with suppress(OSError):  # Another run may just have made it.
                    draft.rename(folder)
            if draft.exists():
                with locked(folder):
                    self._replace(folder, draft)

    def _file_names(self, folder: Path) -> set[str]:
        """Return `files_in`, relative to the folder."""
        return {file.relative_to(folder).as_posix() for file in self.files_in(folder)}

    def _inventory_file(self, folder: Path) -> Path:
        """Return the file that lists the files which were written, to tell them from those a user added."""
        return folder / f".files-{self.marker}"

    def _read_inventory(self, folder: Path) -> set[str] | None:
        """Return the names of the files that were written, or ``None`` if the folder has no such list."""
        file = self._inventory_file(folder)
        if not file.is_file():
            return None
        return set(file.read_text("utf-8").splitlines())

    def _write_inventory(self, folder: Path, names: set[str]) -> None:
        """List the files that were written. A result that is exactly this kind's names needs no list.

        An earlier list is then removed.
        """
        file = self._inventory_file(folder)
        if names == set(self.names):
            file.unlink(missing_ok=True)
            return
        with new_file(file) as draft:
            draft.write_text("".join(f"{name}\n" for name in sorted(names)), "utf-8")

    def _holds_result(self, folder: Path) -> bool:
        """Return whether the folder's marker has the signature, or was set aside."""
        marker = folder / self.marker
        if not marker.is_file():
            return not marker.exists() and set_aside(marker).exists()
        with marker.open("rb") as file:
            return bool(re.search(self.signature, file.read(_SIGNED_BYTES), re.DOTALL))

    def _check_entries(self, folder: Path) -> None:
        """Refuse entries with this kind's names that are links, are read-only, or are the user's."""
        entries = [folder / name for name in self.names]
        for entry in (self._inventory_file(folder), *entries):
            if entry.is_symlink():
                raise InputError("this is a link, which would be cut; link the whole folder instead", entry)
            if entry.is_file():
                check_replaceable(entry)
        present = [name for name in self.names if (folder / name).exists()]
        if not self._holds_result(folder):
            _refuse_replacing(folder, present)
            return
        inventory = self._read_inventory(folder)
        if inventory is not None:
            unlisted = [name for name in present if (folder / name).is_file() and name not in inventory]
            _refuse_replacing(folder, unlisted)

    def _earlier_files(self, folder: Path, new: set[str]) -> set[str]:
        """Return the earlier result's files. With no inventory, those with a suffix of a new file count.

        ``new`` names the files that are about to be written.
        """
        present = self._file_names(folder)
        inventory = self._read_inventory(folder)
        if inventory is not None:
            return present & inventory
        suffixes = {Path(name).suffix for name in new}
        return {name for name in present if name in self.names or Path(name).suffix in suffixes}

    def _replace(self, folder: Path, draft: Path) -> None:
        """Move a finished draft's files into an existing folder, in place of any earlier result.

        The marker leaves first and returns last, so a mixture of two results never passes for one.

        The caller takes the folder's lock. If a user's file is in the way, an `InputError` is raised before
        anything moves.
        """
        self._check_entries(folder)
        new = self._file_names(draft)
        earlier = self._earlier_files(folder, new)
        _refuse_replacing(folder, [name for name in new - earlier if (folder / name).exists()])
        _refuse_replacing(folder, [name for name in new if (folder / name).is_symlink()])

        marker = folder / self.marker
        if marker.exists():
            marker.replace(set_aside(marker))
        set_aside(marker).touch()
        self._write_inventory(folder, new | earlier)  # If this run is killed, the next knows both as ours.

        outdated = earlier - new
        for name in outdated:
            (folder / name).unlink()
        for name in sorted(new - {self.marker}):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            put_in_place(draft / name, folder / name)
        _remove_emptied_folders(folder, outdated)

        self._write_inventory(folder, new)
        put_in_place(draft / self.marker, set_aside(marker))
        set_aside(marker).replace(marker)
