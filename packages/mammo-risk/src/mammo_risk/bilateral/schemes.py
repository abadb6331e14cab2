"""The paper's five ways from features to a score, and an elastic net to compare them with.

Each takes rows whose first half of the columns is grey-value features and the second optical-density
ones. It does its own scaling and selection, so cross-validating it repeats those in every fold.
"""

import re
from collections.abc import Callable, Mapping
from typing import Literal, Self, get_args

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from mammo_risk.bilateral.base import BinaryClassifier, sample_sd
from mammo_risk.bilateral.elastic_net import elastic_nets
from mammo_risk.bilateral.folds import folds_by_woman
from mammo_risk.bilateral.rbf import STARTS, RbfNetwork
from mammo_risk.bilateral.selection import CfsSelector
from mammo_risk.bilateral_settings import Images

INNER_FOLDS = 5
_MOST_FEATURES = 1 << 20
_RULES: dict[str, Callable[..., np.ndarray]] = {"maximum": np.max, "minimum": np.min, "mean": np.mean}


class ClippingScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Map the mean ± 2 SD to 0..1, and clip the rest."""

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        X = validate_data(self, X, dtype=float)
        sd = sample_sd(X)
        self.mean_, self.scale_ = X.mean(axis=0), np.where(sd > 0, 4 * sd, np.inf)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return ((validate_data(self, X, dtype=float, reset=False) - self.mean_) / self.scale_ + 0.5).clip(
            0, 1
        )


class Scheme(BinaryClassifier):
    """``parts_`` holds the fitted estimators inside, whose names are part of the model folder's format."""

    images: Images
    parts_: dict[str, BaseEstimator]

    def _columns(self) -> dict[str, np.ndarray]:
        if self.images not in get_args(Images):
            raise ValueError(f"images must be 'gv', 'od' or 'both', got {self.images!r}")
        if self.n_features_in_ < 2:
            raise ValueError("1 feature(s) cannot be split between the two images")
        halves = zip(("gv", "od"), np.array_split(np.arange(self.n_features_in_), 2), strict=True)
        return {image: columns for image, columns in halves if self.images in (image, "both")}

    def _new_parts(self) -> dict[str, BaseEstimator]:
        steps = {"scale": ClippingScaler, "select": CfsSelector}
        return {f"{image}.{name}": step() for image in self._columns() for name, step in steps.items()}

    def _selected(self, X: np.ndarray, is_case: np.ndarray | None = None) -> list[np.ndarray]:
        """Return each image's scaled and selected features, after fitting those steps if given labels."""
        inputs = []
        for image, columns in self._columns().items():
            rows = X[:, columns]
            for step in (self.parts_[f"{image}.scale"], self.parts_[f"{image}.select"]):
                rows = step.transform(rows) if is_case is None else step.fit_transform(rows, is_case)
            inputs.append(rows)
        return inputs

    def _learn(self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> None:
        raise NotImplementedError

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> Self:
        """``groups`` names each row's woman, whose rows then stay together in any inner folds."""
        X, is_case = self._training_data(X, y)
        self.parts_ = self._new_parts()
        self._learn(X, is_case, groups)
        return self

    def informative_columns(self) -> np.ndarray:
        """Return the columns in use that tell the classes apart. If none does, an arbitrary one is in use."""
        selectors = {image: self.parts_[f"{image}.select"] for image in self._columns()}
        return np.concatenate(
            [
                columns[selectors[image].get_support() & (selectors[image].relevance_ > 0)]
                for image, columns in self._columns().items()
            ]
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return all that was fitted."""
        return {
            f"{part}.{name}": np.atleast_1d(value)
            for part, estimator in {"model": self, **self.parts_}.items()
            for name, value in vars(estimator).items()
            if name.endswith("_") and isinstance(value, np.ndarray | int)
        }

    def restore(self, arrays: Mapping[str, np.ndarray]) -> Self:
        """Become fitted, from the `to_arrays` of a scheme with the same parameters."""
        self.n_features_in_ = arrays["model.n_features_in_"].item()
        if self.n_features_in_ > _MOST_FEATURES:
            raise ValueError(f"{self.n_features_in_} features are implausible")
        self.parts_ = self._new_parts()
        for key, array in arrays.items():
            part, name = key.rsplit(".", 1)
            if not re.fullmatch(r"[a-z]\w*_", name):
                raise ValueError(f"{key} is not something that is fitted")
            value = array.item() if name == "n_features_in_" else array
            setattr({"model": self, **self.parts_}[part], name, value)
        self.predict_proba(np.zeros((1, self.n_features_in_)))  # Fails now if anything is missing.
        return self


class SimpleFusion(Scheme):
    """Schemes 1 to 3: the maximum, minimum or mean of the selected features, each scaled to 0..1.

    With ``oriented``, a feature that is lower in cases is reversed first. The paper does not do that, so some
    of its AUCs are below 0.5.
    """

    def __init__(
        self,
        rule: Literal["maximum", "minimum", "mean"] = "mean",
        images: Images = "both",
        oriented: bool = True,
    ) -> None:
        self.rule = rule
        self.images = images
        self.oriented = oriented

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # Its score ranks, but 0.5 is no fitted threshold.
        return tags

    def _learn(self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> None:
        inputs = np.hstack(self._selected(X, is_case))
        self.reversed_ = self.oriented & (inputs[is_case].mean(axis=0) < inputs[~is_case].mean(axis=0))

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return _RULES[self.rule](np.abs(self.reversed_ - np.hstack(self._selected(X))), axis=1)


class OneStageClassifier(Scheme):
    """Scheme 4: one `RbfNetwork` on the features that were selected for each image."""

    def __init__(self, images: Images = "both", starts: int = STARTS, seed: int = 1) -> None:
        self.images = images
        self.starts = starts
        self.seed = seed

    def _new_parts(self) -> dict[str, BaseEstimator]:
        return super()._new_parts() | {"network": RbfNetwork(starts=self.starts, seed=self.seed)}

    def _learn(self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> None:
        self.parts_["network"].fit(np.hstack(self._selected(X, is_case)), is_case)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self.parts_["network"].predict_proba(np.hstack(self._selected(X)))[:, 1]


class TwoStageClassifier(Scheme):
    """Scheme 5: an `RbfNetwork` for each image, and another on their scores.

    The last learns from out-of-fold scores, with scaling and selection repeated in each of the ``folds``,
    because a network scores its own training rows better than it will ever score again. With ``folds=None``
    it learns from those in-sample scores.
    """

    def __init__(
        self, images: Images = "both", folds: int | None = 5, starts: int = STARTS, seed: int = 1
    ) -> None:
        self.images = images
        self.folds = folds
        self.starts = starts
        self.seed = seed

    def _new_parts(self) -> dict[str, BaseEstimator]:
        names = [*(f"{image}.network" for image in self._columns()), "fusion"]
        return super()._new_parts() | {name: RbfNetwork(starts=self.starts, seed=self.seed) for name in names}

    def _fit_first_stage(self, X: np.ndarray, is_case: np.ndarray) -> None:
        for image, inputs in zip(self._columns(), self._selected(X, is_case), strict=True):
            self.parts_[f"{image}.network"].fit(inputs, is_case)

    def _first_scores(self, X: np.ndarray) -> np.ndarray:
        halves = zip(self._columns(), self._selected(X), strict=True)
        return np.column_stack(
            [self.parts_[f"{image}.network"].predict_proba(x)[:, 1] for image, x in halves]
        )

    def _learn(self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> None:
        scores = np.empty((len(X), len(self._columns())))
        for training, held_out in (
            folds_by_woman(is_case, groups, self.folds, self.seed) if self.folds else ()
        ):
            self._fit_first_stage(X[training], is_case[training])
            scores[held_out] = self._first_scores(X[held_out])
        self._fit_first_stage(X, is_case)
        self.parts_["fusion"].fit(scores if self.folds else self._first_scores(X), is_case)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self.parts_["fusion"].predict_proba(self._first_scores(X))[:, 1]


class ElasticNetClassifier(Scheme):
    """Logistic regression on all scaled features, with L1 and L2 penalties chosen by cross-validation."""

    def __init__(self, images: Images = "both", folds: int = 5, seed: int = 1) -> None:
        self.images = images
        self.folds = folds
        self.seed = seed

    def _new_parts(self) -> dict[str, BaseEstimator]:
        return {"scale": ClippingScaler()}

    def _inputs(self, X: np.ndarray) -> np.ndarray:
        """Return centred features of about unit SD, and 0 for those of an image that is not used."""
        used = np.isin(np.arange(X.shape[1]), np.concatenate(list(self._columns().values())))
        return (4 * self.parts_["scale"].transform(X) - 2) * used

    def _learn(self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> None:
        self.parts_["scale"].fit(X)
        inputs = self._inputs(X)
        emptiest = 2 * np.abs(inputs.T @ (is_case - is_case.mean())).max() / len(X)  # Makes every weight 0.
        penalties = emptiest * np.geomspace(1.5, 1 / 30, 10)
        folds = [
            np.isin(np.arange(len(X)), rows)
            for rows, _ in folds_by_woman(is_case, groups, self.folds, self.seed)
        ]
        used = np.repeat(np.column_stack(folds), len(penalties), axis=1)
        weights = elastic_nets(inputs, is_case, used, np.tile(penalties, len(folds)), tolerance=1e-3)
        losses = (
            np.logaddexp(0, np.where(is_case, -1, 1)[:, None] * (inputs @ weights[1:] + weights[0])) * ~used
        )
        self.penalty_ = penalties[[losses.reshape(-1, len(penalties)).sum(axis=0).argmin()]]
        weights = elastic_nets(inputs, is_case, np.ones((len(X), 1), bool), self.penalty_, tolerance=1e-6)
        self.intercept_, self.coef_ = weights[0], weights[1:, 0]

    def informative_columns(self) -> np.ndarray:
        return np.flatnonzero(self.coef_)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return expit(self._inputs(X) @ self.coef_ + self.intercept_)
