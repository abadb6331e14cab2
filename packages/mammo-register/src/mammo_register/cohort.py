"""Every image of a cohort aligned with its prior, and how well."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_io import InputError
from mammo_io.cohort import Cohort, StoredPair, canvases_of, mean_by_woman
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, Key
from mammo_register.aligned_pairs import AlignedPairs, StoredField
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_register.quality import MEASURES, doubts, measure
from mammo_register.registration import Method, aligner_for
from mammo_register.transform import Transform

_Alignments = list[tuple[StoredPair, StoredField]]  # Of one woman.


@dataclass(frozen=True, eq=False)
class CohortRegistration:
    """``table`` has a row for each image with a prior: what it is, its quality, and any doubts."""

    table: pd.DataFrame
    aligned: AlignedPairs
    simulated: bool

    def transform(self, label: int) -> Transform:
        """Return the transform of the row of ``table`` with this index label."""
        return self.aligned.transform(label)

    def summary(self) -> pd.DataFrame:
        """Return each measure's mean, with a 95% interval from resampling women."""
        rows = self.table[["patient_id", *MEASURES]].assign(
            doubtful_percent=100.0 * (self.table.doubts != "")
        )
        return mean_by_woman(rows).rename_axis("measure").reset_index()


def _quality_key(alignments: _Alignments) -> Key:
    return [(field.array.identity, field.number) for _, field in alignments]


def _measured(alignments: _Alignments) -> np.ndarray:
    """Return a row of `MEASURES` for each."""
    rows = []
    for pair, field in alignments:
        canvases = canvas_to_tensor(canvases_of([pair]))
        fields = field.on_canvas((canvases.shape[2], canvases.shape[3]))
        rows.append(list(measure(canvases, fields).values()))
    return np.array(rows)


_QUALITY = ArrayProducer("quality", 2, _quality_key, _measured, Work("Measuring", processes_from=300))


def register_cohort(cohort: Cohort, model: Method = None) -> CohortRegistration:
    """Align every image with its prior, as `register` does. The results are kept in the cohort's cache."""
    if not (cohort.images.prior_exam_id != "").any():
        raise InputError("no woman has one side and view on two dates, so there is nothing to align")
    if (sideways := cohort.images.path[cohort.images.sideways == 1]).any():
        raise InputError(
            "it lies on its side, and a transform could not map the file's own points; save it upright "
            "with `mammo convert`, or give it the override drop",
            Path(sideways.iloc[0]),
        )
    aligner = aligner_for(model)
    aligned = AlignedPairs.of(cohort, aligner.canvas, aligner)
    table = aligned.pairs.table
    named = [
        "patient_id",
        "exam_id",
        "prior_exam_id",
        "laterality",
        "view",
        "split",
        "gap_years",
        "path",
        "prior_path",
    ]
    table = table.loc[table.gap_years > 0, named]
    by_woman = [
        [(aligned.pairs.stored[row], aligned.stored[row]) for row in rows]
        for rows in table.groupby("patient_id").groups.values()
    ]
    measured = [row for hers in cohort.cache.results(_QUALITY, by_woman) for row in hers.open().tolist()]
    quality = pd.DataFrame(measured, table.index, list(MEASURES))
    flags = ["; ".join(doubts(row)) for row in quality.to_dict("records")]
    return CohortRegistration(
        table.join(quality).assign(doubts=flags), aligned, aligner.simulated or cohort.info.simulated
    )
