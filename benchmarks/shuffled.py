"""With labels shuffled by woman, every scheme's cross-validated AUC should be 0.5, and a leaky control's not.

The features are real: those of mini-MIAS. Each woman has two rows, the second a noisy copy of the first, so a
fold that parted her rows would show as well.
"""

import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
from joblib import Parallel, delayed
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

from mammo_features import FEATURE_NAMES, FeatureSettings
from mammo_features.table import feature_table
from mammo_io.cohort import index
from mammo_risk.bilateral import CfsSelector, ClippingScaler, RbfNetwork, make_scheme
from mammo_risk.bilateral.folds import folds_by_woman
from mammo_risk.bilateral_settings import SchemeName

CONTROL = "control: selection before splitting"


def mean_auc(fit, X, y, folds):
    """Average over folds. Pooled scores would fall below 0.5: a fold's base rate opposes the rest's."""
    return np.mean([roc_auc_score(y[test], fit(train).predict_proba(X[test])[:, 1]) for train, test in folds])


def shuffle_aucs(features, labels, seed):
    rng, women = np.random.default_rng(seed), np.tile(np.arange(len(labels)), 2)
    X = np.vstack([features, features + 0.1 * features.std(axis=0) * rng.normal(size=features.shape)])
    y = rng.permutation(labels)[women]
    folds, aucs = list(folds_by_woman(y == 1, women, 5, seed)), {}
    for preset in ("default", "paper"):
        for name in get_args(SchemeName)[: 5 if preset == "paper" else None]:
            for images in ("gv", "od", "both"):
                scheme = make_scheme(name, images, preset, seed)
                aucs[f"{name}, {preset}", images] = mean_auc(
                    lambda rows, s=scheme: s.fit(X[rows], y[rows], women[rows]), X, y, folds
                )
    for images, columns in zip(("gv", "od", "both"), (*np.hsplit(X, 2), X), strict=True):
        leaked = make_pipeline(ClippingScaler(), CfsSelector()).fit_transform(columns, y)
        aucs[CONTROL, images] = mean_auc(
            lambda rows, x=leaked: RbfNetwork().fit(x[rows], y[rows]), leaked, y, folds
        )
    return aucs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shuffles", type=int, default=40)
    shuffles, mias = parser.parse_args().shuffles, Path(os.environ["MAMMO_TEST_DATA"]) / "data/mias"
    with TemporaryDirectory() as scratch:
        cohort = index(mias / "manifest.csv", Path(scratch), mias / "outcomes.csv")
        table = feature_table(cohort, FeatureSettings()).merge(cohort.exams)
    features, labels = table[list(FEATURE_NAMES)].to_numpy(), table.label.to_numpy(int)
    runs = Parallel(-1)(delayed(shuffle_aucs)(features, labels, seed) for seed in range(shuffles))
    print("| Scheme | GV | OD | Both |\n| --- | --- | --- | --- |")
    for name in dict.fromkeys(name for name, _ in runs[0]):
        aucs = np.array([[run[name, images] for images in ("gv", "od", "both")] for run in runs])
        means, errors = aucs.mean(axis=0), aucs.std(axis=0, ddof=1) / shuffles**0.5
        cells = (
            f"{mean:.3f} ({(mean - 0.5) / error:+.1f})" for mean, error in zip(means, errors, strict=True)
        )
        print(f"| {name} | {' | '.join(cells)} |")
    print("\nIn brackets: standard errors from 0.5.")


if __name__ == "__main__":
    main()
