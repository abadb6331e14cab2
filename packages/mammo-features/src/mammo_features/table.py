"""The features of a whole cohort."""

import logging

import numpy as np
import pandas as pd

from mammo_features.bilateral import FEATURE_NAMES, bilateral_features
from mammo_features.regions import FeatureSettings
from mammo_io import InputError
from mammo_io.cache import cached, image_stamp
from mammo_io.cohort import EXAM_KEY, Cohort, read_row
from mammo_io.parallel import parallel_map

_PAIR_KEY = [*EXAM_KEY, "view"]

log = logging.getLogger(__name__)


def paired_images(cohort: Cohort) -> pd.DataFrame:
    """Return the rows of ``Cohort.images`` whose exam has that view of both breasts."""
    return cohort.images[cohort.images.duplicated(_PAIR_KEY, keep=False)]


def usual_spacing_mm(images: pd.DataFrame) -> float | None:
    """Return the commonest pixel size, and of equally common ones the coarsest."""
    return float(images.spacing_mm.mode().max()) if images.spacing_mm.notna().any() else None


def feature_table(cohort: Cohort, settings: FeatureSettings, view: str | None = None) -> pd.DataFrame:
    """Return ``patient_id``, ``exam_id``, ``view`` and the features, for one view or both. It is cached."""
    images = paired_images(cohort)
    images = images[images.view == view] if view else images
    if images.empty:
        raise InputError(
            f"no exam has a left and a right {view or 'CC or MLO'} image. "
            "If each image has its own study, group them with exam_id in a manifest"
        )
    if left_out := len(cohort.exams) - len(images.drop_duplicates(EXAM_KEY)):
        log.warning("%d exams lack a left or right %s image and are left out", left_out, view or "CC or MLO")
    if settings.spacing_mm and (unknown := images.spacing_mm.isna().sum()):
        log.warning("%d images state no single pixel size, so their texture may not be comparable", unknown)

    def measure(pair: pd.DataFrame) -> np.ndarray:
        def compute() -> np.ndarray:
            left, right = map(read_row, pair.itertuples())
            return np.array(list(bilateral_features(left, right, settings).values()))

        return np.load(cached(cohort.cache / "features", f"{settings!r} {image_stamp(pair)}", compute))

    keys, pairs = zip(*images.sort_values("laterality").groupby(_PAIR_KEY), strict=True)
    values = np.stack(parallel_map(measure, pairs, "Measuring features"))
    return pd.concat(
        [pd.DataFrame(keys, columns=_PAIR_KEY), pd.DataFrame(values, columns=FEATURE_NAMES)], axis=1
    )
