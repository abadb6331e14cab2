"""How MammoRegNet is trained."""

from pydantic import BaseModel, Field

from mammo_io import Canvas


class RegNetSettings(BaseModel, frozen=True):
    """The defaults are the paper's. ``accumulate`` batches make one optimiser step."""

    canvas: Canvas = Canvas(rows=1024, columns=512)
    epochs: int = Field(default=100, ge=1)
    pairs_per_epoch: int = Field(default=1500, ge=1)
    batch_size: int = Field(default=4, ge=1)
    accumulate: int = Field(default=5, ge=1)
    learning_rate: float = 1e-4
    weight_decay: float = 1e-6
    regularisation: float = 1
    folding_weight: float = 1e-5
    seed: int = 0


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
