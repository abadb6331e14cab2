"""The fields with which a risk model aligns its priors, on its feature maps' grid."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd
import torch
from torch import Tensor

from mammo_io.cohort import Cohort
from mammo_kernels.spatial import folded_percent
from mammo_risk.deep.model import RiskModel

__all__ = ["FeatureFields", "feature_fields"]


class FeatureFields(NamedTuple):
    """How a model warps the feature maps of a cohort's priors.

    Attributes:
        folding: The ``patient_id`` and ``folded_percent`` of each pair of an image and a prior.
        example: The first such pair's ``(2, h, w)`` displacement, in feature cells. It is empty if there is
            no such pair.
    """

    folding: pd.DataFrame
    example: Tensor


def feature_fields(model: RiskModel, cohort: Cohort | str | Path) -> FeatureFields:
    """Measure how much of each field folds.

    Args:
        model: One whose ``align`` is ``feat``, ``feat-reg`` or ``img-feat``.
        cohort: A cohort, or its folder.

    Raises:
        ValueError: The model does not warp feature maps.
    """
    samples = model.samples(Cohort.of(cohort))
    pairs = samples.pairs.table
    has_prior = (pairs.gap_years > 0).to_numpy(copy=True)  # Torch warns of a read-only array.
    folded: list[float] = []
    example = torch.zeros(0)
    for heads in model.heads(samples):
        if heads.field is None:
            raise ValueError("this model does not warp feature maps")
        fields = heads.field.cpu()
        start = len(folded)
        of_priors = fields[has_prior[start : start + len(fields)]]
        if len(of_priors) and not len(example):
            example = of_priors[0]
        folded += folded_percent(fields).tolist()
    folding = pairs[["patient_id"]].assign(folded_percent=folded)
    return FeatureFields(folding[has_prior], example)
