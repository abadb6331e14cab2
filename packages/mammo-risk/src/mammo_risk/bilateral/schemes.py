"""One RBF network on grey-value features, one on optical-density features, and a third on their scores."""

from collections.abc import Mapping

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted, validate_data

from mammo_risk.bilateral.rbf import RbfNetwork, sample_sd
from mammo_risk.bilateral.selection import CfsSelector

MIN_WOMEN_PER_CLASS = 2


class ClippingScaler(TransformerMixin, BaseEstimator):
    """Map the mean ± 2 SD to 0..1, and clip the rest."""

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> "ClippingScaler":
        sd = sample_sd(X)
        self.mean_, self.scale_ = X.mean(axis=0), np.where(sd > 0, 4 * sd, np.inf)
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return ((X - self.mean_) / self.scale_ + 0.5).clip(0, 1)


def _first_stage() -> Pipeline:
    return Pipeline([("scale", ClippingScaler()), ("select", CfsSelector()), ("network", RbfNetwork())])


def _fit_stages(X: np.ndarray, y: np.ndarray) -> list[Pipeline]:
    return [_first_stage().fit(half, y) for half in np.hsplit(X, 2)]


def _scores(stages: list[Pipeline], X: np.ndarray) -> np.ndarray:
    halves = zip(stages, np.hsplit(X, 2), strict=True)
    return np.column_stack([stage.predict_proba(half)[:, 1] for stage, half in halves])


class TwoStageClassifier(ClassifierMixin, BaseEstimator):
    """The first half of the columns are grey-value features, the second half optical-density ones.

    The fusing network learns from out-of-fold scores, with scaling and selection repeated in each fold,
    because scores on a network's own training rows are better than it will ever give again.
    """

    def __init__(self, folds: int = 5, seed: int = 0) -> None:
        self.folds = folds
        self.seed = seed

    def fit(self, X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None) -> "TwoStageClassifier":
        """``groups`` names each row's woman, whose rows then stay in one fold."""
        X, y = validate_data(self, X, y, dtype=float)
        self.classes_ = np.unique(y)
        woman = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
        is_case = np.bincount(woman, y == self.classes_[-1]) > 0
        rarer = min(is_case.sum(), (~is_case).sum())
        if rarer < MIN_WOMEN_PER_CLASS:
            raise ValueError(f"each class needs {MIN_WOMEN_PER_CLASS} women, but one has {rarer}")
        scores = np.empty((len(y), 2))
        folds = StratifiedKFold(min(self.folds, rarer), shuffle=True, random_state=self.seed)
        for _, women in folds.split(is_case, is_case):
            held_out = np.isin(woman, women)
            scores[held_out] = _scores(_fit_stages(X[~held_out], y[~held_out]), X[held_out])
        self.stages_, self.fusion_ = _fit_stages(X, y), RbfNetwork().fit(scores, y)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        check_is_fitted(self)
        return self.fusion_.predict_proba(
            _scores(self.stages_, validate_data(self, X, dtype=float, reset=False))
        )

    def predict(self, X: np.ndarray) -> np.ndarray:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def _parts(self) -> dict[str, BaseEstimator]:
        stages = zip(("gv", "od"), self.stages_, strict=True)
        steps = {f"{image}.{name}": step for image, stage in stages for name, step in stage.steps}
        return {"model": self, "fusion": self.fusion_, **steps}

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return all that was fitted. The names are part of the model folder's format."""
        return {
            f"{part}.{name}": np.atleast_1d(value)
            for part, estimator in self._parts().items()
            for name, value in vars(estimator).items()
            if name.endswith("_") and isinstance(value, np.ndarray | int)
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "TwoStageClassifier":
        model = cls()
        model.stages_, model.fusion_ = [_first_stage(), _first_stage()], RbfNetwork()
        for key, array in arrays.items():
            part, name = key.rsplit(".", 1)
            setattr(model._parts()[part], name, array.item() if name == "n_features_in_" else array)
        return model
