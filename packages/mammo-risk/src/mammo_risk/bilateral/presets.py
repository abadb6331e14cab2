"""The schemes by name, as we recommend them and as the paper ran them."""

from mammo_risk.bilateral.elastic_net import ElasticNetClassifier
from mammo_risk.bilateral.paper_schemes import OneStageClassifier, SimpleFusion, TwoStageClassifier
from mammo_risk.bilateral.rbf import STARTS
from mammo_risk.bilateral.scheme import INNER_FOLDS, Scheme
from mammo_risk.bilateral_settings import Images, Preset, SchemeName

_WEKA_SEED = 1


def make_scheme(
    name: SchemeName = "two-stage", images: Images = "both", preset: Preset = "default", seed: int = 0
) -> Scheme:
    """Return an unfitted scikit-learn estimator that takes the bilateral features.

    Args:
        name: ``two-stage``, ``one-stage``, ``maximum``, ``minimum``, ``mean`` or ``elastic-net``.
        images: Use the features of the grey values (``gv``), of the optical density (``od``) or ``both``.
        preset: ``default``, or ``paper`` for what WEKA gives.
        seed: Fixes all random choices. It has no effect under ``paper``.

    Examples:
        >>> make_scheme("one-stage", "od", "paper")
        OneStageClassifier(images='od', starts=1)
    """
    if preset == "paper":
        starts = 1
        first_seed = _WEKA_SEED
        fusion_folds = None
    else:
        starts = STARTS
        first_seed = (_WEKA_SEED + seed * STARTS) % 2**32  # So that two seeds share none of their starts.
        fusion_folds = INNER_FOLDS

    if name == "elastic-net":
        return ElasticNetClassifier(images, seed=first_seed)
    if name == "two-stage":
        return TwoStageClassifier(images, fusion_folds, starts, first_seed)
    if name == "one-stage":
        return OneStageClassifier(images, starts, first_seed)
    return SimpleFusion(name, images, oriented=preset != "paper")
