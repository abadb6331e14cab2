"""What MammoRegNet trains on: real pairs, and images paired with a synthetic deformation of themselves."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Sampler

from mammo_io import InputError, argument
from mammo_io.cohort import CanvasPairs, Cohort, canvas_pairs
from mammo_register.networks.loading import loader, next_epoch, own_share, rank_and_processes
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_register.regnet.settings import RegNetSettings
from mammo_register.regnet.synthetic import Repositioning

# The last part of a seed, which keeps these random streams apart.
_REAL_STREAM = 1
_SYNTHETIC_STREAM = 2
_TRAINING_PAIRS_PER_VALIDATION_PAIR = 4  # A fixed sample keeps validation from outlasting an epoch.


@lru_cache(8)
def _shuffled(count: int, seed: tuple[int, ...]) -> np.ndarray:
    """Return the numbers below ``count`` in an order that depends only on the seed. Do not modify it."""
    return np.random.default_rng(seed).permutation(count)


def _real_draws(size: int, real_pairs: int, synthetic_share: float | None) -> int:
    """Return how many of an epoch's ``size`` draws are real. With no share, as many as there are pairs.

    ``synthetic_share`` is in 0..1. With no ``real_pairs``, none is real whatever the share.
    """
    if real_pairs == 0:
        return 0
    if synthetic_share is None:
        return min(size, real_pairs)
    return round(size * (1 - synthetic_share))


class _Draws(Dataset[tuple[Tensor, Tensor]]):
    """An endless series of one split's pairs, ``size`` for each epoch.

    Attributes:
        pairs: The canvases of all splits.
        size: The draws in an epoch. It is 0 if the split has nothing to draw.
        real_draws: How many of them are real pairs. The rest are synthetic.
    """

    def __init__(self, pairs: CanvasPairs, split: str, size: int, settings: RegNetSettings) -> None:
        rows = pairs.table[pairs.table.split == split]
        self.pairs = pairs
        self._seed = settings.seed
        self._rows = rows.index
        self._rows_with_prior = rows.index[rows.gap_years > 0]
        self.real_draws = _real_draws(size, len(self._rows_with_prior), settings.synthetic)
        if rows.empty:
            self.size = 0
        elif settings.synthetic == 0:
            self.size = self.real_draws
        else:
            self.size = size

    def __getitem__(self, number: int) -> tuple[Tensor, Tensor]:
        """Return ``(2, H, W)`` canvases, current then prior, and their true ``(2, H, W)`` field or NaN.

        ``number`` counts on through all epochs. The draw depends only on it and the seed. The canvases are
        float32 in 0..1. The field is in pixels, with channel 0 along rows.
        """
        epoch, position = divmod(number, self.size)
        draw = _shuffled(self.size, (self._seed, epoch))[position]
        if draw < self.real_draws:
            return self._real(epoch, draw)
        return self._synthetic(number)

    def _real(self, epoch: int, draw: int) -> tuple[Tensor, Tensor]:
        """Return an epoch's real pair number ``draw``, and a NaN field. None repeats until all are used."""
        order = _shuffled(len(self._rows_with_prior), (self._seed, epoch, _REAL_STREAM))
        row = self._rows_with_prior[order[draw % len(order)]]
        pair = canvas_to_tensor(self.pairs[row])
        return pair, torch.full_like(pair, torch.nan)

    def _synthetic(self, number: int) -> tuple[Tensor, Tensor]:
        """Return the pair that draw ``number`` makes from one random image, and its true field."""
        rng = np.random.default_rng([self._seed, number, _SYNTHETIC_STREAM])
        repositioning = Repositioning.draw(rng)
        image, _prior = self.pairs[rng.choice(self._rows)]
        return repositioning.apply(canvas_to_tensor(image))


class _EpochSampler(Sampler[int]):
    """This process's numbers of `_Draws` in an epoch. All take equally many, as their steps must pair up.

    ``size`` is the draws in an epoch, of all processes together. ``epoch`` counts from 0.
    """

    def __init__(self, size: int, epoch: int) -> None:
        self.size = size
        self.epoch = epoch

    def set_epoch(self, epoch: int) -> None:
        """Lightning calls this before each epoch."""
        self.epoch = epoch

    def __len__(self) -> int:
        _, processes = rank_and_processes()
        return max(1, self.size // processes)

    def __iter__(self) -> Iterator[int]:
        positions = own_share(self.size)[: len(self)]
        return (self.epoch * self.size + position for position in positions)


class RegNetData(LightningDataModule):
    """The pairs that MammoRegNet trains on. No outcome and no test woman is read.

    A batch is ``(B, 2, H, W)`` canvases in 0..1, current then prior, and their true ``(B, 2, H, W)`` fields
    in pixels, which are NaN for real pairs. The loaders share the work among processes themselves, so give a
    Trainer ``use_distributed_sampler=False``.

    Args:
        cohort: A cohort, or its folder.
        settings: The canvas, the sizes of an epoch and a batch, the share of synthetic pairs, and the seed.

    Raises:
        InputError: If there is no pair to train on.
    """

    def __init__(self, cohort: Cohort | str | Path, settings: RegNetSettings) -> None:
        super().__init__()
        self.settings = settings
        pairs = canvas_pairs(Cohort.of(cohort).only("train", "validation"), settings.canvas)
        validation_size = max(1, settings.pairs_per_epoch // _TRAINING_PAIRS_PER_VALIDATION_PAIR)
        self.train = _Draws(pairs, "train", settings.pairs_per_epoch, settings)
        self.validation = _Draws(pairs, "validation", validation_size, settings)
        if self.train.size == 0:
            raise InputError(
                f"no training woman has one side and view on two dates; allow {argument('synthetic')} pairs"
            )

    def train_dataloader(self) -> DataLoader:
        """Return this process's training batches, which are drawn anew for each epoch."""
        sampler = _EpochSampler(self.train.size, next_epoch(self.trainer))
        return loader(self.train, self.settings.batch_size, sampler)

    def val_dataloader(self) -> DataLoader:
        """Return this process's validation batches, which are the same in every epoch."""
        return loader(self.validation, self.settings.batch_size, own_share(self.validation.size))
