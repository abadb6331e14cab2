"""Fitting the head of a `FindingsFusion`, and the factors' weights, in one pass over the samples.

The fit is one Newton step of penalised logistic regression, which is a weighted ridge regression. It starts
from the share of cases or, for a model that goes on learning, from that model's own scores.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from scipy.optimize import brentq
from scipy.special import expit
from torch import Tensor

from mammo_io.parallel import with_progress
from mammo_register.networks import best_device
from mammo_risk.deep.data import RiskData
from mammo_risk.deep.nn.fusion.findings import FindingsFusion
from mammo_risk.deep.nn.maps import Maps
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.nn.views import Views
from mammo_risk.deep.ridge import FOLDS, Ridge

_STANDARDISING_SAMPLES = 300
_LEAST_SD = 1e-5
_FACTOR_EMPHASIS = 0.5  # A factor is one number where the images have hundreds, so it is shrunk far less.
_LEAST_RISE = 0.05  # In log odds, from one year to the next.
_FURTHEST_LOGIT = 30


def _aligned(
    network: RiskNetwork, data: RiskData, numbers: Sequence[int], description: str
) -> Iterator[tuple[np.ndarray, Maps, Views]]:
    """Yield these samples a batch at a time: their numbers, their aligned maps and their views."""
    batches = data.samples.batches(numbers)
    for batch in with_progress(batches, len(batches), description):
        views = batch.views.to(best_device())
        yield batch.numbers.numpy(), network.align(network.encode(views), views), views


def _standardise(network: RiskNetwork, fusion: FindingsFusion, data: RiskData) -> None:
    """Set the fusion's ``centre`` and ``scale``, from training samples that have each kind of evidence.

    Features that have a scale keep it, since their weights depend on it. A model that goes on learning may
    meet a kind, such as priors, that its first cohort lacked.
    """
    step = max(1, len(data.train) // _STANDARDISING_SAMPLES)
    by_kind: list[list[Tensor]] = [[] for _ in fusion.kinds]
    for _, maps, views in _aligned(network, data, data.train[::step], "Standardising"):
        for found, pooled in zip(by_kind, fusion.pooled(maps, views), strict=True):
            found.append(pooled.features[pooled.present])
    features = [torch.cat(found) for found in by_kind]
    centres = [kind.mean(0).nan_to_num() for kind in features]
    variances = [(kind - centre).square().mean(0) for kind, centre in zip(features, centres, strict=True)]
    spread = torch.cat(variances).nan_to_num().sqrt()
    is_new = (fusion.scale == 0) & (spread > _LEAST_SD)
    fusion.centre[is_new] = torch.cat(centres)[is_new]
    fusion.scale[is_new] = 1 / spread[is_new]


def _baselines(scores: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each year's log odds at a score of 0, such that the expected cases equal the observed ones.

    ``scores`` is ``(N,)`` in log odds. ``targets`` and ``weights`` are ``(N, 5)``. The result always rises.
    """

    def excess(baseline: float, year: int) -> float:
        # Half a case and half a healthy row keep a year with only one of the two finite.
        observed = weights[:, year] @ targets[:, year] + 0.5
        return weights[:, year] @ expit(baseline + scores) + expit(baseline) - observed

    baselines = [
        brentq(excess, -_FURTHEST_LOGIT, _FURTHEST_LOGIT, (year,)) for year in range(targets.shape[1])
    ]
    is_observed = weights.sum(0) > 0
    last_observed = int(np.flatnonzero(is_observed)[-1])
    for year in range(last_observed + 1, len(baselines)):
        baselines[year] = baselines[year - 1] + _LEAST_RISE
    for year in reversed(range(last_observed)):
        ceiling = baselines[year + 1] - _LEAST_RISE
        baselines[year] = min(baselines[year], ceiling) if is_observed[year] else ceiling
    return np.array(baselines)


def _folds(outcomes: pd.DataFrame, women: np.ndarray, seed: int) -> pd.Series:
    """Return each row's fold, with a woman's rows together and the cases dealt out evenly."""
    is_case = outcomes["event" if "event" in outcomes else "label"] == 1
    by_woman = is_case.groupby(women).any().sample(frac=1, random_state=seed).sort_values(kind="stable")
    fold_of = pd.Series(np.arange(len(by_woman)) % FOLDS, by_woman.index)
    return pd.Series(fold_of[women].to_numpy(), outcomes.index)


def _scores(network: RiskNetwork, data: RiskData, numbers: Sequence[int]) -> np.ndarray:
    """Return each of these samples' five-year log odds, less the typical sample's."""
    assert isinstance(network.fusion, FindingsFusion)
    logits = [
        network.add_factors(network.fusion(maps, views), views)[:, -1]
        for _, maps, views in _aligned(network, data, numbers, "Scoring")
    ]
    return (torch.cat(logits) - network.fusion.baselines[-1]).double().numpy(force=True)


@torch.no_grad()
def fit_head(network: RiskNetwork, data: RiskData, numbers: Sequence[int], *, continuing: bool) -> float:
    """Fit a network's `FindingsFusion` and factors in place, and return the penalty that was chosen.

    Args:
        network: Its fusion has its finder already.
        data: The samples, with their targets.
        numbers: Those to fit to. The penalty is chosen by cross-validation among their women.
        continuing: The head is fitted already, and is shrunk towards what it is instead of towards nothing.
    """
    fusion = network.fusion
    assert isinstance(fusion, FindingsFusion)
    network.to(best_device()).eval()
    _standardise(network, fusion, data)
    start = _scores(network, data, numbers) if continuing else np.zeros(len(numbers))
    targets, weights = data.samples.targets(numbers)
    baselines = _baselines(start, targets, weights)

    # The years share one score, so a sample's slope and curvature are sums over them.
    expected = expit(baselines + start[:, None])
    slopes = (weights * (targets - expected)).sum(1)
    curvatures = (weights * expected * (1 - expected)).sum(1)
    rows = pd.DataFrame(
        {"step": slopes / curvatures.clip(1e-9), "weight": curvatures / curvatures.mean()}, index=numbers
    )
    rows["fold"] = _folds(data.outcomes.loc[numbers], data.women[numbers], network.settings.seed)

    factor_count = 0 if network.factors is None else len(network.factors)
    ridge = Ridge(len(fusion.weights) + factor_count)
    for batch_numbers, maps, views in _aligned(network, data, numbers, "Fitting"):
        assert views.factors is not None
        features = torch.cat([*fusion.evidence(maps, views).values(), _FACTOR_EMPHASIS * views.factors], 1)
        own = rows.loc[batch_numbers]
        ridge.add(features.numpy(force=True), own.step.to_numpy(), own.weight.to_numpy(), own.fold.to_numpy())
    fit = ridge.fit()

    steps = torch.from_numpy(fit.weights).to(fusion.weights)
    fusion.weights += steps[: len(fusion.weights)]
    if network.factors is not None:
        network.factors.add_(_FACTOR_EMPHASIS * steps[len(fusion.weights) :])
    fusion.baselines.copy_(torch.from_numpy(baselines + fit.intercept))
    return fit.penalty
