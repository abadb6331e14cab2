"""The features of a whole cohort."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from mammo_features.bilateral import bilateral_features
from mammo_features.names import FEATURE_NAMES
from mammo_features.regions import FeatureSettings
from mammo_io import InputError, Mammogram
from mammo_io.cohort import EXAM_KEY, Cohort, image_keys, read_row
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, Key
from mammo_io.tables import Record, RecordGroups

Measure = Callable[[Mammogram, Mammogram], dict[str, float]]

PAIR_KEY = [*EXAM_KEY, "view"]
_MEASURING = Work("Measuring", processes_from=300)

log = logging.getLogger(__name__)


def paired_images(cohort: Cohort, view: str | None = None) -> pd.DataFrame:
    """Return the rows of ``Cohort.images`` whose exam has that view of both breasts."""
    images = cohort.images[cohort.images.duplicated(PAIR_KEY, keep=False)]
    images = images[images.view == view] if view else images
    if images.empty:
        raise InputError(
            f"no exam has a left and a right {view or 'CC or MLO'} image. "
            "If each image has its own study, group them with exam_id in a manifest"
        )
    return images


def one_pair(
    cohort: Cohort, patient_id: str | None, exam_id: str | None, view: str | None
) -> tuple[Mammogram, Mammogram]:
    """Read a left and a right image: by default of the first woman, her latest exam, and CC before MLO."""
    images = paired_images(cohort, view)
    for column, wanted in (("patient_id", patient_id), ("exam_id", exam_id)):
        if wanted and not (images[column] == wanted).any():
            raise InputError(
                f"no pair of images has the {column} {wanted!r}; one is {images[column].iloc[0]!r}"
            )
        images = images[images[column] == wanted] if wanted else images
    order = {"patient_id": True, "exam_date": False, "exam_id": True, "view": True, "laterality": True}
    left, right = map(
        read_row, images.sort_values(list(order), ascending=list(order.values())).head(2).itertuples()
    )
    return left, right


def usual_spacing_mm(images: pd.DataFrame) -> float | None:
    """Return the commonest pixel size, and of equally common ones the coarsest."""
    return float(images.spacing_mm.mode().max()) if images.spacing_mm.notna().any() else None


def _pair_key(key: Key, pair: list[Record]) -> Key:
    return [key, *image_keys(pair)]


def _measured(measure: Measure, pair: list[Record]) -> np.ndarray:
    left, right = map(read_row, pair)
    return np.array(list(measure(left, right).values()))


def pair_table(
    cohort: Cohort, view: str | None, key: Key, columns: Sequence[str], measure: Measure
) -> pd.DataFrame:
    """Return the values that ``measure`` gives each exam and view, cached under ``key``."""
    images = paired_images(cohort, view)
    if left_out := len(cohort.exams) - len(images.drop_duplicates(EXAM_KEY)):
        log.warning("%d exams lack a left or right %s image and are left out", left_out, view or "CC or MLO")
    images = images.sort_values([*PAIR_KEY, "laterality"])
    keys = images[PAIR_KEY].drop_duplicates(ignore_index=True)
    producer = ArrayProducer("features", 1, partial(_pair_key, key), partial(_measured, measure), _MEASURING)
    measured = cohort.cache.results(producer, RecordGroups(images, PAIR_KEY))
    values = np.fromiter((array.open() for array in measured), (float, len(columns)), len(keys))
    return pd.concat([keys, pd.DataFrame(values, columns=columns, copy=False)], axis=1)


def feature_table(cohort: Cohort, settings: FeatureSettings, view: str | None = None) -> pd.DataFrame:
    """Return ``patient_id``, ``exam_id``, ``view`` and the features, for one view or both. It is cached."""
    if settings.spacing_mm and (unknown := paired_images(cohort, view).spacing_mm.isna().sum()):
        log.warning("%d images state no single pixel size, so their texture may not be comparable", unknown)
    return pair_table(
        cohort, view, [settings.model_dump()], FEATURE_NAMES, partial(bilateral_features, settings=settings)
    )
