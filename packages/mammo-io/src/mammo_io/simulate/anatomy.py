"""What a simulated breast looks like at rest. Lengths are shares of the frame's height.

The numbers that shape it were chosen by eye, and are no measurements.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

NIPPLE_RADIUS = 0.022
PATCH_RADIUS = 0.025  # The standard deviation of its bell shape.
JOIN_SHARPNESS = 14  # Of the smooth maximum that joins the armpit to the breast.

# Brightnesses, from 0 to 1.
FAT = 0.28
MUSCLE = 0.3
DENSE_TISSUE = 0.36
STRANDS = 0.06


@dataclass(frozen=True)
class Build:
    """What a woman's breasts share.

    Attributes:
        size: A factor on the breast's height and depth.
        length: A further factor on its depth, from the chest wall to the nipple.
        roundness: The exponent of its outline, which is an ellipse at 2.
        droop: How far it sinks in an MLO view, for each unit of distance from the chest wall.
        patch_depth: Where her patch lies, from 0 at the chest wall to 1 at the nipple.
    """

    size: float
    length: float
    roundness: float
    droop: float
    patch_depth: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Build":
        return cls(*rng.uniform(low=[0.75, 0.7, 1.6, 0.1, 0.3], high=[0.95, 0.9, 2.3, 0.3, 0.6]))


class Patch(NamedTuple):
    """A round spot: its ``(H, W)`` brightness with a peak of 1, and its (row, column) centre in pixels."""

    brightness: np.ndarray
    centre: np.ndarray


@dataclass(frozen=True)
class Projection:
    """One view of one breast, chest wall at the left. All images are ``(H, W)``.

    Attributes:
        thickness: From 0 in the air to 1 where the breast fills the gap between the plates.
        tissue: The brightness at full thickness.
        overlying: That of further tissue, which lies at another depth and slides over the rest.
        patch: Where her patch would show in this view.
    """

    thickness: np.ndarray
    tissue: np.ndarray
    overlying: np.ndarray
    patch: Patch


class _Frame:
    """Where each pixel lies in the frame and in the breast.

    Attributes:
        y: ``(H, W)`` distances from the top.
        x: ``(H, W)`` distances from the chest wall.
        down: ``(H, W)``, from −1 at the breast's upper edge to 1 at its lower edge.
        forward: ``(H, W)``, from 0 at the chest wall to 1 at the nipple.
    """

    def __init__(self, shape: tuple[int, int], view: str, build: Build) -> None:
        rows, columns = shape
        self.shape = shape
        self.y, self.x = np.indices(shape, np.float32) / rows
        self.half_height = 0.42 * build.size
        self.depth = build.length * build.size * min(columns / rows, 0.62)
        self.droop = build.droop if view == "MLO" else 0.0
        self.down = (self.y - 0.5 - self.droop * self.x) / self.half_height
        self.forward = self.x / self.depth


def _noise(rng: np.random.Generator, shape: tuple[int, int], slope: float) -> np.ndarray:
    """Return noise of unit variance whose amplitude falls with frequency to the power ``slope``.

    It is float32 of ``shape``, with a mean of 0.
    """
    rows, columns = shape
    frequency = np.hypot(np.fft.fftfreq(rows)[:, None], np.fft.rfftfreq(columns)) * rows
    white_spectrum = np.fft.rfft2(rng.normal(size=shape))
    noise = np.fft.irfft2(white_spectrum / np.hypot(frequency, 6) ** slope, shape)
    return ((noise - noise.mean()) / noise.std()).astype(np.float32)


def _below_skin(frame: _Frame, roundness: float) -> np.ndarray:
    """Return ``(H, W)`` values that are negative in the air, 0 at the skin, and grow inwards."""
    radius = (np.abs(frame.down) ** roundness + frame.forward**roundness) ** (1 / roundness)
    nipple = NIPPLE_RADIUS - np.hypot(frame.x - frame.depth, frame.down * frame.half_height)
    return np.maximum(1 - radius, nipple)


def _with_armpit(below_skin: np.ndarray, frame: _Frame) -> np.ndarray:
    """Add the upper corner that an MLO view shows to the result of `_below_skin`."""
    armpit = np.minimum(0.55 + 0.2 * frame.y - frame.forward, 0.45 - frame.y)
    return np.logaddexp(JOIN_SHARPNESS * below_skin, JOIN_SHARPNESS * armpit) / JOIN_SHARPNESS


def _draw_muscle(rng: np.random.Generator, frame: _Frame) -> np.ndarray:
    """Return ``(H, W)`` values that are 1 on a triangle in the upper corner, and fade to 0 at its edge."""
    width = rng.uniform(0.3, 0.42)
    height = rng.uniform(0.5, 0.68)
    behind_edge = width * (1 - frame.y / height) - frame.forward
    return np.clip(behind_edge * 30, 0, 1)


def _draw_layer(
    rng: np.random.Generator, gland: np.ndarray, muscle: np.ndarray, density: float
) -> np.ndarray:
    """Return the ``(H, W)`` brightness of dense tissue, which is likeliest where ``gland`` nears 1.

    ``gland`` and ``muscle`` are ``(H, W)``, from 0 to 1, and it is 0 where ``muscle`` is 1. ``density`` is
    about standard normal.
    """
    rows, columns = gland.shape
    log_odds = 1.3 * _noise(rng, (rows, columns), slope=1.5) + 4 * gland - 2.8 + 0.8 * density
    dense = 1 / (1 + np.exp(-log_odds))
    strands = np.exp(-10 * _noise(rng, (rows, columns), slope=2.0) ** 2)
    return (DENSE_TISSUE * dense + STRANDS * strands) * (1 - muscle)


def _draw_patch(rng: np.random.Generator, frame: _Frame, forward: float) -> Patch:
    """Return a patch at any height, ``forward`` of the way from the chest wall to the nipple."""
    midline = 0.5 + frame.droop * forward * frame.depth
    centre = np.array([midline + frame.half_height * rng.uniform(-0.4, 0.4), forward * frame.depth])
    squared_distance = (frame.y - centre[0]) ** 2 + (frame.x - centre[1]) ** 2
    brightness = np.exp(-squared_distance / (2 * PATCH_RADIUS**2))
    return Patch(brightness, centre * frame.shape[0])


def _draw_other_patches(rng: np.random.Generator, frame: _Frame) -> np.ndarray | float:
    """Return the brightness of up to two patches that never change, which any breast may have.

    It is ``(H, W)``, or the number 0 if none is drawn.
    """
    brightness: np.ndarray | float = 0.0
    for _ in range(rng.integers(3)):
        peak = rng.uniform(0.03, 0.15)
        patch = _draw_patch(rng, frame, forward=rng.uniform(0.2, 0.7))
        brightness = brightness + peak * patch.brightness
    return brightness


def draw_projection(
    rng: np.random.Generator, shape: tuple[int, int], view: str, build: Build, density: float
) -> Projection:
    """Return a ``"CC"`` or ``"MLO"`` view of a breast whose ``density`` is about standard normal.

    ``shape`` is the rows and columns of its images.
    """
    frame = _Frame(shape, view, build)
    below_skin = _below_skin(frame, build.roundness)
    muscle = np.zeros(shape, np.float32)
    if view == "MLO":
        below_skin = _with_armpit(below_skin, frame)
        muscle = _draw_muscle(rng, frame)
    thickness = np.clip(below_skin * 7, 0, 1) ** 0.4

    gland = np.exp(-2 * (frame.down**2 + (frame.forward - 0.5) ** 2 * 2.5))
    other_patches = _draw_other_patches(rng, frame)
    tissue = FAT + MUSCLE * muscle + 0.7 * _draw_layer(rng, gland, muscle, density) + other_patches
    overlying = 0.3 * _draw_layer(rng, gland, muscle, density)
    return Projection(thickness, tissue, overlying, _draw_patch(rng, frame, build.patch_depth))
