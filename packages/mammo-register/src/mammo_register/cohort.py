"""Every image of a cohort aligned with its prior, and how well."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammo_io import InputError
from mammo_io.cohort import Cohort, StoredPair, canvases_of, mean_by_woman
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, Key
from mammo_register.aligned_pairs import AlignedPairs, StoredField
from mammo_register.fields import Aligner
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_register.quality import MEASURES, Quality, doubts, measure
from mammo_register.registration import aligner_for
from mammo_register.transform import Transform

_PAIR_COLUMNS = [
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


@dataclass(frozen=True, eq=False)
class CohortRegistration:
    """A cohort's images aligned with their priors, as `register_cohort` returns them.

    Attributes:
        table: A row for each image with a prior. It has ``patient_id``, ``exam_id``, ``prior_exam_id``,
            ``laterality``, ``view``, ``split``, ``gap_years``, ``path`` and ``prior_path``, then the
            measures of `Quality`, and ``doubts``, which is empty text if there are none.
        aligned: The canvases and fields. The index of ``table`` holds their row numbers.
        simulated: Whether the images are simulated, or the method was trained on such images.
    """

    table: pd.DataFrame
    aligned: AlignedPairs
    simulated: bool

    def transform(self, label: int) -> Transform:
        """Return the map from the pixels of one row's ``path`` to those of its ``prior_path``.

        Args:
            label: The row's label in ``table.index``, which is not its position.
        """
        return self.aligned.transform(label)

    def summary(self) -> pd.DataFrame:
        """Return the mean of each measure, and the percentage of alignments that are doubtful.

        Returns:
            A row for each ``measure``, with its ``mean``, the ``low`` and ``high`` ends of a 95% interval
                from resampling women, and the numbers of ``pairs`` and ``women``.
        """
        is_doubtful = self.table.doubts != ""
        measures = self.table[["patient_id", *MEASURES]]
        measures = measures.assign(doubtful_percent=np.where(is_doubtful, 100.0, 0.0))
        return mean_by_woman(measures).rename_axis("measure").reset_index()


class _StoredAlignment(NamedTuple):
    """Where a pair's canvases and its field are in the cache."""

    pair: StoredPair
    field: StoredField


def _quality_key(alignments: list[_StoredAlignment]) -> Key:
    """Return what the measures depend on. A field's identity already covers its canvases."""
    return [(field.array.identity, field.number) for _, field in alignments]


def _measure_woman(alignments: list[_StoredAlignment]) -> np.ndarray:
    """Return ``(alignments, measures)``: a row for each of one woman's, in the order of `MEASURES`."""
    rows = []
    for pair, field in alignments:
        canvases = canvas_to_tensor(canvases_of([pair]))
        _, _, height, width = canvases.shape
        quality = measure(canvases, field.on_canvas((height, width)))
        rows.append(list(quality.values()))
    return np.array(rows)


_QUALITY = ArrayProducer(
    name="quality",
    version=2,
    key=_quality_key,
    compute=_measure_woman,
    work=Work("Measuring", processes_from=300),
)


def _quality_table(cohort: Cohort, aligned: AlignedPairs, pairs: pd.DataFrame) -> pd.DataFrame:
    """Return the `MEASURES` and ``doubts`` of ``pairs``, with their index.

    ``pairs`` are rows of ``aligned.pairs.table``, which keep its index. They must be sorted by
    ``patient_id``.
    """
    by_woman = [
        [_StoredAlignment(aligned.pairs.stored[row], aligned.stored[row]) for row in rows]
        for rows in pairs.groupby("patient_id").groups.values()
    ]
    measured: list[list[float]] = []
    for array in cohort.cache.results(_QUALITY, by_woman):
        measured += array.open().tolist()
    table = pd.DataFrame(measured, index=pairs.index, columns=list(MEASURES))
    return table.assign(doubts=["; ".join(doubts(Quality(*values))) for values in measured])


def _check_images(images: pd.DataFrame) -> None:
    """Raise `InputError` if no row of `Cohort.images` has a prior, or if one lies on its side."""
    if (images.prior_exam_id == "").all():
        raise InputError("no woman has one side and view on two dates, so there is nothing to align")
    sideways = images.path[images.sideways == 1]
    if not sideways.empty:
        raise InputError(
            "it lies on its side, and a transform could not map the file's own points; save it upright "
            "with `mammo convert`, or give it the override drop",
            sideways.iloc[0],
        )


def register_cohort(
    cohort: Cohort | str | Path, model: Aligner | str | Path | None = None
) -> CohortRegistration:
    """Align every image with its latest prior, as `register` does. Results are kept in the cohort's cache.

    Args:
        cohort: A cohort, or its folder.
        model: A trained MammoRegNet or its folder, or any other `Aligner`. The default needs no training.

    Raises:
        InputError: If no image has a prior, or one lies on its side.
    """
    cohort = Cohort.of(cohort)
    _check_images(cohort.images)
    aligner = aligner_for(model)
    aligned = AlignedPairs.of(cohort, aligner.canvas, aligner)

    has_prior = aligned.pairs.table.gap_years > 0
    pairs = aligned.pairs.table.loc[has_prior, _PAIR_COLUMNS]
    table = pairs.join(_quality_table(cohort, aligned, pairs))
    return CohortRegistration(table, aligned, simulated=aligner.simulated or cohort.info.simulated)
