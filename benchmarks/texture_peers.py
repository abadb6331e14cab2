"""The other texture libraries, each set up to compute what we do, as fast as it can."""

import logging
from collections.abc import Callable

import numpy as np

# One feature of each family, which must agree before anything is timed.
CHECKED = ("glcm_contrast", "glrlm_sre", "glszm_lze", "ngtdm_complexity")
Call = Callable[[], list[float]]

_EMPHASES = "Short{0}Emphasis Long{0}Emphasis Short{0}Low{1} Short{0}High{1} Long{0}Low{1} Long{0}High{1}"
_RUNS = _EMPHASES.format("Run", "GrayLevelEmphasis")
_ZONES = _EMPHASES.replace("Short", "Small").replace("Long", "Large").format("Area", "GrayLevelEmphasis")
_EITHER = (
    "GrayLevelNonUniformityNormalized GrayLevelVariance LowGrayLevel{0}Emphasis HighGrayLevel{0}Emphasis "
    "{0}Percentage {0}Variance"
)
_PYRADIOMICS = {
    "glcm": "JointEnergy Contrast Correlation Id SumSquares SumAverage JointEntropy DifferenceAverage",
    "glrlm": f"{_RUNS} {_EITHER.format('Run')} RunLengthNonUniformityNormalized",
    "glszm": f"{_ZONES} {_EITHER.format('Zone')} SizeZoneNonUniformityNormalized",
    "ngtdm": "Coarseness Contrast Busyness Complexity Strength",
}


def pictologics(levels: np.ndarray, n_levels: int) -> Call:
    from pictologics.features.texture import calculate_all_texture_features

    mask = (levels > 0).astype(np.uint8)
    names = ("contrast_ACUI", "short_runs_emphasis_22OV", "large_zone_emphasis_48P8", "complexity_HDEZ")

    def call() -> list[float]:
        values = calculate_all_texture_features(
            levels[None], mask[None], n_levels, families=list(_PYRADIOMICS)
        )
        return [values[name] for name in names]

    return call


def pyradiomics(levels: np.ndarray, n_levels: int) -> Call:
    """Only our 39 features are switched on, and the image is cropped and converted outside the timing."""
    import radiomics
    import SimpleITK

    radiomics.setVerbosity(logging.ERROR)
    SimpleITK.ProcessObject.SetGlobalDefaultNumberOfThreads(1)
    cropped = levels[tuple(slice(axis.min(), axis.max() + 1) for axis in levels.nonzero())]
    image, mask = (
        SimpleITK.GetImageFromArray(array) for array in (cropped.astype(np.int32), np.uint8(cropped > 0))
    )
    names = ("Contrast", "ShortRunEmphasis", "LargeAreaEmphasis", "Complexity")

    def call() -> list[float]:
        found = []
        for (family, wanted), name in zip(_PYRADIOMICS.items(), names, strict=True):
            calculator = radiomics.getFeatureClasses()[family](
                image, mask, binWidth=1, weightingNorm="no_weighting"
            )
            for feature in wanted.split():
                calculator.enableFeatureByName(feature)
            found.append(float(calculator.execute()[name]))
        return found

    return call
