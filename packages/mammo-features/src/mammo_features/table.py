"""The features of a whole cohort."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_features.bilateral import bilateral_features
from mammo_features.names import FEATURE_NAMES
from mammo_features.regions import FeatureSettings
from mammo_io import InputError, Mammogram
from mammo_io.cohort import EXAM_KEY, Cohort, choose_exam, image_keys, read_row
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, Key
from mammo_io.tables import Record, RecordGroups

__all__ = ["feature_table", "one_pair", "paired_images", "usual_spacing_mm"]

Measure = Callable[[Mammogram, Mammogram], dict[str, float]]
"""Takes a left and a right image, and returns values by the names of their columns."""

PAIR_KEY = [*EXAM_KEY, "view"]
_MEASURING = Work("Measuring", processes_from=300)

log = logging.getLogger(__name__)


def paired_images(cohort: Cohort, view: str | None = None) -> pd.DataFrame:
    """Return the rows of ``Cohort.images`` whose exam has that view of both breasts.

    Args:
        cohort: Where to look.
        view: ``CC`` or ``MLO``. By default both.

    Raises:
        InputError: There are none.
    """
    images = cohort.images[cohort.images.duplicated(PAIR_KEY, keep=False)]
    if view:
        images = images[images.view == view]
    if images.empty:
        raise InputError(
            f"no exam has a left and a right {view or 'CC or MLO'} image. "
            "If each image has its own study, group them with exam_id in a manifest"
        )
    return images


def _read_pair(pair: Sequence[Record]) -> tuple[Mammogram, Mammogram]:
    """Read two rows of ``Cohort.images``: the left, then the right."""
    left, right = pair
    return read_row(left), read_row(right)


def one_pair(
    cohort: Cohort | str | Path,
    patient_id: str | None = None,
    exam_id: str | None = None,
    view: str | None = None,
) -> tuple[Mammogram, Mammogram]:
    """Read one view of both breasts. Only the exams that have such a pair are considered.

    Args:
        cohort: A cohort, or its folder.
        patient_id: By default the first woman.
        exam_id: By default her latest exam.
        view: ``CC`` or ``MLO``. By default CC, if the exam has it.

    Returns:
        The left image, then the right.

    Raises:
        InputError: There is no such pair.
    """
    cohort = Cohort.of(cohort)
    images = paired_images(cohort, view)
    for column, wanted in (("patient_id", patient_id), ("exam_id", exam_id)):
        if wanted and (cohort.images[column] == wanted).any() and not (images[column] == wanted).any():
            raise InputError(f"the {column} {wanted!r} has no left and right {view or 'CC or MLO'} image")
    exam = choose_exam(images, patient_id, exam_id, tie="first")
    first_pair = exam.sort_values(["view", "laterality"]).head(2)
    return _read_pair(list(first_pair.itertuples()))


def usual_spacing_mm(images: pd.DataFrame) -> float | None:
    """Return the commonest pixel size, and of equally common ones the coarsest. ``None`` if none is known.

    Texture depends on the pixel size, so give this to `FeatureSettings` to make a cohort's exams comparable.

    Args:
        images: Rows of ``Cohort.images``.
    """
    if images.spacing_mm.isna().all():
        return None
    return float(images.spacing_mm.mode().max())


def _pair_key(measure_key: Key, pair: list[Record]) -> Key:
    """Return all that a pair's cached values depend on.

    ``measure_key`` is the ``key`` of `pair_table`, and ``pair`` a left and a right row of ``Cohort.images``.
    """
    return [measure_key, *image_keys(pair)]


def _measure_pair(measure: Measure, pair: list[Record]) -> np.ndarray:
    """Read a left and a right row of ``Cohort.images``, and return their values in order."""
    left, right = _read_pair(pair)
    return np.array(list(measure(left, right).values()))


def pair_table(
    cohort: Cohort, view: str | None, key: Key, columns: Sequence[str], measure: Measure
) -> pd.DataFrame:
    """Return `PAIR_KEY` and the values of ``measure``, for each exam and view that has both breasts.

    The rows are sorted by `PAIR_KEY`. If there would be none, `InputError` is raised.

    Args:
        cohort: Its cache keeps the values.
        view: ``CC``, ``MLO``, or ``None`` for both.
        key: What tells this measure, with its settings, from any other in the cache.
        columns: The names of its values, in its order.
        measure: It may run in another process.
    """
    images = paired_images(cohort, view)
    left_out = len(cohort.exams) - len(images.drop_duplicates(EXAM_KEY))
    if left_out:
        log.warning("%d exams lack a left or right %s image and are left out", left_out, view or "CC or MLO")
    images = images.sort_values([*PAIR_KEY, "laterality"])
    pairs = images[PAIR_KEY].drop_duplicates(ignore_index=True)

    producer = ArrayProducer(
        "features",
        version=1,
        key=partial(_pair_key, key),
        compute=partial(_measure_pair, measure),
        work=_MEASURING,
    )
    results = cohort.cache.results(producer, RecordGroups(images, PAIR_KEY))
    values = np.empty((len(pairs), len(columns)))
    for row, result in enumerate(results):
        values[row] = result.open()
    return pd.concat([pairs, pd.DataFrame(values, columns=columns, copy=False)], axis=1)


def feature_table(
    cohort: Cohort | str | Path, settings: FeatureSettings, view: str | None = None
) -> pd.DataFrame:
    """Return the `bilateral_features` of each exam and view that has both breasts. They are cached.

    Args:
        cohort: A cohort, or its folder.
        settings: Its ``spacing_mm`` is best set, as to the cohort's `usual_spacing_mm`.
        view: ``CC`` or ``MLO``. By default both.

    Returns:
        ``patient_id``, ``exam_id`` and ``view``, by which the rows are sorted, and the 592 `FEATURE_NAMES`.

    Raises:
        InputError: No exam has both breasts.
    """
    cohort = Cohort.of(cohort)
    if settings.spacing_mm:
        unknown = paired_images(cohort, view).spacing_mm.isna().sum()
        if unknown:
            log.warning(
                "%d images state no single pixel size, so their texture may not be comparable", unknown
            )
    measure = partial(bilateral_features, settings=settings)
    return pair_table(cohort, view, [settings.model_dump()], FEATURE_NAMES, measure)
