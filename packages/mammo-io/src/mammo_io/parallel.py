"""One job for each of many images."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed
from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 16  # Each holds a few full-size images.


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    """Pass the items on, with a progress bar if there is a terminal."""
    console = Console(stderr=True)
    return track(items, description, total, console=console, transient=True) if console.is_terminal else items


def parallel_map(job: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """Return the results in order.

    Threads suffice, because the codecs, OpenCV and the kernels release the GIL.
    """
    workers = Parallel(min(cpu_count(), MAX_WORKERS), prefer="threads", return_as="generator")
    return list(with_progress(workers(delayed(job)(item) for item in items), len(items), description))
