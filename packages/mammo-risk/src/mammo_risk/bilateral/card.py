"""What a bilateral model's `model.json` holds."""

from pydantic import BaseModel

from mammo_features import FeatureSettings
from mammo_io.models import ModelCard
from mammo_risk.bilateral_settings import Images, Preset, SchemeName

PAPER_THRESHOLD = 0.5
"""The paper calls an exam a case if its score is above this."""


class HeldOut(BaseModel):
    """How a bilateral model did on women whom it was not fitted to.

    Attributes:
        women: How many were held out.
        cases: How many of them have an exam that is a case.
        auc: The area under the ROC curve of their exams.
        accuracy: The share of the exams that are on the right side of a score of 0.5.
        sensitivity: That share among the cases.
        specificity: That share among the healthy exams.
    """

    women: int
    cases: int
    auc: float
    accuracy: float
    sensitivity: float
    specificity: float


class BilateralCard(ModelCard):
    """The description of a bilateral model.

    Attributes:
        kind: Always ``bilateral``.
        scheme: As in `BilateralSettings`.
        images: As in `BilateralSettings`.
        preset: As in `BilateralSettings`.
        view: The view that it compares.
        horizon_years: The time within which a diagnosis made a case, or ``None`` if the cohort had labels.
        features: How the features are measured.
        selected: The names of the features that were informative.
        held_out: How it did on other women, or ``None`` if those were not of both classes.
    """

    kind: str = "bilateral"
    scheme: SchemeName = "two-stage"
    images: Images = "both"
    preset: Preset = "default"
    view: str
    horizon_years: float | None
    features: FeatureSettings
    selected: list[str]
    held_out: HeldOut | None = None
