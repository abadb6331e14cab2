"""Each image of a cohort on the canvas, beside earlier images of its side and view.

A woman's canvases are cached as one array of paintings. An image is painted again whenever a later exam needs
another scale, so each painting says which image it shows and from which image on it is valid.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pandas as pd

from mammo_io.cohort.cohort import Cohort
from mammo_io.cohort.image_keys import image_key
from mammo_io.cohort.image_rows import read_row
from mammo_io.cohort.outcomes import EXAM_KEY
from mammo_io.cohort.priors import with_priors
from mammo_io.image.canvas import Breast, Canvas, Length, shared_pixel
from mammo_io.image.geometry import Geometry
from mammo_io.parallel import Work
from mammo_io.storage import ArrayProducer, CachedArray, Key, digest
from mammo_io.tables.records import Record, RecordGroups

MAX_PRIORS = 4
"""The most earlier images that an image is paired with."""

_PAINTING = Work("Painting canvases", processes_from=150)


class Painting(NamedTuple):
    """Where one canvas is in the cache.

    Attributes:
        paintings: All of the woman's canvases.
        number: Which of them.
    """

    paintings: CachedArray
    number: int

    @property
    def identity(self) -> str:
        """Text that changes with the canvas."""
        return f"{self.paintings.identity} {self.number}"

    def pixels(self) -> np.ndarray:
        """Return the ``(H, W)`` uint16 canvas, read-only."""
        return self.paintings.open()["canvas"][self.number]


class StoredPair(NamedTuple):
    """Where an image and its prior are in the cache. It is small enough to send to another process.

    Attributes:
        paintings: All of the woman's canvases.
        current: The image's number among hers, in order of date.
        prior: The prior's number. An image with no prior is its own.
    """

    paintings: CachedArray
    current: int
    prior: int

    @property
    def has_prior(self) -> bool:
        """Whether the prior is another image."""
        return self.prior != self.current

    @property
    def of_prior(self) -> "StoredPair":
        """The prior alone, at the scale of its own exam. A later exam may need a smaller one."""
        return StoredPair(self.paintings, self.prior, self.prior)

    def painting(self) -> Painting:
        """Return the current image's canvas."""
        [(current, _)] = _painting_numbers(self.paintings.open(), [self]).tolist()
        return Painting(self.paintings, current)

    def geometries(self) -> tuple[Geometry, Geometry]:
        """Return where the current image and the prior lie on their canvases."""
        paintings = self.paintings.open()
        [chosen] = _painting_numbers(paintings, [self])
        current, prior = map(Geometry, paintings["scale"][chosen], paintings["shift"][chosen])
        return current, prior


def _painting_numbers(paintings: np.ndarray, pairs: Sequence[StoredPair]) -> np.ndarray:
    """Return ``(N, 2)``: which paintings show each pair's images at the scale of the current one's exam.

    ``paintings`` is one woman's array of `_painting_type`, and the N pairs are hers. The current image comes
    first, and then the prior.
    """
    images = np.array([(pair.current, pair.prior) for pair in pairs])
    shows_image = paintings["image"] == images[:, :, None]
    is_valid = paintings["valid_from"] <= images[:, :1, None]
    return np.where(shows_image & is_valid, np.arange(len(paintings)), -1).max(axis=2)


def canvases_of(pairs: Sequence[StoredPair]) -> np.ndarray:
    """Return ``(N, 2, H, W)`` uint16 canvases: the current image, and then the prior.

    Args:
        pairs: N pairs of one woman, at least one.
    """
    paintings = pairs[0].paintings.open()
    return paintings["canvas"][_painting_numbers(paintings, pairs)]


@dataclass(frozen=True, eq=False)
class CanvasPairs:
    """A cohort's images on canvases, each paired with its priors.

    Attributes:
        table: A row for each pair, in order of woman, date, side and view. It has the columns of
            ``Cohort.images`` for the current image, and ``prior_path``, ``lag`` (1 for the latest prior) and
            ``gap_years`` (0 if there is none, when the image is paired with itself).
        canvas: The canvases' size.
        stored: Where each row's pair is in the cache.
        identity: Text that changes with the canvases.
    """

    table: pd.DataFrame
    canvas: Canvas
    stored: list[StoredPair]
    identity: str

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: int | np.ndarray) -> np.ndarray:
        """Return the current and the prior canvas, ``(..., 2, H, W)`` uint16, for rows of one woman."""
        canvases = canvases_of([self.stored[row] for row in np.ravel(rows)])
        return canvases if np.ndim(rows) else canvases[0]


