"""What a cache is asked for, and the keys under which it is kept."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from mammo_io.parallel import Work

Item = TypeVar("Item")
Result = TypeVar("Result")

Key = Sequence[Any]
"""Plain Python values that JSON can hold. Any other type is refused."""

Findings = dict[str, Any]


@dataclass(frozen=True)
class Producer(Generic[Item, Result]):
    """A kind of cached result. Its two subclasses say how that is kept.

    Attributes:
        name: What the results are called in the cache's folder.
        version: Raise it when a change to the code alters a result.
        key: Returns everything that an item's result depends on.
        compute: Returns an item's result. It may run on another machine.
        work: Where it runs.
    """

    name: str
    version: int
    key: Callable[[Item], Key]
    compute: Callable[[Item], Result]
    work: Work

    def digest(self, item: Item) -> str:
        """Return the name under which a result is kept.

        Args:
            item: What the result is for.
        """
        return digest([[self.name, self.version], self.key(item)])


class ArrayProducer(Producer[Item, np.ndarray]):
    """A `Producer` of arrays. Each gets a file, and is returned as a `CachedArray`. Errors are raised."""


class FindingsProducer(Producer[Item, Findings]):
    """A `Producer` of small dictionaries that JSON can hold, for very many files. All share one database.

    A file that cannot be used gives a `Failure`. That may pass, so it is not kept.
    """


class FileStamp(NamedTuple):
    """Changes with the file, even if a copy kept the size and the time of the original.

    ``size`` is in bytes. ``modified`` and ``changed`` are its mtime and ctime, in nanoseconds.
    """

    path: str
    size: int
    modified: int
    changed: int

    @classmethod
    def of(cls, path: str) -> "FileStamp":
        """Return a file's stamp. A missing file raises an `OSError`."""
        status = os.stat(path)  # noqa: PTH116 (twice as quick, for every file of every run)
        return cls(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def digest(key: Key) -> str:
    """Return 32 characters that change with the key.

    Args:
        key: Plain Python values.
    """
    return sha256(json.dumps(key).encode()).hexdigest()[:32]
