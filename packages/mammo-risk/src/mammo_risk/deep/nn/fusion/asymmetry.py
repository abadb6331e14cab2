"""The difference between the two breasts of an exam."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from mammo_kernels.spatial import affine_warp
from mammo_register import match_outlines
from mammo_risk.deep.nn.maps import tissue_mean
from mammo_risk.deep.nn.views import Views

_WINDOW = 1 / 4  # Of the map's height. Finer detail differs between any two breasts.
_ABSENT = -1


class Asymmetry(NamedTuple):
    """How each current image differs from that view of the other breast. Swapping sides changes nothing.

    Attributes:
        features: ``(N, 2C)``. The first half is the difference of the whole breasts, taken over both views,
            and the second the greatest local one. Pairs that are no sample's members have 0.
        members: ``(samples, N)``: each sample's current images whose opposite is there too.
    """

    features: Tensor
    members: Tensor


def left_against_right(current: Tensor, tissue: Tensor, views: Views) -> Asymmetry:
    """Compare each image with its opposite, after matching their outlines.

    Args:
        current: ``(N, C, h, w)`` features, of canvases that are mirrored to face one way already.
        tissue: ``(N, 1, h, w)`` shares of tissue in them.
        views: Their samples are exams, with one image at most of each side and view. They need ``right`` and
            ``oblique``.
    """
    assert views.right is not None
    sample_of_pair = views.members.int().argmax(0)
    opposite_of_pair = _opposites(views, sample_of_pair)
    members = views.members & views.first & (opposite_of_pair != _ABSENT)
    own = members.any(0).nonzero()[:, 0]
    other = opposite_of_pair[own]

    matrix = match_outlines(tissue[own, 0], tissue[other, 0])
    shared_tissue = tissue[own] * affine_warp(tissue[other], matrix, padding="border")
    difference = current[own] - affine_warp(current[other], matrix, padding="border")
    local = _greatest_local(difference * shared_tissue)

    sign = torch.where(views.right[own, None], -1.0, 1.0)
    left_minus_right = tissue_mean(difference, shared_tissue) * sign
    whole = _mean_by_sample(left_minus_right, members[:, own])

    compared = torch.cat([whole[sample_of_pair[own]].abs(), local], 1)
    features = compared.new_zeros(len(current), compared.shape[1]).index_put((own,), compared)
    return Asymmetry(features, members)


def _opposites(views: Views, sample_of_pair: Tensor) -> Tensor:
    """Return ``(N,)``: the first pair of the same sample and view on the other side, or ``_ABSENT``.

    ``sample_of_pair`` is ``(N,)``: each pair's row of ``views.members``. The views need ``right`` and
    ``oblique``.
    """
    assert views.right is not None and views.oblique is not None
    view = views.oblique.long()
    side = views.right.long()
    first = views.first.nonzero()[:, 0]
    pair_at = torch.full((len(views.members), 2, 2), _ABSENT, device=first.device)
    pair_at[sample_of_pair[first], view[first], side[first]] = first
    return pair_at[sample_of_pair, view, 1 - side]


def _greatest_local(difference: Tensor) -> Tensor:
    """Turn ``(M, C, h, w)`` into ``(M, C)``: the greatest magnitude of the mean in a sliding window."""
    rows, columns = difference.shape[2:]
    reach = round(_WINDOW * rows / 2)
    span = 2 * reach + 1
    window = (min(span, rows), min(span, columns))
    return avg_pool2d(difference, window, stride=max(1, reach // 2)).abs().amax((2, 3))


def _mean_by_sample(values: Tensor, members: Tensor) -> Tensor:
    """Average ``(M, C)`` values over ``(samples, M)`` members. A sample with none gets 0."""
    totals = (members[..., None].float() * values).sum(1)
    return totals / members.sum(1, keepdim=True).clamp(min=1)
