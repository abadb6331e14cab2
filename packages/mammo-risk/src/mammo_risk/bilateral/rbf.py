"""WEKA 3.6's RBFNetwork: Gaussian units from k-means in each class, then a logistic regression."""

import numpy as np
from scipy.special import expit, softmax

from mammo_risk.bilateral.base import BinaryClassifier, sample_sd
from mammo_risk.bilateral.kmeans import cluster_labels

MIN_SD = 0.1
STARTS = 20


def _logistic_weights(inputs: np.ndarray, positive: np.ndarray, ridge: float) -> np.ndarray:
    """Return the intercept, then the weights. Damped Newton copes with the units' exact collinearity."""
    design = np.column_stack([np.ones(len(inputs)), inputs])
    penalty = np.array([0] + [ridge] * inputs.shape[1])

    def loss(weights: np.ndarray) -> float:
        return np.logaddexp(0, np.where(positive, -1, 1) * (design @ weights)).sum() + penalty @ weights**2

    weights = np.zeros(len(penalty))
    for _ in range(200):
        p = expit(design @ weights)
        gradient = design.T @ (p - positive) + 2 * penalty * weights
        curvature = (design.T * (p * (1 - p))) @ design + np.diag(2 * penalty)
        step = np.linalg.lstsq(curvature, gradient, rcond=1e-15)[0]
        current = loss(weights)
        if gradient @ step < 1e-14 * (1 + current):
            break
        trials = (weights - step / 2**halvings for halvings in range(40))
        better = next((trial for trial in trials if loss(trial) < current), None)
        if better is None:
            break
        weights = better
    return weights


def _output_layer(activations: np.ndarray, is_case: np.ndarray, ridge: float) -> np.ndarray:
    """Return the intercept, then a weight for each unit. Constant units get none."""
    mean, sd = activations.mean(axis=0), sample_sd(activations)
    gain = 1 / np.where(sd > 1e-12, sd, np.inf)
    weights = _logistic_weights((activations - mean) * gain, is_case, ridge)
    return np.r_[weights[0] - mean @ (weights[1:] * gain), weights[1:] * gain]


def _shares(rows: np.ndarray, centres: np.ndarray, widths: np.ndarray, priors: np.ndarray) -> np.ndarray:
    distances = (((rows[:, None] - centres) / widths) ** 2).sum(axis=2)
    log_priors = np.log(priors, where=priors > 0, out=np.full(len(priors), -np.inf))
    return softmax(log_priors - np.log(widths).sum(axis=1) - distances / 2, axis=1)


class RbfNetwork(BinaryClassifier):
    """Radial basis function networks with ``units_per_class`` diagonal Gaussians in each of two classes.

    Which units k-means finds depends on its seed, and can move an AUC by 0.1. So the probabilities of
    ``starts`` networks are averaged, with seeds counting up from ``seed``. WEKA's is ``starts=1, seed=1``.
    """

    def __init__(
        self, units_per_class: int = 2, ridge: float = 1e-8, starts: int = STARTS, seed: int = 1
    ) -> None:
        self.units_per_class = units_per_class
        self.ridge = ridge
        self.starts = starts
        self.seed = seed

    def _units(self, rows: np.ndarray, share: float, seed: int) -> list[tuple[np.ndarray, np.ndarray, float]]:
        """Return the centre, width and prior of one class's units. An empty one has a prior of 0."""
        labels = cluster_labels(rows, self.units_per_class, seed)
        fallback, found = np.maximum(sample_sd(rows), MIN_SD), labels.max() + 1
        units = []
        for cluster in (rows[labels == label] for label in range(found)):
            width, prior = cluster.std(axis=0), share * (len(cluster) + 1) / (len(rows) + found)
            units.append((cluster.mean(axis=0), np.where(width > MIN_SD, width, fallback), prior))
        return units + [(rows[0], fallback, 0.0)] * (self.units_per_class - found)

    def fit(self, X: np.ndarray, y: np.ndarray) -> "RbfNetwork":
        if min(self.starts, self.units_per_class) < 1:
            raise ValueError(f"starts and units_per_class must be at least 1, got {self!r}")
        X, is_case = self._training_data(X, y)
        self.mean_, sd = X.mean(axis=0), sample_sd(X)
        self.scale_ = np.where(sd > 0, sd, 1)
        rows = (X - self.mean_) / self.scale_
        fitted: dict[frozenset[bytes], tuple[np.ndarray, ...]] = {}
        networks = []
        for seed in range(self.seed, self.seed + self.starts):
            units = [
                unit for among in (~is_case, is_case) for unit in self._units(rows[among], among.mean(), seed)
            ]
            centres, widths, priors = map(np.array, zip(*units, strict=True))
            if (same := frozenset(centre.tobytes() for centre in centres)) not in fitted:  # Many seeds agree.
                layer = _output_layer(_shares(rows, centres, widths, priors), is_case, self.ridge)
                fitted[same] = centres, widths, priors, layer[0], layer[1:]
            networks.append(fitted[same])
        self.centres_, self.widths_, self.priors_, self.intercept_, self.coef_ = map(
            np.array, zip(*networks, strict=True)
        )
        return self

    def activations(self, X: np.ndarray) -> np.ndarray:
        """Return ``(starts, rows, units)``: each unit's share of its network's density at each row."""
        return self._activations(self._rows(X))

    def _activations(self, X: np.ndarray) -> np.ndarray:
        rows, starts = (X - self.mean_) / self.scale_, len(self.intercept_)
        priors = self.priors_.reshape(starts, -1)
        centres, widths = (array.reshape(*priors.shape, -1) for array in (self.centres_, self.widths_))
        return np.array([_shares(rows, *network) for network in zip(centres, widths, priors, strict=True)])

    def _scores(self, X: np.ndarray) -> np.ndarray:
        logits = (self._activations(X) * self.coef_[..., None, :]).sum(axis=2) + self.intercept_[:, None]
        return expit(logits).mean(axis=0)
