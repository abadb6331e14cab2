"""A trained MammoRegNet, and its model folder."""

from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from mammo_io.models import ModelCard, load_model, save_model
from mammo_kernels.spatial import resize_displacement
from mammo_register.network import Fields, MammoRegNet
from mammo_register.settings import RegNetSettings
from mammo_register.tensors import best_device, load_weights, weights_of


class RegNetCard(ModelCard):
    kind: str = "regnet"
    settings: RegNetSettings


@dataclass(frozen=True)
class RegNetModel:
    card: RegNetCard
    network: MammoRegNet

    @classmethod
    def load(cls, folder: Path) -> "RegNetModel":
        (card, weights), network = load_model(folder, RegNetCard), MammoRegNet()
        load_weights(network, weights)
        return cls(card, network)

    def save(self, folder: Path) -> None:
        save_model(folder, self.card, weights_of(self.network))

    @torch.no_grad()
    def fields(self, pairs: Tensor) -> Fields:
        """Return the fields of ``(B, 2, H, W)`` canvases, current then prior, on their own grid and device.

        The network sees them at the size that it was trained on.
        """
        device, shape = best_device(), (pairs.shape[2], pairs.shape[3])
        seen = interpolate(pairs.to(device), self.card.settings.canvas.shape, mode="bilinear", antialias=True)
        fields = self.network.to(device).eval()(*seen.chunk(2, dim=1))
        return Fields(*(resize_displacement(field, shape).to(pairs.device) for field in fields))
