"""Pairs with a known answer, made from real mammograms.

Methods are developed on every other woman, and reported on the rest. Nothing here is shared with the
deformations that MammoRegNet trains on.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from mammo_io import Canvas, fit_on_canvas, read

CANVAS = Canvas(rows=1024, columns=512, crop=True)
PIXELS = np.indices(CANVAS.shape, np.float32)
MARGIN = 0.85  # The source is shrunk, so that an enlarged breast still fits.


@dataclass(frozen=True)
class Pair:
    """``truth`` is the displacement. ``scored`` marks the current tissue that the prior shows too."""

    current: np.ndarray
    prior: np.ndarray
    truth: np.ndarray
    scored: np.ndarray

    def error(self, field: np.ndarray) -> float:
        return float(np.hypot(*(field - self.truth))[self.scored].mean())


def sources(data: Path, women: str) -> list[Path]:
    """Return one image of each mini-MIAS woman, and the digital images, for "develop" or "report"."""
    films = pd.read_csv(data / "mias/manifest.csv").groupby("patient_id").path.first()
    digital = "pair-16bit" if women == "develop" else "exam-8bit"
    chosen = [data / "mias" / path for path in films.iloc[int(women == "report") :: 2]]
    return chosen + sorted((data / "digital" / digital).glob("*.png"))


def _sampled(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(image, *places[::-1].astype(np.float32), cv2.INTER_LINEAR)


def _deformation(rng: np.random.Generator) -> np.ndarray:
    """Return where each pixel lands after up to 12° of turn, 15% of stretch, a shear, and six bulges."""
    turn = np.radians(rng.uniform(-12, 12))
    linear = np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
    linear = linear @ [[rng.uniform(0.85, 1.15), rng.uniform(-0.1, 0.1)], [0, rng.uniform(0.85, 1.15)]]
    centre = np.array([512, 200])[:, None, None]
    places = PIXELS.astype(float)
    for _ in range(6):  # Composed, and each too gentle to fold.
        at, width = rng.uniform((150, 0), (870, 400))[:, None, None], rng.uniform(60, 180)
        push = rng.uniform(-0.25, 0.25, (2, 1, 1)) * width
        places += push * np.exp(-((places - at) ** 2).sum(0) / (2 * width**2))
    return np.tensordot(linear, places - centre, 1) + centre


def _exposed(image: np.ndarray, other: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another contrast, shading and noise, and a share of ``other`` texture, as when tissue overlaps anew."""
    breast = image > 0.5 * cv2.dilate(image, np.ones((3, 3)))
    breast &= image > 0
    shading = cv2.resize(rng.uniform(0.8, 1.2, (3, 2)), image.shape[::-1], interpolation=cv2.INTER_CUBIC)
    detail = (image - cv2.GaussianBlur(image, (0, 0), 12))[
        cv2.erode(breast.view(np.uint8), np.ones((41, 41))) > 0
    ]
    image = image + other * rng.uniform(0.3, 0.9) * detail.std()
    image = image.clip(1e-3) ** np.exp(rng.uniform(-0.5, 0.5)) * shading
    image = image / image[breast].max() + rng.normal(0, rng.uniform(0.003, 0.015), image.shape)
    return (breast * (1 + 65534 * image.clip(0, 1))).astype(np.uint16)


def _texture(image: np.ndarray) -> np.ndarray:
    """Return a central patch's detail, with unit variance, mirrored to fill the canvas."""
    rows, columns = (np.median(axis).astype(int) for axis in np.nonzero(image))
    detail = image - cv2.GaussianBlur(image, (0, 0), 12)
    patch = detail[rows - 130 : rows + 130, max(columns - 60, 25) : columns + 60]
    return np.pad(
        patch / patch.std(), [(0, a - b) for a, b in zip(image.shape, patch.shape, strict=True)], "reflect"
    )


def pairs(paths: list[Path], seed: int) -> list[Pair]:
    rng, made = np.random.default_rng(seed), []
    images = [fit_on_canvas([read(path)], CANVAS)[0][0].astype(np.float32) / 65535 for path in paths]
    images = [cv2.resize(image, None, fx=MARGIN, fy=MARGIN, interpolation=cv2.INTER_AREA) for image in images]
    images = [np.pad(image, [(0, 1024 - len(image)), (0, 512 - image.shape[1])]) for image in images]
    for number, image in enumerate(images):
        # Each frame cuts its own strip off the chest wall and the top, so each has tissue the other lacks.
        top, places = np.flatnonzero(image.any(1))[0], _deformation(rng)
        tops = rng.integers(20, 100, 2)
        bottom = np.flatnonzero(image.any(1))[-1] - top + tops[0]
        places[0] += top + rng.uniform(0, 30) - places[0, tops[0], :200].min()
        places[1] += rng.uniform(0, 15) - places[1, tops[0] : bottom, 0].min()
        cut = np.array([top + rng.integers(0, 90) - tops[1], rng.integers(0, 70)])[:, None, None]
        current, prior = _sampled(image, places), _sampled(image, PIXELS + cut)
        current[: tops[0]], prior[: tops[1]] = 0, 0
        others = (_texture(images[(number + step) % len(images)]) for step in (5, 11))
        current, prior = (_exposed(i, other, rng) for i, other in zip((current, prior), others, strict=True))
        scored = (current > 0) & (_sampled(np.sign(prior), places - cut) > 0)
        made.append(Pair(current, prior, (places - cut - PIXELS).astype(np.float32), scored))
    return made
