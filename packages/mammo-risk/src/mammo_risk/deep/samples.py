"""Samples for the risk network: the views of one exam, or a single view, each with its priors."""

from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset, Subset

from mammo_io.cohort import EXAM_KEY, Cohort, canvas_pairs, deaths_in
from mammo_register import AlignedPairs, Aligner, Matcher
from mammo_register.networks.loading import loader
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_risk.censoring import Censoring
from mammo_risk.deep.inputs import Inputs
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.predictions import VIEW_KEY


class Batch(NamedTuple):
    """``targets`` and ``weights`` are ``(samples, 3, 5)``. ``outcome`` is the years and the event."""

    views: Views
    numbers: Tensor
    targets: Tensor
    weights: Tensor
    outcome: Tensor


class Samples(Dataset[Batch]):
    """A sample for each row of ``table``, which names it. Until `label` is called, no outcome is known."""

    def __init__(
        self,
        cohort: Cohort,
        settings: RiskSettings,
        aligner: Aligner | None = None,
        inputs: Inputs | None = None,
    ) -> None:
        canvas, self._aligned = settings.canvas, None
        if settings.aligns_images:
            self._aligned = AlignedPairs.of(cohort, canvas, aligner or Matcher(), settings.priors)
        self.pairs = self._aligned.pairs if self._aligned else canvas_pairs(cohort, canvas, settings.priors)
        by_exam = settings.unit == "exam"
        key, self.batch_size = (
            EXAM_KEY if by_exam else VIEW_KEY,
            max(1, settings.batch_size // (4 if by_exam else 1)),
        )
        sizes = self.pairs.table.groupby(key, sort=False, as_index=False).size()
        self.table, self._gaps = sizes[key], self.pairs.table.gap_years.to_numpy(np.float32)
        self._rows = np.split(np.arange(len(self.pairs)), sizes["size"].cumsum().to_numpy()[:-1])
        pairs = self.pairs.table
        self._kinds = np.array([pairs.lag == 1, pairs.laterality == "R", pairs.view == "MLO"])
        self._factors = torch.from_numpy((inputs or Inputs()).values(cohort, self.table))
        self._targets = self._weights = torch.zeros(len(self), 3, 5)
        self._outcome = torch.full((len(self), 2), torch.nan, dtype=torch.float64)

    def label(self, outcomes: pd.DataFrame, censoring: Censoring) -> None:
        """The prior's head counts years from the latest prior's own date."""
        years, event = outcomes[["years_to_event", "event"]].to_numpy(float).T
        gaps = np.array([(self._gaps[rows] * self._kinds[0, rows]).max() for rows in self._rows])
        died = deaths_in(outcomes)
        now = censoring.targets(years, event, died)
        then = censoring.targets(np.where(gaps > 0, years + gaps, np.nan), event, died)
        self._targets, self._weights = (
            torch.from_numpy(np.stack([a, a, b], 1)) for a, b in zip(now, then, strict=True)
        )
        self._outcome = torch.tensor(np.column_stack([years, event]))

    @property
    def identity(self) -> str:
        """Text that changes with the images, the fields, the factors and the outcomes."""
        images = self._aligned.identity if self._aligned else self.pairs.identity
        numbers = (self._outcome, self._weights, self._factors)
        return images + sha256(b"".join(part.numpy().tobytes() for part in numbers)).hexdigest()

    def __len__(self) -> int:
        return len(self.table)

    def __getitems__(self, numbers: Sequence[int]) -> Batch:
        """Return a whole batch, since samples differ in their number of views."""
        each, chosen = [self._rows[number] for number in numbers], torch.tensor(numbers)
        pairs = canvas_to_tensor(np.concatenate([self.pairs[rows] for rows in each]))
        fields = (
            torch.cat([self._aligned.coarse_fields(rows) for rows in each])
            if self._aligned
            else torch.zeros(0)
        )
        members = torch.eye(len(each), dtype=torch.bool).repeat_interleave(
            torch.tensor(list(map(len, each))), 1
        )
        rows = np.concatenate(each)
        gaps, (latest, right, oblique) = (
            torch.from_numpy(self._gaps[rows]),
            torch.tensor(self._kinds[:, rows]),
        )
        views = Views(pairs, gaps, fields, members, latest, right, oblique, self._factors[chosen])
        return Batch(views, chosen, self._targets[chosen], self._weights[chosen], self._outcome[chosen])

    def batches(self, numbers: Sequence[int] | None = None, order: Iterable[int] | None = None) -> DataLoader:
        """Load these samples, by default all. ``order`` gives positions among them."""
        some = Subset(self, range(len(self)) if numbers is None else numbers)
        return loader(some, self.batch_size, range(len(some)) if order is None else order, _as_it_is)


def _as_it_is(batch: Batch) -> Batch:
    return batch
