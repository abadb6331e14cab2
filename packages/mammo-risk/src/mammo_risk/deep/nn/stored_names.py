"""The names under which the risk network's weights are stored. They are part of the model format."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

# How a weight's name starts in the code, and how in a model folder or a checkpoint. The rest are the same.
_STORED_AS = {
    "encoder.body.": "encoder.",
    "alignment.encoder.body.": "alignment.encoder.",
    "alignment.projection.": "attention.projection.",
    "alignment.log_sharpness": "attention.log_sharpness",
    "fusion.head.": "fused.",
    "fusion.current_head.": "current.",
    "fusion.prior_head.": "prior.",
}
_LOADED_AS = {stored: own for own, stored in _STORED_AS.items()}


def use_stored_names(network: nn.Module) -> None:
    """Make a risk network's ``state_dict`` give the stored names, and its ``load_state_dict`` take them."""
    network.register_state_dict_post_hook(_after_saving)
    network.register_load_state_dict_pre_hook(_before_loading)


def _after_saving(network: nn.Module, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Give ``weights`` their stored names, in place. It is a hook of ``state_dict``."""
    _rename(weights, prefix, _STORED_AS)


def _before_loading(network: nn.Module, weights: dict[str, Tensor], prefix: str, *_: Any) -> None:
    """Give ``weights`` the code's names, in place. It is a hook of ``load_state_dict``."""
    _rename(weights, prefix, _LOADED_AS)


def _rename(weights: dict[str, Tensor], prefix: str, starts: Mapping[str, str]) -> None:
    """Replace the starts of names, in place. ``prefix`` is the network's name in a module that holds it.

    ``starts`` maps each old start to its new one. ``prefix`` ends in a dot, or is empty if nothing holds it.
    """
    for old, new in starts.items():
        for name in list(weights):
            if name.startswith(prefix + old):
                rest = name.removeprefix(prefix + old)
                weights[prefix + new + rest] = weights.pop(name)
