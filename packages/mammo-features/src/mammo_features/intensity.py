"""The features that need only a region's histogram: 1 to 10 and 57 to 76."""

from dataclasses import dataclass

import numpy as np

from mammo_features.scales import Scale

HISTOGRAM_NAMES = (
    *("histogram_fluctuation", "histogram_mean", "histogram_sd"),
    *("mean", "variance", "sd", "skewness", "kurtosis", "energy", "entropy"),
)
_PERCENTS = (25, 50, 75)
DENSITY_NAMES = (
    *(f"above_pooled_{centre}_of_{size}" for size in ("own", "both") for centre in ("mean", "median")),
    *(
        f"{quantity}_below_{percent}_of_{whose}"
        for whose in ("own", "both")
        for quantity in ("mean", "count")
        for percent in _PERCENTS
    ),
)
PAIR_NAMES = ("peak_gap", "peak_gap_per_level", "pixels_above_other_peak", "share_above_other_peak")


@dataclass(frozen=True)
class Distribution:
    """The distinct values of a region, ascending, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, grey_counts: np.ndarray, scale: Scale) -> "Distribution":
        present = np.flatnonzero(grey_counts)
        values, merged = np.unique(scale.values[present], return_inverse=True)
        return cls(values, np.bincount(merged, grey_counts[present]))

    @property
    def size(self) -> float:
        return self.counts.sum()

    @property
    def mean(self) -> float:
        if len(self.values) < 2:  # Exact, so that no pixel of a flat region lies above it.
            return self.values.sum()
        return self.counts @ self.values / self.size

    @property
    def peak(self) -> float:
        return self.values.max(initial=0)

    def above(self, threshold: float) -> float:
        return self.counts[self.values > threshold].sum()

    def below(self, threshold: float) -> "Distribution":
        return Distribution(self.values[self.values < threshold], self.counts[self.values < threshold])


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


def histogram_features(region: Distribution, scale: Scale) -> list[float]:
    """Return features 1 to 10, from 256 bins over the whole scale, trimmed to those between occupied ones."""
    bins = np.minimum(region.values / scale.top * 256, 255).astype(int)
    histogram = np.bincount(bins - bins[0], region.counts)
    p = histogram[histogram > 0] / region.size
    m2, m3, m4 = (region.counts @ (region.values - region.mean) ** k / region.size for k in (2, 3, 4))
    return [
        ratio(np.abs(np.diff(histogram)).sum(), len(histogram) - 1),
        *(histogram.mean(), histogram.std()),
        *(region.mean, m2, m2**0.5, ratio(m3, m2**1.5), ratio(m4, m2**2)),
        *(float(p @ p), float(-p @ np.log2(p))),
    ]


def density_features(region: Distribution, pooled: Distribution) -> list[float]:
    """Return features 57 to 72."""
    # No value lies between the two middle ones, so the lower serves as the median.
    median = pooled.values[np.searchsorted(pooled.counts.cumsum(), pooled.size / 2)]
    above = [region.above(pooled.mean), region.above(median)]
    dark = [region.below(region.peak * percent / 100) for percent in _PERCENTS]
    features = [count / whole.size for whole in (region, pooled) for count in above]
    for whole in (region, pooled):
        features += [ratio(part.mean, whole.mean) for part in dark] + [
            part.size / whole.size for part in dark
        ]
    return features


def pair_features(left: Distribution, right: Distribution) -> list[float]:
    """Return features 73 to 76."""
    dimmer, brighter = sorted((left, right), key=lambda side: side.peak)
    gap, above = brighter.peak - dimmer.peak, brighter.above(dimmer.peak)
    return [gap, ratio(gap, len(brighter.values)), above, ratio(above, brighter.size)]
