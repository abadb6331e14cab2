"""From a cohort to a saved bilateral model."""

from pathlib import Path
from typing import Any

from mammo_io.cohort import Cohort
from mammo_io.models import check_model_folder
from mammo_risk.bilateral.model import BilateralModel
from mammo_risk.bilateral_settings import BilateralSettings


def train_bilateral(
    cohort: Cohort | str | Path,
    out: str | Path | None = None,
    *,
    settings: BilateralSettings | None = None,
    accept_shortcuts: bool = False,
    overwrite: bool = False,
    **changes: Any,
) -> BilateralModel:
    """Train a model of near-term risk from the differences between the left and right breast.

    It is fitted to the training women and checked on the validation women. The ``paper`` preset instead
    divides those two splits 138:30. Test women are never read. An exam censored before the horizon is
    neither a case nor healthy, and is left out.

    Args:
        cohort: A cohort with outcomes, or its folder.
        out: The folder to save the model in, which is checked before training. By default it is not saved.
        settings: By default ``BilateralSettings()``.
        accept_shortcuts: Train even if the vendor, date or the like gives the outcome away.
        overwrite: Replace a model in ``out`` that is of another kind or cohort.
        **changes: Any of the `BilateralSettings` by name, such as ``horizon_years=5``.

    Returns:
        The model. Its ``card.held_out`` says how it did on the women who were held out.

    Raises:
        InputError: A setting is unknown or impossible, the cohort has too few cases or a shortcut, or the
            model cannot be saved in ``out``.
    """
    settings = (settings or BilateralSettings()).replace(**changes)
    cohort = Cohort.of(cohort)
    if out is not None:
        check_model_folder(Path(out), "bilateral", cohort, overwrite=overwrite)
    model = BilateralModel.train(cohort, accept_shortcuts=accept_shortcuts, **settings.model_dump())
    if out is not None:
        model.save(out)
    return model
