"""One job for each of many images: in threads, in processes, or on a Dask cluster."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any, NamedTuple, TypeVar

from mammo_io.errors import InputError, argument

__all__ = ["Work", "ignore_decoder_warnings", "parallel_map", "parallel_results", "with_progress", "workers"]

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 16  # By default, since each holds a woman's full-size images.
CONNECT_SECONDS = 10
_IDLE_SECONDS = 20  # How long processes wait for the next kind of job.


class Work(NamedTuple):
    """A kind of job, and where it runs.

    Threads start at once, and suffice for codecs and kernels, which release the GIL. Processes take over a
    second to start, and pay for that on many jobs that are largely Python.

    Attributes:
        description: What the progress bar says.
        processes_from: With this many jobs or more, they run in processes. By default they never do.
        local: The job needs this process's memory or GPU, so it runs in threads even if there is a cluster.
            Any other job must be small when pickled, and use absolute paths.
    """

    description: str
    processes_from: int | None = None
    local: bool = False


class _Workers(NamedTuple):
    jobs: int | None = None
    cluster: bool = False


_workers = ContextVar("workers", default=_Workers())  # noqa: B039


def _connected(scheduler: str) -> Any:
    """Return a Dask client for this address, which the caller must close, or raise an `InputError`."""
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(f"{argument('scheduler')} needs Dask; install with the `cluster` extra") from error
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler} ({error})") from error


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Choose where work on many images runs, within this block.

    Args:
        jobs: How many images at once. By default there is one for each core, up to 16.
        scheduler: The address of a Dask cluster to use instead. Its workers need this release, and the images
            and the cohort under the same paths.
    """
    if jobs is not None and jobs < 1:
        raise ValueError(f"jobs must be at least 1, got {jobs}")
    with ExitStack() as stack:
        if scheduler:
            client = stack.enter_context(_connected(scheduler))
            try:
                client.wait_for_workers(1, 6 * CONNECT_SECONDS)
            except TimeoutError as error:
                raise InputError(f"the Dask scheduler at {scheduler} has no worker; start one") from error
        token = _workers.set(_Workers(jobs, cluster=bool(scheduler)))
        stack.callback(_workers.reset, token)
        yield


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    """Pass the items on, with a progress bar if there is a terminal.

    Args:
        items: What to pass on.
        total: How many there are.
        description: What the bar says.
    """
    if not os.isatty(2):
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)


def ignore_decoder_warnings() -> None:
    """Silence pydicom and Pillow in this process. Real exports break the standard harmlessly."""
    warnings.filterwarnings("ignore", module="pydicom|PIL")


def _in_worker(job: Callable[[Item], Result], item: Item) -> Result:
    ignore_decoder_warnings()
    return job(item)


def _in_threads(job: Callable[[Item], Result], items: Iterable[Item], cores: int) -> Iterator[Result]:
    """Yield the results in order. Meanwhile BLAS has one thread, in the whole process."""
    from joblib import Parallel, delayed
    from threadpoolctl import threadpool_limits

    pool = Parallel(cores, backend="threading", return_as="generator")
    with threadpool_limits(1, "blas"):  # Its idle threads spin, on the cores that the other jobs need.
        yield from pool(delayed(job)(item) for item in items)


def _in_workers(
    job: Callable[[Item], Result], items: Iterable[Item], death: type[Exception], **backend: Any
) -> Iterator[Result]:
    """Run the jobs on a joblib back end, which raises ``death`` when one kills its worker.

    Results are yielded in order, and ``death`` becomes an `OSError`. ``backend`` is the arguments for
    joblib's ``parallel_config``.
    """
    from joblib import Parallel, delayed, parallel_config

    # joblib replaces a worker that has grown, as one does that goes on to import torch, and loses no job.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    with parallel_config(**backend):
        pool = Parallel(return_as="generator", max_nbytes=None, pre_dispatch="4*n_jobs")
    # Dask would scatter a task's arguments, and then lose them with the worker that holds them.
    tasks = (delayed(partial(_in_worker, job, item))() for item in items)
    try:
        yield from pool(tasks)
    except death as error:
        raise OSError(
            "a worker died, perhaps out of memory; repeat the command with fewer at once, and it resumes"
        ) from error


def _results(
    job: Callable[[Item], Result], items: Iterable[Item], total: int, work: Work
) -> Iterator[Result]:
    """Yield the results in order, from where ``work`` and `workers` say.

    ``total`` is the number of items, and must be at least 1.
    """
    from joblib import cpu_count

    chosen = _workers.get()
    cores = chosen.jobs or min(cpu_count(), MAX_WORKERS)
    cores = min(cores, total)
    if work.local:
        return _in_threads(job, items, cores)
    if chosen.cluster:
        from distributed import KilledWorker

        return _in_workers(job, items, KilledWorker, backend="dask", n_jobs=-1)
    if cores > 1 and work.processes_from is not None and total >= work.processes_from:
        return _in_workers(
            job, items, BrokenExecutor, backend="loky", n_jobs=cores, idle_worker_timeout=_IDLE_SECONDS
        )
    return _in_threads(job, items, cores)


def parallel_results(
    job: Callable[[Item], Result], items: Iterable[Item], total: int, work: Work
) -> Iterable[Result]:
    """Yield the result for each item, in order. Only a few items and results are held at a time.

    Args:
        job: What to do with one item.
        items: What to do it with.
        total: How many items there are.
        work: Where the jobs run.
    """
    if total == 0:
        return ()
    return with_progress(_results(job, items, total, work), total, work.description)


def parallel_map(job: Callable[[Item], Result], items: Sequence[Item], work: Work) -> list[Result]:
    """Return the result for each item, in order.

    Args:
        job: What to do with one item.
        items: What to do it with.
        work: Where the jobs run.
    """
    return list(parallel_results(job, items, len(items), work))
