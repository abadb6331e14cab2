"""Harrell's concordance under many weightings of the same rows, sorting only once.

Rows are walked from the longest time to the shortest, and each event is compared with the rows passed so
far. Their weights are summed by risk rank, and in a Fenwick tree over the ranks, which gives the weight below
any rank in logarithmic time. All K weightings move together, in the inner loops. Indices are
unsigned where that matters, because Numba checks every signed one for wrapping.
"""

from typing import NamedTuple

import numpy as np

from mammo_kernels.jit import kernel

__all__ = ["Concordance"]

_CENSORED = -1  # In place of an event's number.
_CONCORDANT, _COMPARABLE = range(2)  # The rows of the result.

# With one weighting, a call would cost more than the step itself.
_tree_step = kernel(fastmath=True, inline="always")


class _SortedRows(NamedTuple):
    """The rows from the longest time to the shortest. At one time, the censored come first.

    Attributes:
        group: ``(N,)``: each row's row of the weights.
        case: ``(N,)``: each event's number in the original order, or `_CENSORED`.
        rank: ``(N,)``: see `_risk_ranks`.
        bounds: See `_block_bounds`.
    """

    group: np.ndarray
    case: np.ndarray
    rank: np.ndarray
    bounds: np.ndarray


@_tree_step
def _sum_below(tree: np.ndarray, rank: int, out: np.ndarray) -> None:
    """Fill ``out``, ``(K,)``, with the weight of all lower ranks in the ``(ranks + 1, K)`` Fenwick tree."""
    out[:] = 0
    node = np.uint64(rank)
    while node:
        for k in range(len(out)):
            out[k] += tree[node, k]
        node &= node - np.uint64(1)


@_tree_step
def _add_to_tree(tree: np.ndarray, rank: int, weight: np.ndarray) -> None:
    """Add one row's ``(K,)`` weights to the ``(ranks + 1, K)`` Fenwick tree."""
    node = np.uint64(rank + 1)
    while node < np.uint64(len(tree)):
        for k in range(len(weight)):
            tree[node, k] += weight[k]
        node += node & -node


@_tree_step
def _build_tree(tree: np.ndarray, at_rank: np.ndarray) -> None:
    """Fill a Fenwick tree of zeros, ``(ranks + 1, K)``, from the ``(ranks, K)`` weights, in one pass."""
    for node in range(1, len(tree)):
        for k in range(tree.shape[1]):
            tree[node, k] += at_rank[node - 1, k]
        parent = node + (node & -node)
        if parent < len(tree):
            for k in range(tree.shape[1]):
                tree[parent, k] += tree[node, k]


@kernel(fastmath=True)
def _count_pairs(
    group: np.ndarray,
    case: np.ndarray,
    rank: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    case_weights: np.ndarray,
) -> np.ndarray:
    """Return what `Concordance.pairs` does, for the fields of `_SortedRows`.

    ``weights`` is ``(groups, K)`` and ``case_weights`` ``(events, K)``. The first block enters the tree in
    one pass and the last not at all, which makes an AUC cheap.
    """
    n_ranks = rank.max() + 1
    n_weightings = weights.shape[1]
    n_blocks = len(bounds) - 1
    tree = np.zeros((n_ranks + 1, n_weightings))
    at_rank = np.zeros((n_ranks, n_weightings))
    passed = np.zeros(n_weightings)
    below = np.zeros(n_weightings)
    pairs = np.zeros((2, n_weightings))
    for block in range(n_blocks):
        rows = range(bounds[block], bounds[block + 1])
        for row in rows:
            if case[row] >= 0:
                _sum_below(tree, rank[row], below)
                for k in range(n_weightings):
                    outranked = below[k] + at_rank[rank[row], k] / 2
                    pairs[_CONCORDANT, k] += case_weights[case[row], k] * outranked
                    pairs[_COMPARABLE, k] += case_weights[case[row], k] * passed[k]
        if block == n_blocks - 1:
            break
        for row in rows:
            weight = weights[group[row]]
            row_rank = rank[row]
            for k in range(n_weightings):
                passed[k] += weight[k]
                at_rank[row_rank, k] += weight[k]
            if block > 0:
                _add_to_tree(tree, row_rank, weight)
        if block == 0:
            _build_tree(tree, at_rank)
    return pairs


