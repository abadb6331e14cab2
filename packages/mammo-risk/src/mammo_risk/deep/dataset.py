"""A cohort's exams as a plain PyTorch dataset, for a network of your own."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import Dataset

from mammo_io import Canvas, InputError, argument
from mammo_io.cohort import EXAM_KEY, MAX_PRIORS, Cohort, canvas_pairs, deaths_in
from mammo_io.models import TrainedOn
from mammo_register import AlignedPairs, Matcher, RegNetModel
from mammo_register.networks import canvas_to_tensor
from mammo_risk.censoring import Censoring
from mammo_risk.deep.borrowed import check_regnet, load_regnet
from mammo_risk.deep.settings import PRESETS
from mammo_risk.predictions import RISK_COLUMNS, outcomes_of, prediction_table
from mammo_risk.years import YEARS

__all__ = ["VIEWS", "Exam", "ExamDataset"]

VIEWS = (("L", "CC"), ("L", "MLO"), ("R", "CC"), ("R", "MLO"))
"""The side and the view of each of an `Exam`'s four images, in order."""


class Exam(NamedTuple):
    """One exam. All of a dataset's have the same shapes, so a `DataLoader` stacks them as they are.

    Images are float32 in 0..1, upright, with the chest wall at the left and all but the breast black. An
    absent one is all 0.

    Attributes:
        images: ``(4, H, W)``, in the order of `VIEWS`.
        has_image: ``(4,)`` bool.
        priors: ``(4, P, H, W)``: each image's earlier ones, latest first, each aligned with it.
        gap_years: ``(4, P)``: the time since each prior, or 0 where there is none.
        targets: ``(5,)``: 1 for a diagnosis within each year. For a cohort with labels it is ``(1,)``.
        weights: Of the same shape, for ``binary_cross_entropy_with_logits(logits, targets, weights)``. They
            are 0 where the outcome is unknown, and make up for that elsewhere.
    """

    images: Tensor
    has_image: Tensor
    priors: Tensor
    gap_years: Tensor
    targets: Tensor
    weights: Tensor


