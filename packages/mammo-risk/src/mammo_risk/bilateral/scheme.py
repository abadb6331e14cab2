"""What all ways from features to a score share: their two images, selection, and being stored."""

import re
from collections.abc import Mapping
from typing import Self, get_args

import numpy as np
from sklearn.base import BaseEstimator

from mammo_risk.bilateral.base import BinaryClassifier
from mammo_risk.bilateral.scaling import ClippingScaler
from mammo_risk.bilateral.selection import CfsSelector
from mammo_risk.bilateral_settings import Images

INNER_FOLDS = 5
_MOST_FEATURES = 1 << 20
_FITTED_NAME = re.compile(r"[a-z]\w*_")  # scikit-learn's convention for what `fit` sets.


class Scheme(BinaryClassifier):
    """A scikit-learn classifier from the bilateral features to a score. `make_scheme` gives one.

    The first half of its columns are grey-value features and the second optical-density ones, as in
    `FEATURE_NAMES`. It does its own scaling and selection, so cross-validating it repeats those in every
    fold. The later of the two sorted classes is the case.

    Attributes:
        images: Which half it uses: ``gv``, ``od`` or ``both``.
        parts_: The fitted estimators inside, whose names are part of the model folder's format.
    """

    images: Images
    parts_: dict[str, BaseEstimator]

    def _columns(self) -> dict[str, np.ndarray]:
        """Return the column numbers of each image in use, by its name: ``gv`` before ``od``."""
        if self.images not in get_args(Images):
            raise ValueError(f"images must be 'gv', 'od' or 'both', got {self.images!r}")
        if self.n_features_in_ < 2:
            raise ValueError("1 feature(s) cannot be split between the two images")
        first_half, second_half = np.array_split(np.arange(self.n_features_in_), 2)
        halves = {"gv": first_half, "od": second_half}
        if self.images == "both":
            return halves
        return {self.images: halves[self.images]}

    def _new_parts(self) -> dict[str, BaseEstimator]:
        """Return `parts_`, unfitted."""
        parts = {}
        for image in self._columns():
            parts[f"{image}.scale"] = ClippingScaler()
            parts[f"{image}.select"] = CfsSelector()
        return parts

    def _fit_selection(self, X: np.ndarray, is_case: np.ndarray) -> dict[str, np.ndarray]:
        """Fit each image's scaling and selection, and return `_selected` for the same rows.

        ``X`` and ``is_case`` are as for `_learn`.
        """
        selected = {}
        for image, columns in self._columns().items():
            scaled = self.parts_[f"{image}.scale"].fit_transform(X[:, columns], is_case)
            selected[image] = self.parts_[f"{image}.select"].fit_transform(scaled, is_case)
        return selected

    def _selected(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """Return each image's ``(rows, selected)`` features, scaled to 0..1, by its name.

        ``X`` is ``(rows, features)``, unscaled, with the columns of both images.
        """
        selected = {}
        for image, columns in self._columns().items():
            scaled = self.parts_[f"{image}.scale"].transform(X[:, columns])
            selected[image] = self.parts_[f"{image}.select"].transform(scaled)
        return selected

    def _learn(self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> None:
        """Fit `parts_`, which `fit` has just made anew, and anything else that the score needs.

        Args:
            X: ``(rows, features)`` finite floats, unscaled, with the columns of both images.
            is_case: ``(rows,)`` booleans, with both classes.
            groups: As for `fit`.
        """
        raise NotImplementedError

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """Scale and select the features, and learn the score.

        Args:
            X: ``(rows, features)``, unscaled.
            y: ``(rows,)``, with two classes.
            groups: ``(rows,)``, each row's woman, whose rows then stay together in any inner folds.
        """
        X, is_case = self._training_data(X, y)
        self.parts_ = self._new_parts()
        self._learn(X, is_case, groups)
        return self

    def informative_columns(self) -> np.ndarray:
        """Return the numbers, ascending, of the selected columns that tell the classes apart.

        It is empty if none does, although the score then still uses an arbitrary column of each image.
        """
        informative = []
        for image, columns in self._columns().items():
            selector = self.parts_[f"{image}.select"]
            informative.append(columns[selector.get_support() & (selector.relevance_ > 0)])
        return np.concatenate(informative)

    def _estimators(self) -> dict[str, BaseEstimator]:
        """Return this and its parts, by the names under which they are stored."""
        return {"model": self, **self.parts_}

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return all that was fitted, under names such as ``gv.scale.mean_``.

        A single number becomes an array of length 1.
        """
        arrays = {}
        for part, estimator in self._estimators().items():
            for name, value in vars(estimator).items():
                if name.endswith("_") and isinstance(value, np.ndarray | int):
                    arrays[f"{part}.{name}"] = np.atleast_1d(value)
        return arrays

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Self:
        """Become fitted, without training.

        Args:
            arrays: The `to_arrays` of a scheme with the same parameters.
        """
        self.n_features_in_ = arrays["model.n_features_in_"].item()
        if self.n_features_in_ > _MOST_FEATURES:
            raise ValueError(f"{self.n_features_in_} features are implausible")
        self.parts_ = self._new_parts()
        for key, array in arrays.items():
            part, name = key.rsplit(".", 1)
            if not _FITTED_NAME.fullmatch(name):
                raise ValueError(f"{key} is not something that is fitted")
            value = array.item() if name == "n_features_in_" else array
            setattr(self._estimators()[part], name, value)
        self.predict_proba(np.zeros((1, self.n_features_in_)))  # Fails now if anything is missing.
        return self
