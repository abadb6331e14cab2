"""Between the arrays that mammo_io stores and torch."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from mammo_io.image import WHITE


def canvas_to_tensor(pixels: np.ndarray) -> Tensor:
    """Return pixels as float32 in 0..1, the one scale that every network takes.

    Args:
        pixels: uint16, of any shape.
    """
    return torch.from_numpy(pixels / np.float32(WHITE))


def weights_of(network: nn.Module) -> dict[str, np.ndarray]:
    """Return a network's weights and buffers as arrays, by name.

    Args:
        network: On any device. On the CPU, the arrays share its memory.
    """
    return {name: tensor.numpy(force=True) for name, tensor in network.state_dict().items()}


def load_weights(network: nn.Module, weights: Mapping[str, np.ndarray]) -> None:
    """Copy stored weights into a network.

    Args:
        network: It must have exactly these weights.
        weights: From `weights_of`.
    """
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
