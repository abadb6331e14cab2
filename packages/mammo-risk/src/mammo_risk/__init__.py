"""Risk models, metrics and reports. Only `train_risk`, its models, `embed` and `.deep` need torch."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mammo_risk.years import YEARS

if TYPE_CHECKING:
    from mammo_risk.bilateral import train_bilateral
    from mammo_risk.deep.embedding import embed
    from mammo_risk.deep.train import train_risk
    from mammo_risk.loading import load_model
    from mammo_risk.model import Model

__all__ = ["YEARS", "Model", "embed", "load_model", "train_bilateral", "train_risk"]

# These load on first use: torch is an extra, and it and scikit-learn each take seconds to import.
_MODULE_OF = {
    "Model": "mammo_risk.model",
    "embed": "mammo_risk.deep.embedding",
    "load_model": "mammo_risk.loading",
    "train_bilateral": "mammo_risk.bilateral",
    "train_risk": "mammo_risk.deep.train",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)
