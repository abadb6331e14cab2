"""Why a model gave one exam its risk."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import permutations

import cv2
import numpy as np
import pandas as pd
import torch
from scipy.special import expit
from torch import Tensor

from mammo_io import Canvas, InputError
from mammo_io.cohort import Cohort
from mammo_register import AlignedPairs, Matcher, change_map
from mammo_register.networks.devices import best_device
from mammo_register.networks.tensors import canvas_to_tensor
from mammo_risk.deep.model import RiskModel
from mammo_risk.deep.nn.network import Maps, RiskNetwork
from mammo_risk.deep.nn.views import Views

_STEPS = 16
_PRIORS = "Priors, and change since"
_KINDS = {"current": "Current images", "prior": _PRIORS, "change": _PRIORS, "asymmetry": "Left against right"}


@dataclass(frozen=True, eq=False)
class ExplainedView:
    """Arrays on one canvas. ``priors`` are aligned, latest first; without any, ``change`` is ``None``.

    ``risk`` is positive where the image's features raise the risk, and comparable within the exam.
    """

    laterality: str
    view: str
    current: np.ndarray
    priors: np.ndarray
    gap_years: list[float]
    change: np.ndarray | None
    risk: np.ndarray


@dataclass(frozen=True, eq=False)
class Explanation:
    """``prediction`` is the exam's row of `RiskModel.predict`.

    ``contributions`` has a row for each kind of ``evidence``: the ``odds_ratio`` that it contributes, and the
    five-year ``risk`` once it is counted. The first row is where that count starts.
    """

    prediction: pd.Series
    views: list[ExplainedView]
    contributions: pd.DataFrame


def _shapley(players: Sequence[str], value: Callable[[Sequence[str]], float]) -> dict[str, float]:
    orders = list(permutations(players))
    return {
        player: float(
            np.mean([value(o[: o.index(player) + 1]) - value(o[: o.index(player)]) for o in orders])
        )
        for player in players
    }


def _image_terms(network: RiskNetwork, maps: Maps, views: Views) -> dict[str, float]:
    """Return a start and what is added to it, which sum to the five-year logit of the images."""
    if network.fusion:
        evidence = network.evidence(maps, views)

        def value(known: Sequence[str]) -> float:
            features = [part * (_KINDS[kind] in known) for kind, part in evidence.items()]
            return network.fused(torch.cat(features, 1))[0, -1].item()

        return {"A typical exam": value([])} | _shapley(
            list(dict.fromkeys(map(_KINDS.__getitem__, evidence))), value
        )
    first = views.first
    fields = 0 * views.fields[first] if len(views.fields) else views.fields
    alone = Views(views.pairs[first][:, [0, 0]], 0 * views.gap_years[first], fields, views.members[:, first])
    start, whole = network(alone)[0, -1].item(), network.image_logits(maps, views)[0, -1].item()
    return {"The current images alone": start} | ({_PRIORS: whole - start} if network.settings.priors else {})


@torch.enable_grad()
def _integrated_gradients(logit: Callable[[Tensor], Tensor], start: Tensor, end: Tensor) -> Tensor:
    """Return each cell's part of ``logit(end) - logit(start)``."""
    points = (start.lerp(end, (step + 0.5) / _STEPS).requires_grad_() for step in range(_STEPS))
    slopes = sum(torch.autograd.grad(logit(point), point)[0] for point in points)
    return (slopes * (end - start)).sum(1) / _STEPS


def _risk_maps(network: RiskNetwork, maps: Maps, views: Views) -> Tensor:
    """Return ``(images, h, w)``: the way from uniform tissue to these images, and then to their priors."""

    def logit(current: Tensor, aligned: Tensor) -> Tensor:
        return network.image_logits(maps._replace(current=current, aligned=aligned), views)[0, -1]

    usual = (maps.current * maps.tissue).sum((0, 2, 3), keepdim=True) / maps.tissue.sum()
    by_pair = _integrated_gradients(lambda both: logit(both, both), usual, maps.current)
    if "change" in network.widths:  # An unaligned prior's places are not this image's.
        by_pair += _integrated_gradients(partial(logit, maps.current), maps.current, maps.aligned)
    return torch.zeros_like(by_pair[views.first]).index_add(0, views.first.cumsum(0) - 1, by_pair)