def _targets(exams: pd.DataFrame, reference: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return `Exam.targets` and `Exam.weights` as float32, with a row for each of the ``exams``.

    Both tables are rows of `Cohort.exams`. Those in ``reference`` show how far follow-up reaches. With
    ``label`` the results are ``(N, 1)``, and otherwise ``(N, 5)``. With no outcomes, both are all 0.
    """
    if "label" in exams:
        labels = exams[["label"]].to_numpy(np.float32)
        return np.nan_to_num(labels), np.isfinite(labels).astype(np.float32)
    if "event" not in exams:
        unknown = np.zeros((len(exams), len(YEARS)), np.float32)
        return unknown, unknown
    censoring = Censoring.of(reference.dropna(subset="event"))
    years = exams.years_to_event.to_numpy(float)
    return censoring.targets(years, exams.event.to_numpy(float), deaths_in(exams))


class ExamDataset(Dataset[Exam]):
    """An `Exam` for each exam of a split. Canvases and alignments are made once, in the cohort's cache.

    Args:
        cohort: A whole cohort, or its folder.
        split: ``train``, ``validation``, ``test`` or ``all``.
        canvas: The images' size. By default the ``small`` preset's: 128×64, cropped to the breast.
        priors: P, the most for each image: from 0 to 4.
        regnet: A MammoRegNet or its folder, to align the priors. The default method needs no training.
        unrelated_regnet: Vouch that ``regnet``, if it cannot tell, saw none of the cohort's test women.

    Attributes:
        exams: The row of ``cohort.exams`` for each item, with its outcome and covariates.
    """

    def __init__(
        self,
        cohort: Cohort | str | Path,
        split: str,
        *,
        canvas: Canvas = PRESETS["small"].canvas,
        priors: int = 1,
        regnet: RegNetModel | str | Path | None = None,
        unrelated_regnet: bool = False,
    ) -> None:
        if not 0 <= priors <= MAX_PRIORS:
            raise InputError(f"{argument('priors')} must be from 0 to {MAX_PRIORS}, not {priors}")
        self._whole = Cohort.of(cohort)
        self._part = self._whole if split == "all" else self._whole.only(split)
        self._priors = priors
        aligner = load_regnet(regnet)
        if aligner:
            check_regnet(aligner, self._whole, canvas, unrelated=unrelated_regnet)

        self._aligned: AlignedPairs | None = None
        if priors:
            self._aligned = AlignedPairs.of(self._part, canvas, aligner or Matcher(), priors)
            self._pairs = self._aligned.pairs
        else:
            self._pairs = canvas_pairs(self._part, canvas, priors)

        pairs = self._pairs.table
        self._view_numbers = pd.MultiIndex.from_tuples(VIEWS).get_indexer(
            pd.MultiIndex.from_frame(pairs[["laterality", "view"]])
        )
        self._lags = pairs.lag.to_numpy()
        self._gap_years = pairs.gap_years.to_numpy(np.float32)
        first_rows = pairs.drop_duplicates(EXAM_KEY)
        self._pair_rows = np.split(np.arange(len(pairs)), first_rows.index[1:])
        self.exams = outcomes_of(first_rows[EXAM_KEY], self._part)

        training_exams = self._whole.exams[self._whole.exams.split == "train"]
        self._has_training_women = len(training_exams) > 0
        reference = training_exams if self._has_training_women else self.exams
        self._targets, self._weights = _targets(self.exams, reference)

    def __len__(self) -> int:
        return len(self.exams)

    def __getitem__(self, number: int) -> Exam:
        rows = self._pair_rows[number]
        shape = self._pairs.canvas.shape

        once_each = rows[self._lags[rows] == 1]  # An image has a row for each of its priors.
        images = torch.zeros(len(VIEWS), *shape)
        images[self._view_numbers[once_each]] = canvas_to_tensor(self._pairs[once_each][:, 0])
        has_image = torch.zeros(len(VIEWS), dtype=torch.bool)
        has_image[self._view_numbers[once_each]] = True

        priors = torch.zeros(len(VIEWS), self._priors, *shape)
        gap_years = torch.zeros(len(VIEWS), self._priors)
        with_prior = rows[self._gap_years[rows] > 0]
        if self._aligned and len(with_prior):
            places = (self._view_numbers[with_prior], self._lags[with_prior] - 1)
            priors[places] = self._aligned.warped(with_prior)
            gap_years[places] = torch.from_numpy(self._gap_years[with_prior])

        targets = torch.tensor(self._targets[number])
        weights = torch.tensor(self._weights[number])
        return Exam(images, has_image, priors, gap_years, targets, weights)

    def _trained_on(self) -> TrainedOn:
        """Return what the network is taken to have learned from: this cohort, if it has training women."""
        if self._has_training_women:
            return TrainedOn.of(self._whole)
        # The network learned elsewhere, from women of whom nothing is known.
        kind = self._whole.info.settings.kind
        return TrainedOn(fingerprint="", simulated=False, women=0, exams=0, image_kind=kind)

    def predictions(self, risks: Tensor | ArrayLike) -> pd.DataFrame:
        """Return your network's output as a table for `assess`, with outcomes and covariates.

        The network is taken to have seen the cohort's training and validation women, whose rows get a note.

        Args:
            risks: For each item in order, five cumulative risks from 0 to 1, ``(N, 5)``; or one score where
                higher means higher risk, ``(N,)`` or ``(N, 1)``.
        """
        if isinstance(risks, Tensor):
            risks = risks.double().numpy(force=True)
        values = np.asarray(risks, float)
        count = len(self)
        if values.shape not in ((count,), (count, 1), (count, len(YEARS))):
            raise ValueError(f"risks must be ({count}, {len(YEARS)}) or ({count},), got {values.shape}")
        values = values.reshape(count, -1)
        columns = RISK_COLUMNS if values.shape[1] == len(YEARS) else ["score"]
        scores = self.exams[EXAM_KEY].join(pd.DataFrame(values, columns=columns))
        used = self._pairs.table
        if not self._priors:
            used = used.drop(columns="prior_path")
        return prediction_table(scores, self._part, self._trained_on(), used).drop(columns="files")
