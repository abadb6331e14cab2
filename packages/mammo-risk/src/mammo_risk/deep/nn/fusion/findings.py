"""A linear score of features that are pooled where a finding may be. It is fitted exactly, not by steps.

A `finder` gives each cell a number for how much it resembles a mass. Pooling by the softmax of that keeps a
small finding from being averaged away, and has no weights that outcomes could overfit.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from mammo_risk.deep.nn.encoder import tissue_cells
from mammo_risk.deep.nn.fusion.base import EvidenceFusion
from mammo_risk.deep.nn.maps import EvidenceKind, Maps, tissue_mean
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.settings import RiskSettings
from mammo_risk.years import YEARS

_SHARPNESS = 2.0  # Of the softmax, on a finder whose SD in ordinary tissue is 1.
_OUTLIER_SD = 5
_WHOLE_CELL = 0.99  # A warped cell with less tissue is partly the background's zeros.
_FAR_BELOW = -1e4  # An exponent that gives no weight, and unlike -inf no NaN where nothing has any.

# How much each block of C features counts before any is fitted. The current images have two blocks.
_EMPHASIS: dict[EvidenceKind, tuple[float, ...]] = {
    "current": (1.0, 0.5),
    "prior": (0.25,),
    "change": (0.5,),
    "asymmetry": (0.5,),
}


class Pooled(NamedTuple):
    """One kind of evidence: ``(samples, F)`` features, and ``(samples,)`` whether each sample has any."""

    features: Tensor
    present: Tensor


def _mean_over(values: Tensor, members: Tensor) -> Pooled:
    """Average ``(M, F)`` values over each sample's ``(samples, M)`` boolean members."""
    counts = members.sum(1, keepdim=True)
    return Pooled(members.float() @ values / counts.clamp(min=1), counts[:, 0] > 0)


def _at_findings(features: Tensor, likeness: Tensor, cells: Tensor, views: Views, members: Tensor) -> Pooled:
    """Pool features where ``likeness`` is greatest: across all of a sample's CC images, and all its MLO ones.

    The two views are then averaged, since a finding shows in both, but in only one of the breasts.

    Args:
        features: ``(N, C, h, w)``.
        likeness: ``(N, h, w)``.
        cells: ``(N, h, w)`` booleans: those that may be pooled.
        views: They need ``oblique``.
        members: ``(samples, N)`` booleans: the pairs to use.
    """
    assert views.oblique is not None
    exponents = (_SHARPNESS * likeness).where(cells, _FAR_BELOW).flatten(1)
    by_pair = torch.einsum("ncp,np->nc", features.flatten(2), exponents.softmax(1))
    strengths = exponents.logsumexp(1)
    members = members & cells.flatten(1).any(1)

    total = features.new_zeros(len(members), features.shape[1])
    view_count = features.new_zeros(len(members), 1)
    for of_view in (members & views.oblique, members & ~views.oblique):
        has_view = of_view.any(1, keepdim=True)
        shares = strengths.where(of_view, _FAR_BELOW).softmax(1)
        total = total + (shares @ by_pair).where(has_view, 0)
        view_count = view_count + has_view
    return Pooled(total / view_count.clamp(min=1), members.any(1))


def _between_sides(means: Tensor, views: Views) -> Pooled:
    """Return the size of left minus right, in ``(N, C)`` tissue means, over the views of both sides."""
    assert views.oblique is not None and views.right is not None
    images = views.members & views.first
    total = means.new_zeros(len(images), means.shape[1])
    view_count = means.new_zeros(len(images), 1)
    for of_view in (images & views.oblique, images & ~views.oblique):
        left = _mean_over(means, of_view & ~views.right)
        right = _mean_over(means, of_view & views.right)
        has_both = (left.present & right.present)[:, None]
        total = total + (left.features - right.features).where(has_both, 0)
        view_count = view_count + has_both
    return Pooled(total.abs() / view_count.clamp(min=1), view_count[:, 0] > 0)


