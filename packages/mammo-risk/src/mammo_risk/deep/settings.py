"""The risk network's shape, and how it is trained."""

from typing import Literal

from pydantic import BaseModel, Field

from mammo_io import Canvas


class RiskSettings(BaseModel, frozen=True):
    """The defaults are the paper's.

    Attributes:
        encoder: A timm model, cut after the feature map numbered ``encoder_stage``.
        patience: Epochs without a better validation score, after which training stops.
        decay_patience: The same, after which the learning rate halves.
    """

    align: Literal["img"] = "img"
    canvas: Canvas = Canvas(rows=1024, columns=512)
    encoder: str = "resnet18.tv_in1k"
    encoder_stage: int = 4
    pretrained: bool = True
    epochs: int = Field(default=100, ge=1)
    batch_size: int = Field(default=12, ge=1)
    learning_rate: float = 1e-4
    weight_decay: float = 1e-5
    patience: int = 15
    decay_patience: int = 5
    seed: int = 0


PRESETS = {
    "paper": RiskSettings(),
    "small": RiskSettings(
        canvas=Canvas(rows=128, columns=64, crop=True),
        encoder_stage=2,
        pretrained=False,
        epochs=12,
        batch_size=24,
        learning_rate=5e-4,
        patience=5,
        decay_patience=2,
    ),
}
