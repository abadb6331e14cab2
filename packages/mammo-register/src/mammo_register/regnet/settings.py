"""How MammoRegNet is trained."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mammo_io import Canvas, Settings
from mammo_register.networks import choose_preset, merge_changes


class RegNetSettings(Settings):
    """How MammoRegNet is trained. The defaults are the paper's.

    Attributes:
        canvas: The size at which it sees images. Both sides must be multiples of 16.
        epochs: How many there are.
        pairs_per_epoch: The pairs of images that are drawn for each.
        batch_size: Pairs in a batch, for each process.
        accumulate: The batches in one optimiser step.
        learning_rate: Adam's.
        weight_decay: Adam's.
        regularisation: The weight of the penalty on a rough or folded field.
        folding_weight: The paper's λ: the weight of folding within that penalty.
        synthetic: The share of pairs that are an image and a deformation of it. By default they only fill an
            epoch for which there are too few real pairs.
        known_field_weight: The weight of the distance from such a pair's true field.
        seed: Fixes all random choices.
    """

    canvas: Canvas = Canvas(rows=1024, columns=512)
    epochs: int = Field(default=100, ge=1)
    pairs_per_epoch: int = Field(default=1500, ge=1)
    batch_size: int = Field(default=4, ge=1)
    accumulate: int = Field(default=5, ge=1)
    learning_rate: float = Field(default=1e-4, gt=0)
    weight_decay: float = Field(default=1e-6, ge=0)
    regularisation: float = Field(default=1, ge=0)
    folding_weight: float = Field(default=1e-5, ge=0)
    synthetic: float | None = Field(default=None, ge=0, le=1)
    known_field_weight: float = Field(default=10, ge=0)
    seed: int = Field(default=0, ge=0)

    @classmethod
    def from_preset(
        cls, preset: str | None = None, config: str | Path | None = None, **changes: Any
    ) -> "RegNetSettings":
        """Return a preset's settings, with changes.

        Args:
            preset: ``small`` or ``paper``. By default it is ``paper`` with CUDA, and ``small`` without.
            config: A TOML file of settings, which outrank the preset's.
            **changes: Settings by name, which outrank both.
        """
        base = PRESETS[choose_preset(preset, PRESETS)]
        return base.replace(**merge_changes(config, changes))


PRESETS = {
    "paper": RegNetSettings(),
    "small": RegNetSettings(
        canvas=Canvas(rows=128, columns=64, crop=True),
        epochs=12,
        pairs_per_epoch=480,
        batch_size=8,
        accumulate=1,
        learning_rate=5e-4,
    ),
}
"""MammoRegNet's settings by name: ``paper``, and ``small``, which trains in minutes on a CPU."""
