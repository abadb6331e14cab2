"""What each feature is called here, and in the paper."""

from typing import NamedTuple

from mammo_features import intensity
from mammo_features.roughness import ROUGHNESS_NAMES
from mammo_features.scales import SCALES
from mammo_kernels import texture

BASE_NAMES = (*intensity.HISTOGRAM_NAMES, *ROUGHNESS_NAMES, *texture.FEATURE_NAMES, *intensity.DENSITY_NAMES)
"""The 72 measures of one region of one breast."""

_MEASURES_BY_COMBINATION = {"diff": BASE_NAMES, "pair": intensity.PAIR_NAMES, "max": BASE_NAMES}


class Feature(NamedTuple):
    """What one of the 592 features measures.

    Attributes:
        image: ``gv`` for the grey values, or ``od`` for the optical density.
        number: The paper's, from 1 to 296 within each image.
        region: ``whole`` or ``dense``, as in `Regions`.
        combination: How it joins the two breasts: ``diff`` is the absolute difference of their values,
            ``max`` is the larger, and ``pair`` is measured on both at once.
        measure: What is measured, such as ``skewness``.

    Examples:
        >>> FEATURES["od_whole_diff_ngtdm_coarseness"].label
        'OD 52'
    """

    image: str
    number: int
    region: str
    combination: str
    measure: str

    @property
    def name(self) -> str:
        """Its name in `FEATURE_NAMES`."""
        return f"{self.image}_{self.region}_{self.combination}_{self.measure}"

    @property
    def label(self) -> str:
        """What the paper calls it."""
        return f"{self.image.upper()} {self.number}"


def _features_of(image: str) -> list[Feature]:
    """Return the 296 features of ``gv`` or ``od``, in the paper's order."""
    features: list[Feature] = []
    for region in ("whole", "dense"):
        for combination, measures in _MEASURES_BY_COMBINATION.items():
            for measure in measures:
                number = len(features) + 1
                features.append(Feature(image, number, region, combination, measure))
    return features


FEATURES = {feature.name: feature for scale in SCALES for feature in _features_of(scale.name)}
"""Each `Feature` by its name, in the order of `FEATURE_NAMES`."""

FEATURE_NAMES = tuple(FEATURES)
"""The 592 names in the paper's order: 296 of the grey values, then 296 of the optical density."""
