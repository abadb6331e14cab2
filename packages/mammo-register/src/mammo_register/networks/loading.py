"""What the networks' data modules share."""

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

import torch
from torch import distributed
from torch.utils.data import DataLoader, Dataset

if TYPE_CHECKING:
    from lightning import Trainer


def rank_and_processes() -> tuple[int, int]:
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def own_share(count: int) -> range:
    """Return this process's share of the rows. No row is repeated, unless a process would get none."""
    rank, processes = rank_and_processes()
    return range(rank % max(count, 1), count, processes)


def next_epoch(trainer: "Trainer | None") -> int:
    """Workers start to read before Lightning tells a sampler its epoch, which matters after resuming."""
    return trainer.fit_loop.epoch_progress.state_dict()["current"]["processed"] if trainer else 0


def worker_count() -> int:
    """Workers feed a GPU. On a CPU they would only take cores from the network."""
    cores = (os.cpu_count() or 1) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(8, cores) * torch.cuda.is_available()


def loader(
    dataset: Dataset, batch_size: int, sampler: Iterable[int], collate: Callable | None = None
) -> DataLoader:
    # With a generator of its own, making a loader does not move the global one.
    return DataLoader(
        dataset,
        batch_size,
        sampler=sampler,
        collate_fn=collate,
        num_workers=worker_count(),
        pin_memory=torch.cuda.is_available(),
        generator=torch.Generator(),
    )
