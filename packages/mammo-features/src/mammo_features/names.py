"""What each feature is called here, and in the paper."""

from itertools import product
from typing import NamedTuple

from mammo_features import intensity
from mammo_features.roughness import ROUGHNESS_NAMES
from mammo_features.scales import SCALES
from mammo_kernels import texture

BASE_NAMES = (*intensity.HISTOGRAM_NAMES, *ROUGHNESS_NAMES, *texture.FEATURE_NAMES, *intensity.DENSITY_NAMES)


class Feature(NamedTuple):
    """``number`` is the paper's, from 1 to 296 within each image.

    Example:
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
        return f"{self.image}_{self.region}_{self.combination}_{self.measure}"

    @property
    def label(self) -> str:
        return f"{self.image.upper()} {self.number}"


_OF_A_REGION = [
    *product(["diff"], BASE_NAMES),
    *product(["pair"], intensity.PAIR_NAMES),
    *product(["max"], BASE_NAMES),
]
_IN_ORDER = [
    Feature(scale.name, number, region, *measured)
    for scale in SCALES
    for number, (region, measured) in enumerate(product(("whole", "dense"), _OF_A_REGION), 1)
]
FEATURES = {feature.name: feature for feature in _IN_ORDER}
FEATURE_NAMES = tuple(FEATURES)
