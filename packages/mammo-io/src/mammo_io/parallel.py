"""One job for each of many images: in threads, in processes, or on a Dask cluster."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from importlib import import_module
from itertools import takewhile
from typing import Any, NamedTuple, TypeVar

from mammo_io.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_WORKERS = 16  # By default, since each holds a woman's full-size images.
TRIAL_SECONDS = 1.0
WORTH_PROCESSES_SECONDS = 4.0  # Starting them takes over a second.
BUSY_ENOUGH = 0.85  # The share of the cores that threads must keep at work.
CONNECT_SECONDS = 10


class _Workers(NamedTuple):
    jobs: int | None = None
    cluster: bool = False


_workers = ContextVar("workers", default=_Workers())  # noqa: B039


def _connected(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("--scheduler needs Dask; install with the `cluster` extra") from error
    try:
        return Client(scheduler, timeout=CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler} ({error})") from error


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Within this block, work on many images uses ``jobs`` cores, or the Dask cluster at ``scheduler``.

    A cluster's workers need this release, and the images and the cohort under the same paths.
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
        stack.callback(_workers.reset, _workers.set(_Workers(jobs, bool(scheduler))))
        yield


def with_progress(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    """Pass the items on, with a progress bar if there is a terminal."""
    if not os.isatty(2):
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, description, total, console=Console(stderr=True), transient=True)


def _death(cluster: bool) -> type[Exception]:
    """Return what is raised when a job kills its worker."""
    return import_module("distributed").KilledWorker if cluster else BrokenExecutor


def _elsewhere(job: Callable[[Item], Result], item: Item) -> Result:
    """A worker has not got its caller's filters, and real exports break the standard harmlessly."""
    warnings.filterwarnings("ignore", module="pydicom|PIL")
    return job(item)


def _results(
    job: Callable[[Item], Result], items: Iterator[Item], total: int, local: bool
) -> Iterator[Result]:
    """Threads start at once, and suffice for large images, whose codecs and kernels release the GIL.

    If they leave cores idle and much work remains, processes take over.
    """
    from joblib import Parallel, cpu_count, delayed, parallel_config
    from threadpoolctl import threadpool_limits

    (jobs, cluster), done = _workers.get(), 0
    cores = min(jobs or min(cpu_count(), MAX_WORKERS), total)
    start, spent = time.monotonic(), time.process_time()

    def threads_suffice(started: int) -> bool:
        elapsed, finished = time.monotonic() - start, started - 2 * cores
        if local or cores == 1 or elapsed < TRIAL_SECONDS or finished < cores:
            return True
        busy = (time.process_time() - spent) / elapsed / min(cores, cpu_count())
        return busy > BUSY_ENOUGH or elapsed / finished * (total - started) < WORTH_PROCESSES_SECONDS

    if local or not cluster:
        tasks = (delayed(job)(next(items)) for _ in takewhile(threads_suffice, range(total)))
        with threadpool_limits(1, "blas"):  # Its idle threads spin, on the cores that the other jobs need.
            for result in Parallel(cores, backend="threading", return_as="generator")(tasks):
                done += 1
                yield result
    if done < total:
        # joblib replaces a worker that has grown, as one does that goes on to import torch, and loses no job.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        options = {} if cluster else {"idle_worker_timeout": 20}
        with parallel_config("dask" if cluster else "loky", n_jobs=-1 if cluster else cores, **options):
            # Arguments would be scattered, and then lost with the worker that holds them.
            pool = Parallel(return_as="generator", max_nbytes=None, pre_dispatch="4*n_jobs")
        try:
            yield from pool(delayed(partial(_elsewhere, job, item))() for item in items)
        except _death(cluster) as error:
            raise OSError(
                "a worker died, perhaps out of memory; repeat the command with fewer at once, and it resumes"
            ) from error


def parallel_results(
    job: Callable[[Item], Result], items: Iterable[Item], total: int, description: str, *, local: bool = False
) -> Iterable[Result]:
    """Yield the results in order.

    Unless it is ``local``, the job may run in another process: it must be small, and use absolute paths.
    """
    return with_progress(_results(job, iter(items), total, local), total, description) if total else ()


def parallel_map(
    job: Callable[[Item], Result], items: Sequence[Item], description: str, *, local: bool = False
) -> list[Result]:
    return list(parallel_results(job, items, len(items), description, local=local))
