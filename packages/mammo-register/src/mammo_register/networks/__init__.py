"""What MammoRegNet and the risk network share: devices, tensors, loaders and presets."""

from mammo_register.networks.devices import best_device
from mammo_register.networks.loading import loader, next_epoch, own_share, rank_and_processes
from mammo_register.networks.presets import check_canvas, choose_preset, merge_changes, settings_for
from mammo_register.networks.tensors import canvas_to_tensor, load_weights, weights_of

__all__ = [
    "best_device",
    "canvas_to_tensor",
    "check_canvas",
    "choose_preset",
    "load_weights",
    "loader",
    "merge_changes",
    "next_epoch",
    "own_share",
    "rank_and_processes",
    "settings_for",
    "weights_of",
]
