"""MammoRegNet as a Lightning module, with its data module."""

import torch
from lightning import LightningDataModule, LightningModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, RandomSampler

from mammo_io import InputError
from mammo_io.cohort import Cohort
from mammo_io.pairs import CanvasPairs, canvas_pairs
from mammo_register.losses import registration_loss
from mammo_register.network import MammoRegNet
from mammo_register.settings import RegNetSettings
from mammo_register.tensors import brightness


class _Pairs(Dataset[Tensor]):
    def __init__(self, pairs: CanvasPairs) -> None:
        self.pairs = pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, position: int) -> Tensor:
        return brightness(self.pairs[position])


class RegNetData(LightningDataModule):
    """Batches of ``(B, 2, H, W)``, current then prior, from training and validation women."""

    def __init__(self, cohort: Cohort, settings: RegNetSettings) -> None:
        super().__init__()
        self.settings = settings
        pairs = canvas_pairs(cohort.only("train", "validation"), settings.canvas).table.query("gap_years > 0")
        self.train = _Pairs(CanvasPairs(pairs[pairs.split == "train"]))
        validation = pairs[pairs.split == "validation"]
        # A fixed sample keeps validation from outlasting an epoch.
        size = min(len(validation), max(1, settings.pairs_per_epoch // 4))
        self.validation = _Pairs(CanvasPairs(validation.sample(size, random_state=0)))
        if not len(self.train):
            raise InputError("no training woman has one side and view on two dates, which registration needs")

    def train_dataloader(self) -> DataLoader:
        generator = torch.Generator().manual_seed(self.settings.seed)
        draws = min(self.settings.pairs_per_epoch, len(self.train))
        sampler = RandomSampler(self.train, num_samples=draws, generator=generator)
        return DataLoader(self.train, self.settings.batch_size, sampler=sampler)

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.validation, self.settings.batch_size)


class RegNetModule(LightningModule):
    """Logs ``loss`` and ``validation_score``, which is minus the validation loss."""

    def __init__(self, settings: RegNetSettings) -> None:
        super().__init__()
        self.settings, self.network = settings, MammoRegNet()

    def _loss(self, pairs: Tensor) -> Tensor:
        fixed, moving = pairs.chunk(2, dim=1)
        weights = self.settings.regularisation, self.settings.folding_weight
        return registration_loss(fixed, moving, self.network(fixed, moving), *weights).mean()

    def training_step(self, pairs: Tensor) -> Tensor:
        loss = self._loss(pairs)
        self.log("loss", loss, on_step=False, on_epoch=True, batch_size=len(pairs))
        return loss

    def validation_step(self, pairs: Tensor) -> None:
        self.log("validation_score", -self._loss(pairs), batch_size=len(pairs))

    def configure_optimizers(self) -> torch.optim.Optimizer:
        return torch.optim.Adam(
            self.parameters(),
            self.settings.learning_rate,
            weight_decay=self.settings.weight_decay,
            fused=True,
        )