def _risk_ranks(risk: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Return 2i + 1 for a risk that equals the i-th lowest of the events' risks, and 2i for one just below.

    Only the order against the events' risks matters, which keeps the tree small. ``risk`` and the boolean
    ``event`` are ``(N,)``, as is the result. i counts the distinct risks from 0.
    """
    event_risks = np.unique(risk[event])
    return np.searchsorted(event_risks, risk, "left") + np.searchsorted(event_risks, risk, "right")


def _block_bounds(time: np.ndarray, event: np.ndarray) -> np.ndarray:
    """Return where each block of the sorted rows starts, and then their number.

    Rows of one block are not compared with each other: they are the events of one time, or a run of censored
    rows. ``time`` and the boolean ``event`` are ``(N,)``, in the order of `_SortedRows`. The last bound is N.
    """
    beside_event = event[:-1] | event[1:]
    differs = (time[:-1] != time[1:]) | (event[:-1] != event[1:])
    starts = np.flatnonzero(beside_event & differs) + 1
    return np.r_[0, starts, len(time)]


def _check_rows(time: np.ndarray, event: np.ndarray, risk: np.ndarray, group: np.ndarray) -> None:
    """Raise a ValueError unless all are ``(N,)``, with no negative group and no NaN or masked value."""
    are_vectors = time.ndim == 1 and time.shape == event.shape == risk.shape == group.shape
    if not are_vectors or (group < 0).any():
        raise ValueError("time, event, risk and group must be vectors of one length, and no group negative")
    has_nan = np.isnan(time).any() or np.isnan(risk).any()
    if has_nan or any(np.ma.is_masked(values) for values in (time, event, risk)):
        raise ValueError("time, event and risk must not hold NaN or masked values")


class Concordance:
    """The pairs of rows behind Harrell's C-index, ready to be counted under any weights.

    An event is compared with every later row, and with rows censored at the same time. The pair is
    concordant if the event's risk is higher; equal risks count a half. With ``time = ~event`` the concordant
    share is the area under the ROC curve.

    Args:
        time: ``(N,)`` time to the event or to censoring, in any unit.
        event: ``(N,)`` booleans; false means censored.
        risk: ``(N,)``; higher means an earlier event.
        group: ``(N,)`` integers from 0: which row of the weights applies. By default each row has its own.

    Raises:
        ValueError: If the lengths differ, a group is negative, or a value is NaN or masked.

    Examples:
        >>> Concordance(np.array([5, 5]), np.array([True, False]), np.array([0.1, 0.9])).index()
        0.0
    """

    def __init__(
        self, time: np.ndarray, event: np.ndarray, risk: np.ndarray, group: np.ndarray | None = None
    ) -> None:
        if group is None:
            group = np.arange(len(time))
        _check_rows(time, event, risk, group)
        event = event.astype(bool)
        self._n_groups = group.max(initial=-1) + 1
        self._case_groups = group[event]
        case = np.where(event, event.cumsum() - 1, _CENSORED)
        order = np.lexsort((event, -time.astype(float)))
        self._rows = _SortedRows(
            group=group[order].astype(np.uint64),
            case=case[order],
            rank=_risk_ranks(risk, event)[order].astype(np.uint32),
            bounds=_block_bounds(time[order], event[order]),
        )

    def pairs(self, weights: np.ndarray, case_factors: np.ndarray | float = 1) -> np.ndarray:
        """Count the pairs under K weightings. A pair weighs the product of its two rows' weights.

        Args:
            weights: ``(groups, K)``: how many times each group counts.
            case_factors: ``(events, K)``: a further weight for the pairs in which each event comes first.
                The events are in the order of the rows that were given.

        Returns:
            ``(2, K)``: the weight of the concordant pairs, and of the comparable ones.
        """
        if weights.ndim != 2 or len(weights) < self._n_groups:
            raise ValueError(f"weights must be ({self._n_groups}, K), got {weights.shape}")
        if not len(self._case_groups):
            return np.zeros((2, weights.shape[1]))
        weights = np.ascontiguousarray(weights, float)
        case_weights = weights[self._case_groups]
        case_weights *= case_factors
        return _count_pairs(*self._rows, weights, case_weights)

    def index(self) -> float:
        """Return Harrell's C-index with equal weights, or NaN if no pair can be compared."""
        concordant, comparable = self.pairs(np.ones((self._n_groups, 1)))[:, 0]
        return float(concordant / comparable) if comparable else np.nan
