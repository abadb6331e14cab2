"""Fit the density model to real mammograms, and write the package's ``weights.json``.

Run it as ``PYTHONPATH=benchmarks python tools/fit_density.py``, with the data that
``benchmarks/real_images.py`` names. Then raise the version of its cache, and run ``benchmarks/real_sets.py``.

One logistic regression gives each pixel its chance of being dense. Four things pull on its weights: the
outlines on the DDSM films, each woman's grade, agreement among the images of one exam, and agreement with
disturbed copies. Gauss-Newton steps minimise their sum.
"""

from dataclasses import dataclass
from importlib.resources import files
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from real_images import open_image, outlined_tissue, real_images, with_disturbed_copies
from scipy import sparse
from scipy.special import expit

from mammo_features.density.evidence import gather_evidence
from mammo_features.density.grid import Grid
from mammo_features.density.measure import why_unmeasurable
from mammo_features.density.model import DensityModel, Term, stretched
from mammo_io import InputError
from mammo_io.image.mask import Outline
from mammo_io.image.pectoral import muscle_in
from mammo_io.tables.records import records

PIXELS = 700  # Sampled from each image.
STEPS = 16
LOCAL_LIMIT, OVERALL_LIMIT = 4, 3  # In standard deviations.

# How much each part of the loss counts.
OUTLINED_PIXELS = 30  # For each film.
OUTLINED_SHARE = 1200
GRADE = 6
SAME_EXAM = 170
SAME_IMAGE = 70
LOCAL_RIDGE, OVERALL_RIDGE, LIMIT_RIDGE = 3, 60, 700

# Grades are compared with the root of the dense share, whose error is about equal for all breasts.
GRADE_SLOPE = 25
USUAL_LIMITS = {"INbreast": (0.1, 0.25, 0.55), "RSNA": (0.1, 0.25, 0.55), "mini-MIAS": (0.2, 0.4)}


class Sample(NamedTuple):
    """One image. ``weight`` is what each sampled pixel adds to the dense share if it is surely dense."""

    names: list[str]
    local: np.ndarray
    overall: np.ndarray
    weight: np.ndarray
    outlined: np.ndarray
    outlined_share: float


def sample_image(row):
    """Return a `Sample`, or nothing if the image cannot be measured."""
    cv2.setNumThreads(1)
    image = open_image(row)
    try:
        outline = Outline.of(image)
    except InputError:
        return None
    grid = Grid.of(outline, muscle_in(outline, image.view))
    if why_unmeasurable(grid):
        return None
    evidence = gather_evidence(grid)
    countable = np.flatnonzero(grid.countable)
    spread = np.arange(PIXELS) * (5**0.5 - 1) / 2 % 1  # Evenly, and with no pattern.
    chosen = countable[(spread * len(countable)).astype(int)]
    outlined = np.full(PIXELS, np.nan)
    percent = np.nan
    if row.source == "DDSM" and not row.disturbance:
        dense, percent = outlined_tissue(row)
        reduced = cv2.resize(dense.astype(np.float32), outline.mask.shape[::-1], interpolation=cv2.INTER_AREA)
        outlined = grid.from_outline(reduced).ravel()[chosen]
    return Sample(
        names=[*evidence.local, *evidence.overall],
        local=np.stack([values.ravel()[chosen] for values in evidence.local.values()], 1, dtype=np.float32),
        overall=np.array(list(evidence.overall.values()), np.float32),
        weight=evidence.ceiling.ravel()[chosen] * np.float32(len(countable) / grid.tissue.sum() / PIXELS),
        outlined=outlined,
        outlined_share=percent / 100,
    )


def sampled_images(images):
    """Return the rows that can be measured, with disturbed copies of some, each with its ``sample``."""
    images = with_disturbed_copies(images, every=8)
    samples = Parallel(-1)(delayed(sample_image)(row) for row in records(images))
    return images.assign(sample=pd.Series(samples, dtype=object)).dropna(subset="sample")


