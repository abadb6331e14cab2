"""The fields with which a risk model aligns its priors, on its feature maps' grid."""

import pandas as pd
import torch
from torch import Tensor

from mammo_io.cohort import Cohort
from mammo_kernels.spatial import folded_percent
from mammo_risk.deep.model import RiskModel


def feature_fields(model: RiskModel, cohort: Cohort) -> tuple[pd.DataFrame, Tensor]:
    """Return the ``patient_id`` and ``folded_percent`` of each image with a prior, and the first field."""
    samples = model.samples(cohort)
    rows = samples.pairs.table
    folded: list[float] = []
    first, example = int((rows.gap_years > 0).argmax()), torch.zeros(0)
    for heads in model.heads(samples):
        if heads.field is None:
            raise ValueError("this model does not warp feature maps")
        fields = heads.field.cpu()
        if 0 <= first - len(folded) < len(fields):
            example = fields[first - len(folded)]
        folded += folded_percent(fields).tolist()
    return rows[["patient_id"]].assign(folded_percent=folded)[rows.gap_years > 0], example
