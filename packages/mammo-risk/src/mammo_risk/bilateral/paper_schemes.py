"""The paper's five ways from features to a score.

In the private methods, ``X``, ``is_case`` and ``groups`` are as for `Scheme._learn`.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags

from mammo_risk.bilateral.folds import folds_by_woman
from mammo_risk.bilateral.rbf import STARTS, RbfNetwork
from mammo_risk.bilateral.scheme import INNER_FOLDS, Scheme
from mammo_risk.bilateral_settings import Images

_RULES: dict[str, Callable[..., np.ndarray]] = {"maximum": np.max, "minimum": np.min, "mean": np.mean}


def _side_by_side(by_image: dict[str, np.ndarray]) -> np.ndarray:
    """Join each image's ``(rows, features)`` into one such array."""
    return np.hstack(list(by_image.values()))


class SimpleFusion(Scheme):
    """Schemes 1 to 3: the maximum, minimum or mean of the selected features, each scaled to 0..1.

    Args:
        rule: How the features are combined.
        images: Use the features of the grey values (``gv``), of the optical density (``od``) or ``both``.
        oriented: First reverse any feature that is lower in cases. The paper does not do that, so some of its
            AUCs are below 0.5.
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
        inputs = _side_by_side(self._fit_selection(X, is_case))
        is_lower_in_cases = inputs[is_case].mean(axis=0) < inputs[~is_case].mean(axis=0)
        self.reversed_ = self.oriented & is_lower_in_cases

    def _scores(self, X: np.ndarray) -> np.ndarray:
        inputs = _side_by_side(self._selected(X))
        oriented = np.where(self.reversed_, 1 - inputs, inputs)
        return _RULES[self.rule](oriented, axis=1)


class OneStageClassifier(Scheme):
    """Scheme 4: one `RbfNetwork` on the features that were selected for each image.

    Args:
        images: Use the features of the grey values (``gv``), of the optical density (``od``) or ``both``.
        starts: As for `RbfNetwork`.
        seed: As for `RbfNetwork`.
    """

    def __init__(self, images: Images = "both", starts: int = STARTS, seed: int = 1) -> None:
        self.images = images
        self.starts = starts
        self.seed = seed

    def _new_parts(self) -> dict[str, BaseEstimator]:
        return super()._new_parts() | {"network": RbfNetwork(starts=self.starts, seed=self.seed)}

    def _learn(self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> None:
        inputs = _side_by_side(self._fit_selection(X, is_case))
        self.parts_["network"].fit(inputs, is_case)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        inputs = _side_by_side(self._selected(X))
        return self.parts_["network"].predict_proba(inputs)[:, 1]


class TwoStageClassifier(Scheme):
    """Scheme 5: an `RbfNetwork` for each image, and another on their scores.

    The last learns from out-of-fold scores, because a network scores its own training rows better than it
    will ever score again.

    Args:
        images: Use the features of the grey values (``gv``), of the optical density (``od``) or ``both``.
        folds: How many folds give those scores, with scaling and selection repeated in each. With ``None``
            the last network learns from the in-sample scores.
        starts: As for `RbfNetwork`.
        seed: Fixes the networks and the folds.
    """

    def __init__(
        self, images: Images = "both", folds: int | None = INNER_FOLDS, starts: int = STARTS, seed: int = 1
    ) -> None:
        self.images = images
        self.folds = folds
        self.starts = starts
        self.seed = seed

    def _new_parts(self) -> dict[str, BaseEstimator]:
        parts = super()._new_parts()
        for image in self._columns():
            parts[f"{image}.network"] = RbfNetwork(starts=self.starts, seed=self.seed)
        parts["fusion"] = RbfNetwork(starts=self.starts, seed=self.seed)
        return parts

    def _fit_first_stage(self, X: np.ndarray, is_case: np.ndarray) -> None:
        """Fit each image's scaling, selection and network afresh."""
        for image, inputs in self._fit_selection(X, is_case).items():
            self.parts_[f"{image}.network"].fit(inputs, is_case)

    def _first_scores(self, X: np.ndarray) -> np.ndarray:
        """Return ``(rows, images)``: the score of each image's network."""
        scores = [
            self.parts_[f"{image}.network"].predict_proba(inputs)[:, 1]
            for image, inputs in self._selected(X).items()
        ]
        return np.column_stack(scores)

    def _out_of_fold_scores(
        self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None, folds: int
    ) -> np.ndarray:
        """Return `_first_scores` from fits that left each woman out. The last of those fits stays behind.

        So the first stage must be fitted again before it is used.
        """
        scores = np.empty((len(X), len(self._columns())))
        for fold in folds_by_woman(is_case, groups, folds, self.seed):
            self._fit_first_stage(X[fold.training], is_case[fold.training])
            scores[fold.held_out] = self._first_scores(X[fold.held_out])
        return scores

    def _learn(self, X: np.ndarray, is_case: np.ndarray, groups: np.ndarray | None) -> None:
        if self.folds:
            scores = self._out_of_fold_scores(X, is_case, groups, self.folds)
            self._fit_first_stage(X, is_case)
        else:
            self._fit_first_stage(X, is_case)
            scores = self._first_scores(X)
        self.parts_["fusion"].fit(scores, is_case)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return self.parts_["fusion"].predict_proba(self._first_scores(X))[:, 1]
