"""What MammoRegNet trains on: real pairs, and images paired with a synthetic deformation of themselves."""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from mammo_io import InputError
from mammo_io.cohort import CanvasPairs, Cohort, canvas_pairs
from mammo_register.networks.loading import loader, next_epoch, own_share, rank_and_processes
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_register.regnet.settings import RegNetSettings
from mammo_register.regnet.synthetic import Repositioning


@lru_cache(8)
def _shuffled(count: int, *seed: int) -> np.ndarray:
    return np.random.default_rng(seed).permutation(count)


class _Draws(Dataset[tuple[Tensor, Tensor]]):
    """Draw number n is a pair and its true field, NaN if unknown. It depends only on n and the seed."""

    def __init__(self, pairs: CanvasPairs, split: str, size: int, settings: RegNetSettings) -> None:
        rows = pairs.table[pairs.table.split == split]
        self.pairs, self.seed = pairs, settings.seed
        self.images, self.real = rows.index, rows.index[rows.gap_years > 0]
        if settings.synthetic is None:
            self.real_draws = min(size, len(self.real))
        else:
            self.real_draws = round(size * (1 - settings.synthetic)) * (len(self.real) > 0)
        self.size = (self.real_draws if settings.synthetic == 0 else size) * (len(rows) > 0)

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        epoch, position = divmod(number, self.size)
        draw = _shuffled(self.size, self.seed, epoch)[position]
        if draw < self.real_draws:
            row = self.real[_shuffled(len(self.real), self.seed, epoch, 1)[draw % len(self.real)]]
            pair = canvas_to_tensor(self.pairs[row])
            return pair, torch.full_like(pair, torch.nan)
        rng = np.random.default_rng([self.seed, number, 2])
        return Repositioning.draw(rng).apply(canvas_to_tensor(self.pairs[rng.choice(self.images)][0]))


class _EpochSampler(Sampler[int]):
    """All processes take equally many draws, as their steps must pair up."""

    def __init__(self, size: int, epoch: int) -> None:
        self.size, self.epoch = size, epoch

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return max(1, self.size // rank_and_processes()[1])

    def __iter__(self) -> Iterator[int]:
        return (self.epoch * self.size + position for position in own_share(self.size)[: len(self)])


class RegNetData(LightningDataModule):
    """Batches of ``(B, 2, H, W)`` canvases, current then prior, and their true fields where known.

    The loaders share the work among processes themselves: give a Trainer ``use_distributed_sampler=False``.
    """

    def __init__(self, cohort: Cohort, settings: RegNetSettings) -> None:
        super().__init__()
        self.settings, pairs = settings, canvas_pairs(cohort.only("train", "validation"), settings.canvas)
        self.train = _Draws(pairs, "train", settings.pairs_per_epoch, settings)
        # A fixed sample keeps validation from outlasting an epoch.
        self.validation = _Draws(pairs, "validation", max(1, settings.pairs_per_epoch // 4), settings)
        if not self.train.size:
            raise InputError("no training woman has one side and view on two dates; allow --synthetic pairs")

    def train_dataloader(self) -> DataLoader:
        return loader(
            self.train, self.settings.batch_size, _EpochSampler(self.train.size, next_epoch(self.trainer))
        )

    def val_dataloader(self) -> DataLoader:
        return loader(self.validation, self.settings.batch_size, own_share(self.validation.size))
