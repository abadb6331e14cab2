"""Going on from a trained model, on another cohort."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mammo_io import InputError, argument
from mammo_register.networks import merge_changes
from mammo_risk.deep.model import RiskModel
from mammo_risk.deep.nn.network import RiskNetwork
from mammo_risk.deep.settings import RiskSettings

# The rest decide what the weights mean.
_CHANGEABLE = {
    *("frozen", "augment", "epochs", "batch_size", "learning_rate", "encoder_rate", "weight_decay"),
    *("patience", "decay_patience", "alpha", "beta", "folding_weight", "incidence", "seed"),
}


def load_start(start_from: RiskModel | str | Path | None) -> RiskModel | None:
    """Open a model's folder. Anything else is passed on."""
    return RiskModel.load(start_from) if isinstance(start_from, str | Path) else start_from


def continued_settings(
    start: RiskModel, config: str | Path | None, changes: Mapping[str, Any]
) -> RiskSettings:
    """Return a model's settings with a file's and single changes, which must leave its network as it is.

    Its ``incidence`` is of the population that it was calibrated for, so that is not carried over.
    """
    earlier = start.card.settings
    settings = earlier.replace(**{"incidence": None} | merge_changes(config, changes))
    for name in RiskSettings.model_fields:
        is_fixed = name not in _CHANGEABLE or (name == "frozen" and earlier.separate)
        if is_fixed and getattr(settings, name) != getattr(earlier, name):
            raise InputError(
                f"with {argument('start_from')}, {name} stays {getattr(earlier, name)}. To take only that "
                f"model's encoder, name it with {argument('encoder')} instead"
            )
    return settings


def continued_network(start: RiskModel, settings: RiskSettings) -> RiskNetwork:
    """Return a copy of a model's network, under settings from `continued_settings`."""
    network = RiskNetwork(settings, factors=len(start.inputs.names))
    network.load_state_dict(start.network.state_dict())
    return network