def _averaging(groups, count):
    """Return the matrix that averages all ``count`` rows by group, and the group of each that has one."""
    codes, _ = pd.factorize(groups)
    return sparse.csr_array(
        (1 / np.bincount(codes)[codes], (codes, groups.index)), (codes.max() + 1, count)
    ), codes


@dataclass
class NormalEquations:
    """The gradient and the approximate Hessian of a loss, summed part by part."""

    gradient: np.ndarray
    hessian: np.ndarray

    def add(self, jacobian, slope, curvature):
        """Add terms, from each one's first and second derivative by a quantity with this ``jacobian``."""
        size = jacobian.shape[1]
        self.gradient[:size] += jacobian.T @ slope
        self.hessian[:size, :size] += jacobian.T @ (jacobian * np.reshape(curvature, (-1, 1)))

    def add_squares(self, jacobian, residual, weight):
        self.add(jacobian, weight * residual, weight)

    def add_logistic(self, jacobian, log_odds, truth, weight):
        chance = expit(log_odds)
        self.add(jacobian, weight * (chance - truth), weight * (chance * (1 - chance) + 0.01))


class Problem:
    """The unknowns are the standardised weights, the intercept, and a shift of each of `USUAL_LIMITS`."""

    def __init__(self, images):
        self.images = images = images.reset_index(drop=True)
        samples = list(images["sample"])
        self.names = samples[0].names
        self.pixel_weight = np.stack([sample.weight for sample in samples])
        local = np.stack([sample.local for sample in samples])
        overall = np.stack([sample.overall for sample in samples])
        self.local_count = count = local.shape[2]
        self.mean = np.r_[local.mean((0, 1), dtype=float), overall.mean(0)].astype(np.float32)
        self.spread = np.r_[local[:, ::7].std((0, 1), dtype=float), overall.std(0)].astype(np.float32)
        self.local = ((local - self.mean[:count]) / self.spread[:count]).clip(-LOCAL_LIMIT, LOCAL_LIMIT)
        overall = ((overall - self.mean[count:]) / self.spread[count:]).clip(-OVERALL_LIMIT, OVERALL_LIMIT)
        self.overall = np.c_[overall, np.ones(len(images), np.float32)]
        self.weight_count = len(self.names) + 1

        originals = images[images.disturbance == ""]
        identity = sparse.eye_array(len(images), format="csr")
        by_exam, exam = _averaging(originals.exam, len(images))
        self.minus_exam = identity[originals.index] - by_exam[exam]
        original = images.path.map(dict(zip(originals.path, originals.index, strict=True)))
        original = original[images.disturbance != ""].dropna().astype(int)
        self.minus_original = identity[original.index] - identity[original.to_numpy()]
        graded = originals.dropna(subset="grade")
        self.by_woman, _ = _averaging(graded.woman, len(images))
        self.women = graded.drop_duplicates("woman")
        self.films = originals.index[originals.source == "DDSM"]
        self.limits = [
            (source, grade, limit)
            for source, limits in USUAL_LIMITS.items()
            for grade, limit in enumerate(limits)
        ]

    def shares(self, unknowns):
        """Return each sampled pixel's log-odds, each image's dense share, and that share's Jacobian."""
        weights = unknowns[: self.weight_count].astype(np.float32)
        log_odds = (
            self.local @ weights[: self.local_count] + (self.overall @ weights[self.local_count :])[:, None]
        )
        chance = expit(log_odds)
        slope = self.pixel_weight * chance * (1 - chance)
        jacobian = np.c_[(slope[:, None] @ self.local)[:, 0], slope.sum(1, keepdims=True) * self.overall]
        return log_odds, (self.pixel_weight * chance).sum(1), jacobian.astype(float)

    def _add_outlines(self, equations, log_odds, share, jacobian):
        for film in self.films:
            sample = self.images["sample"][film]
            measures = np.c_[self.local[film], np.tile(self.overall[film], (PIXELS, 1))]
            equations.add_logistic(measures, log_odds[film], sample.outlined, OUTLINED_PIXELS / PIXELS)
            equations.add_squares(jacobian[[film]], share[[film]] - sample.outlined_share, OUTLINED_SHARE)

    def _add_grades(self, equations, root, jacobian, shifts):
        """Each limit between two grades is a logistic regression of its own, on the woman's mean."""
        for position, (source, grade, limit) in enumerate(self.limits):
            rows = np.flatnonzero(self.women.source == source)
            by_shift = np.zeros((len(rows), len(shifts)))
            by_shift[:, position] = -1
            distance = self.by_woman[rows] @ root - np.sqrt(limit + 0.02) - shifts[position]
            slopes = np.c_[self.by_woman[rows] @ jacobian, by_shift]
            is_above = self.women.grade.to_numpy()[rows] > grade
            equations.add_logistic(GRADE_SLOPE * slopes, GRADE_SLOPE * distance, is_above, GRADE)

    def solve(self):
        # Without data, dense is what is brighter than fat.
        prior = np.zeros(self.weight_count + len(self.limits))
        prior[self.names.index("excess_4")] = 1
        prior[self.weight_count - 1] = -1.5
        counts = [self.local_count, len(self.names) - self.local_count, 1, len(self.limits)]
        ridge = np.repeat([LOCAL_RIDGE, OVERALL_RIDGE, 1e-3, LIMIT_RIDGE], counts)
        unknowns = prior.copy()
        for _ in range(STEPS):
            equations = NormalEquations(ridge * (unknowns - prior), np.diag(ridge))
            log_odds, share, jacobian = self.shares(unknowns)
            self._add_outlines(equations, log_odds, share, jacobian)
            root = np.sqrt(share + 0.02)
            root_jacobian = jacobian / (2 * root[:, None])
            self._add_grades(equations, root, root_jacobian, unknowns[self.weight_count :])
            differences = self.minus_exam @ root
            tolerant = SAME_EXAM / np.maximum(1, np.abs(differences) / 0.1)  # Some breasts do differ.
            equations.add_squares(self.minus_exam @ root_jacobian, differences, tolerant)
            equations.add_squares(self.minus_original @ root_jacobian, self.minus_original @ root, SAME_IMAGE)
            unknowns -= np.linalg.solve(equations.hessian, equations.gradient) / 2
        return unknowns

    def class_limits(self, unknowns):
        """Return the percentages halfway between the grades, on a scale with their mean and spread."""
        _, share, _ = self.shares(unknowns)
        is_digital = (self.women.source != "mini-MIAS").to_numpy()
        root = np.sqrt(100 * self.by_woman @ stretched(share))[is_digital]
        grades = self.women.grade[is_digital]
        standard_scores = (np.array([0.5, 1.5, 2.5]) - grades.mean()) / grades.std(ddof=0)
        return (root.mean() + standard_scores * root.std()) ** 2


def fit_model(images):
    """Return the model for rows of `sampled_images`."""
    problem = Problem(images)
    unknowns = problem.solve()
    weights = unknowns[: len(problem.names)] / problem.spread
    is_local = np.arange(len(weights)) < problem.local_count
    reach = np.where(is_local, LOCAL_LIMIT, OVERALL_LIMIT) * problem.spread
    terms = np.c_[weights, problem.mean - reach, problem.mean + reach].round(4)
    return DensityModel(
        intercept=round(unknowns[len(weights)] - weights @ problem.mean, 4),
        terms={
            name: Term(weight=weight, low=low, high=high)
            for name, (weight, low, high) in zip(problem.names, terms, strict=True)
        },
        class_limits=tuple(problem.class_limits(unknowns).round(1)),
    )


if __name__ == "__main__":
    model = fit_model(sampled_images(real_images()))
    path = files("mammo_features.density") / "weights.json"
    path.write_text(model.model_dump_json(indent=1) + "\n")
    print(f"Wrote {len(model.terms)} weights to {path}; classes b, c and d begin at {model.class_limits}%")
