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

_SIGNED_BYTES = 4096
_SETTLING_SECONDS = 0.05


def set_aside(marker: Path) -> Path:
    """Return where a folder's marker is kept while its other entries are replaced."""
    return marker.with_name(f".replacing-{marker.name}")


def refuse_overwriting(inputs: Iterable[Path | str | None], outputs: Iterable[Path | None]) -> None:
    """Refuse an output that is one of the input files, under any of its names, or is another output."""
    wanted = [path for path in outputs if path]
    places = [path.resolve() for path in wanted]
    for path, place in zip(wanted, places, strict=True):
        if places.count(place) > 1:
            raise InputError("two results would be written to it; give each a file of its own", path)
    existing = {(path.stat().st_dev, path.stat().st_ino): path for path in wanted if path.is_file()}
    if not existing:
        return
    for source in filter(None, inputs):
        with suppress(OSError):
            status = Path(source).stat()
            if path_to_input := existing.get((status.st_dev, status.st_ino)):
                raise InputError("this is an input; write to another file", path_to_input)


@dataclass(frozen=True)
class OutputFolder:
    """The entries that one kind of result consists of.

    Attributes:
        marker: The file that shows that a folder holds a whole result.
        others: Files and folders.
        signature: A pattern in the start of the marker, which a user's file of that name has not got.
    """

    marker: str
    others: tuple[str, ...]
    signature: bytes

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.others, self.marker)

    def is_at(self, path: Path) -> bool:
        """Return whether the folder claims to hold such a result, or one that was being replaced."""
        marker = path / self.marker
        # A replacement may end between the first two looks.
        return any(file.exists() for file in (marker, set_aside(marker), marker))

    def files_in(self, path: Path) -> list[Path]:
        """Return the files that have this kind's names, or lie in its folders."""
        entries = [path / name for name in self.names]
        inner = [file for entry in entries if entry.is_dir() for file in entry.rglob("*")]
        return [file for file in (*entries, *inner) if file.is_file()]

    def _names_in(self, path: Path) -> set[str]:
        return {file.relative_to(path).as_posix() for file in self.files_in(path)}

    def _inventory(self, path: Path) -> Path:
        """Return the list of the files that were written. A result that fills every name needs none."""
        return path / f".files-{self.marker}"

    def _is_ours(self, path: Path) -> bool:
        marker = path / self.marker
        if not marker.is_file():
            return not marker.exists() and set_aside(marker).exists()
        with marker.open("rb") as file:
            return bool(re.search(self.signature, file.read(_SIGNED_BYTES), re.DOTALL))

    def _listed(self, path: Path) -> set[str] | None:
        inventory = self._inventory(path)
        return set(inventory.read_text("utf-8").splitlines()) if inventory.is_file() else None

    def _list(self, path: Path, names: set[str]) -> None:
        if names == set(self.names):
            self._inventory(path).unlink(missing_ok=True)
            return
        with new_file(self._inventory(path)) as draft:
            draft.write_text("".join(f"{name}\n" for name in sorted(names)), "utf-8")

    def _refuse(self, path: Path, names: Iterable[str]) -> None:
        if listed := ", ".join(sorted(names)[:5]):
            raise InputError(f"it holds {listed}, which would be replaced; use another folder", path)

    def _check_entries(self, path: Path) -> None:
        for entry in (self._inventory(path), *(path / name for name in self.names)):
            if entry.is_symlink():
                raise InputError("this is a link, which would be cut; link the whole folder instead", entry)
            if entry.is_file():
                check_replaceable(entry)
        present = [name for name in self.names if (path / name).exists()]
        if not self._is_ours(path):
            self._refuse(path, present)
        elif (listed := self._listed(path)) is not None:
            self._refuse(path, (name for name in present if (path / name).is_file() and name not in listed))

    def check(self, path: Path) -> None:
        """Refuse a place where writing would replace anything but an earlier result of this kind."""
        if path.exists() and not path.is_dir():
            raise InputError("this is a file; name a folder to write to", path)
        check_writable(path)
        try:
            self._check_entries(path)
        except (InputError, FileNotFoundError):  # Another run may have been moving its files in.
            time.sleep(_SETTLING_SECONDS)
            self._check_entries(path)

    def _earlier_files(self, path: Path, new: set[str]) -> set[str]:
        """Return the earlier result's files. With no list of them, they are those of the types written."""
        present = self._names_in(path)
        listed = self._listed(path)
        if listed is not None:
            return present & listed
        types = {Path(name).suffix for name in new}
        return {name for name in present if name in self.names or Path(name).suffix in types}

    def _replace(self, path: Path, draft: Path) -> None:
        """The marker leaves first and returns last, so a mixture of two results never passes for one."""
        marker = path / self.marker
        self._check_entries(path)
        new = self._names_in(draft)
        earlier = self._earlier_files(path, new)
        self._refuse(path, (name for name in new - earlier if (path / name).exists()))
        self._refuse(path, (name for name in new if (path / name).is_symlink()))
        if marker.exists():
            marker.replace(set_aside(marker))
        set_aside(marker).touch()
        self._list(path, new | earlier)
        for name in earlier - new:
            (path / name).unlink()
        for name in sorted(new - {self.marker}):
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            put_in_place(draft / name, path / name)
        for name in earlier - new:
            with suppress(OSError):  # Only empty folders go.
                for folder in Path(name).parents[:-1]:
                    (path / folder).rmdir()
        self._list(path, new)
        put_in_place(draft / self.marker, set_aside(marker))
        set_aside(marker).replace(marker)

    @contextmanager
    def write(self, path: Path) -> Iterator[Path]:
        """Yield an empty folder, whose entries move to ``path`` on success. Other files there are kept."""
        self.check(path)
        with failures_named(path), scratch_folder(path if path.exists() else path.parent) as scratch:
            draft = scratch / "new"
            draft.mkdir()
            yield draft
            self._list(draft, self._names_in(draft))
            if not path.exists():
                with suppress(OSError):  # Another run may just have made it.
                    draft.rename(path)
            if draft.exists():
                with locked(path):
                    self._replace(path, draft)
