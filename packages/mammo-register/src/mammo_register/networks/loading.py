"""What the networks' data modules share."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import torch
from torch import distributed
from torch.utils.data import DataLoader, Dataset

if TYPE_CHECKING:  # Predicting does not need Lightning, which takes seconds to import.
    from lightning import Trainer

_MOST_WORKERS = 8


def rank_and_processes() -> tuple[int, int]:
    """Return this process's number, from 0, and how many processes train together."""
    if not distributed.is_initialized():
        return 0, 1
    return distributed.get_rank(), distributed.get_world_size()


def own_share(count: int) -> range:
    """Return this process's share of some rows. No row is repeated, unless a process would get none.

    Args:
        count: How many rows there are.
    """
    rank, processes = rank_and_processes()
    first = rank % max(count, 1)
    return range(first, count, processes)


def next_epoch(trainer: "Trainer | None") -> int:
    """Return the number of the epoch that is about to start, from 0.

    Workers start to read before Lightning tells a sampler its epoch, which matters after resuming.

    Args:
        trainer: The data module's, if it has one yet.
    """
    if trainer is None:
        return 0
    return trainer.fit_loop.epoch_progress.state_dict()["current"]["processed"]


def worker_count() -> int:
    """Return how many processes feed a GPU. On a CPU they would only take cores from the network."""
    if not torch.cuda.is_available():
        return 0
    trainers_here = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    cores = os.cpu_count() or 1
    return min(_MOST_WORKERS, cores // trainers_here)


def loader(
    dataset: Dataset, batch_size: int, sampler: Iterable[int], collate: Callable | None = None
) -> DataLoader:
    """Return a loader that suits the device, and leaves torch's global random numbers alone.

    Args:
        dataset: What to load.
        batch_size: Items in each batch.
        sampler: Their order.
        collate: Turns items into a batch. By default they are stacked.
    """
    return DataLoader(
        dataset,
        batch_size,
        sampler=sampler,
        collate_fn=collate,
        num_workers=worker_count(),
        pin_memory=torch.cuda.is_available(),
        generator=torch.Generator(),
    )
