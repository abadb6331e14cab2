"""One job for each of many images."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed
from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 16  # Each holds a few full-size images.


def parallel_map(job: Callable[[Item], Result], items: Sequence[Item], description: str) -> list[Result]:
    """Return the results in order, with a progress bar on a terminal.

    Threads suffice, because the codecs, OpenCV and the kernels release the GIL.
    """
    workers = Parallel(min(cpu_count(), MAX_WORKERS), prefer="threads", return_as="generator")
    results = workers(delayed(job)(item) for item in items)
    console = Console(stderr=True)
    if console.is_terminal:
        results = track(results, description, total=len(items), console=console, transient=True)
    return list(results)
