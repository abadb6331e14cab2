"""Why a model gave one exam its risk."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch
from scipy.special import expit

from mammo_io import Canvas, InputError, argument
from mammo_io.cohort import Cohort, choose_exam
from mammo_register import AlignedPairs, Matcher, change_map
from mammo_register.networks import best_device, canvas_to_tensor
from mammo_risk.deep.attribution import image_terms, risk_maps
from mammo_risk.deep.model import RiskModel
from mammo_risk.deep.nn.views import Views

__all__ = ["ExplainedView", "Explanation", "explain"]

_BLUR_CELLS = 0.7  # The SD by which a risk map is smoothed, since a cell sees well beyond its own square.


@dataclass(frozen=True, eq=False)
class ExplainedView:
    """One image of the exam. Its arrays are on one canvas, where every breast faces the same way.

    Attributes:
        laterality: ``L`` or ``R``.
        view: ``CC`` or ``MLO``.
        current: The ``(H, W)`` image, in 0..1.
        priors: ``(P, H, W)`` in 0..1: the priors that the model used, aligned, latest first.
        gap_years: How long before this exam each of them was taken.
        change: ``(H, W)``, positive where tissue has become denser since the earliest prior, as a share of
            the breast's mean brightness. Without priors it is ``None``.
        risk: ``(H, W)``, positive where the image's features raise the risk. It is comparable only within
            the exam.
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
    """One exam's risk, and where it comes from.

    Attributes:
        prediction: The exam's row of `RiskModel.predict`.
        views: Each of its images, with its maps.
        contributions: A row for each kind of ``evidence``: the ``odds_ratio`` that it contributes, and the
            five-year ``risk`` once it is counted. The first row is where that count starts, and has no ratio.
        absolute: Whether the risks hold for a population, and do not merely rank women.
        yearly: Whether the prediction has five risks. Otherwise it has one ``score``, which is then the
            ``risk`` in ``contributions``.
    """

    prediction: pd.Series
    views: list[ExplainedView]
    contributions: pd.DataFrame
    absolute: bool
    yearly: bool


@torch.no_grad()
def explain(
    model: RiskModel, cohort: Cohort | str | Path, patient_id: str | None = None, exam_id: str | None = None
) -> Explanation:
    """Explain one exam's risk.

    The priors and the change are drawn from a finer alignment than a small model's own.

    Args:
        model: One that scores whole exams.
        cohort: A cohort, or its folder.
        patient_id: The woman. By default the first.
        exam_id: The exam. By default her latest.

    Raises:
        InputError: The model scores single views, or there is no such woman or exam.
    """
    if model.card.settings.unit != "exam":
        raise InputError(
            f"this model scores single views; only one trained with {argument('unit', 'exam')} is explained"
        )
    cohort = Cohort.of(cohort)
    exam = cohort.of_exams(choose_exam(cohort.exams, patient_id, exam_id))
    samples = model.samples(exam)  # There is just one.
    device = best_device()
    views = samples.batch([0]).views.to(device)

    network = model.network.to(device).eval()
    maps = network.align(network.encode(views), views)
    logits = network.add_factors(network.fusion(maps, views), views)
    prediction = model.prediction_rows(exam, samples, logits.cpu().double().numpy())
    return Explanation(
        prediction=prediction.iloc[0],
        views=_explained_views(model, exam, risk_maps(network, maps, views).cpu().numpy()),
        contributions=_contributions(model, image_terms(network, maps, views), views),
        absolute=model.card.calibration.absolute,
        yearly=model.card.outcome == "event",
    )


def _contributions(model: RiskModel, of_images: dict[str, float], views: Views) -> pd.DataFrame:
    """Return `Explanation.contributions`: the images' terms of the logit, then the factors', calibrated.

    ``of_images`` is from `image_terms`, whose first term is the start. ``views`` are of that one exam.
    """
    terms = pd.Series(of_images)
    factor_weights = model.network.factors
    if factor_weights is not None and views.factors is not None:
        by_column = pd.Series((views.factors[0] * factor_weights).tolist(), index=model.inputs.names)
        by_factor = by_column.groupby(level=0, sort=False).sum()
        terms = pd.concat([terms, by_factor])

    calibration = model.card.calibration
    log_odds = calibration.slope * terms.to_numpy()
    odds_ratios = [np.nan, *np.exp(log_odds[1:])]
    risks_so_far = expit(calibration.shift + log_odds.cumsum())
    return pd.DataFrame({"evidence": terms.index, "odds_ratio": odds_ratios, "risk": risks_so_far})


def _explained_views(model: RiskModel, exam: Cohort, coarse_risks: np.ndarray) -> list[ExplainedView]:
    """Draw each image of a cohort of one exam. ``coarse_risks`` is ``(images, h, w)``, in the same order."""
    settings = model.card.settings
    aligned = AlignedPairs.of(exam, _enlarged(settings.canvas), model.regnet or Matcher(), settings.priors)
    images = aligned.pairs.table.groupby(["laterality", "view"], sort=False)
    return [
        _explained_view(aligned, pairs, coarse_risk, settings.priors)
        for (_, pairs), coarse_risk in zip(images, coarse_risks, strict=True)
    ]


def _enlarged(canvas: Canvas) -> Canvas:
    """Return a canvas's largest whole multiple that is no longer than the matcher's, or else its own size."""
    zoom = max(1, Matcher.canvas.rows // max(canvas.shape))
    return Canvas(rows=zoom * canvas.rows, columns=zoom * canvas.columns, crop=canvas.crop)


def _explained_view(
    aligned: AlignedPairs, pairs: pd.DataFrame, coarse_risk: np.ndarray, most_priors: int
) -> ExplainedView:
    """Draw one image, given its rows of ``aligned.pairs.table`` and its ``(h, w)`` map of risk.

    The rows keep that table's index, latest prior first. No more than ``most_priors`` of them are shown.
    """
    first = pairs.iloc[0]
    current = canvas_to_tensor(aligned.pairs[pairs.index[0]][0])
    used = pairs[(pairs.gap_years > 0) & (pairs.lag <= most_priors)]
    gap_years = used.gap_years.tolist()
    if gap_years:
        priors = aligned.warped(used.index.to_numpy())
        change = change_map(current, priors, gap_years).numpy()
    else:
        priors = torch.zeros(0, *current.shape)
        change = None
    return ExplainedView(
        laterality=first.laterality,
        view=first["view"],
        current=current.numpy(),
        priors=priors.numpy(),
        gap_years=gap_years,
        change=change,
        risk=_on_breast(coarse_risk, current.numpy()),
    )


def _on_breast(coarse: np.ndarray, image: np.ndarray) -> np.ndarray:
    """Smooth an ``(h, w)`` map and enlarge it to an ``(H, W)`` image, leaving 0 on the background."""
    rows, columns = image.shape
    smooth = cv2.GaussianBlur(coarse, (0, 0), _BLUR_CELLS)
    enlarged = cv2.resize(smooth, (columns, rows), interpolation=cv2.INTER_CUBIC)
    return np.where(image > 0, enlarged, 0)
