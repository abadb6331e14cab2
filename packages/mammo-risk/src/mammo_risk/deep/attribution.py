"""Dividing one exam's five-year logit among the kinds of evidence, and among the places in its images.

Each function takes the `Views` of that exam alone, and the network's aligned `Maps` of them.
"""

from collections.abc import Callable, Sequence
from itertools import permutations

import numpy as np
import torch
from torch import Tensor

from mammo_risk.deep.nn.fusion.base import EvidenceFusion
from mammo_risk.deep.nn.maps import EvidenceKind, Maps, Tissue
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.nn.views import Views

_INTEGRATION_STEPS = 16

# The reader is shown a prior and the change since as one thing, since an exam has both or neither.
_PRIORS = "Priors, and change since"
_GROUP_OF: dict[EvidenceKind, str] = {
    "current": "Current images",
    "prior": _PRIORS,
    "change": _PRIORS,
    "asymmetry": "Left against right",
}


def image_terms(network: RiskNetwork, maps: Maps, views: Views) -> dict[str, float]:
    """Return a start and what is added to it, by label. They sum to the five-year logit of the images."""
    if isinstance(network.fusion, EvidenceFusion):
        return _terms_by_evidence(network.fusion, maps, views)
    alone = _five_year(network(_without_priors(views))).item()
    terms = {"The current images alone": alone}
    if network.settings.priors:
        with_priors = _five_year(network.fusion(maps, views)).item()
        terms[_PRIORS] = with_priors - alone
    return terms


def risk_maps(network: RiskNetwork, maps: Maps, views: Views) -> Tensor:
    """Return ``(images, h, w)``: each cell's part of the five-year logit, for each current image.

    It is summed along the way from uniform tissue to these images, and from there to their priors.
    """

    def logit(current: Tensor, prior: Tensor) -> Tensor:
        return _five_year(network.fusion(maps._replace(current=current, prior=prior), views))

    tissue = Tissue.of(views, maps.grid).current
    uniform = (maps.current * tissue).sum((0, 2, 3), keepdim=True) / tissue.sum()
    by_pair = _integrated_gradients(lambda both: logit(both, both), uniform, maps.current)
    # An unaligned prior's places are not this image's.
    if "change" in network.alignment.evidence_kinds and views.has_prior.any():
        by_pair += _integrated_gradients(lambda prior: logit(maps.current, prior), maps.current, maps.prior)
    by_image = torch.zeros_like(by_pair[views.first])
    return by_image.index_add(0, views.image_numbers, by_pair)


def _five_year(logits: Tensor) -> Tensor:
    """Return the last of the ``(1, 5)`` logits, as a scalar."""
    return logits[0, -1]


def _without_priors(views: Views) -> Views:
    """Return the exam as if it were the woman's first, with each image standing in for its own prior."""
    first = views.first
    fields = views.fields  # It is empty unless the model aligns images.
    if len(fields):
        fields = torch.zeros_like(fields[first])
    alone = Views(views.pairs, torch.zeros_like(views.gap_years[first]), fields, views.members[:, first])
    if views.current_maps is None or views.tissue is None:
        return alone._replace(pairs=views.pairs[first][:, [0, 0]])
    maps = views.current_maps[first]
    return alone._replace(current_maps=maps, prior_maps=maps, tissue=views.tissue[first][:, [0, 0]])


def _terms_by_evidence(fusion: EvidenceFusion, maps: Maps, views: Views) -> dict[str, float]:
    """Return the logit of a typical exam, whose evidence is all 0, and then what each group of it adds.

    The terms are parts of the five-year logit, and the groups have the labels of `_GROUP_OF`.
    """
    evidence = fusion.evidence(maps, views)

    def logit_knowing(groups: Sequence[str]) -> float:
        known = {
            kind: features if _GROUP_OF[kind] in groups else torch.zeros_like(features)
            for kind, features in evidence.items()
        }
        return _five_year(fusion.score(known)).item()

    all_groups = list(dict.fromkeys(_GROUP_OF[kind] for kind in evidence))
    return {"A typical exam": logit_knowing([])} | _shapley_values(all_groups, logit_knowing)


def _shapley_values(players: Sequence[str], value: Callable[[Sequence[str]], float]) -> dict[str, float]:
    """Return what each player adds to the ``value`` of those before it, averaged over all their orders."""
    gains: dict[str, list[float]] = {player: [] for player in players}
    for order in permutations(players):
        for position, player in enumerate(order):
            before = order[:position]
            gains[player].append(value([*before, player]) - value(before))
    return {player: float(np.mean(gains[player])) for player in players}


@torch.enable_grad()
def _integrated_gradients(logit: Callable[[Tensor], Tensor], start: Tensor, end: Tensor) -> Tensor:
    """Return ``(N, h, w)``: each cell's part of ``logit(end) - logit(start)``.

    ``end`` is ``(N, C, h, w)``, and ``start`` broadcasts to that. ``logit`` turns such maps into a scalar.
    The parts are estimated along the straight line between the two, so their sum is approximate.
    """

    def slope_at(share: float) -> Tensor:
        point = start.lerp(end, share).requires_grad_()
        return torch.autograd.grad(logit(point), point)[0]

    total_slope = sum(slope_at((step + 0.5) / _INTEGRATION_STEPS) for step in range(_INTEGRATION_STEPS))
    return (total_slope * (end - start)).sum(1) / _INTEGRATION_STEPS
