"""A trained MammoRegNet, and its model folder."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from threading import Lock

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from mammo_io import Canvas
from mammo_io.models import ModelCard, load_model, mismatch_reported, save_model
from mammo_kernels.spatial import resize_displacement
from mammo_register.fields import Fields
from mammo_register.networks.devices import best_device
from mammo_register.networks.tensors import load_weights, weights_of
from mammo_register.regnet.network import MammoRegNet
from mammo_register.regnet.settings import RegNetSettings

_ONE_AT_A_TIME = Lock()  # A network already uses every core.


class RegNetCard(ModelCard):
    kind: str = "regnet"
    settings: RegNetSettings


@dataclass(frozen=True)
class RegNetModel:
    """An `Aligner`."""

    card: RegNetCard
    network: MammoRegNet

    @classmethod
    def load(cls, folder: Path) -> "RegNetModel":
        (card, weights), network = load_model(folder, RegNetCard), MammoRegNet()
        with mismatch_reported(folder):
            load_weights(network, weights)
        return cls(card, network)

    def save(self, folder: Path) -> None:
        save_model(folder, self.card, weights_of(self.network))

    @property
    def canvas(self) -> Canvas:
        return self.card.settings.canvas

    @property
    def simulated(self) -> bool:
        return self.card.trained_on.simulated

    @cached_property
    def identity(self) -> str:
        digest = sha256(repr(self.canvas).encode())
        for _, array in sorted(weights_of(self.network).items()):
            digest.update(array.tobytes())
        return digest.hexdigest()

    @torch.no_grad()
    def fields(self, pairs: Tensor) -> Fields:
        """The network sees the canvases at the size that it was trained on."""
        device, shape = best_device(), (pairs.shape[2], pairs.shape[3])
        seen = interpolate(pairs.to(device), self.canvas.shape, mode="bilinear", antialias=True)
        with _ONE_AT_A_TIME:
            change, final = self.network.to(device).eval()(*seen.chunk(2, dim=1))
        return Fields(change.to(pairs.device), resize_displacement(final, shape).to(pairs.device))
