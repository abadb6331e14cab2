"""The density of many images, with a row for each exam and view."""

import json
import logging
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from mammo_features.density.measure import measure_density
from mammo_features.density.pair import (
    DENSITY_COLUMNS,
    SIDES,
    Threshold,
    breast_density,
    check_side,
    check_threshold,
)
from mammo_features.density.picture import density_picture, picture_name
from mammo_features.density.rows import UNKNOWN_SIDE, Reported, row_of
from mammo_features.regions import check_pair
from mammo_features.table import PAIR_KEY, pair_table
from mammo_io import InputError, Mammogram, read
from mammo_io.cohort import (
    COHORT_FOLDER,
    Cohort,
    IndexSettings,
    image_keys,
    list_views,
    read_row,
    reason_counts,
)
from mammo_io.image import is_image, write_png
from mammo_io.parallel import Work, parallel_map
from mammo_io.storage import ArrayProducer, Cache
from mammo_io.tables import Record, RecordGroups

__all__ = ["density_of_images", "density_table"]

_IMAGE_KEY = [*PAIR_KEY, "laterality"]
_MEASURING = Work("Measuring", processes_from=600)

log = logging.getLogger(__name__)


def _first_measurable(repeats: list[Record], pictures: Path | None) -> Reported:
    """Try the images of one exam, side and view in turn. If all fail, give the first one's cause.

    ``repeats`` are their rows for `read_row`, at least one. Each image that is read and measured without an
    error gets a picture, if there is a folder for ``pictures``.
    """
    failures = []
    for row in repeats:
        try:
            image = read_row(row)
            density = measure_density(image)
        except InputError as error:
            failures.append(Reported.failure(error.cause))
            continue
        if pictures:
            name = picture_name([row.patient_id, row.exam_id, row.laterality, row.view], row.path)
            write_png(pictures / name, density_picture(image, density))
        if density.density_class:
            return Reported.of(density)
        failures.append(Reported.of(density))
    return failures[0]


def _first_measurable_as_json(repeats: list[Record]) -> np.ndarray:
    """Return `_first_measurable` as an array of one string, which the cache can keep.

    The array is ``(1,)`` bytes: a JSON object with the fields of `Reported`. No picture is drawn.
    """
    reported = _first_measurable(repeats, pictures=None)
    return np.array([json.dumps(reported._asdict())], bytes)


_DENSITIES = ArrayProducer(
    "density", version=1, key=image_keys, compute=_first_measurable_as_json, work=_MEASURING
)


def _measure_all(repeats: RecordGroups, cache: Cache | None, pictures: Path | None) -> list[Reported]:
    """Return `_first_measurable` of each group, in the groups' order.

    Args:
        repeats: Rows that `read_row` can read, with a group for each exam, side and view, the best first.
        cache: Where results are kept, if anywhere.
        pictures: A folder for the images' PNGs. These need the masks, so they bypass the cache.
    """
    if pictures:
        return parallel_map(partial(_first_measurable, pictures=pictures.absolute()), repeats, _MEASURING)
    if cache is None:
        return parallel_map(partial(_first_measurable, pictures=None), repeats, _MEASURING)
    results = cache.results(_DENSITIES, repeats)
    # Each result is an array of one JSON string, from `_first_measurable_as_json`.
    return [Reported(**json.loads(result.open()[0])) for result in results]


def _table_of_views(views: pd.DataFrame, cache: Cache | None, pictures: Path | None) -> pd.DataFrame:
    """Return `density_table` for rows of a manifest. Of repeated images, the best must come first.

    ``views`` has ``patient_id``, ``exam_id``, ``view``, a ``laterality`` of L or R, and what `read_row`
    needs. ``cache`` and ``pictures`` are as for `_measure_all`. The result is sorted by `PAIR_KEY`.
    """
    measured = _measure_all(RecordGroups(views, _IMAGE_KEY), cache, pictures)
    image_keys_in_order = views.groupby(_IMAGE_KEY).size().index
    sides_by_pair: dict[tuple[str, str, str], dict[str, Reported]] = {}
    for image_key, reported in zip(image_keys_in_order, measured, strict=True):
        patient_id, exam_id, view, laterality = image_key
        sides = sides_by_pair.setdefault((patient_id, exam_id, view), {})
        sides[SIDES[laterality]] = reported
    pairs = pd.DataFrame(list(sides_by_pair), columns=PAIR_KEY)
    values = pd.DataFrame([row_of(sides) for sides in sides_by_pair.values()])
    return pd.concat([pairs, values], axis=1)


