"""A displacement held at the centres of square cells, ``(rows, columns, 2)``, that resists bending.

Bending costs nothing for an affine map, so where tissue has left the frame the field carries on straight.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.linalg import solveh_banded

CELL = 32
_LEAST_AREA = 0.1


def node_places(grid: Sequence[int]) -> np.ndarray:
    """Return the nodes' (row, column), measured from the frame's corner."""
    return (np.indices(grid[:2]).transpose(1, 2, 0) + 0.5) * CELL


class Pull(NamedTuple):
    """The evidence's slope ``(rows, columns, 2)`` and curvature ``(rows, columns, 2, 2)``."""

    force: np.ndarray
    stiffness: np.ndarray

    def plus(self, other: "Pull") -> "Pull":
        return Pull(self.force + other.force, self.stiffness + other.stiffness)


@lru_cache(32)
def _energy(
    rows: int, columns: int, bending: float, stretching: float
) -> tuple[sparse.csr_array, np.ndarray]:
    """Return the matrix of the plate's energy, and the same as its lower bands."""

    def squared(down: int, across: int) -> sparse.csr_array:
        factors = (np.diff(np.eye(size), order, axis=0) for size, order in ((rows, down), (columns, across)))
        difference = sparse.kron(*map(sparse.csr_array, factors))
        return difference.T @ difference

    one = bending * (squared(2, 0) + 2 * squared(1, 1) + squared(0, 2)) + stretching * (
        squared(1, 0) + squared(0, 1)
    )
    both = sparse.kron(one, sparse.eye_array(2), format="csr")
    lower, bands = sparse.tril(both, format="coo"), np.zeros((4 * columns + 1, both.shape[0]), order="F")
    bands[lower.row - lower.col, lower.col] = lower.data
    return both, bands


def relax(nodes: np.ndarray, pull: Pull, bending: float, stretching: float) -> np.ndarray:
    """Return the nodes after one Newton step towards the balance of the plate and the pull."""
    energy, bands = _energy(*nodes.shape[:2], bending, stretching)
    bands, stiffness = bands.copy(order="F"), pull.stiffness.reshape(-1, 2, 2)
    bands[0] += stiffness.diagonal(axis1=1, axis2=2).ravel() + 1e-8  # With no evidence, it stays put.
    bands[1, ::2] += stiffness[:, 0, 1]
    force = pull.force.ravel() - energy @ nodes.ravel()
    step = solveh_banded(bands, force, overwrite_ab=True, lower=True, check_finite=False)
    return nodes + step.reshape(nodes.shape)


@lru_cache(64)
def _spline(nodes: int, pixels: int) -> np.ndarray:
    curve = CubicSpline((np.arange(nodes) + 0.5) / nodes, np.eye(nodes), bc_type="natural")
    weights = curve((np.arange(pixels) + 0.5) / pixels)
    return np.where(np.abs(weights) < 1e-12, 0, weights).astype(np.float32)  # Subnormal numbers are slow.


def spread(nodes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the ``(2, *shape)`` values on a finer grid over the same frame, in the same unit."""
    planes = np.ascontiguousarray(nodes.transpose(2, 0, 1), np.float32)
    return _spline(len(nodes), shape[0]) @ (planes @ _spline(nodes.shape[1], shape[1]).T)


def unfold(nodes: np.ndarray) -> np.ndarray:
    """Smooth the nodes around any place that is squeezed nearly flat, ever more widely, until none is."""
    rows, columns, _ = nodes.shape
    for attempt in range(200):
        (yy, yx), (xy, xx) = (
            np.gradient(plane, CELL / 4) for plane in spread(nodes, (4 * rows, 4 * columns))
        )
        squeezed = ((1 + yy) * (1 + xx) - yx * xy < _LEAST_AREA).reshape(rows, 4, columns, 4).any((1, 3))
        if not squeezed.any():
            return nodes
        reach = 1 + attempt / 4
        near = cv2.GaussianBlur(squeezed.astype(float), (0, 0), 2 * reach)
        nodes = nodes + (near / near.max())[..., None] * (cv2.GaussianBlur(nodes, (0, 0), reach) - nodes)
    return np.broadcast_to(nodes.mean((0, 1)), nodes.shape)
