"""The features that need only a region's histogram: 1 to 10 and 57 to 76."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mammo_features.scales import Scale

HISTOGRAM_NAMES = (
    "histogram_fluctuation",
    "histogram_mean",
    "histogram_sd",
    "mean",
    "variance",
    "sd",
    "skewness",
    "kurtosis",
    "energy",
    "entropy",
)
# Each is a share: of the breast's own region, or of both breasts' regions together.
DENSITY_NAMES = (
    "above_pooled_mean_of_own",
    "above_pooled_median_of_own",
    "above_pooled_mean_of_both",
    "above_pooled_median_of_both",
    "mean_below_25_of_own",
    "mean_below_50_of_own",
    "mean_below_75_of_own",
    "count_below_25_of_own",
    "count_below_50_of_own",
    "count_below_75_of_own",
    "mean_below_25_of_both",
    "mean_below_50_of_both",
    "mean_below_75_of_both",
    "count_below_25_of_both",
    "count_below_50_of_both",
    "count_below_75_of_both",
)
PAIR_NAMES = ("peak_gap", "peak_gap_per_level", "pixels_above_other_peak", "share_above_other_peak")

_PERCENTS_OF_PEAK = (25, 50, 75)
_HISTOGRAM_BINS = 256


@dataclass(frozen=True)
class Distribution:
    """The distinct values of a region, ascending, and how often each occurs.

    Both arrays are 1-D and of one length, which is 0 for an empty region. Values and thresholds are in the
    units of one `Scale`.
    """

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, grey_counts: np.ndarray, scale: Scale) -> Self:
        """Put the ``(4096,)`` counts of a region's grey values on a scale, which may merge some."""
        present = np.flatnonzero(grey_counts)
        values, place_of_grey = np.unique(scale.values[present], return_inverse=True)
        return cls(values, np.bincount(place_of_grey, weights=grey_counts[present]))

    @property
    def size(self) -> float:
        """The number of pixels."""
        return self.counts.sum()

    @property
    def mean(self) -> float:
        """The mean value, or 0 if the region is empty."""
        if len(self.values) < 2:  # Exact, so that no pixel of a flat region lies above it.
            return self.values.sum()
        return self.counts @ self.values / self.size

    @property
    def lower_median(self) -> float:
        """The middle value, or the lower of the middle two, which has the same pixels above it.

        The region must not be empty.
        """
        return self.values[np.searchsorted(self.counts.cumsum(), self.size / 2)]

    @property
    def peak(self) -> float:
        """The highest value, or 0 if the region is empty."""
        return self.values.max(initial=0)

    def central_moment(self, order: int) -> float:
        """Return the mean over the pixels of ``(value - mean) ** order``. The region must not be empty."""
        return self.counts @ (self.values - self.mean) ** order / self.size

    def count_above(self, threshold: float) -> float:
        """Return the number of pixels strictly above the threshold."""
        return self.counts[self.values > threshold].sum()

    def part_below(self, threshold: float) -> "Distribution":
        """Return the pixels strictly below the threshold, which may be none."""
        is_below = self.values < threshold
        return Distribution(self.values[is_below], self.counts[is_below])


def ratio(numerator: float, denominator: float) -> float:
    """Divide, but give 0 if the denominator is 0."""
    return numerator / denominator if denominator else 0.0


def _histogram(region: Distribution, scale: Scale) -> np.ndarray:
    """Return the counts in 256 bins over the whole scale, from the first occupied bin to the last.

    ``region`` must be on ``scale``, and not empty.
    """
    bins = np.minimum(region.values / scale.top * _HISTOGRAM_BINS, _HISTOGRAM_BINS - 1).astype(int)
    return np.bincount(bins - bins[0], weights=region.counts)


def histogram_features(region: Distribution, scale: Scale) -> list[float]:
    """Return `HISTOGRAM_NAMES`, features 1 to 10, of a region that is not empty."""
    histogram = _histogram(region, scale)
    fluctuation = ratio(np.abs(np.diff(histogram)).sum(), len(histogram) - 1)
    variance = region.central_moment(2)
    skewness = ratio(region.central_moment(3), variance**1.5)
    kurtosis = ratio(region.central_moment(4), variance**2)
    shares = histogram[histogram > 0] / region.size
    energy = float(shares @ shares)
    entropy = float(-shares @ np.log2(shares))
    return [
        fluctuation,
        histogram.mean(),
        histogram.std(),
        region.mean,
        variance,
        variance**0.5,
        skewness,
        kurtosis,
        energy,
        entropy,
    ]


def density_features(region: Distribution, pooled: Distribution) -> list[float]:
    """Return `DENSITY_NAMES`, features 57 to 72. ``pooled`` is the same region of both breasts together.

    Both must be on one scale, and ``region`` must not be empty.
    """
    above_mean = region.count_above(pooled.mean)
    above_median = region.count_above(pooled.lower_median)
    dark_parts = [region.part_below(region.peak * percent / 100) for percent in _PERCENTS_OF_PEAK]
    features = []
    for whole in (region, pooled):
        features += [above_mean / whole.size, above_median / whole.size]
    for whole in (region, pooled):
        features += [ratio(part.mean, whole.mean) for part in dark_parts]
        features += [part.size / whole.size for part in dark_parts]
    return features


def pair_features(left: Distribution, right: Distribution) -> list[float]:
    """Return `PAIR_NAMES`, features 73 to 76: how far the brighter side rises above the other's peak.

    Both must be on one scale. An empty side has a peak of 0.
    """
    dimmer, brighter = sorted((left, right), key=lambda side: side.peak)
    gap = brighter.peak - dimmer.peak
    pixels_above = brighter.count_above(dimmer.peak)
    return [gap, ratio(gap, len(brighter.values)), pixels_above, ratio(pixels_above, brighter.size)]
