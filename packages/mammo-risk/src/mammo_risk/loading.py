"""Opening a model of whichever kind a folder holds."""

from pathlib import Path

from mammo_io.models import model_kind
from mammo_risk.model import Model


def load_model(folder: str | Path) -> Model:
    """Open a bilateral or a longitudinal model. Nothing in the folder is run, and nothing is downloaded.

    Args:
        folder: Written by `train_risk`, `train_bilateral` or `mammo train`, of this or an earlier release.

    Raises:
        InputError: It holds no such model, or a damaged one.
    """
    # One kind needs scikit-learn and the other torch, and each takes seconds to import.
    if model_kind(folder) == "bilateral":
        from mammo_risk.bilateral import BilateralModel

        return BilateralModel.load(folder)
    from mammo_risk.deep.model import RiskModel

    return RiskModel.load(folder)
