"""How MammoRegNet is trained."""

from pydantic import Field

from mammo_io import Canvas, Settings


class RegNetSettings(Settings):
    """The defaults are the paper's.

    Attributes:
        accumulate: The batches in one optimiser step.
        synthetic: The share of pairs that are an image and a deformation of it. By default they only fill an
            epoch for which there are too few real pairs.
        known_field_weight: The weight of the distance from such a pair's true field.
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
