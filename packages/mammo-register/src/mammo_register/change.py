"""What has changed in a breast since its aligned priors."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, interpolate

# The standard deviations of Gaussian blurs, as shares of the canvas's height.
_SKIN_WIDTH = 1 / 80
_DETAIL_WIDTH = 1 / 45
_BACKGROUND_WIDTH = 1 / 8

_WORKING_ROWS = 128
_CLEAR_OF_SKIN = 0.975  # The share of a place's surroundings that both images must show.
_LINE_FITS = 3
_OUTLIER_FROM = 2.5  # In mean absolute residuals. A pixel this far from the line counts a quarter.


def _blur_matrix(size: int, sigma: float, device: torch.device) -> Tensor:
    """Return the ``(size, size)`` matrix of a Gaussian blur of ``sigma`` pixels, with zeros past the ends."""
    places = torch.arange(size, device=device) / sigma
    squared_distances = (places - places[:, None]) ** 2
    weights = torch.exp(-0.5 * squared_distances.clamp(max=40))  # Subnormal numbers are slow.
    whole_kernel = 2 * weights[0].sum() - 1  # The first row holds the centre and one side.
    return weights / whole_kernel


def _blur(images: Tensor, width: float) -> Tensor:
    """Return ``(..., H, W)`` images blurred by a Gaussian whose standard deviation is ``width`` times H."""
    rows, columns = images.shape[-2:]
    down = _blur_matrix(rows, width * rows, images.device)
    across = _blur_matrix(columns, width * rows, images.device)
    return down @ images @ across


def _local_mean(values: Tensor, known: Tensor, width: float, fade_below: float) -> Tensor:
    """Return the blur of ``(..., H, W)`` values over the ``known`` pixels alone, and zero at the others.

    Args:
        values: They must be finite, even where they are not known.
        known: A boolean mask of the same shape.
        width: The Gaussian's standard deviation, as a share of H.
        fade_below: Above 0. Where a smaller share of the surroundings is known, the result fades towards 0.
    """
    known_share = _blur(known.float(), width).clamp(min=fade_below)
    return _blur(values * known, width) / known_share * known


def _mean(values: Tensor, weights: Tensor) -> Tensor:
    """Return the ``(N, 1, 1)`` weighted mean of each of ``(N, H, W)`` images.

    ``weights`` has their shape, and may be a mask. An image with no weight gets 0.
    """
    return (values * weights).sum((1, 2), keepdim=True) / (weights.sum((1, 2), keepdim=True) + 1e-9)


def _gain_beyond_exposure(now: Tensor, then: Tensor, known: Tensor) -> Tensor:
    """Return ``now - then``, less a straight line in the grey value. All are ``(N, H, W)``.

    The line is fitted to the ``known`` pixels, and then again with less weight on those far from it, so that
    the change itself does not tilt it.
    """
    grey = now + then
    gain = now - then
    weights = known.float()
    for _ in range(_LINE_FITS):
        centred_grey = grey - _mean(grey, weights)
        centred_gain = gain - _mean(gain, weights)
        covariance = _mean(centred_grey * centred_gain, weights)
        variance = _mean(centred_grey**2, weights) + 1e-12
        residuals = centred_gain - centred_grey * covariance / variance
        outlier_from = _OUTLIER_FROM * _mean(residuals.abs(), weights) + 1e-9
        weights = known / (1 + (residuals / outlier_from) ** 2) ** 2
    return residuals


def _brightening(current: Tensor, aligned: Tensor) -> tuple[Tensor, Tensor]:
    """Return how much brighter each place is now, in mean brightnesses, and a mask of where that is known.

    What exposure and processing explain is taken off: a line through the grey values, and a slow drift.
    The arguments are ``(N, H, W)`` canvases. The results are ``(N, h, w)``, shrunk to at most
    `_WORKING_ROWS` rows. Where it is not known, the brightening is 0.
    """
    _, rows, columns = current.shape
    small_rows = min(_WORKING_ROWS, rows)
    small_columns = max(1, columns * small_rows // rows)
    in_both = (current > 0) & (aligned > 0)
    planes = torch.stack([current, aligned, in_both], 1).float()
    now, then, cover = adaptive_avg_pool2d(planes, (small_rows, small_columns)).unbind(1)
    known = _blur(cover, _SKIN_WIDTH) > _CLEAR_OF_SKIN

    gain = _gain_beyond_exposure(now, then, known)
    drift = _local_mean(gain, known, _BACKGROUND_WIDTH, fade_below=1e-3)
    mean_brightness = _mean(now, known) + 1e-9
    return (gain - drift) * known / mean_brightness, known


def _gain_on_trend(gains: Tensor, known: Tensor, gap_years: Sequence[float]) -> Tensor:
    """Return ``(h, w)``: the gain since the earliest known prior, on each pixel's least-squares line in time.

    ``gains`` and the mask ``known`` are ``(N, h, w)``, for the N priors that were taken ``gap_years`` ago.
    ``gains`` must be 0 where it is not known.
    """
    years = gains.new_tensor(gap_years)[:, None, None] * known
    images = 1 + known.sum(0)  # The current image counts too, with no gain at no gap.
    mean_years = years.sum(0) / images
    sum_of_squares = (years**2).sum(0) - mean_years * years.sum(0)
    gain_per_year = ((years - mean_years) * gains).sum(0) / sum_of_squares.clamp(min=1e-9)
    return gain_per_year * years.amax(0)


def change_map(current: Tensor, priors: Tensor, gap_years: Sequence[float]) -> Tensor:
    """Return how much brighter each place has become since the earliest prior, on the trend through all.

    Args:
        current: An ``(H, W)`` canvas, zero outside the breast.
        priors: ``(N, H, W)`` canvases, aligned to it.
        gap_years: How long before the current image each prior was taken. All must be positive.

    Returns:
        ``(H, W)``, in units of the breast's mean brightness; positive is denser now. It is 0 near the skin,
            and where no prior shows the tissue.
    """
    shapes_agree = priors.shape == (len(gap_years), *current.shape)
    if not shapes_agree or len(priors) == 0 or min(gap_years) <= 0:
        raise ValueError(f"need a positive gap for each of {priors.shape} priors like {current.shape}")
    gains, known = _brightening(current.expand_as(priors), priors)
    trend = _gain_on_trend(gains, known, gap_years)
    smooth = _local_mean(trend, known.any(0), _DETAIL_WIDTH, fade_below=0.9)
    full_size = interpolate(smooth[None, None], current.shape, mode="bilinear")
    return full_size[0, 0]
