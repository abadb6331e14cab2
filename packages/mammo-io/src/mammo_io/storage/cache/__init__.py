"""Results that are computed once for each set of files and settings."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, overload

from mammo_io.storage.cache.arrays import ArrayFiles, CachedArray
from mammo_io.storage.cache.findings import Failure, FindingsFile
from mammo_io.storage.cache.producers import ArrayProducer, Findings, FindingsProducer, Item, Producer


class Cache:
    """A folder of results. A checksum guards each, and a damaged one is computed again.

    Args:
        folder: Where results are kept. With ``None`` nothing is, which serves only a `FindingsProducer`.
        shared: Another such folder, in which arrays are looked for but never written.
    """

    def __init__(self, folder: Path | None, shared: Path | None = None) -> None:
        self.folder = folder
        self.shared = shared
        self._findings = FindingsFile(folder / "files.sqlite" if folder else None)

    @overload
    def results(self, producer: ArrayProducer[Item], items: Sequence[Item]) -> list[CachedArray]: ...

    @overload
    def results(
        self, producer: FindingsProducer[Item], items: Sequence[Item]
    ) -> Iterable[Findings | Failure]: ...

    def results(self, producer: Producer[Any, Any], items: Sequence[Any]) -> Iterable[Any]:
        """Return the result for each item, in order. Those that are not kept yet are computed in parallel.

        Args:
            producer: What to compute, and how it is kept.
            items: What to compute it for.
        """
        if isinstance(producer, FindingsProducer):
            return self._findings.results(producer, items)
        if self.folder is None:
            raise ValueError("arrays need a cache with a folder")
        shared = self.shared.absolute() if self.shared else None
        return ArrayFiles(self.folder.absolute(), shared).results(producer, items)

    def save(self) -> None:
        """Write the latest findings. They wait some seconds, so that a quick failure leaves no folder."""
        self._findings.save()
