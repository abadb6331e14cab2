"""Harrell's concordance under many weightings of the same rows, sorting only once."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True, error_model="numpy")
def _sweep(
    rank: np.ndarray, event: np.ndarray, group: np.ndarray, bounds: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Walk from the longest time to the shortest, keeping the rows passed in a Fenwick tree by risk."""
    results = np.empty(len(weights))
    n_ranks = rank.max() + 1
    for k, weight in enumerate(weights):
        tree, at_rank = np.zeros(n_ranks + 1), np.zeros(n_ranks)
        concordant = comparable = passed = 0.0
        for block in range(len(bounds) - 1):
            rows = range(bounds[block], bounds[block + 1])
            if event[bounds[block]]:
                for row in rows:
                    lower, node = 0.0, rank[row]
                    while node:
                        lower += tree[node]
                        node &= node - 1
                    concordant += weight[group[row]] * (lower + at_rank[rank[row]] / 2)
                    comparable += weight[group[row]] * passed
            for row in rows:
                w, node = weight[group[row]], rank[row] + 1
                passed += w
                at_rank[rank[row]] += w
                while w and node <= n_ranks:
                    tree[node] += w
                    node += node & -node
        results[k] = concordant / comparable
    return results


def weighted_concordance(
    time: np.ndarray, event: np.ndarray, risk: np.ndarray, group: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return Harrell's C for each row of ``weights``; NaN where no pair is comparable.

    An event is compared with every later row and with rows censored at the same time. It is concordant if
    its risk is higher; equal risks count a half. With ``time = ~event`` this is the area under the ROC curve.

    Args:
        time: ``(N,)`` time to the event or to censoring.
        event: ``(N,)`` booleans.
        risk: ``(N,)``; higher means an earlier event.
        group: ``(N,)`` integers: which column of ``weights`` applies to each row.
        weights: ``(K, groups)``: how many times each group counts.
    """
    if not (time.ndim == 1 and time.shape == event.shape == risk.shape == group.shape):
        raise ValueError("time, event, risk and group must be vectors of one length")
    if not time.size:
        return np.full(len(weights), np.nan)
    if weights.ndim != 2 or group.min() < 0 or group.max() >= weights.shape[1]:
        raise ValueError(f"group must index the columns of weights, which is {weights.shape}")
    if np.isnan(time).any() or np.isnan(risk).any():
        raise ValueError("time and risk must not hold NaN")
    order = np.lexsort((event, -time.astype(float)))
    time, event = time[order], event[order].astype(bool)
    changes = np.flatnonzero((time[1:] != time[:-1]) | (event[1:] != event[:-1])) + 1
    rank = np.unique(risk, return_inverse=True)[1][order]
    bounds = np.concatenate([[0], changes, [len(time)]])
    return _sweep(rank, event, group[order].astype(np.int64), bounds, np.ascontiguousarray(weights, float))