def _contributions(model: RiskModel, terms: dict[str, float], views: Views) -> pd.DataFrame:
    rows, calibration = pd.Series(terms), model.card.calibration
    if model.network.factors is not None and views.factors is not None:
        each = pd.Series((views.factors[0] * model.network.factors).tolist(), model.inputs.names)
        rows = pd.concat([rows, each.groupby(level=0, sort=False).sum()])
    steps = calibration.slope * rows.to_numpy()
    ratios, risks = np.r_[np.nan, np.exp(steps[1:])], expit(calibration.shift + steps.cumsum())
    return pd.DataFrame({"evidence": rows.index, "odds_ratio": ratios, "risk": risks})


def _chosen(cohort: Cohort, patient_id: str | None, exam_id: str | None) -> tuple[Cohort, str]:
    """Return the exam that is wanted, and its identifier."""
    exams = cohort.exams
    for column, wanted in (("patient_id", patient_id), ("exam_id", exam_id)):
        if wanted and not (exams[column] == wanted).any():
            raise InputError(f"no exam has the {column} {wanted!r}; one is {exams[column].iloc[0]!r}")
        exams = exams[exams[column] == wanted] if wanted else exams
    exams = exams[exams.patient_id == exams.patient_id.min()]
    exam = exams.sort_values(["exam_date", "exam_id"], na_position="first").iloc[-1]
    return cohort.of_exams(exams[exams.exam_id == exam.exam_id]), exam.exam_id


@torch.no_grad()
def explain(
    model: RiskModel, cohort: Cohort, patient_id: str | None = None, exam_id: str | None = None
) -> Explanation:
    """Explain one exam: by default of the first woman, and her latest.

    The priors and the change are drawn from a finer alignment than a small model's own.
    """
    settings = model.card.settings
    if settings.unit != "exam":
        raise InputError("this model scores single views; only one trained with --unit exam is explained")
    cohort, exam_id = _chosen(cohort, patient_id, exam_id)
    samples, network = model.samples(cohort), model.network.to(best_device()).eval()
    (number,) = np.flatnonzero(samples.table.exam_id == exam_id).tolist()
    views = samples.__getitems__([number]).views.to(best_device())
    maps = network.maps(views)
    contributions = _contributions(model, _image_terms(network, maps, views), views)

    zoom = max(1, Matcher.canvas.rows // max(settings.canvas.shape))
    canvas = Canvas(
        rows=zoom * settings.canvas.rows, columns=zoom * settings.canvas.columns, crop=settings.canvas.crop
    )
    aligned = AlignedPairs.of(cohort, canvas, model.regnet or Matcher(), settings.priors)
    pairs, explained = aligned.pairs.table, []
    images = pairs[pairs.exam_id == exam_id].groupby(["laterality", "view"], sort=False)
    for ((side, view), rows), risk in zip(
        images, _risk_maps(network, maps, views).cpu().numpy(), strict=True
    ):
        current = canvas_to_tensor(aligned.pairs[rows.index[0]][0])
        rows = rows[(rows.gap_years > 0) & (rows.lag <= settings.priors)]
        gaps, priors, change = rows.gap_years.tolist(), torch.zeros(0, *canvas.shape), None
        if gaps:
            priors = aligned.warped(rows.index.to_numpy())
            change = change_map(current, priors, gaps).numpy()
        risk = cv2.GaussianBlur(risk, (0, 0), 0.7)  # A cell sees well beyond its own square.
        risk = cv2.resize(risk, canvas.shape[::-1], interpolation=cv2.INTER_CUBIC) * (current > 0).numpy()
        explained.append(ExplainedView(side, view, current.numpy(), priors.numpy(), gaps, change, risk))
    return Explanation(model.predict(cohort).iloc[number], explained, contributions)