def _painting_type(canvas: Canvas) -> np.dtype:
    """Return the dtype of one painting.

    ``image`` and ``valid_from`` are numbers among the woman's images, as in `StoredPair`. ``scale`` and
    ``shift`` are those of its `Geometry`, and ``canvas`` is its pixels.
    """
    return np.dtype(
        [
            ("image", int),
            ("valid_from", int),
            ("scale", float, 2),
            ("shift", float, 2),
            ("canvas", np.uint16, canvas.shape),
        ]
    )


def _paint_woman(canvas: Canvas, pairs: list[Record]) -> np.ndarray:
    """Decode each image once, and paint it again only if a later exam needs another scale.

    ``pairs`` is all of one woman's rows of `_numbered_pairs`, in order. The result is a 1-D array of
    `_painting_type`, in order of ``valid_from``. An exam's scale fits it and all earlier ones; later exams
    play no part.
    """
    paintings = []
    needs: list[Length] = []
    breasts: dict[int, Breast] = {}
    painted_at: dict[int, float | None] = {}
    for _, group in groupby(pairs, lambda pair: pair.exam_id):
        exam = list(group)
        new = {pair.image: Breast.of(read_row(pair), canvas) for pair in exam if pair.lag == 1}
        breasts |= new
        needs += [breast.finest_pixel(canvas) for breast in new.values()]
        pixel = shared_pixel(needs)
        for image in sorted({*new, *(pair.prior for pair in exam)}):
            if image in painted_at and painted_at[image] == pixel:
                continue
            pixels, geometry = breasts[image].place(canvas, pixel)
            painted_at[image] = pixel
            paintings.append((image, min(new), geometry.scale, geometry.shift, pixels))
        # Full-size images are large, so only those that a later exam needs are held.
        later_priors = {pair.prior for pair in pairs if pair.image > max(new)}
        breasts = {image: breast for image, breast in breasts.items() if image in later_priors}
    return np.array(paintings, _painting_type(canvas))


def _woman_key(canvas: Canvas, pairs: list[Record]) -> Key:
    """Return a cache key that changes with the result of `_paint_woman` for these arguments."""
    images = [(pair.exam_id, str(pair.exam_date), image_key(pair)) for pair in pairs if pair.lag == 1]
    return [canvas.model_dump(), images]


def _numbered_pairs(cohort: Cohort) -> pd.DataFrame:
    """Return every pair of the cohort's women. ``image`` and ``prior`` count each woman's images from 0.

    The rows are those of `with_priors`, with ``prior_path`` too, in order of woman, date, exam, side, view
    and ``lag``.
    """
    order = ["patient_id", "exam_date", "exam_id", "laterality", "view"]
    images = cohort.images_of_women.sort_values(order, ignore_index=True)
    images["image"] = images.groupby("patient_id").cumcount()
    pairs = with_priors(images, MAX_PRIORS).reset_index(drop=True)
    prior_rows = pairs.prior.to_numpy()
    return pairs.assign(
        prior=images.image.to_numpy()[prior_rows], prior_path=images.path.to_numpy()[prior_rows]
    )


def canvas_pairs(cohort: Cohort, canvas: Canvas, priors: int = 1) -> CanvasPairs:
    """Paint, or find in the cache, a pair for every image and each of its latest priors.

    Args:
        cohort: The exams whose images are the current ones.
        canvas: The size to paint at.
        priors: The most for each image, up to `MAX_PRIORS`. With 0, the latest is paired all the same.
    """
    # All priors are painted, so that models with any number of them share the cache.
    pairs = _numbered_pairs(cohort)
    cache_version = 2
    key_of_woman = partial(_woman_key, canvas)
    paint_woman = partial(_paint_woman, canvas)
    producer = ArrayProducer("canvas", cache_version, key_of_woman, paint_woman, _PAINTING)
    arrays = cohort.cache.results(producer, RecordGroups(pairs, ["patient_id"]))
    paintings = dict(zip(pairs.patient_id.unique(), arrays, strict=True))

    pairs = pairs[pairs.lag <= max(priors, 1)]
    current_exams = cohort.images[EXAM_KEY].drop_duplicates()
    pairs = pairs.merge(current_exams)  # This drops the pairs of the women's other exams.
    stored = [
        StoredPair(paintings[woman], image, prior)
        for woman, image, prior in zip(pairs.patient_id, pairs.image, pairs.prior, strict=True)
    ]
    identity = digest([array.identity for array in arrays])
    return CanvasPairs(pairs.drop(columns=["image", "prior"]), canvas, stored, identity)
