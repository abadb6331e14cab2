"""The density of many images, with a row for each exam and view."""

import json
import logging
import re
from collections.abc import Sequence
from functools import partial
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mammo_features.density.measure import Density, measure_density
from mammo_features.density.pair import (
    DENSITY_COLUMNS,
    MEASURES,
    SIDES,
    Threshold,
    breast_density,
    check_side,
)
from mammo_features.density.picture import density_picture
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

Values = dict[str, Any]  # One image's `MEASURES`, `density_class` and `note`.

VALUE_COLUMNS = [*DENSITY_COLUMNS, "left_density_class", "right_density_class", "notes"]
_MEASURING = Work("Measuring", processes_from=600)

log = logging.getLogger(__name__)


def _no_value(cause: str) -> Values:
    return dict.fromkeys(MEASURES, np.nan) | {"density_class": "", "note": cause}


def _picture_file(folder: Path, labels: Sequence[str], path: object) -> Path:
    """The digest keeps apart the labels that differ only in what a file's name cannot hold."""
    words = [re.sub(r"[^A-Za-z0-9-]+", "-", label)[-40:].strip("-") for label in labels]
    digest = sha256(repr([*labels, str(path)]).encode()).hexdigest()[:8]
    return folder / f"{'_'.join([*filter(None, words), digest])}.png"


def _reported(image: Mammogram, density: Density, picture: Path | None) -> Values:
    if picture:
        write_png(picture, density_picture(image, density))
    numbers = np.round([density.breast_area_cm2, density.dense_area_cm2, density.percent], 4).tolist()
    values = dict(zip(MEASURES, numbers, strict=True))
    return values | {"density_class": density.density_class or "", "note": density.note}


def _first_measurable(repeats: list[Record], pictures: Path | None) -> Values:
    """Try the images of one exam, side and view in turn. If all fail, give the first one's cause."""
    failures = []
    for row in repeats:
        labels = [row.patient_id, row.exam_id, row.laterality, row.view]
        picture = _picture_file(pictures, labels, row.path) if pictures else None
        try:
            image = read_row(row)
            density = measure_density(image)
        except InputError as error:
            failures.append(_no_value(error.cause))
            continue
        values = _reported(image, density, picture)
        if values["density_class"]:
            return values
        failures.append(values)
    return failures[0]


def _values_as_json(repeats: list[Record]) -> np.ndarray:
    return np.array([json.dumps(_first_measurable(repeats, None))], bytes)


_DENSITIES = ArrayProducer("density", 1, image_keys, _values_as_json, _MEASURING)


def _row(sides: dict[str, Values]) -> Values:
    """Return `VALUE_COLUMNS` for images by side. The columns of an unknown side, "", have no prefix."""
    row: Values = dict.fromkeys(DENSITY_COLUMNS, np.nan) | {
        "left_density_class": "",
        "right_density_class": "",
    }
    notes = []
    for side, values in sides.items():
        prefix = f"{side}_" if side else ""
        row |= {f"{prefix}{name}": value for name, value in values.items() if name != "note"}
        if values["note"]:
            notes.append(f"{side}: {values['note']}" if side else values["note"])
    return row | {"notes": ". ".join(notes)}


def _table_of_views(views: pd.DataFrame, cache: Cache | None, pictures: Path | None) -> pd.DataFrame:
    places = views.groupby([*PAIR_KEY, "laterality"])
    repeats = RecordGroups(views, [*PAIR_KEY, "laterality"])
    if cache and not pictures:
        results = [json.loads(array.open()[0]) for array in cache.results(_DENSITIES, repeats)]
    else:
        job = partial(_first_measurable, pictures=pictures.absolute() if pictures else None)
        results = parallel_map(job, repeats, _MEASURING)
    sides: dict[tuple[str, ...], dict[str, Values]] = {}
    for (*key, laterality), values in zip(places.size().index, results, strict=True):
        sides.setdefault(tuple(key), {})[SIDES[laterality]] = values
    keys = pd.DataFrame(list(sides), columns=PAIR_KEY)
    return pd.concat([keys, pd.DataFrame(map(_row, sides.values()))], axis=1)


def density_of_images(
    left: Mammogram | None = None,
    right: Mammogram | None = None,
    *,
    either: Mammogram | None = None,
    pictures: str | PathLike[str] | None = None,
) -> pd.DataFrame:
    """Return one row of `VALUE_COLUMNS`, for one or two images.

    Args:
        either: Instead, an image that goes by its own ``laterality``. If that is unknown, its values are in
            further columns whose names have no side.
        pictures: A folder for a PNG of each image, with the pixels that were counted.
    """
    if left and right:
        check_pair(left, right)
    images = {}
    for laterality, image in (("L", left), ("R", right)):
        if image:
            check_side(image, laterality)
            images[SIDES[laterality]] = image
    if bool(images) == bool(either):
        raise ValueError("give left, right or both, or else either")
    if either:
        images[SIDES.get(either.laterality or "", "")] = either
    sides = {}
    for side, image in images.items():
        labels = [image.path.stem if image.path else "", side]
        picture = _picture_file(Path(pictures), labels, image.path) if pictures else None
        sides[side] = _reported(image, measure_density(image), picture)
    return pd.DataFrame([_row(sides)])


def density_table(
    source: Cohort | str | PathLike[str],
    threshold: Threshold = "contrast",
    *,
    pictures: str | PathLike[str] | None = None,
    settings: IndexSettings | None = None,
) -> pd.DataFrame:
    """Return ``patient_id``, ``exam_id``, ``view`` and `VALUE_COLUMNS`. An absent side is left empty.

    Args:
        source: A cohort, whose results are cached, its folder, a manifest, or a folder of DICOMs. One image
            gives the row of `density_of_images`.
        threshold: As for `breast_density`. ``"paper"`` needs a cohort, and gives `DENSITY_COLUMNS` for the
            exams that have both sides.
        pictures: A folder for a PNG of each image, with the pixels that were counted.
        settings: How to read a manifest, and which kind of image to take from a folder.
    """
    if not isinstance(source, Cohort):
        source = Path(source)
        source = Cohort.load(source) if COHORT_FOLDER.is_at(source) else source
    if threshold == "paper":
        if pictures or not isinstance(source, Cohort):
            raise InputError("the paper's threshold needs a cohort or two images, and draws no pictures")
        measure = partial(breast_density, threshold="paper")
        return pair_table(source, None, ["density paper"], DENSITY_COLUMNS, measure)
    folder = Path(pictures) if pictures else None
    if isinstance(source, Cohort):
        return _table_of_views(source.images, source.cache, folder)
    if is_image(source):
        return density_of_images(either=read(source), pictures=pictures)
    listing = list_views(source, settings)
    for reason, count in reason_counts(listing.excluded.reason).items():
        log.warning("%d files left out: %s", count, reason)
    return _table_of_views(listing.views, None, folder)
