"""Samples for the risk network: one view of one breast, with its prior."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, StackDataset, Subset

from mammo_io import Canvas, InputError
from mammo_io.cohort import EXAM_KEY, Cohort
from mammo_register import RegNetModel
from mammo_register.tensors import brightness
from mammo_risk.deep.alignment import aligned_pairs
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.deep.targets import Censoring


class Samples(Dataset[tuple[Tensor, Tensor]]):
    """`RiskNetwork`'s two inputs, for each row of ``table``."""

    def __init__(self, cohort: Cohort, canvas: Canvas, regnet: RegNetModel) -> None:
        self._pairs, self._aligned = aligned_pairs(cohort, canvas, regnet)
        self.table = self._pairs.table
        self._gaps = torch.tensor(self.table.gap_years.to_numpy(np.float32))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, position: int) -> tuple[Tensor, Tensor]:
        (current, prior), (aligned,) = self._pairs[position], self._aligned[position]
        return brightness(np.stack([current, aligned, prior])), self._gaps[position]


def _head_targets(rows: pd.DataFrame, censoring: Censoring) -> tuple[Tensor, Tensor]:
    """Return ``(N, 3, 5)`` targets and weights. The prior's head counts years from the prior's own date."""
    years, event, gap = rows[["years_to_event", "event", "gap_years"]].to_numpy().T
    now, then = (
        censoring.targets(years, event),
        censoring.targets(np.where(gap > 0, years + gap, np.nan), event),
    )
    targets, weights = (torch.from_numpy(np.stack([a, a, b], 1)) for a, b in zip(now, then, strict=True))
    return targets, weights


class RiskData(LightningDataModule):
    """Batches of ``inputs``, ``targets``, ``weights``, and for the C-index ``exam`` and ``outcome``.

    Every view carries the woman's outcome, whichever breast got the cancer.
    """

    def __init__(self, cohort: Cohort, settings: RiskSettings, regnet: RegNetModel) -> None:
        super().__init__()
        check_outcomes(cohort)
        self.settings, cohort = settings, cohort.only("train", "validation")
        samples = Samples(cohort, settings.canvas, regnet)
        rows = samples.table[[*EXAM_KEY, "gap_years"]].merge(
            cohort.exams[[*EXAM_KEY, "split", "years_to_event", "event"]], how="left"
        )
        known = rows.dropna(subset="event")
        exams = known[known.split == "train"].drop_duplicates(EXAM_KEY)
        targets, weights = _head_targets(
            rows, Censoring(exams.years_to_event.to_numpy(), exams.event.to_numpy())
        )
        columns: dict[str, Any] = {
            "inputs": samples,
            "targets": targets,
            "weights": weights,
            "exam": rows.groupby(EXAM_KEY).ngroup().to_numpy(),
            "outcome": torch.tensor(rows[["years_to_event", "event"]].to_numpy(np.float32)),
        }
        self.train, self.validation = (
            Subset(StackDataset(**columns), known.index[known.split == split].tolist())
            for split in ("train", "validation")
        )

    def train_dataloader(self) -> DataLoader:
        generator = torch.Generator().manual_seed(self.settings.seed)
        return DataLoader(self.train, self.settings.batch_size, shuffle=True, generator=generator)

    def val_dataloader(self) -> DataLoader:
        return DataLoader(self.validation, self.settings.batch_size)


def check_outcomes(cohort: Cohort) -> None:
    """Refuse a cohort from which yearly risks cannot be learned."""
    if "event" not in cohort.exams:
        raise InputError(
            "yearly risks need outcomes with diagnosis_date and last_followup_date; index with those"
        )
    if not (cohort.only("train").exams.event == 1).any():
        raise InputError("no training woman has a diagnosis; index more women")
