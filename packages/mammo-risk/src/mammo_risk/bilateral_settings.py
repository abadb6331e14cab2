"""The bilateral model's settings.

They live outside `mammo_risk.bilateral`, so that a command can list its choices without importing
scikit-learn or Numba.
"""

from typing import Literal

from pydantic import Field

from mammo_io import Settings

__all__ = ["BilateralSettings"]

SchemeName = Literal["two-stage", "one-stage", "maximum", "minimum", "mean", "elastic-net"]
"""The ways from features to a score: the paper's five, and an elastic net."""

Images = Literal["both", "gv", "od"]
"""Whose features are used: the grey-value image's, the optical-density image's, or both."""

Preset = Literal["default", "paper"]
"""Whether a scheme is run as we recommend it, or as the paper ran it in WEKA."""

View = Literal["CC", "MLO"]
"""The view in which the two breasts are compared."""


class BilateralSettings(Settings):
    """How a bilateral model is trained.

    Attributes:
        scheme: How the features become a score.
        images: Use the features of the grey values (``gv``), of the optical density (``od``) or both.
        preset: ``paper`` does what WEKA does, on a 138:30 split of the training and validation women.
        view: The view to compare. By default CC, unless MLO offers over twice as many exams.
        horizon_years: An exam is a case if a diagnosis follows within this time. It has no effect on a
            cohort with case-control labels.
        n_levels: The number of grey levels in the texture features.
        seed: Fixes all random choices.

    Examples:
        >>> BilateralSettings(view="MLO").replace(horizon_years=5).horizon_years
        5.0
    """

    scheme: SchemeName = "two-stage"
    images: Images = "both"
    preset: Preset = "default"
    view: View | None = None
    horizon_years: float = Field(default=2.0, gt=0, le=50)
    n_levels: int = Field(default=32, ge=2, le=4096)
    seed: int = Field(default=0, ge=0, lt=2**32)