class FindingsFusion(EvidenceFusion):
    """Pools each kind of evidence by a fixed rule, standardises it, and scores it linearly.

    All of its numbers are buffers, which `fit_finder` and `fit_head` fill. ``width`` is the maps' channels,
    and ``kinds`` is the alignment's ``evidence_kinds``.

    Attributes:
        finder: ``(C,)``: its product with a cell's features says how much that resembles a mass.
        centre: ``(F,)``: each pooled feature's mean, with the kinds in the order of `evidence`.
        scale: ``(F,)``: one over its SD, or 0 if it never varied.
        emphasis: ``(F,)``: what multiplies it once it is standardised. Ridge shrinks a small one more.
        weights: ``(F,)``: from `evidence` to the log odds.
        baselines: ``(5,)``: each year's log odds for a typical sample.
    """

    needs_tissue = True

    finder: Tensor
    centre: Tensor
    scale: Tensor
    emphasis: Tensor
    weights: Tensor
    baselines: Tensor

    def __init__(self, settings: RiskSettings, width: int, kinds: tuple[EvidenceKind, ...]) -> None:
        super().__init__()
        self.kinds: tuple[EvidenceKind, ...] = (*kinds, "asymmetry") if settings.asymmetry else kinds
        self._sizes = [width * len(_EMPHASIS[kind]) for kind in self.kinds]
        by_block = torch.tensor([emphasis for kind in self.kinds for emphasis in _EMPHASIS[kind]])
        count = sum(self._sizes)
        self.register_buffer("finder", torch.zeros(width))
        self.register_buffer("centre", torch.zeros(count))
        self.register_buffer("scale", torch.zeros(count))
        self.register_buffer("emphasis", by_block.repeat_interleave(width) / width**0.5)
        self.register_buffer("weights", torch.zeros(count))
        self.register_buffer("baselines", torch.zeros(len(YEARS)))

    def _likeness(self, features: Tensor) -> Tensor:
        """Turn ``(N, C, h, w)`` into ``(N, h, w)``: how much each cell resembles a mass."""
        return features.permute(0, 2, 3, 1) @ self.finder

    def pooled(self, maps: Maps, views: Views) -> list[Pooled]:
        """Return each of ``kinds``, before it is standardised. It needs `Maps.tissue`, sides and views."""
        assert maps.tissue is not None
        images = views.members & views.first
        with_prior = views.members & views.has_prior
        cells = tissue_cells(maps.tissue.current)
        means = tissue_mean(maps.current, cells.float())
        at_findings = _at_findings(maps.current, self._likeness(maps.current), cells[:, 0], views, images)
        overall = _mean_over(means, images)
        pooled = [Pooled(torch.cat([at_findings.features, overall.features], 1), overall.present)]

        # These kinds are slow, so they are skipped without priors, unless a loss must depend on them.
        has_priors = bool(with_prior.any()) or maps.prior.requires_grad
        absent = Pooled(torch.zeros_like(overall.features), torch.zeros_like(overall.present))
        prior_cells = maps.tissue.prior >= _WHOLE_CELL
        if "prior" in self.kinds and has_priors:
            pooled.append(_mean_over(tissue_mean(maps.prior, prior_cells.float()), with_prior))
        elif "prior" in self.kinds:
            pooled.append(absent)
        if "change" in self.kinds and has_priors:
            change = maps.current - maps.prior
            shared = (cells & prior_cells)[:, 0]
            pooled.append(_at_findings(change, self._likeness(change), shared, views, with_prior))
        elif "change" in self.kinds:
            pooled.append(absent)
        if "asymmetry" in self.kinds:
            pooled.append(_between_sides(means, views))
        return pooled

    def evidence(self, maps: Maps, views: Views) -> dict[EvidenceKind, Tensor]:
        with torch.autocast(maps.current.device.type, enabled=False):
            pooled = self.pooled(maps, views)
        features = torch.cat([kind.features for kind in pooled], 1)
        standard = ((features - self.centre) * self.scale).clamp(-_OUTLIER_SD, _OUTLIER_SD)
        by_kind = (standard * self.emphasis).split(self._sizes, 1)
        return {
            name: values.where(kind.present[:, None], 0)
            for name, values, kind in zip(self.kinds, by_kind, pooled, strict=True)
        }

    def score(self, evidence: Mapping[EvidenceKind, Tensor]) -> Tensor:
        features = torch.cat(list(evidence.values()), 1)
        return self.baselines + (features * self.weights).sum(1, keepdim=True)
