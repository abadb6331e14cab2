"""WEKA 3.6's RBFNetwork: Gaussian units from k-means in each class, then a logistic regression."""

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mammo_risk.bilateral.kmeans import clusters

MIN_SD = 0.1


def sample_sd(rows: np.ndarray) -> np.ndarray:
    """Return each column's SD with n − 1, exactly 0 if it is constant."""
    return (rows - rows[0]).std(axis=0, ddof=min(1, len(rows) - 1))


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
        trials = (weights - step / 2**halvings for halvings in range(40))
        better = next((trial for trial in trials if loss(trial) < current), None)
        if better is None:
            break
        weights = better
    return weights


class RbfNetwork(ClassifierMixin, BaseEstimator):
    """A two-class radial basis function network with ``units_per_class`` diagonal Gaussians in each class."""

    def __init__(self, units_per_class: int = 2, ridge: float = 1e-8, seed: int = 1) -> None:
        self.units_per_class = units_per_class
        self.ridge = ridge
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray) -> "RbfNetwork":
        X, y = validate_data(self, X, y, dtype=float)
        self.classes_ = np.unique(y)
        if len(self.classes_) != 2:
            raise ValueError(f"y must hold two classes, got {len(self.classes_)}")
        self.mean_, sd = X.mean(axis=0), sample_sd(X)
        self.scale_ = np.where(sd > 0, sd, 1)
        units = []
        for label in self.classes_:
            rows = (X[y == label] - self.mean_) / self.scale_
            fallback, found = (
                np.maximum(sample_sd(rows), MIN_SD),
                clusters(rows, self.units_per_class, self.seed),
            )
            for cluster in found:
                width = cluster.std(axis=0)
                prior = len(rows) / len(X) * (len(cluster) + 1) / (len(rows) + len(found))
                units.append((cluster.mean(axis=0), np.where(width > MIN_SD, width, fallback), prior))
        self.centres_, self.widths_, self.priors_ = map(np.array, zip(*units, strict=True))

        activations = self.activations(X)
        mean, sd = activations.mean(axis=0), sample_sd(activations)
        gain = 1 / np.where(sd > 1e-12, sd, np.inf)
        weights = _logistic_weights((activations - mean) * gain, y == self.classes_[1], self.ridge)
        self.coef_ = weights[1:] * gain
        self.intercept_ = np.array([weights[0] - mean @ self.coef_])
        return self

    def activations(self, X: np.ndarray) -> np.ndarray:
        """Return each unit's share of the density at each row."""
        check_is_fitted(self)
        rows = (validate_data(self, X, dtype=float, reset=False) - self.mean_) / self.scale_
        distances = (((rows[:, None] - self.centres_) / self.widths_) ** 2).sum(axis=2)
        return softmax(np.log(self.priors_) - np.log(self.widths_).sum(axis=1) - distances / 2, axis=1)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        logit = self.activations(X) @ self.coef_ + self.intercept_
        return expit(np.column_stack([-logit, logit]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]
