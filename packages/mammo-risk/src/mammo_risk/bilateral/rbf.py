"""WEKA 3.6's RBFNetwork: Gaussian units from k-means in each class, then a logistic regression.

``X`` is ``(rows, features)`` as given, and ``rows`` is such an array once it is standardised. ``is_case`` has
a boolean for each row, with both classes.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, softmax

from mammo_risk.bilateral.base import BinaryClassifier, sample_sd
from mammo_risk.bilateral.kmeans import cluster_labels
from mammo_risk.bilateral.logistic import Logistic, fit_logistic

MIN_SD = 0.1
STARTS = 20


class _Unit(NamedTuple):
    """A Gaussian over the standardised features: its means and SDs, and its share of all rows."""

    centre: np.ndarray
    width: np.ndarray
    prior: float


class _HiddenLayer(NamedTuple):
    """The fields of one network's `_Unit`s, stacked: ``(units, features)`` twice, then ``(units,)``."""

    centres: np.ndarray
    widths: np.ndarray
    priors: np.ndarray

    def activations(self, rows: np.ndarray) -> np.ndarray:
        """Return ``(rows, units)``: each unit's share of the layer's density at each standardised row."""
        squared_distances = (((rows[:, None] - self.centres) / self.widths) ** 2).sum(axis=2)
        log_priors = np.log(self.priors, where=self.priors > 0, out=np.full(len(self.priors), -np.inf))
        log_densities = log_priors - np.log(self.widths).sum(axis=1) - squared_distances / 2
        return softmax(log_densities, axis=1)


class _Network(NamedTuple):
    hidden: _HiddenLayer
    output: Logistic


def _units_of_class(rows: np.ndarray, class_share: float, count: int, seed: int) -> list[_Unit]:
    """Return ``count`` units for one class's standardised rows, which are ``class_share`` of all rows.

    If k-means finds fewer clusters, the other units have a prior of 0.
    """
    labels = cluster_labels(rows, count, seed)
    clusters = labels.max() + 1
    class_width = np.maximum(sample_sd(rows), MIN_SD)
    units = []
    for label in range(clusters):
        cluster = rows[labels == label]
        sd = cluster.std(axis=0)
        width = np.where(sd > MIN_SD, sd, class_width)
        prior = class_share * (len(cluster) + 1) / (len(rows) + clusters)  # With Laplace's correction.
        units.append(_Unit(cluster.mean(axis=0), width, prior))
    unused = _Unit(rows[0], class_width, prior=0.0)
    return units + [unused] * (count - clusters)


def _hidden_layer(rows: np.ndarray, is_case: np.ndarray, units_per_class: int, seed: int) -> _HiddenLayer:
    """Return the units of the healthy standardised rows, then those of the cases."""
    units = []
    for in_class in (~is_case, is_case):
        units += _units_of_class(rows[in_class], in_class.mean(), units_per_class, seed)
    return _HiddenLayer(
        centres=np.array([unit.centre for unit in units]),
        widths=np.array([unit.width for unit in units]),
        priors=np.array([unit.prior for unit in units]),
    )


class RbfNetwork(BinaryClassifier):
    """Radial basis function networks for two classes, as a scikit-learn classifier.

    Which units k-means finds depends on its seed, and can move an AUC by 0.1. So the probabilities of several
    networks are averaged. WEKA's is ``starts=1, seed=1``.

    Args:
        units_per_class: How many diagonal Gaussians describe each class.
        ridge: The penalty on the squared weights of the logistic regression.
        starts: How many networks are averaged.
        seed: That of the first network. The others' count up from it.
    """

    def __init__(
        self, units_per_class: int = 2, ridge: float = 1e-8, starts: int = STARTS, seed: int = 1
    ) -> None:
        self.units_per_class = units_per_class
        self.ridge = ridge
        self.starts = starts
        self.seed = seed

    def _standardised(self, X: np.ndarray) -> np.ndarray:
        """Return ``X`` in SDs from the training mean. A feature that was constant is only centred."""
        return (X - self.mean_) / self.scale_

    def _fit_networks(self, rows: np.ndarray, is_case: np.ndarray) -> list[_Network]:
        """Return a network for each start. Many seeds find the same units, and those are fitted once."""
        by_centres: dict[frozenset[bytes], _Network] = {}
        networks = []
        for seed in range(self.seed, self.seed + self.starts):
            hidden = _hidden_layer(rows, is_case, self.units_per_class, seed)
            centres = frozenset(centre.tobytes() for centre in hidden.centres)
            if centres not in by_centres:
                output = fit_logistic(hidden.activations(rows), is_case, self.ridge)
                by_centres[centres] = _Network(hidden, output)
            networks.append(by_centres[centres])
        return networks

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Find the units of each network, and fit its output to them.

        Args:
            X: ``(rows, features)``, which are standardised here.
            y: ``(rows,)``, with two classes. The later in sorted order is the case.
        """
        if min(self.starts, self.units_per_class) < 1:
            raise ValueError(f"starts and units_per_class must be at least 1, got {self!r}")
        X, is_case = self._training_data(X, y)
        sd = sample_sd(X)
        self.mean_ = X.mean(axis=0)
        self.scale_ = np.where(sd > 0, sd, 1)
        networks = self._fit_networks(self._standardised(X), is_case)
        self.centres_ = np.array([network.hidden.centres for network in networks])
        self.widths_ = np.array([network.hidden.widths for network in networks])
        self.priors_ = np.array([network.hidden.priors for network in networks])
        self.intercept_ = np.array([network.output.intercept for network in networks])
        self.coef_ = np.array([network.output.weights for network in networks])
        return self

    def _hidden_layers(self) -> list[_HiddenLayer]:
        """Return each start's fitted layer. A model stored with one start may lack the axis of starts."""
        starts = len(self.intercept_)
        priors = self.priors_.reshape(starts, -1)
        centres = self.centres_.reshape(*priors.shape, -1)
        widths = self.widths_.reshape(*priors.shape, -1)
        return [_HiddenLayer(centres[start], widths[start], priors[start]) for start in range(starts)]

    def activations(self, X: np.ndarray) -> np.ndarray:
        """Return ``(starts, rows, units)``: each unit's share of its network's density at each row.

        Args:
            X: ``(rows, features)``, with the columns that it was fitted to.
        """
        return self._activations(self._checked_rows(X))

    def _activations(self, X: np.ndarray) -> np.ndarray:
        """Return `activations` for rows that are checked already."""
        rows = self._standardised(X)
        return np.array([layer.activations(rows) for layer in self._hidden_layers()])

    def _scores(self, X: np.ndarray) -> np.ndarray:
        weighted = self._activations(X) * self.coef_[..., None, :]
        log_odds = weighted.sum(axis=2) + self.intercept_[:, None]  # (starts, rows)
        return expit(log_odds).mean(axis=0)
