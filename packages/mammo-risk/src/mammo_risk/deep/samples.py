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
from mammo_register.networks import canvas_to_tensor, loader
from mammo_risk.censoring import Censoring
from mammo_risk.deep.cached_maps import CachedMaps
from mammo_risk.deep.inputs import Inputs
from mammo_risk.deep.nn.encoder import Encoder
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.predictions import VIEW_KEY
from mammo_risk.years import YEARS

_VIEWS_PER_EXAM = 4
_HEADS = 3  # Fused, the current images alone, and the priors alone.


class Batch(NamedTuple):
    """What `RiskData` gives a training step.

    Attributes:
        views: The network's input.
        numbers: ``(samples,)``: each sample's row in ``Samples.table``.
        targets: ``(samples, 3, 5)``: 1 for a diagnosis within each year. The heads are the fused one, that of
            the current images, and that of the priors.
        weights: Of the same shape: each target's weight in the loss, 0 where it is unknown.
        outcome: ``(samples, 2)``: the years to a diagnosis or to the end of follow-up, and 1 for the former.
            Both are NaN where it is unknown.
    """

    views: Views
    numbers: Tensor
    targets: Tensor
    weights: Tensor
    outcome: Tensor


class Samples(Dataset[Batch]):
    """A cohort as the risk network takes it. Until `label` is called, no outcome is known.

    Args:
        cohort: The exams to make samples of.
        settings: They decide the canvas, the priors, and whether a sample is an exam or a view.
        aligner: For image-level alignment. By default it is the `Matcher`.
        inputs: What the model takes besides images.
        encoder: Under ``settings.caches_maps``, batches hold its cached maps instead of canvases.

    Attributes:
        table: Each sample's ``patient_id`` and ``exam_id`` and, for a view, ``laterality`` and ``view``.
        pairs: Each image with each of its priors. A sample's pairs follow each other.
        batch_size: In samples.
    """

    def __init__(
        self,
        cohort: Cohort,
        settings: RiskSettings,
        aligner: Aligner | None = None,
        inputs: Inputs | None = None,
        encoder: Encoder | None = None,
    ) -> None:
        self._aligned: AlignedPairs | None = None
        self._needs_fields = settings.aligns_images
        has_priors = (cohort.images.prior_exam_id != "").any()
        if settings.aligns_images and has_priors:
            self._aligned = AlignedPairs.of(cohort, settings.canvas, aligner or Matcher(), settings.priors)
            self.pairs = self._aligned.pairs
        else:
            self.pairs = canvas_pairs(cohort, settings.canvas, settings.priors)

        self._maps: CachedMaps | None = None
        if encoder is not None and settings.caches_maps:
            self._maps = CachedMaps(cohort.cache, self.pairs, encoder, with_priors=settings.priors > 0)

        if settings.unit == "exam":
            key = EXAM_KEY
            self.batch_size = max(1, settings.batch_size // _VIEWS_PER_EXAM)
        else:
            key = VIEW_KEY
            self.batch_size = settings.batch_size

        pairs = self.pairs.table
        pair_counts = pairs.groupby(key, sort=False, as_index=False).size()
        self.table = pair_counts[key]
        ends = pair_counts["size"].cumsum().to_numpy()
        self._pair_rows = np.split(np.arange(len(pairs)), ends[:-1])

        self._gap_years = pairs.gap_years.to_numpy(np.float32)
        self._is_latest = (pairs.lag == 1).to_numpy()
        self._is_right = (pairs.laterality == "R").to_numpy()
        self._is_oblique = (pairs.view == "MLO").to_numpy()

        inputs = inputs or Inputs()
        self._factors = torch.from_numpy(inputs.values(cohort, self.table))
        self._targets = torch.zeros(len(self), _HEADS, len(YEARS))
        self._weights = torch.zeros(len(self), _HEADS, len(YEARS))
        self._outcome = torch.full((len(self), 2), torch.nan, dtype=torch.float64)

    def _years_since_prior(self) -> np.ndarray:
        """Return the longest gap to the latest prior among each sample's views, or 0 if none has a prior."""
        latest_gaps = np.where(self._is_latest, self._gap_years, 0)
        return np.array([latest_gaps[rows].max() for rows in self._pair_rows])

    def label(self, outcomes: pd.DataFrame, censoring: Censoring) -> None:
        """Give the samples their targets. The priors' head counts years from the latest prior's own date.

        Args:
            outcomes: A row for each sample, with ``years_to_event``, ``event`` and perhaps ``died``.
            censoring: How far follow-up reaches among the training women.
        """
        years = outcomes.years_to_event.to_numpy(float)
        event = outcomes.event.to_numpy(float)
        died = deaths_in(outcomes)
        gaps = self._years_since_prior()
        years_from_prior = np.where(gaps > 0, years + gaps, np.nan)
        targets, weights = censoring.targets(years, event, died)
        prior_targets, prior_weights = censoring.targets(years_from_prior, event, died)
        self._targets = torch.from_numpy(np.stack([targets, targets, prior_targets], axis=1))
        self._weights = torch.from_numpy(np.stack([weights, weights, prior_weights], axis=1))
        self._outcome = torch.tensor(np.column_stack([years, event]))

    def label_cases(self, labels: np.ndarray) -> None:
        """Give the samples case-control labels instead. The last year's logit learns them.

        Args:
            labels: For each sample 1, 0, or NaN if it is unknown.
        """
        is_known = torch.tensor(~np.isnan(labels))
        is_case = torch.tensor(labels == 1)
        has_prior = torch.tensor(self._years_since_prior() > 0)
        counts = torch.stack([is_known, is_known, is_known & has_prior], 1)
        self._targets[:, :, -1] = is_case[:, None]
        self._weights[:, :, -1] = len(YEARS) * counts  # The loss is a mean over the years.
        # With every case diagnosed before any control is lost, the C-index is the AUC.
        years = np.where(labels == 1, YEARS[0], YEARS[-1])
        self._outcome = torch.tensor(np.column_stack([years, labels]))

    def targets(self, numbers: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the fused head's ``(samples, 5)`` targets, and their weights.

        Args:
            numbers: Rows of ``table``.
        """
        chosen = list(numbers)
        return self._targets[chosen, 0].double().numpy(), self._weights[chosen, 0].double().numpy()

    @property
    def identity(self) -> str:
        """Text that changes with the images, the fields, the factors and the outcomes."""
        images = self._aligned.identity if self._aligned else self.pairs.identity
        digest = sha256()
        for numbers in (self._outcome, self._weights, self._factors):
            digest.update(numbers.numpy().tobytes())
        return images + digest.hexdigest()

    def __len__(self) -> int:
        return len(self.table)

    def _fields(self, rows: np.ndarray) -> Tensor:
        """Return `Views.fields` for these rows of ``pairs.table``."""
        if self._aligned:
            fields = self._aligned.coarse_fields(rows)
            return self._maps.fields_to_maps(fields, rows) if self._maps else fields
        if self._needs_fields:  # No image has a prior, so nothing moves.
            return torch.zeros(len(rows), 2, 2, 2)
        return torch.zeros(0)

    def batch(self, numbers: Sequence[int]) -> Batch:
        """Return some samples as one batch.

        Args:
            numbers: Their rows in ``table``.
        """
        rows_by_sample = [self._pair_rows[number] for number in numbers]
        rows = np.concatenate(rows_by_sample)
        pair_counts = torch.tensor([len(its_rows) for its_rows in rows_by_sample])
        chosen = torch.tensor(numbers)
        views = Views(
            pairs=torch.zeros(0),
            gap_years=torch.from_numpy(self._gap_years[rows]),
            fields=self._fields(rows),
            members=torch.eye(len(numbers), dtype=torch.bool).repeat_interleave(pair_counts, dim=1),
            latest=torch.from_numpy(self._is_latest[rows]),
            right=torch.from_numpy(self._is_right[rows]),
            oblique=torch.from_numpy(self._is_oblique[rows]),
            factors=self._factors[chosen],
        )
        if self._maps:
            current, prior = self._maps.of_rows(rows)
            tissue = torch.cat([current.tissue, prior.tissue], 1)
            views = views._replace(current_maps=current.features, prior_maps=prior.features, tissue=tissue)
        else:
            canvases = np.concatenate([self.pairs[its_rows] for its_rows in rows_by_sample])
            views = views._replace(pairs=canvas_to_tensor(canvases))
        return Batch(views, chosen, self._targets[chosen], self._weights[chosen], self._outcome[chosen])

    def __getitems__(self, numbers: Sequence[int]) -> Batch:
        """A loader asks for a whole batch at once, since samples differ in their number of views."""
        return self.batch(numbers)

    def batches(self, numbers: Sequence[int] | None = None, order: Iterable[int] | None = None) -> DataLoader:
        """Return a loader of `Batch`es.

        Args:
            numbers: The rows of ``table`` to load. By default all.
            order: Positions among ``numbers``, such as a sampler gives. By default they are loaded in turn.
        """
        if numbers is None:
            numbers = range(len(self))
        if order is None:
            order = range(len(numbers))
        return loader(Subset(self, numbers), self.batch_size, order, collate=_as_it_is)


def _as_it_is(batch: Batch) -> Batch:
    """Stand in for a loader's collating, since `Samples.__getitems__` has made the batch already."""
    return batch
