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
from mammo_io.models import ModelCard, mismatch_reported, read_model, save_model
from mammo_kernels.spatial import resize_displacement
from mammo_register.fields import Fields
from mammo_register.networks.devices import best_device
from mammo_register.networks.tensors import load_weights, weights_of
from mammo_register.regnet.network import MammoRegNet
from mammo_register.regnet.settings import RegNetSettings

_ONE_AT_A_TIME = Lock()  # A network already uses every core.


class RegNetCard(ModelCard):
    """The ``model.json`` of a MammoRegNet.

    Attributes:
        kind: Always ``"regnet"``.
        settings: How it was trained.
    """

    kind: str = "regnet"
    settings: RegNetSettings


@dataclass(frozen=True)
class RegNetModel:
    """A trained MammoRegNet. It is an `Aligner`, so `register` and `register_cohort` take it.

    Attributes:
        card: Its settings, and what it was trained on.
        network: The network with its weights.
    """

    card: RegNetCard
    network: MammoRegNet

    @classmethod
    def load(cls, folder: str | Path) -> "RegNetModel":
        """Read a model.

        Args:
            folder: Where it was saved.

        Raises:
            InputError: If the folder holds no MammoRegNet, or a damaged one.
        """
        folder = Path(folder)
        card, weights = read_model(folder, RegNetCard)
        network = MammoRegNet()
        with mismatch_reported(folder):
            load_weights(network, weights)
        return cls(card, network)

    def save(self, folder: str | Path) -> None:
        """Write ``model.json`` and the weights.

        Args:
            folder: Where to put them. A model that is already there is replaced.
        """
        save_model(Path(folder), self.card, weights_of(self.network))

    @property
    def canvas(self) -> Canvas:
        """The canvas that it was trained on."""
        return self.card.settings.canvas

    @property
    def simulated(self) -> bool:
        """Whether it learned from simulated images."""
        return self.card.trained_on.simulated

    @cached_property
    def identity(self) -> str:
        """A digest of the canvas and the weights, taken once. Cached fields are kept under it."""
        digest = sha256(repr(self.canvas).encode())
        weights = weights_of(self.network)
        for name in sorted(weights):
            digest.update(weights[name].tobytes())
        return digest.hexdigest()

    @torch.no_grad()
    def fields(self, pairs: Tensor) -> Fields:
        """Return the alignments of pairs of canvases, on their own grid and device.

        The network runs on the GPU if there is one, and sees the canvases at the size that it was trained on.

        Args:
            pairs: ``(B, 2, H, W)`` in 0..1, of any size: the current image and then the prior.
        """
        _, _, rows, columns = pairs.shape
        device = best_device()
        resized = interpolate(pairs.to(device), self.canvas.shape, mode="bilinear", antialias=True)
        current, prior = resized.chunk(2, dim=1)
        with _ONE_AT_A_TIME:
            self.network.to(device).eval()
            fields = self.network(current, prior)
        final = resize_displacement(fields.final, (rows, columns))
        return Fields(fields.affine.to(pairs.device), final.to(pairs.device))
