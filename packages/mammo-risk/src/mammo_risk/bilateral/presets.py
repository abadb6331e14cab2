"""The schemes by name, as we recommend them and as the paper ran them."""

from typing import Literal

from mammo_risk.bilateral.rbf import STARTS
from mammo_risk.bilateral.schemes import (
    ElasticNetClassifier,
    Images,
    OneStageClassifier,
    Scheme,
    SimpleFusion,
    TwoStageClassifier,
)

SchemeName = Literal["maximum", "minimum", "mean", "one-stage", "two-stage", "elastic-net"]
Preset = Literal["default", "paper"]


def make_scheme(
    name: SchemeName = "two-stage", images: Images = "both", preset: Preset = "default", seed: int = 0
) -> Scheme:
    """Return an unfitted estimator. Under ``paper`` it is what WEKA gives, whatever the ``seed``."""
    paper = preset == "paper"
    starts, first_seed = (1, 1) if paper else (STARTS, (1 + seed * STARTS) % 2**32)
    if name == "elastic-net":
        return ElasticNetClassifier(images, seed=first_seed)
    if name == "two-stage":
        return TwoStageClassifier(images, None if paper else 5, starts, first_seed)
    if name == "one-stage":
        return OneStageClassifier(images, starts, first_seed)
    return SimpleFusion(name, images, oriented=not paper)
