"""A displacement that resists bending, as a thin plate does.

It is held as ``nodes``: a ``(rows, columns, 2)`` array of shifts (down, across) at the centres of square
cells, in the pixels of the search's canvas. Bending costs nothing for an affine map, so where tissue has left
the frame the field carries on straight.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.interpolate import CubicSpline
from scipy.linalg import solveh_banded

CELL = 32  # The distance between nodes, in the pixels of the search's canvas.
_LEAST_AREA = 0.1  # A place that is squeezed to a smaller share of its area is about to fold.
_CHECKS_PER_CELL = 4  # Along each axis. The spline can fold between two nodes.
_MOST_SMOOTHINGS = 200


def node_places(nodes: np.ndarray) -> np.ndarray:
    """Return ``(rows, columns, 2)``: each node's (row, column) at rest, measured from the frame's corner."""
    indices = np.indices(nodes.shape[:2]).transpose(1, 2, 0)
    return (indices + 0.5) * CELL


class Pull(NamedTuple):
    """What some evidence says about each node's shift.

    Attributes:
        force: ``(rows, columns, 2)``: the slope of the log-likelihood, which points to a better match.
        stiffness: ``(rows, columns, 2, 2)``: how quickly the force falls as the node follows it.
    """

    force: np.ndarray
    stiffness: np.ndarray

    def plus(self, other: "Pull") -> "Pull":
        """Return both pulls together, which must be on the same nodes."""
        return Pull(self.force + other.force, self.stiffness + other.stiffness)


class _Energy(NamedTuple):
    """The plate's energy, as a quadratic form in ``nodes.ravel()``. ``bands[k]`` is k below the diagonal."""

    matrix: sparse.csr_array
    bands: np.ndarray


def _differences(size: int, order: int) -> sparse.csr_array:
    """Return the ``(size - order, size)`` matrix that takes differences of this order."""
    return sparse.csr_array(np.diff(np.eye(size), order, axis=0))


@lru_cache(32)
def _energy(rows: int, columns: int, bending: float, stretching: float) -> _Energy:
    """Return the energy of a grid of nodes: squared second and first differences, with these weights.

    The result is cached, so do not modify it.
    """

    def squared_differences(down: int, across: int) -> sparse.csr_array:
        """Return the quadratic form that sums the squared differences of these orders."""
        differences = sparse.kron(_differences(rows, down), _differences(columns, across))
        return differences.T @ differences

    bend = squared_differences(2, 0) + 2 * squared_differences(1, 1) + squared_differences(0, 2)
    stretch = squared_differences(1, 0) + squared_differences(0, 1)
    one_component = bending * bend + stretching * stretch
    matrix = sparse.kron(one_component, sparse.eye_array(2), format="csr")

    furthest_band = 4 * columns  # A node is tied to those two rows away, and each has two components.
    bands = np.zeros((furthest_band + 1, matrix.shape[0]), order="F")
    lower = sparse.tril(matrix, format="coo")
    bands[lower.row - lower.col, lower.col] = lower.data
    return _Energy(matrix, bands)


def relax(nodes: np.ndarray, pull: Pull, bending: float, stretching: float) -> np.ndarray:
    """Return the nodes after one Newton step towards the balance of the plate and the pull.

    ``bending`` and ``stretching`` are how strongly the plate resists each.
    """
    rows, columns, _ = nodes.shape
    energy = _energy(rows, columns, bending, stretching)
    stiffness = pull.stiffness.reshape(-1, 2, 2)
    bands = energy.bands.copy(order="F")
    bands[0] += stiffness.diagonal(axis1=1, axis2=2).ravel() + 1e-8  # With no evidence, it stays put.
    bands[1, ::2] += stiffness[:, 0, 1]  # This ties a node's two components.
    force = pull.force.ravel() - energy.matrix @ nodes.ravel()
    step = solveh_banded(bands, force, overwrite_ab=True, lower=True, check_finite=False)
    return nodes + step.reshape(nodes.shape)


@lru_cache(64)
def _spline_weights(node_count: int, pixel_count: int) -> np.ndarray:
    """Return the ``(pixel_count, node_count)`` matrix that interpolates one axis by a cubic spline.

    Nodes and pixels lie at the centres of equal parts of the axis. It is cached, so do not modify it.
    """
    node_centres = (np.arange(node_count) + 0.5) / node_count
    pixel_centres = (np.arange(pixel_count) + 0.5) / pixel_count
    weights = CubicSpline(node_centres, np.eye(node_count), bc_type="natural")(pixel_centres)
    return np.where(np.abs(weights) < 1e-12, 0, weights).astype(np.float32)  # Subnormal numbers are slow.


def spread(nodes: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the ``(2, *shape)`` float32 shifts on a finer grid over the same frame, in the nodes' unit."""
    rows, columns, _ = nodes.shape
    down = _spline_weights(rows, shape[0])
    across = _spline_weights(columns, shape[1])
    planes = np.ascontiguousarray(nodes.transpose(2, 0, 1), np.float32)
    return down @ (planes @ across.T)


def _squeezed_cells(nodes: np.ndarray) -> np.ndarray:
    """Return a ``(rows, columns)`` mask of the cells in which some place is squeezed nearly flat."""
    rows, columns, _ = nodes.shape
    spacing = CELL / _CHECKS_PER_CELL
    down, across = spread(nodes, (_CHECKS_PER_CELL * rows, _CHECKS_PER_CELL * columns))
    down_by_row, down_by_column = np.gradient(down, spacing)
    across_by_row, across_by_column = np.gradient(across, spacing)
    areas = (1 + down_by_row) * (1 + across_by_column) - down_by_column * across_by_row
    by_cell = areas.reshape(rows, _CHECKS_PER_CELL, columns, _CHECKS_PER_CELL)
    return (by_cell < _LEAST_AREA).any((1, 3))


def unfold(nodes: np.ndarray) -> np.ndarray:
    """Return nodes that squeeze no checked place to less than `_LEAST_AREA` of its area.

    They are smoothed around such places, ever more widely. If `_MOST_SMOOTHINGS` rounds do not show that
    none is left, every node gets the mean shift, in a read-only array. The argument is not changed.
    """
    for attempt in range(_MOST_SMOOTHINGS):
        squeezed = _squeezed_cells(nodes)
        if not squeezed.any():
            return nodes
        sigma_cells = 1 + attempt / 4
        nearness = cv2.GaussianBlur(squeezed.astype(float), (0, 0), 2 * sigma_cells)
        blend = nearness / nearness.max()
        smooth = cv2.GaussianBlur(nodes, (0, 0), sigma_cells)
        nodes = nodes + blend[..., None] * (smooth - nodes)
    # One shift for all nodes cannot fold.
    return np.broadcast_to(nodes.mean((0, 1)), nodes.shape)