def _images_by_side(
    left: Mammogram | None, right: Mammogram | None, either: Mammogram | None
) -> dict[str, Mammogram]:
    """Check the arguments of `density_of_images`, and name the images as `row_of` wants them.

    Raises:
        InputError: The images are of one side, the wrong way round, or of different views.
        ValueError: There is no image, or ``either`` comes with another.
    """
    if left and right:
        check_pair(left, right)
    images = {}
    if left:
        check_side(left, "L")
        images["left"] = left
    if right:
        check_side(right, "R")
        images["right"] = right
    if images and not either:
        return images
    if either and not images:
        side = SIDES.get(either.laterality or "", UNKNOWN_SIDE)
        return {side: either}
    raise ValueError("give left, right or both, or else either")


def density_of_images(
    left: Mammogram | None = None,
    right: Mammogram | None = None,
    *,
    either: Mammogram | None = None,
    pictures: str | PathLike[str] | None = None,
) -> pd.DataFrame:
    """Return one row like those of `density_table`, without the identifiers, for one or two images.

    Args:
        left: A woman's left breast.
        right: The same view of her right breast.
        either: Instead, an image that goes by its own ``laterality``. If that is unknown, its values are in
            further columns whose names have no side.
        pictures: A folder for a PNG of each image, with the pixels that were counted.

    Raises:
        InputError: The images are of one side, the wrong way round, of different views, or blank.
    """
    sides = {}
    for side, image in _images_by_side(left, right, either).items():
        density = measure_density(image)
        if pictures:
            stem = image.path.stem if image.path else ""
            write_png(
                Path(pictures) / picture_name([stem, side], image.path), density_picture(image, density)
            )
        sides[side] = Reported.of(density)
    return pd.DataFrame([row_of(sides)])


def _cohort_or_path(source: Cohort | str | PathLike[str]) -> Cohort | Path:
    """Open a cohort's folder. Any other path is only made a `Path`."""
    if isinstance(source, Cohort):
        return source
    path = Path(source)
    return Cohort.load(path) if COHORT_FOLDER.is_at(path) else path


def density_table(
    source: Cohort | str | PathLike[str],
    threshold: Threshold = "contrast",
    *,
    pictures: str | PathLike[str] | None = None,
    settings: IndexSettings | None = None,
) -> pd.DataFrame:
    """Measure the density of each exam and view, as `mammo density` does.

    Args:
        source: A cohort, whose results are cached, its folder, a manifest, or a folder of DICOMs. One image
            gives the row of `density_of_images`.
        threshold: As for `breast_density`. ``"paper"`` needs a cohort. It gives no class or notes, and only
            the exams that have both sides.
        pictures: A folder for a PNG of each image, with the pixels that were counted.
        settings: How to read a manifest, and which kind of image to take from a folder.

    Returns:
        ``patient_id``, ``exam_id`` and ``view``; the values of `breast_density`; ``left_density_class`` and
        ``right_density_class``; and ``notes`` on any image that gave no value. An absent side is left empty.
    """
    check_threshold(threshold)
    source = _cohort_or_path(source)
    folder = Path(pictures) if pictures else None
    if threshold == "paper":
        if folder or not isinstance(source, Cohort):
            raise InputError("the paper's threshold needs a cohort or two images, and draws no pictures")
        measure = partial(breast_density, threshold="paper")
        return pair_table(source, view=None, key=["density paper"], columns=DENSITY_COLUMNS, measure=measure)
    if isinstance(source, Cohort):
        return _table_of_views(source.images, source.cache, folder)
    if is_image(source):
        return density_of_images(either=read(source), pictures=folder)
    listing = list_views(source, settings)
    for reason, count in reason_counts(listing.excluded.reason).items():
        log.warning("%d files left out: %s", count, reason)
    return _table_of_views(listing.views, cache=None, pictures=folder)
