"""Harrell's concordance under many weightings of the same rows, sorting only once."""

import numpy as np

from mammo_kernels.jit import kernel


@kernel(fastmath=True)
def _sweep(
    group: np.ndarray,
    case: np.ndarray,
    cell: np.ndarray,
    bounds: np.ndarray,
    weights: np.ndarray,
    by_case: np.ndarray,
) -> np.ndarray:
    """Walk from the longest time to the shortest. All weightings move together, in the inner loops.

    Rows that have been passed are summed by ``cell``, and in a Fenwick tree over the cells. The first block
    is added in one pass and the last not at all, which makes an AUC cheap.
    """
    cells, count = cell.max() + 1, weights.shape[1]
    tree, in_cell = np.zeros((cells + 1, count)), np.zeros((cells, count))
    passed, lower, pairs = np.zeros(count), np.zeros(count), np.zeros((2, count))
    for block in range(len(bounds) - 1):
        rows = range(bounds[block], bounds[block + 1])
        for row in rows:
            if case[row] >= 0:
                lower[:], node = 0, cell[row]
                while node:
                    for k in range(count):
                        lower[k] += tree[node, k]
                    node &= node - 1
                for k in range(count):
                    pairs[0, k] += by_case[case[row], k] * (lower[k] + in_cell[cell[row], k] / 2)
                    pairs[1, k] += by_case[case[row], k] * passed[k]
        if block == len(bounds) - 2:
            break
        for row in rows:
            weight, node = weights[group[row]], cell[row] + 1
            for k in range(count):
                passed[k] += weight[k]
                in_cell[cell[row], k] += weight[k]
            while block and node <= cells:
                for k in range(count):
                    tree[node, k] += weight[k]
                node += node & -node
        for node in range(1, cells + 1 if block == 0 else 0):
            parent = node + (node & -node)
            for k in range(count):
                tree[node, k] += in_cell[node - 1, k]
            for k in range(count if parent <= cells else 0):
                tree[parent, k] += tree[node, k]
    return pairs


class Concordance:
    """An event is compared with every later row, and with rows censored at the same time.

    It is concordant if its risk is higher; equal risks count a half. With ``time = ~event`` the concordant
    share is the area under the ROC curve.

    Args:
        time: ``(N,)`` time to the event or to censoring.
        event: ``(N,)`` booleans.
        risk: ``(N,)``; higher means an earlier event.
        group: ``(N,)`` integers: which row of the weights applies. By default each row has its own.

    Example:
        >>> Concordance(np.array([5, 5]), np.array([True, False]), np.array([0.1, 0.9])).index()
        0.0
    """

    def __init__(
        self, time: np.ndarray, event: np.ndarray, risk: np.ndarray, group: np.ndarray | None = None
    ) -> None:
        group = np.arange(len(time)) if group is None else group
        if (
            not (time.ndim == 1 and time.shape == event.shape == risk.shape == group.shape)
            or (group < 0).any()
        ):
            raise ValueError(
                "time, event, risk and group must be vectors of one length, and no group negative"
            )
        if np.isnan(time).any() or np.isnan(risk).any() or any(map(np.ma.is_masked, (time, event, risk))):
            raise ValueError("time, event and risk must not hold NaN or masked values")
        event, self._groups = event.astype(bool), group.max(initial=-1) + 1
        self._case_groups, case = group[event], np.where(event, event.cumsum() - 1, -1)
        # Only the order against the events' risks matters, which keeps the tree small.
        levels = np.unique(risk[event])
        cell = np.searchsorted(levels, risk) + np.searchsorted(levels, risk, "right")
        order = np.lexsort((event, -time.astype(float)))
        time, event = time[order], event[order]
        # Censored rows are only ever added, so a run of them is one block.
        changes = np.flatnonzero(event[:-1] | event[1:]) + 1
        changes = changes[(time[changes] != time[changes - 1]) | (event[changes] != event[changes - 1])]
        self._sorted = group[order].astype(np.int64), case[order], cell[order], np.r_[0, changes, len(time)]

    def pairs(self, weights: np.ndarray, case_factors: np.ndarray | float = 1) -> np.ndarray:
        """Return ``(2, K)``: the weight of the concordant pairs, and of the comparable ones.

        Args:
            weights: ``(groups, K)``: how many times each group counts.
            case_factors: ``(events, K)``: a further weight for the pairs in which each event comes first.
        """
        if weights.ndim != 2 or len(weights) < self._groups:
            raise ValueError(f"weights must be ({self._groups}, K), got {weights.shape}")
        if not len(self._case_groups):
            return np.zeros((2, weights.shape[1]))
        weights = np.ascontiguousarray(weights, float)
        by_case = weights[self._case_groups]
        by_case *= case_factors
        return _sweep(*self._sorted, weights, by_case)

    def index(self) -> float:
        """Return Harrell's C, or NaN if no pair can be compared."""
        concordant, comparable = self.pairs(np.ones((self._groups, 1)))[:, 0]
        return float(concordant / comparable) if comparable else np.nan
